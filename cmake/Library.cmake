# lib/libcute.so: every component. With its own copy of the parts of MLIR and LLVM that it uses, it
# starts sooner, takes half the memory, and runs where they are absent.

# Rises only with a change that breaks programs which are already linked.
set(CUTE_ABI_VERSION 1)
set(CUTE_SONAME libcute.so.${CUTE_ABI_VERSION})

add_library(cute SHARED)
get_property(components GLOBAL PROPERTY CUTE_COMPONENTS)
foreach(component IN LISTS components)
  target_sources(cute PRIVATE $<TARGET_OBJECTS:${component}>)
endforeach()
cute_wrap_language_server(cute)
if(CUTE_SHARED_MLIR OR CUTE_SANITIZE)
  target_link_libraries(cute PRIVATE cute_mlir)
else()
  # It asks of a machine only what manylinux_2_34 promises, whatever LLVM's archives were built on.
  find_library(CUTE_ZSTD NAMES libzstd.a zstd)
  target_sources(cute PRIVATE cmake/arc4random.c)
  target_link_libraries(cute PRIVATE cute_mlir_static $<TARGET_NAME_IF_EXISTS:ZLIB::ZLIB>
                                     "$<$<BOOL:${CUTE_ZSTD}>:${CUTE_ZSTD}>")
  target_link_options(cute PRIVATE -static-libstdc++ LINKER:--no-undefined)
  # A third of what Debian's archives would bring is debug information.
  target_link_options(cute PRIVATE $<$<CONFIG:Release>:LINKER:--strip-debug>)
  set_target_properties(cute PROPERTIES SKIP_BUILD_RPATH ON)
endif()
target_link_libraries(cute PRIVATE m ${CMAKE_DL_LIBS} Threads::Threads)
# The components are hidden but for what a public header marks CUTE_API. The script hides the rest.
target_link_options(cute PRIVATE LINKER:-Bsymbolic-functions
                    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
set_target_properties(cute PROPERTIES LINKER_LANGUAGE CXX)

# The name libcute.so serves the linker, and programs from before the SONAME had a version.
if(SKBUILD)
  # A wheel holds no links. There libcute.so is the library, and the file that its SONAME names is
  # an empty ELF filter, which sends the loader to it.
  set_target_properties(cute PROPERTIES NO_SONAME ON)
  target_link_options(cute PRIVATE LINKER:-soname,${CUTE_SONAME})
  file(CONFIGURE OUTPUT filter.c CONTENT "")
  add_library(cute_filter MODULE "${PROJECT_BINARY_DIR}/filter.c")
  target_link_options(cute_filter PRIVATE LINKER:--filter=libcute.so)
  set_target_properties(cute_filter PROPERTIES PREFIX "" OUTPUT_NAME ${CUTE_SONAME} SUFFIX ""
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
  install(TARGETS cute_filter LIBRARY DESTINATION lib)
else()
  set_target_properties(cute PROPERTIES SOVERSION ${CUTE_ABI_VERSION})
endif()
