# find_package(cute-mlir) defines the library cute::cute, the tools cute::cute-compile and so on,
# and the paths CUTE_KERNELS and CUTE_LIT_CONFIG.
# With COMPONENTS mlir it also defines cute::mlir, for hosts that are built on MLIR.

get_filename_component(_cute_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(CUTE_KERNELS "${_cute_prefix}/share/cute-mlir/kernels")
set(CUTE_LIT_CONFIG "${_cute_prefix}/share/cute-mlir/lit/lit.cfg.py")

if(NOT TARGET cute::cute)
  add_library(cute::cute SHARED IMPORTED)
  set_target_properties(cute::cute PROPERTIES
    IMPORTED_LOCATION "${_cute_prefix}/lib/libcute.so"
    IMPORTED_SONAME libcute.so
    INTERFACE_INCLUDE_DIRECTORIES "${_cute_prefix}/include")

  foreach(_cute_tool cute-compile cute-layout cute-lsp-server cute-opt cute-run)
    add_executable(cute::${_cute_tool} IMPORTED)
    set_target_properties(cute::${_cute_tool} PROPERTIES
      IMPORTED_LOCATION "${_cute_prefix}/bin/${_cute_tool}")
  endforeach()
endif()
if("mlir" IN_LIST cute-mlir_FIND_COMPONENTS AND NOT TARGET cute::mlir)
  include("${CMAKE_CURRENT_LIST_DIR}/cute-mlir-hosted.cmake")
endif()
unset(_cute_prefix)
