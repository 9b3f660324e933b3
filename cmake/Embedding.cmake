# For those who bring their own MLIR. A compiler links cute_hosted, the components in one archive,
# of which cmake/cute-mlir-hosted.cmake.in makes the target cute::mlir. mlir-opt loads cute_plugin.

add_library(cute_hosted STATIC)
get_property(components GLOBAL PROPERTY CUTE_COMPONENTS)
# These serve only their tools.
list(REMOVE_ITEM components cute_lsp cute_calculator)
foreach(component IN LISTS components)
  target_sources(cute_hosted PRIVATE $<TARGET_OBJECTS:${component}>)
endforeach()
set_target_properties(cute_hosted PROPERTIES LINKER_LANGUAGE CXX)

# It links no MLIR or LLVM, since a process must hold one copy: it takes those of the program that
# loads it. Binding at once makes a program that lacks a part refuse it, and not crash later.
if(NOT CUTE_SANITIZE)
  add_library(cute_plugin MODULE plugin/plugin.cpp)
  target_include_directories(cute_plugin SYSTEM PRIVATE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
  target_compile_options(cute_plugin PRIVATE $<TARGET_PROPERTY:cute_mlir,INTERFACE_COMPILE_OPTIONS>)
  target_link_libraries(cute_plugin PRIVATE cute_hosted ${CUTE_MLIR_C_API_FILES})
  target_link_options(cute_plugin PRIVATE LINKER:-z,now
                      "LINKER:--version-script=${PROJECT_SOURCE_DIR}/plugin/exports.map")
  set_target_properties(cute_plugin PROPERTIES SKIP_BUILD_RPATH ON)
  install(TARGETS cute_plugin LIBRARY DESTINATION lib)
endif()

set(package "${PROJECT_BINARY_DIR}/lib/cmake/cute-mlir")
configure_file(cmake/cute-mlir-hosted.cmake.in "${package}/cute-mlir-hosted.cmake" @ONLY)
install(TARGETS cute_hosted ARCHIVE DESTINATION lib)
install(DIRECTORY capi/include/cute-c DESTINATION include)
install(FILES "${package}/cute-mlir-hosted.cmake" DESTINATION lib/cmake/cute-mlir)

# With these, the build tree serves as an installed one does.
file(GLOB headers CONFIGURE_DEPENDS capi/include/*/*.h runtime/include/*/*.h operators/include/*/*.h
     third_party/dlpack/include/*/*.h)
foreach(header IN LISTS headers)
  string(REGEX REPLACE ".*/include/" "${PROJECT_BINARY_DIR}/include/" link "${header}")
  get_filename_component(folder "${link}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${header}" "${link}" SYMBOLIC)
endforeach()
