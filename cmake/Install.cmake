# The installed tree: it can be moved, and needs neither MLIR nor LLVM where it runs.

# The build tree has the same shape, so a tool finds its files in the same way in both.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/cute-mlir")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/kernels" "${PROJECT_BINARY_DIR}/share/cute-mlir/kernels"
     SYMBOLIC)

get_property(tools GLOBAL PROPERTY CUTE_TOOLS)
install(TARGETS cute ${tools} LIBRARY DESTINATION lib RUNTIME DESTINATION bin)

# A library compiled ahead of time embeds these.
install(TARGETS cute_layout cute_runtime cute_sim ARCHIVE DESTINATION lib)

install(DIRECTORY capi/include/cute operators/include/cute runtime/include/cute
                  third_party/dlpack/include/dlpack DESTINATION include)
install(DIRECTORY kernels DESTINATION share/cute-mlir)
install(FILES test/lit/lit.cfg.py DESTINATION share/cute-mlir/lit)
install(FILES LICENSE DESTINATION share/doc/cute-mlir)
install(FILES third_party/dlpack/LICENSE DESTINATION share/doc/cute-mlir RENAME LICENSE.dlpack)

set(package "${PROJECT_BINARY_DIR}/lib/cmake/cute-mlir")
include(CMakePackageConfigHelpers)
write_basic_package_version_file("${package}/cute-mlir-config-version.cmake"
                                 COMPATIBILITY AnyNewerVersion)
configure_file(cmake/cute-mlir-config.cmake.in "${package}/cute-mlir-config.cmake" @ONLY)
install(FILES "${package}/cute-mlir-config.cmake" "${package}/cute-mlir-config-version.cmake"
        DESTINATION lib/cmake/cute-mlir)

configure_file(cmake/cute-mlir.pc.in lib/pkgconfig/cute-mlir.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/lib/pkgconfig/cute-mlir.pc" DESTINATION lib/pkgconfig)
