# NAME.c becomes fuzz_NAME: a fuzzer under CUTE_SANITIZE=fuzzer, and else a test of NAME.corpus.

file(GLOB corpora CONFIGURE_DEPENDS *.corpus)
foreach(corpus IN LISTS corpora)
  get_filename_component(name "${corpus}" NAME_WE)
  cute_add_program(fuzz_${name} "${CMAKE_CURRENT_SOURCE_DIR}/${name}.c")
  set_target_properties(fuzz_${name} PROPERTIES LINKER_LANGUAGE C
                        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  if(CUTE_SANITIZE STREQUAL "fuzzer")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} "${corpus}")
  endif()
endforeach()

target_link_libraries(fuzz_ops PRIVATE cute_passes)
target_link_libraries(fuzz_source PRIVATE cute_passes)
