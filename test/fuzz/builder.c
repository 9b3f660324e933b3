// Any sequence of the builder's calls, in any state and on any values.
//
// Each byte picks a call or one of its arguments. Afterwards the open regions are ended. Whatever
// has failed, the function must then print as valid source, which goes through all the stages.
#include "dialect/op.h"
#include "test/fuzz/stages.h"

#include <cute/cute.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
enum { MOST_CALLS = 200, MOST_VALUES = 2000, MOST_ITEMS = 4, MOST_LOOPS = 8 };

static const char LIBRARY[] = "cute.func @sum(%f, %n = 3) {\n"
                              "  %total = cute.for %i = 0 to %n carry(%s = 0) {\n"
                              "    %next = cute.if lt(%i, 2) { cute.yield %s + %f(%i) }\n"
                              "            else { cute.yield %f(a = %s) }\n"
                              "    cute.yield %next\n"
                              "  }\n"
                              "  cute.return %total\n"
                              "}\n"
                              "cute.kernel @each(%f, %x = 1) { cute.call %f(%x) }\n"
                              "cute.func @start(%k) { cute.launch %k() grid(1) block(2) }\n"
                              "cute.func @pair(%a) { cute.return %a, @twice(7) }\n"
                              "func.func @twice(%n: i32) -> i32 {\n"
                              "  %r = cute.add(%n, 1) : i32\n"
                              "  return %r : i32\n"
                              "}\n";
static const char *const FUNCTIONS[] = {"sum", "each", "start", "pair", "twice", "absent"};
static const char *const CONSTANTS[] = {"0",
                                        "1",
                                        "2",
                                        "-1",
                                        "8",
                                        "4294967296",
                                        "(4,2)",
                                        "(_,1)",
                                        "(4,2):(2,1)",
                                        "(2,2):(1@0,1@1)",
                                        "[2:1;_]",
                                        "S<2,3,3>",
                                        "f32",
                                        "i32",
                                        "ui8",
                                        "\"smem\"",
                                        "\"{}\"",
                                        "!cute.const<true>",
                                        "!cute.const<0.5>",
                                        "!cute.const<none>",
                                        "!cute.struct<a = any>",
                                        "@twice",
                                        "@main",
                                        "(?"};
static const char *const OPS[] = {
    "add",  "mul",           "lt",   "at",         "tuple",       "store", "convert",
    "size", "make_fragment", "fill", "thread_idx", "make_struct", "print"};
static const char *const NAMES[] = {NULL, NULL, NULL, "a", "x", "n", "grid", "block", "if", ""};
static const char *const TYPES[] = {"i32", "f32", "int_tuple<\"?{div=2}\">", "shape<\"(4,2)\">",
                                    "<"};
static const char *const CLAUSES[] = {"grid", "block", "smem", "cluster", "grid", "tile"};

typedef struct Client {
  Input *input;
  size_t at;
  const char *library;
  CuteBuilder *b;
  int value_count, loop_count;
  CuteValue values[MOST_VALUES], one, callee;
  CuteLoop loops[MOST_LOOPS];
  CuteValue variables[MOST_LOOPS][MOST_ITEMS];
} Client;

static int pick(Client *c, int count) {
  return c->at < c->input->size ? (uint8_t)c->input->bytes[c->at++] % count : 0;
}
#define PICK(c, array) (array)[pick(c, COUNT(array))]

static void keep(Client *c, int count, const CuteValue *values) {
  for (int i = 0; i < count && c->value_count < MOST_VALUES; i++) {
    REQUIRE(!values[i] || cute_builder_type(c->b, values[i]), "%s", cute_error_message());
    if (values[i])
      c->values[c->value_count++] = values[i];
  }
}

static void keep_one(Client *c, CuteValue value) { keep(c, 1, &value); }

// Mostly a recent one. The oldest are that of a failure, and one that was never given.
static CuteValue value(Client *c) {
  int back = pick(c, 256);
  return c->values[c->value_count - 1 - (back < 192 ? back % 6 : back - 192) % c->value_count];
}

// Mostly the value that is likely to fit, so that sequences get somewhere.
static CuteValue mostly(Client *c, CuteValue fitting) {
  return pick(c, 4) < 3 ? fitting : value(c);
}

static void keep_callee(Client *c, CuteValue callee) {
  keep_one(c, callee);
  c->callee = callee;
}

static CuteValues list(Client *c, int count) {
  CuteValue *items = CUTE_NEW(&c->input->arena, CuteValue, count);
  const char **names = pick(c, 4) == 3 ? CUTE_NEW(&c->input->arena, const char *, count) : NULL;
  for (int i = 0; i < count; i++) {
    items[i] = value(c);
    if (names)
      names[i] = PICK(c, NAMES);
  }
  return (CuteValues){count, items, names};
}

static CuteValues any_list(Client *c) {
  static const int counts[] = {0, 1, 2, 0, 1, 2, 3, MOST_ITEMS};
  return list(c, PICK(c, counts));
}

static void apply(Client *c, CuteOp op) {
  CuteResults results;
  op.operands = any_list(c);
  if (cute_builder_apply(c->b, &op, &results) == CUTE_OK)
    keep(c, results.values.count, results.values.items);
}

static void apply_any_op(Client *c) {
  int high = pick(c, 256), index = (256 * high + pick(c, 256)) % cute_op_row_count;
  int64_t parameters[2];
  for (int i = 0; i < 2; i++)
    parameters[i] = pick(c, 4) - 1;
  CuteOp op = {cute_op_rows[index].name, .parameter_count = pick(c, 3), .parameters = parameters};
  op.type = pick(c, 2) ? PICK(c, TYPES) : NULL;
  apply(c, op);
}

static void launch(Client *c) {
  CuteValue sizes[3];
  for (int i = 0; i < 3; i++)
    sizes[i] = mostly(c, c->one);
  const char *names[] = {"grid", "block", PICK(c, CLAUSES)};
  CuteOp op = {.clauses = {2 + pick(c, 2), sizes, names}};
  op.name = pick(c, 4) < 3 ? "launch" : "occupancy";
  op.callee = mostly(c, c->callee);
  apply(c, op);
}

static void begin_function(Client *c) {
  CuteArgument arguments[] = {
      cute_argument_text("!cute.tensor<i32, generic, align<16>, \"(?,4):(4,1)\">"),
      cute_argument_int(3)};
  arguments[1].name = PICK(c, NAMES);
  arguments[1].flags = pick(c, 2) ? CUTE_ARGUMENT_CONSTANT : 0;
  CuteValue parameters[2];
  cute_builder_begin_function(c->b, pick(c, 2) ? "twice" : "main", arguments, 2,
                              (bool[]){true, false}, parameters);
  keep(c, 2, parameters);
}

static void begin_kernel(Client *c) {
  CuteValues arguments = any_list(c);
  CuteValue parameters[MOST_ITEMS];
  cute_builder_begin_kernel(c->b, pick(c, 2) ? "twice" : "kernel", arguments, NULL, parameters);
  keep(c, arguments.count, parameters);
}

static void end_if(Client *c) {
  CuteValues if_true = any_list(c), if_false = list(c, if_true.count);
  CuteValue results[MOST_ITEMS];
  cute_builder_end_if(c->b, if_true, if_false, results);
  keep(c, if_true.count, results);
}

static void end_hook(Client *c) {
  CuteResults results;
  cute_builder_end_hook(c->b, any_list(c), &results);
  keep(c, results.values.count, results.values.items);
}

// ---- Loops. The client's stack of them need not agree with the builder's.

static CuteLoop *top_loop(Client *c) { return &c->loops[c->loop_count ? c->loop_count - 1 : 0]; }

static void choose_variables(Client *c, CuteLoop *loop) {
  for (int i = 0; i < loop->count; i++)
    loop->variables[i] = pick(c, 2) ? loop->variables[i] : value(c);
}

static void keep_variables(Client *c, const CuteLoop *loop) {
  keep(c, loop->count, loop->variables);
  keep_one(c, loop->counter);
}

static void begin_loop(Client *c, bool counted) {
  if (c->loop_count == MOST_LOOPS)
    return;
  CuteLoop *loop = &c->loops[c->loop_count];
  *loop = (CuteLoop){pick(c, MOST_ITEMS + 1), .variables = c->variables[c->loop_count]};
  loop->unroll = pick(c, 3);
  loop->widen = pick(c, 2);
  choose_variables(c, loop);
  CuteValue bounds[3];
  for (int i = 0; counted && i < 3; i++)
    bounds[i] = mostly(c, c->one);
  CuteStatus status = counted ? cute_builder_begin_for(c->b, loop, bounds[0], bounds[1], bounds[2])
                              : cute_builder_begin_while(c->b, loop);
  c->loop_count += status == CUTE_OK;
  keep_variables(c, loop);
}

static void begin_do(Client *c) {
  cute_builder_begin_do(c->b, top_loop(c), value(c));
  keep_variables(c, top_loop(c));
}

static void end_loop(Client *c) {
  CuteLoop *loop = top_loop(c);
  choose_variables(c, loop);
  cute_builder_end_loop(c->b, loop);
  c->loop_count -= c->loop_count && !loop->again;
  keep_variables(c, loop);
}

// ---- The sequence

static void make_call(Client *c) {
  CuteBuilder *b = c->b;
  switch (pick(c, 22)) {
  case 0: keep_one(c, cute_builder_constant(b, cute_argument_text(PICK(c, CONSTANTS)))); break;
  case 1: apply(c, (CuteOp){PICK(c, OPS), .callee = 0}); break;
  case 2: apply_any_op(c); break;
  case 3: begin_function(c); break;
  case 4: begin_kernel(c); break;
  case 5: keep_callee(c, cute_builder_end_kernel(b)); break;
  case 6: launch(c); break;
  case 7: cute_builder_begin_if(b, value(c)); break;
  case 8: cute_builder_enter_branch(b, pick(c, 2)); break;
  case 9: end_if(c); break;
  case 10: begin_loop(c, true); break;
  case 11: begin_loop(c, false); break;
  case 12: begin_do(c); break;
  case 13: end_loop(c); break;
  case 14: keep_callee(c, cute_builder_import(b, c->library, PICK(c, FUNCTIONS))); break;
  case 15: keep_one(c, cute_builder_hook(b, "hook")); break;
  case 16: apply(c, (CuteOp){"call", .callee = mostly(c, c->callee)}); break;
  case 17: end_hook(c); break;
  case 18: cute_builder_abandon(b); break;
  case 19: cute_builder_recover(b); break;
  case 20: cute_builder_end_function(b, any_list(c)); break;
  default: cute_builder_locate(b, "client.py", 1, 1, value(c));
  }
}

// NULL if there is no function.
static char *finish(CuteBuilder *b) {
  const CuteValues nothing = {0};
  char *source;
  do {
    while (cute_builder_end_kernel(b) || cute_builder_end_if(b, nothing, nothing, NULL) == CUTE_OK)
      ;
    cute_builder_recover(b);
    cute_builder_end_function(b, nothing);
    source = cute_builder_print(b, true);
  } while (!source && cute_builder_abandon(b) == CUTE_OK);
  return source;
}

static void require_valid(const char *source) {
  MlirModule module = parse(current_context(), source, strlen(source));
  REQUIRE(module.ptr, "the builder printed invalid source:\n%s", source);
  mlirModuleDestroy(module);
}

static void drive(void *input) {
  CuteCompiler *compiler = cute_compiler_create();
  cute_compiler_set_device(compiler, (DLDevice){kDLCPU, 0});
  Client c = {input, .library = fuzz_file(LIBRARY, strlen(LIBRARY)),
              .b = cute_builder_create(compiler), .value_count = 2, .values = {0, 12345}};
  bool destroys_early = pick(&c, 8) == 7;
  if (pick(&c, 8) != 7) // most calls need these
    begin_function(&c);
  c.one = cute_builder_constant(c.b, cute_argument_int(1));
  keep_one(&c, c.one);
  for (int i = 0; i < MOST_CALLS && c.at < c.input->size; i++)
    make_call(&c);
  char *source = destroys_early ? NULL : finish(c.b);
  if (source && getenv("CUTE_FUZZ_SHOW"))
    fputs(source, stderr);
  if (source) {
    require_valid(source);
    run_stages(source, strlen(source), "sm_90a", STEP_TO_SIM);
  }
  cute_string_destroy(source);
  cute_builder_destroy(c.b);
  cute_compiler_destroy(compiler);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return fuzz_run(drive, data, size); }
