// Builds a kernel that sums the rows of a matrix with a run-time loop, and runs it on the
// simulator. With any argument it prints the program's source instead.
//
//   cc examples/builder/main.c -I PREFIX/include -L PREFIX/lib -lcute -o row_sums
#include <cute/cute.h>

#include <stdio.h>

static CuteBuilder *b;

// Applies an op, and gives it this line as its location.
#define OP(name, ...)                                                                              \
  (cute_builder_locate(b, __FILE__, __LINE__, 1, 0),                                               \
   cute_builder_op(b, name, CUTE_VALUES(__VA_ARGS__)))

static CuteValue number(int64_t value) {
  return cute_builder_constant(b, cute_argument_int(value));
}

// The kernel has no parameters of its own: it captures x and y from the host function.
static CuteValue build_kernel(CuteValue x, CuteValue y) {
  cute_builder_begin_kernel(b, "row_sums", (CuteValues){0}, NULL, NULL);
  CuteValue row = cute_builder_op(b, "block_idx", (CuteValues){0});
  CuteValue columns = OP("at", OP("get_shape", x), number(1));
  CuteValue sum = number(0);
  CuteLoop loop = {.count = 1, .variables = &sum};
  cute_builder_begin_for(b, &loop, number(0), columns, number(1));
  do { // twice, since the sum starts as a constant and becomes an f32
    sum = OP("add", sum, OP("at", x, OP("tuple", row, loop.counter)));
    cute_builder_end_loop(b, &loop);
  } while (loop.again);
  OP("store", y, row, sum);
  return cute_builder_end_kernel(b);
}

static void build(const CuteArgument *arguments) {
  CuteValue parameters[2];
  cute_builder_begin_function(b, "main", arguments, 2, NULL, parameters);
  CuteValue kernel = build_kernel(parameters[0], parameters[1]);
  CuteValue sizes[] = {OP("size", parameters[1]), number(1)};
  CuteValues clauses = {2, sizes, (const char *[]){"grid", "block"}};
  cute_builder_apply(b, &(CuteOp){.name = "launch", .callee = kernel, .clauses = clauses}, NULL);
  cute_builder_end_function(b, (CuteValues){0});
}

static bool run(const CuteArgument *arguments) {
  CuteProgram *program = cute_builder_compile(b);
  CuteFunction *function = program ? cute_function_load(program) : NULL;
  bool ok =
      function && cute_function_call(function, arguments, 2, CUTE_DEVICE_AUTO, NULL) == CUTE_OK;
  cute_function_destroy(function);
  cute_program_destroy(program);
  return ok;
}

static bool print(void) {
  char *source = cute_builder_print(b, false);
  bool ok = source && fputs(source, stdout) >= 0;
  cute_string_destroy(source);
  return ok;
}

int main(int argc, char **argv) {
  (void)argv;
  float matrix[2][3] = {{1, 2, 3}, {10, 20, 30}}, sums[2];
  int64_t shape[] = {2, 3};
  DLTensor x = {matrix, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  DLTensor y = {sums, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
  CuteArgument arguments[] = {cute_argument_named("x", cute_argument_dltensor(&x)),
                              cute_argument_named("y", cute_argument_dltensor(&y))};
  CuteCompiler *compiler = cute_compiler_create();
  b = cute_builder_create(compiler);
  build(arguments); // the builder remembers a failure, so one look at the end is enough
  bool ok = argc > 1 ? print() : run(arguments);
  if (!ok)
    fprintf(stderr, "%s\n", cute_error_message());
  else if (argc == 1)
    printf("%g %g\n", sums[0], sums[1]);
  cute_builder_destroy(b);
  cute_compiler_destroy(compiler);
  return !ok;
}
