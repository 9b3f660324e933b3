# Language levels, warnings, sanitizers and the tools that make builds quick.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

find_package(Threads REQUIRED)

find_program(CUTE_CCACHE ccache)
if(CUTE_CCACHE AND NOT CMAKE_C_COMPILER_LAUNCHER)
  set(CMAKE_C_COMPILER_LAUNCHER "${CUTE_CCACHE}")
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CUTE_CCACHE}")
endif()

include(CheckLinkerFlag)
check_linker_flag(C -fuse-ld=lld CUTE_HAVE_LLD)
if(CUTE_HAVE_LLD)
  add_link_options(-fuse-ld=lld)
endif()

include_directories("${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}/generated")
include_directories(runtime/include capi/include operators/include third_party/dlpack/include)
add_compile_definitions(_GNU_SOURCE "CUTE_VERSION=\"${PROJECT_VERSION}\"")
add_compile_options(-Wall -Wextra -ffunction-sections -fdata-sections -fno-semantic-interposition
                    "$<$<COMPILE_LANGUAGE:C>:-Werror=implicit-function-declaration>")
# No binary tells where it was built, also in its assertions and debug information.
add_compile_options("-ffile-prefix-map=${PROJECT_SOURCE_DIR}=." "-ffile-prefix-map=${PROJECT_BINARY_DIR}=build")
# The disk cache tells one build of the compiler from another by its build ID.
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:--build-id)
if(CUTE_WERROR)
  add_compile_options(-Werror)
endif()

# The C++ glue is never sanitized: it shares inline code with MLIR, which is not.
if(CUTE_SANITIZE)
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
  if(CUTE_SANITIZE STREQUAL "thread")
    set(sanitize -fsanitize=thread)
  elseif(CUTE_SANITIZE STREQUAL "fuzzer")
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>")
  endif()
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitize};-O1;-g1;-fno-omit-frame-pointer>")
  add_link_options(${sanitize})
endif()
