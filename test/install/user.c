// Compiles a function through the installed headers and library.
#include <cute/cute.h>

#include <stdio.h>
#include <string.h>

int main(void) {
  const char *source = "cute.func @only() { cute.print((4, 8)) }";
  CuteCompiler *compiler = cute_compiler_create();
  CuteProgram *program = cute_compile(compiler, "only.mlir", source, strlen(source), NULL, NULL, 0);
  int failed = !program || strcmp(cute_program_entry(program), "only") != 0;
  if (failed)
    fprintf(stderr, "%s\n", cute_error_message());
  cute_program_destroy(program);
  cute_compiler_destroy(compiler);
  return failed;
}
