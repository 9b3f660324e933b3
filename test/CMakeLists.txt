# unit/NAME.c becomes the program and the CTest test test_NAME.

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name "${source}" NAME_WE)
  cute_add_program(test_${name} "${source}")
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  add_test(NAME test_${name} COMMAND test_${name})
endforeach()

# Tests of the CUDA path open this in place of the driver.
add_library(stand_in_cuda MODULE driver/stand_in.c)
set_target_properties(stand_in_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
foreach(test test_cuda test_faults test_operators)
  target_compile_definitions(${test} PRIVATE "STAND_IN_PATH=\"$<TARGET_FILE:stand_in_cuda>\"")
  add_dependencies(${test} stand_in_cuda)
endforeach()
target_link_options(test_cuda PRIVATE LINKER:--wrap=malloc,--wrap=calloc)
set(allocators malloc calloc realloc strdup posix_memalign open_memstream mmap)
list(TRANSFORM allocators PREPEND LINKER:--wrap=)
target_link_options(test_faults PRIVATE ${allocators})
target_sources(test_faults PRIVATE ../layout/arena.c)
target_compile_definitions(test_faults PRIVATE CUTE_ARENA_UNPOOLED)

add_subdirectory(fuzz)
