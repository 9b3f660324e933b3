# How a folder becomes a library, a tool or a test.

function(cute_find_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.c" "${folder}/*.cpp" "${folder}/*.S")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Makes cute_FOLDER from the folder's sources. The other arguments are what it depends on.
function(cute_add_component folder)
  cute_find_sources(sources "${PROJECT_SOURCE_DIR}/${folder}")
  if(sources)
    add_library(cute_${folder} STATIC ${sources})
    target_link_libraries(cute_${folder} PUBLIC ${ARGN})
    set_target_properties(cute_${folder} PROPERTIES OPTIMIZE_DEPENDENCIES ON
                          C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
    set_property(GLOBAL APPEND PROPERTY CUTE_COMPONENTS cute_${folder})
  else()
    add_library(cute_${folder} INTERFACE)
    target_link_libraries(cute_${folder} INTERFACE ${ARGN})
  endif()
endfunction()

# Sets `result` to layout/ and the components whose headers the sources include.
function(cute_find_components result)
  set(components cute_layout)
  foreach(source IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    file(STRINGS "${source}" includes REGEX "^#include (\"[a-z]+/|<cute)")
    list(TRANSFORM includes REPLACE "^#include <cute.*" cute_operators)
    list(TRANSFORM includes REPLACE "^#include \"([a-z]+)/.*" "cute_\\1")
    list(APPEND components ${includes})
  endforeach()
  list(FILTER components EXCLUDE REGEX "^cute_(test|tools)$")
  list(REMOVE_DUPLICATES components)
  set(${result} ${components} PARENT_SCOPE)
endfunction()

# Makes a program that links just the components it uses, so a test of layout/ builds without MLIR.
function(cute_add_program name)
  add_executable(${name} ${ARGN})
  cute_find_components(components ${ARGN})
  target_link_libraries(${name} PRIVATE ${components})
endfunction()

# tools/NAME/ becomes bin/NAME, over the public API of libcute.so. Files that lie in tools/ itself
# are shared by the tools, which also have their own copy of the code that replaces files safely.
function(cute_add_tools)
  file(GLOB shared CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tools/*.c")
  add_library(cute_tools STATIC ${shared} "${PROJECT_SOURCE_DIR}/runtime/file.c")
  target_link_libraries(cute_tools PUBLIC cute m Threads::Threads)
  set_target_properties(cute_tools PROPERTIES OPTIMIZE_DEPENDENCIES ON)
  file(GLOB folders CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tools/cute-*")
  foreach(folder IN LISTS folders)
    get_filename_component(name "${folder}" NAME)
    cute_find_sources(sources "${folder}")
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE cute_tools)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C BUILD_WITH_INSTALL_RPATH ON
                                             INSTALL_RPATH "$ORIGIN/../lib")
    set_property(GLOBAL APPEND PROPERTY CUTE_TOOLS ${name})
  endforeach()
endfunction()
