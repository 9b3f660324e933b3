# What a compiler that is built on MLIR links: every component in one archive, without MLIR.
# cmake/cute-mlir-hosted.cmake.in makes the target cute::mlir of it.

add_library(cute_hosted STATIC)
get_property(components GLOBAL PROPERTY CUTE_COMPONENTS)
# The language server links only with cute_wrap_language_server.
list(REMOVE_ITEM components cute_lsp)
foreach(component IN LISTS components)
  target_sources(cute_hosted PRIVATE $<TARGET_OBJECTS:${component}>)
endforeach()
set_target_properties(cute_hosted PROPERTIES LINKER_LANGUAGE CXX)

set(package "${PROJECT_BINARY_DIR}/lib/cmake/cute-mlir")
configure_file(cmake/cute-mlir-hosted.cmake.in "${package}/cute-mlir-hosted.cmake" @ONLY)
install(TARGETS cute_hosted ARCHIVE DESTINATION lib)
install(DIRECTORY capi/include/cute-c DESTINATION include)
install(FILES "${package}/cute-mlir-hosted.cmake" DESTINATION lib/cmake/cute-mlir)

# With these, find_package takes the build tree as it takes an installed one.
configure_file(cmake/cute-mlir-config.cmake "${package}" COPYONLY)
configure_file("${PROJECT_BINARY_DIR}/cute-mlir-config-version.cmake" "${package}" COPYONLY)
file(GLOB headers CONFIGURE_DEPENDS capi/include/*/*.h runtime/include/*/*.h operators/include/*/*.h
     third_party/dlpack/include/*/*.h)
foreach(header IN LISTS headers)
  string(REGEX REPLACE ".*/include/" "${PROJECT_BINARY_DIR}/include/" link "${header}")
  get_filename_component(folder "${link}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${header}" "${link}" SYMBOLIC)
endforeach()
