# A compiler with a dialect and a pass of its own, which test/python/test_embedding.py builds.
cmake_minimum_required(VERSION 3.25)
project(hosted LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(cute-mlir REQUIRED COMPONENTS mlir)

add_executable(toy main.c api.c toy.c dialect.cpp)
target_include_directories(toy PRIVATE ../..)
target_link_libraries(toy PRIVATE cute::mlir)
if(NOT LLVM_ENABLE_RTTI)
  set_source_files_properties(dialect.cpp PROPERTIES COMPILE_OPTIONS -fno-rtti)
endif()

add_subdirectory(../../examples/embed embed)
