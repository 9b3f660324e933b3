# The package cute_mlir: Python files, and one extension over libcute.so for Python 3.11 and later.

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND AND SKBUILD)
  message(FATAL_ERROR "The wheel needs the headers of Python 3.11 or later")
elseif(NOT Python_FOUND OR CUTE_SANITIZE)
  message(STATUS "Leaving out the Python package")
  return()
endif()

# A tree holds the package in python/, but in a wheel the package holds the tree.
if(SKBUILD)
  set(destination .)
  set(libraries "$ORIGIN/lib")
else()
  set(destination python/cute_mlir)
  set(libraries "$ORIGIN/../../lib")
endif()
set(package "${PROJECT_BINARY_DIR}/python/cute_mlir")

cute_find_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}/native")
add_library(cute_python MODULE ${sources})
target_link_libraries(cute_python PRIVATE cute Python::Module)
target_compile_definitions(cute_python PRIVATE Py_LIMITED_API=0x030B0000)
set_target_properties(cute_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY "${package}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${libraries}")
install(TARGETS cute_python LIBRARY DESTINATION "${destination}")

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/cute_mlir"
     cute_mlir/*.py cute_mlir/*.pyi cute_mlir/py.typed)
foreach(file IN LISTS files)
  get_filename_component(folder "${file}" DIRECTORY)
  file(MAKE_DIRECTORY "${package}/${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/cute_mlir/${file}" "${package}/${file}" SYMBOLIC)
  install(FILES "cute_mlir/${file}" DESTINATION "${destination}/${folder}")
endforeach()
