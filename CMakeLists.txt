# One static library for each folder. Sources, tools and tests are found by their place in the tree.
cmake_minimum_required(VERSION 3.25)
project(cute-mlir VERSION 0.1.0 LANGUAGES C CXX ASM)

set(CUTE_SANITIZE OFF CACHE STRING "ON for ASan and UBSan; fuzzer adds libFuzzer; thread for TSan")
option(CUTE_SHARED_MLIR "Let libcute.so use the shared MLIR and LLVM, and not hold its own" OFF)
option(CUTE_WERROR "Treat compiler warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Mlir)
include(Components)

cute_add_component(layout m)
cute_add_component(runtime cute_layout ${CMAKE_DL_LIBS} Threads::Threads)
cute_add_component(sim cute_runtime)
# Each of thousands of fibers would get a second stack of ASan's.
if(CUTE_SANITIZE)
  target_compile_options(cute_sim PRIVATE
    "$<$<C_COMPILER_ID:GNU>:--param=asan-use-after-return=0>"
    "$<$<C_COMPILER_ID:Clang>:-fsanitize-address-use-after-return=never>")
endif()
cute_add_component(dialect cute_layout cute_mlir)
cute_add_component(passes cute_dialect)
cute_add_component(compiler cute_passes cute_sim)
cute_add_component(cache cute_compiler)
cute_add_component(capi cute_cache)
cute_add_component(lsp cute_compiler)
cute_add_component(calculator cute_dialect)
cute_add_component(operators cute_capi)

include(Ops)
include(Library)
cute_add_tools()

# A wheel holds neither.
if(NOT SKBUILD)
  enable_testing()
  add_subdirectory(test)
  add_subdirectory(bench)
endif()

include(Install)
include(Embedding)
add_subdirectory(python)
