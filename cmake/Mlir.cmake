# Finds MLIR 22, and defines cute_mlir: its headers, its C API and its shared libraries.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "cute-mlir needs MLIR 22, but ${MLIR_DIR} holds ${LLVM_VERSION}; set MLIR_DIR")
endif()

add_library(cute_mlir INTERFACE)
target_include_directories(cute_mlir SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(cute_mlir INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>")
endif()

# The C API comes only as archives. They are named as files, since their targets would bring a
# second, static copy of MLIR.
set(CUTE_MLIR_C_API Arith ControlFlow Conversion Func GPU Index Interfaces LLVM Math MemRef NVVM
                    SCF Target Transforms UB Vector IR)
list(TRANSFORM CUTE_MLIR_C_API PREPEND MLIRCAPI)
foreach(archive IN LISTS CUTE_MLIR_C_API)
  target_link_libraries(cute_mlir INTERFACE "$<TARGET_FILE:${archive}>")
endforeach()
target_link_libraries(cute_mlir INTERFACE "$<TARGET_FILE:MLIR>" LLVM stdc++)
