// The builder's calls, by what their programs compute and by what their errors say.
#include "test/unit/check.h"

#include <cute/cute.h>

#include <unistd.h>

static CuteCompiler *compiler;
static CuteBuilder *b;
static char library[] = "/tmp/cute-builder-XXXXXX";

static const char LIBRARY[] = "cute.func @split(%n, %by = 8) {\n"
                              "  cute.return %n / %by, rem(%n, %by)\n"
                              "}\n"
                              "cute.func @sum(%f, %n) {\n"
                              "  %total = cute.for %i = 0 to %n carry(%sum = 0) {\n"
                              "    cute.yield %sum + %f(index = %i)\n"
                              "  }\n"
                              "  cute.return %total\n"
                              "}\n"
                              "cute.kernel @map(%f, %x) {\n"
                              "  cute.store(%x, thread_idx(), %f(%x[thread_idx()]))\n"
                              "}\n"
                              "cute.func @store_and_fail(%x) {\n"
                              "  cute.store(%x, 0, 99)\n"
                              "  cute.assert(false, \"no good\")\n"
                              "}\n"
                              "func.func @twice(%n: i32) -> i32 {\n"
                              "  %r = cute.call @double(%n) : i32\n"
                              "  return %r : i32\n"
                              "}\n"
                              "cute.func private @double(%n) {\n"
                              "  cute.return %n + %n\n"
                              "}\n";

#define OP(name, ...) cute_builder_op(b, name, CUTE_VALUES(__VA_ARGS__))
#define NAMES(...) ((const char *[]){__VA_ARGS__})
#define CHECK_OK(call) CHECK_THAT((call) == CUTE_OK, "%s: %s", #call, cute_error_message())
// The call fails with that message, and the builder is told that this was meant.
#define CHECK_FAILS(failed, part)                                                                  \
  (CHECK(failed), CHECK_CONTAINS(cute_error_message(), part), cute_builder_recover(b))

static const CuteValues NOTHING = {0};

static CuteValue number(int64_t value) {
  return cute_builder_constant(b, cute_argument_int(value));
}
static CuteValue text(const char *t) { return cute_builder_constant(b, cute_argument_text(t)); }
static CuteValue thread(void) { return cute_builder_op(b, "thread_idx", NOTHING); }

static const char *type_of(CuteValue value) {
  const CuteType *type = cute_builder_type(b, value);
  return type ? type->text : cute_error_message();
}

// Most programs here are main(x, n), with four integers and a number.
static int32_t data[4];
static DLTensor tensor = {data, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, (int64_t[]){4}, NULL, 0};
static CuteValue x, n;

static void restart(void) {
  cute_builder_destroy(b);
  b = cute_builder_create(compiler);
}

static void begin_named(const char *name) {
  CuteArgument arguments[] = {cute_argument_dltensor(&tensor), cute_argument_int(0)};
  arguments[1].dtype = tensor.dtype;
  CuteValue parameters[2];
  CHECK_OK(cute_builder_begin_function(b, name, arguments, 2, NULL, parameters));
  x = parameters[0];
  n = parameters[1];
}

static void begin(void) {
  restart();
  begin_named("main");
}

static CuteStatus launch(CuteValue kernel, CuteValues arguments, int threads,
                         CuteResults *results) {
  CuteValues clauses = {2, (CuteValue[]){number(1), number(threads)}, NAMES("grid", "block")};
  CuteOp op = {"launch", arguments, .callee = kernel, .clauses = clauses};
  return cute_builder_apply(b, &op, results);
}

static CuteStatus call(CuteValue function, CuteValues arguments, CuteResults *results) {
  return cute_builder_apply(b, &(CuteOp){"call", arguments, .callee = function}, results);
}

// With x = 1, 2, 3, 4. Gives x afterwards, or the error.
static const char *run_program(CuteProgram *program, int argument, int64_t *result) {
  static char shown[64];
  memcpy(data, (int32_t[]){1, 2, 3, 4}, sizeof data);
  CuteArgument arguments[3] = {cute_argument_dltensor(&tensor), cute_argument_int(argument)};
  if (result)
    cute_make_ptr((DLDataType){kDLInt, 64, 1}, result, CUTE_SPACE_GENERIC, 0, &arguments[2]);
  CuteFunction *function = program ? cute_function_load(program) : NULL;
  bool ok =
      function && !cute_function_call(function, arguments, result ? 3 : 2, CUTE_DEVICE_AUTO, NULL);
  cute_function_destroy(function);
  cute_program_destroy(program);
  snprintf(shown, sizeof shown, "%d %d %d %d", data[0], data[1], data[2], data[3]);
  return ok ? shown : cute_error_message();
}

static const char *finish_and_run(int argument) {
  cute_builder_end_function(b, NOTHING);
  return run_program(cute_builder_compile(b), argument, NULL);
}

// ---- Values

static void test_algebra_needs_no_function(void) {
  restart();
  CuteValue tiled = OP("zipped_divide", text("(8,6):(6,1)"), text("(4,2)"));
  CHECK_TEXT(type_of(tiled), "layout<\"((4,2),(2,3)):((6,1),(24,2))\">");
  CuteResults results;
  CuteOp size = {"cute.size", CUTE_VALUES(tiled), 1, .parameters = (int64_t[]){1}};
  CHECK_OK(cute_builder_apply(b, &size, &results));
  CHECK(cute_builder_type(b, results.values.items[0]) == cute_builder_type(b, number(6)));
  CuteValues named = {2, (CuteValue[]){text("(1,4)"), text("(4,2)")}, NAMES("stride", "shape")};
  CHECK_TEXT(type_of(cute_builder_op(b, "make_layout", named)), "layout<\"(4,2):(1,4)\">");

  CHECK_OK(call(cute_builder_import(b, library, "split"), CUTE_VALUES(number(43)), &results));
  CHECK(results.values.count == 2 &&
        CHECK_TEXT(type_of(results.values.items[1]), "int_tuple<\"3\">"));
  CHECK_FAILS(!thread(), "gives the run-time value int_tuple<\"?\">, but no function is open");
  CHECK_FAILS(!OP("print", tiled), "acts at run time, but no function is open");
  CHECK_FAILS(!text("(?,4)"), "a constant must be static");
  CHECK_FAILS(!text("!cute.any"), "only for generic source");
}

static void test_types_are_trees(void) {
  begin();
  const CuteType *type = cute_builder_type(b, x), *pointer = type->parts[0];
  CHECK_TEXT(type->kind, "tensor");
  CHECK(!type->is_static && pointer->element.code == kDLInt && pointer->alignment == 4);
  const CuteType *extent = type->parts[1]->parts[0]->parts[0];
  CHECK(extent->is_leaf && extent->integer.width == 64 && extent->integer.value == 1);

  type = cute_builder_type(b, text("S<3,4,-3> o 0 o (8,(2,4)):(8,(1,2))"));
  CHECK(type->is_static && type->part_count == 3 && CHECK_TEXT(type->part_names[2], "outer"));
  CHECK_INT(type->parts[0]->parts[2]->integer.value, -3);
  CHECK_INT(type->parts[2]->parts[0]->parts[1]->parts[1]->integer.value, 4);
  type = cute_builder_type(b, text("4@1@0"));
  CHECK(type->integer.value == 4 && type->basis_count == 2 && type->basis[1] == 1);
  type = cute_builder_type(b, text("[4:2;_]"));
  CHECK(!type->part_names && type->parts[0]->is_leaf && type->parts[1]->is_underscore);

  CuteValue fields[] = {text("\"a\\0Ab\""), cute_builder_constant(b, cute_argument_float(0.5)), n};
  type = cute_builder_type(
      b, cute_builder_op(b, "make_struct", (CuteValues){3, fields, NAMES("s", "f", "n")}));
  CHECK_TEXT(type->parts[0]->string, "a\nb");
  CHECK(type->parts[1]->number == 0.5 && CHECK_TEXT(type->parts[2]->kind, "scalar"));
  CuteResults results;
  CHECK_OK(cute_builder_apply(b, &(CuteOp){"cast", CUTE_VALUES(n), .type = "shape<\"?{div=2}\">"},
                              &results));
  CHECK_TEXT(type_of(results.values.items[0]), "shape<\"?{div=2}\">");
}

// ---- Regions

static void test_a_branch_joins_what_both_sides_bind(void) {
  begin();
  cute_builder_begin_if(b, OP("gt", n, number(0)));
  CuteValue doubled = OP("add", n, n);
  cute_builder_enter_branch(b, false);
  CHECK_FAILS(!OP("neg", doubled), "'cute.neg' op operand 0 was made in a branch that has ended");
  cute_builder_enter_branch(b, true);
  CuteValue more = OP("add", doubled, number(1)), results[2];
  CHECK_OK(cute_builder_end_if(b, CUTE_VALUES(more, number(8)), CUTE_VALUES(number(-1), number(12)),
                               results));
  CHECK_TEXT(type_of(results[1]), "int_tuple<\"?{div=4}\">");
  OP("store", x, number(0), results[0]);
  OP("store", x, number(1), results[1]);
  CHECK_TEXT(finish_and_run(5), "11 8 3 4");
  CHECK_TEXT(run_program(cute_builder_compile(b), 0, NULL), "-1 12 3 4");
}

// Adds 8 for each round. Returns how often it built the body.
static int build_count(CuteValue *total, bool widen) {
  *total = number(0);
  CuteLoop loop = {.count = 1, .variables = total, .widen = widen, .unroll = 2};
  CHECK_OK(cute_builder_begin_for(b, &loop, number(0), n, number(1)));
  int tries = 0;
  do {
    OP("store", x, number(3), OP("add", OP("at", x, number(3)), number(1)));
    *total = OP("add", *total, number(8));
    CHECK_OK(cute_builder_end_loop(b, &loop));
    tries++;
  } while (loop.again);
  CHECK_FAILS(!OP("neg", loop.counter), "was made in a loop's body that has ended");
  return tries;
}

static void test_a_loop_goes_again_or_is_widened(void) {
  for (int widen = 0; widen < 2; widen++) {
    begin();
    CuteValue total;
    CHECK_INT(build_count(&total, widen), widen ? 1 : 2);
    CHECK_TEXT(type_of(total), widen ? "int_tuple<\"?{i64}\">" : "int_tuple<\"?{div=8}\">");
    OP("store", x, number(0), total);
    CHECK_TEXT(finish_and_run(3), "24 2 3 7");
  }
}

static void test_while_carries_a_fragment(void) {
  begin();
  CuteValue variables[] = {number(1), OP("make_fragment", number(1), text("i32"))};
  OP("fill", variables[1], number(0));
  CuteLoop loop = {.count = 2, .variables = variables};
  cute_builder_begin_while(b, &loop);
  do {
    CHECK_FAILS(cute_builder_end_loop(b, &(CuteLoop){0}), "which is a loop's condition");
    cute_builder_begin_do(b, &loop, OP("lt", variables[0], n));
    variables[0] = OP("mul", variables[0], number(2));
    variables[1] = OP("add", variables[1], number(1));
    cute_builder_end_loop(b, &loop);
  } while (loop.again);
  OP("store", x, number(0), variables[0]);
  OP("store", x, number(1), OP("at", variables[1], number(0)));
  CHECK_TEXT(finish_and_run(100), "128 7 3 4");
}

static void test_kernels_take_and_capture_values(void) {
  restart();
  begin_named("kernels");
  CuteValue amount, fragment = OP("make_fragment", number(1), text("i32"));
  CHECK_OK(
      cute_builder_begin_kernel(b, "add to", (CuteValues){1, &n, NAMES("amount")}, NULL, &amount));
  CHECK_FAILS(cute_builder_begin_kernel(b, "inner", NOTHING, NULL, NULL), "only host code");
  CHECK_FAILS(!OP("fill", fragment, n), "operand 0: a kernel cannot reach the host's fragment");
  OP("store", x, thread(), OP("add", OP("at", x, thread()), amount));
  CuteValue kernel = cute_builder_end_kernel(b);
  CHECK_FAILS(!OP("neg", amount), "was made in a kernel that has ended");
  CHECK_FAILS(launch(kernel, NOTHING, 1, NULL),
              "parameter 'amount' of @add to: it has no argument");
  CHECK_FAILS(cute_builder_apply(b, &(CuteOp){"launch", CUTE_VALUES(n), .callee = kernel}, NULL),
              "needs a grid(...) clause");
  CHECK_OK(launch(kernel, CUTE_VALUES(n), 4, NULL));
  CHECK_OK(launch(kernel, CUTE_VALUES(number(100)), 2, NULL));
  CHECK_OK(launch(kernel, CUTE_VALUES(number(100)), 2, NULL));

  cute_builder_begin_if(b, n = OP("gt", n, number(0)));
  cute_builder_begin_kernel(b, "unused", NOTHING, NULL, NULL);
  kernel = cute_builder_end_kernel(b);
  cute_builder_end_if(b, NOTHING, NOTHING, NULL);
  CHECK_FAILS(launch(kernel, NOTHING, 1, NULL), "@unused was built in a region that has ended");
  CHECK_TEXT(finish_and_run(10), "211 212 13 14");
  CuteProgram *program = cute_builder_compile(b);
  CHECK(program && cute_program_kernel_count(program) == 2);
  cute_program_destroy(program);
}

static void test_a_function_returns_through_a_pointer(void) {
  begin();
  CHECK_FAILS(cute_builder_end_function(b, CUTE_VALUES(x)),
              "result 0 of the function must be a number");
  begin_named("main");
  CHECK_OK(cute_builder_end_function(b, CUTE_VALUES(OP("mul", OP("size", x), n))));
  int64_t result = 0;
  CHECK_TEXT(run_program(cute_builder_compile(b), 7, &result), "1 2 3 4");
  CHECK_INT(result, 28);
}

// ---- Source

static void test_calls_of_source(void) {
  begin();
  CuteResults results;
  CuteValues arguments = {2, (CuteValue[]){number(5), n}, NAMES("by", NULL)};
  CHECK_OK(call(cute_builder_import(b, library, "split"), arguments, &results));
  CuteValue rest = results.values.items[1];
  CHECK_OK(call(cute_builder_import(b, library, "twice"), CUTE_VALUES(rest), &results));
  OP("store", x, number(1), results.values.items[0]);
  CHECK(cute_builder_import(b, "lib/checks.mlir", "require_same_type"));
  CHECK_FAILS(!cute_builder_import(b, library, "double"), "@double is private");
  CHECK_FAILS(!cute_builder_import(b, library, "absent"), "has no function @absent");
  CHECK_FAILS(!cute_builder_import(b, "absent.mlir", "f"), "cannot find the import");

  cute_builder_locate(b, "inner.py", 3, 5, cute_builder_locate(b, "outer.py", 20, 1, 0));
  CHECK(call(cute_builder_import(b, library, "store_and_fail"), CUTE_VALUES(x), NULL));
  CHECK_CONTAINS(cute_error_message(), ":15:3: error: no good");
  CHECK_FAILS(true, "inner.py:3:5: note: called from here\nouter.py:20:1: note: called from here");
  CHECK_TEXT(finish_and_run(13), "1 6 3 4");
}

static void test_source_calls_hooks(void) {
  begin();
  CuteValue square = cute_builder_hook(b, "square"), sum = cute_builder_import(b, library, "sum");
  CHECK_FAILS(call(sum, CUTE_VALUES(square, n), NULL), "the hook @square is called by an op that");
  CuteResults results;
  CHECK_OK(call(sum, CUTE_VALUES(square, n), &results));
  OP("store", x, number(3), number(99));
  CHECK_OK(cute_builder_abandon(b));

  CHECK_OK(call(sum, CUTE_VALUES(square, n), &results));
  while (results.hook) {
    CHECK(results.hook == square && results.caller && CHECK_TEXT(results.values.names[0], "index"));
    CuteValue i = results.values.items[0];
    CHECK_OK(cute_builder_end_hook(b, CUTE_VALUES(OP("add", OP("mul", i, i), n)), &results));
    CHECK_FAILS(!OP("neg", i), "was made in a hook that has ended");
  }
  OP("store", x, number(0), results.values.items[0]);

  CHECK_OK(launch(cute_builder_import(b, library, "map"), CUTE_VALUES(square, x), 3, &results));
  CuteValue element = results.values.items[0];
  CHECK_FAILS(!OP("add", element, n),
              "was made outside the kernel or func.func that called this hook");
  CHECK_OK(cute_builder_end_hook(b, CUTE_VALUES(OP("mul", element, element)), &results));
  CHECK(!results.hook);
  CHECK_TEXT(finish_and_run(4), "900 4 9 4");

  begin(); // and is destroyed while source waits
  call(cute_builder_import(b, library, "sum"), CUTE_VALUES(cute_builder_hook(b, "f"), n), &results);
  CHECK_OK(cute_builder_begin_if(b, results.values.items[0]));
}

// ---- Failures

static void test_misuse_is_named(void) {
  restart();
  CuteValue foreign = number(1);
  CHECK_FAILS(cute_builder_begin_if(b, foreign), "cute_builder_begin_if needs an open function");
  CHECK_FAILS(cute_builder_abandon(b), "with no region open");
  CHECK_FAILS(!cute_builder_print(b, false), "no program until cute_builder_end_function");
  begin();
  CHECK_FAILS(!OP("neg", foreign), "operand 0 is no value of this builder");
  CHECK_INT(cute_error_status(), CUTE_ERROR_ARGUMENT);
  CHECK_FAILS(!OP("add", n, OP("nonsense", n)), "operand 1 comes from a call that failed");
  CHECK_FAILS(!OP("yield", n), "the builder has calls of its own");
  CHECK_FAILS(cute_builder_begin_function(b, "f", NULL, 0, NULL, NULL), "only one function");
  cute_builder_begin_if(b, OP("gt", n, n));
  CHECK_FAILS(!cute_builder_end_kernel(b), "innermost open region, which is a branch");
  CHECK_FAILS(cute_builder_end_if(b, (CuteValues){1, &x, NAMES("y")}, CUTE_VALUES(n), NULL),
              "'y' is tensor<");
  CHECK_INT(cute_error_status(), CUTE_ERROR_COMPILE);
  CHECK_TEXT(finish_and_run(0), "1 2 3 4");
  CHECK_FAILS(!cute_builder_import(b, library, "sum"), "after the function has ended");
}

static void test_a_failure_is_not_lost(void) {
  begin();
  cute_builder_locate(b, "kernel.py", 7, 9, 0);
  OP("store", x, number(0), text("f32"));
  OP("neg", 0);
  CHECK_CONTAINS(finish_and_run(0),
                 "kernel.py:7:9: error: 'cute.store' op operand 'value' must be");
  cute_builder_recover(b);
  cute_builder_begin_if(b, OP("eq", n, n));
  OP("store", x, number(0), n);
  cute_builder_abandon(b);
  cute_builder_locate(b, "kernel.py", 8, 1, 0);
  OP("assert", OP("lt", n, number(5)));
  CHECK_TEXT(finish_and_run(4), "1 2 3 4");
  CHECK_CONTAINS(run_program(cute_builder_compile(b), 5, NULL),
                 "kernel.py:8:1: error: assertion failed");

  char *source = cute_builder_print(b, true);
  CuteProgram *program = cute_compile(compiler, NULL, source, strlen(source), NULL, NULL, 0);
  CHECK_CONTAINS(run_program(program, 5, NULL), "kernel.py:8:1: error: assertion failed");
  cute_string_destroy(source);
}

int main(void) {
  int file = mkstemp(library);
  CHECK(write(file, LIBRARY, strlen(LIBRARY)) > 0 && close(file) == 0);
  compiler = cute_compiler_create();
  cute_compiler_set_flag(compiler, CUTE_FLAG_CACHE, false);
  test_algebra_needs_no_function();
  test_types_are_trees();
  test_a_branch_joins_what_both_sides_bind();
  test_a_loop_goes_again_or_is_widened();
  test_while_carries_a_fragment();
  test_kernels_take_and_capture_values();
  test_a_function_returns_through_a_pointer();
  test_calls_of_source();
  test_source_calls_hooks();
  test_misuse_is_named();
  test_a_failure_is_not_lost();
  cute_builder_destroy(b);
  cute_compiler_destroy(compiler);
  unlink(library);
  return check_status();
}
