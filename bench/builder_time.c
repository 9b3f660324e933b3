// builder_time
// The processor time of one op through <cute/builder.h>, as a tracer would apply it: with a
// location before it, and a look at its type afterwards.
#include "bench/measure.h"

enum { ROUNDS = 9, BODIES = 500 };

static CuteBuilder *b;
static CuteLocation caller;
static int ops;

static double processor_time(void) { return (double)clock() / CLOCKS_PER_SEC; }

static CuteValue apply(int line, const char *name, CuteValues operands) {
  cute_builder_locate(b, "project/kernels/scale.py", line, 5, caller);
  CuteValue result = cute_builder_op(b, name, operands);
  require(cute_builder_type(b, result));
  ops++;
  return result;
}
#define OP(name, ...) apply(__LINE__, name, CUTE_VALUES(__VA_ARGS__))

static CuteValue constant(const char *text) {
  return cute_builder_constant(b, cute_argument_text(text));
}

// Index arithmetic, tiling, layout algebra, loads, arithmetic and stores, in a kernel's
// proportions.
static double time_ops(CuteValue matrix) {
  CuteValue tile = constant("(16,8)"), threads = constant("(4,8):(8,1)"), all = constant("_");
  CuteValue thread = cute_builder_op(b, "thread_idx", (CuteValues){0});
  CuteValue block = cute_builder_op(b, "block_idx", (CuteValues){0}), two = constant("2");
  ops = 0;
  double start = processor_time();
  for (int i = 0; i < BODIES; i++) {
    CuteValue row = OP("add", OP("mul", block, two), thread);
    CuteValue part = OP("local_tile", matrix, tile, OP("tuple", row, block));
    CuteValue mine = OP("local_partition", part, threads, thread);
    OP("size", OP("coalesce", OP("zipped_divide", threads, two)));
    CuteValue column = OP("at", part, OP("tuple", all, two));
    CuteValue x = OP("at", mine, two), y = OP("at", column, thread);
    OP("store", mine, two, OP("max", OP("fma", x, y, x), OP("mul", y, two)));
  }
  return (processor_time() - start) / ops;
}

int main(void) {
  CuteCompiler *compiler = cute_compiler_create();
  CuteInput *input = cute_input_parse("?x?xf32", CUTE_SPACE_GMEM);
  require(compiler && input && cute_compiler_set_target(compiler, "sm_90a") == CUTE_OK);
  double times[ROUNDS];
  for (int i = 0; i < ROUNDS; i++) {
    b = cute_builder_create(compiler);
    caller = cute_builder_locate(b, "project/main.py", 1, 1, 0);
    CuteValue matrix;
    cute_builder_begin_function(b, "main", cute_input_argument(input), 1, NULL, &matrix);
    cute_builder_begin_kernel(b, "kernel", CUTE_VALUES(matrix), NULL, &matrix);
    times[i] = time_ops(matrix);
    cute_builder_destroy(b);
  }
  printf("%.2f us an op (goal: at most 5)\n", 1e6 * median(times, ROUNDS));
  cute_input_destroy(input);
  cute_compiler_destroy(compiler);
  return 0;
}
