# bench/NAME.c becomes build/bench/NAME. Each uses the public API alone, so it also builds against
# an installed tree: cc -O2 bench/NAME.c -I. -I PREFIX/include -L PREFIX/lib -lcute

file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS programs)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(bench_${name} "${source}")
  target_link_libraries(bench_${name} PRIVATE cute ${CMAKE_DL_LIBS})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
