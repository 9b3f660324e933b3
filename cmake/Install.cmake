# The installed tree: it can be moved, and needs neither MLIR nor LLVM where it runs.
#
# Its libcute.so holds the parts of both that it uses. That link is slow, so it happens at
# installation, in staged/, and not in every build.

# The build tree has the same shape, so a tool finds its files in the same way in both.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/cute-mlir")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/kernels" "${PROJECT_BINARY_DIR}/share/cute-mlir/kernels"
     SYMBOLIC)

# The linker takes from these only what is used. Debian lists some that it ships apart.
set(archives)
foreach(library IN LISTS MLIR_EXPORTED_TARGETS LLVM_AVAILABLE_LIBS)
  if(TARGET ${library})
    get_target_property(type ${library} TYPE)
    get_target_property(file ${library} LOCATION)
    if(type STREQUAL "STATIC_LIBRARY" AND EXISTS "${file}")
      list(APPEND archives "${file}")
    endif()
  endif()
endforeach()
list(REMOVE_DUPLICATES archives)

set(system_libraries)
foreach(library ZLIB::ZLIB zstd::libzstd_shared)
  if(TARGET ${library})
    list(APPEND system_libraries ${library})
  endif()
endforeach()

set(staged "${PROJECT_BINARY_DIR}/staged")
cute_add_shared_library(staged_cute -Wl,--start-group ${archives} -Wl,--end-group
                        ${system_libraries})
target_link_options(staged_cute PRIVATE LINKER:--no-undefined LINKER:--strip-debug)
set_target_properties(staged_cute PROPERTIES EXCLUDE_FROM_ALL ON SKIP_BUILD_RPATH ON
                                             LIBRARY_OUTPUT_DIRECTORY "${staged}/lib")
add_custom_target(staged DEPENDS staged_cute)

install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" --build \"${PROJECT_BINARY_DIR}\"
                              --target staged COMMAND_ERROR_IS_FATAL ANY)")
install(TARGETS staged_cute LIBRARY DESTINATION lib)

get_property(tools GLOBAL PROPERTY CUTE_TOOLS)
foreach(tool IN LISTS tools)
  add_executable(staged_${tool} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${tool}>)
  target_link_libraries(staged_${tool} PRIVATE staged_cute m Threads::Threads)
  if(TARGET cute_tools)
    target_sources(staged_${tool} PRIVATE $<TARGET_OBJECTS:cute_tools>)
  endif()
  set_target_properties(staged_${tool} PROPERTIES
    OUTPUT_NAME ${tool} LINKER_LANGUAGE C RUNTIME_OUTPUT_DIRECTORY "${staged}/bin"
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")
  add_dependencies(staged staged_${tool})
  install(TARGETS staged_${tool} RUNTIME DESTINATION bin)
endforeach()

# A library compiled ahead of time embeds these.
install(TARGETS cute_layout cute_runtime cute_sim ARCHIVE DESTINATION lib)

file(GLOB header_folders "${PROJECT_SOURCE_DIR}/*/include/cute")
install(DIRECTORY ${header_folders} third_party/dlpack/include/dlpack DESTINATION include)
install(DIRECTORY kernels DESTINATION share/cute-mlir)
install(FILES test/lit/lit.cfg.py DESTINATION share/cute-mlir/lit)
install(FILES LICENSE DESTINATION share/doc/cute-mlir)
install(FILES third_party/dlpack/LICENSE DESTINATION share/doc/cute-mlir RENAME LICENSE.dlpack)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(cute-mlir-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/cute-mlir-config.cmake "${PROJECT_BINARY_DIR}/cute-mlir-config-version.cmake"
        DESTINATION lib/cmake/cute-mlir)
