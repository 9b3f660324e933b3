// Compiles an operator's kernel file, once for each form of epilogue.
#include "operators/operator.h"

#include "runtime/error.h"

#include <cute/input.h>

#include <stdlib.h>
#include <string.h>

enum { MOST_PARAMETERS = 64 };

// What a compile fixes, beyond what the operator does. It has no padding.
typedef struct BuildKey {
  Form forms[ROLES - C];
  bool simulated, has_alpha;
  uint16_t flags; // a bit for each CuteFlag
} BuildKey;

typedef struct Build {
  BuildKey key;
  char *activation, *source;
  CuteFunction *function;
  struct Build *next;
} Build;

// The type of alpha and beta. Only f64 holds every integer of 32 bits.
static DLDataType factor_type(const CuteOperator *op, const Problem *problem) {
  DLDataType sums = op->metadata.accumulator;
  bool is_wide = problem->accumulator.bits == 64;
  if (op->entry->abilities.takes_epilogue_type)
    is_wide = sums.bits == 64 || cute_dtype_is_integer(sums);
  return (DLDataType){kDLFloat, is_wide ? 64 : 32, 1};
}

// The type that the epilogue computes in. The sums stay exact without one.
static DLDataType epilogue_type(const CuteOperator *op, const Problem *problem) {
  return cute_problem_is_fused(problem) ? factor_type(op, problem) : op->metadata.accumulator;
}

static CuteArgument factor(const char *name, double value, bool is_needed, DLDataType type) {
  CuteArgument argument = {.kind = CUTE_ARGUMENT_NONE};
  if (is_needed) {
    argument = cute_argument_float(value);
    argument.dtype = type;
  }
  return cute_argument_named(name, argument);
}

static bool has_any(const CuteArgument *fields, int count) {
  for (int i = 0; i < count; i++)
    if (fields[i].kind != CUTE_ARGUMENT_NONE)
      return true;
  return false;
}

static void add_struct(GemmArguments *arguments, const char *name, const CuteArgument *fields,
                       int count) {
  if (has_any(fields, count))
    arguments->items[arguments->count++] =
        cute_argument_named(name, cute_argument_struct(fields, count));
}

void cute_arguments_arrange(GemmArguments *arguments, const CuteOperator *op,
                            const Problem *problem, const CuteArgument *tensors) {
  static const char *const room_names[ROOMS] = {"a", "b", "partials", "counter"};
  arguments->count = 0;
  for (Role role = A; role <= D; role++)
    arguments->items[arguments->count++] =
        cute_argument_named(cute_role_names[role], tensors[role]);
  CuteArgument *field = arguments->epilogue;
  for (Role role = C; role < ROLES; role++)
    *field++ = cute_argument_named(cute_role_names[role], tensors[role]);
  DLDataType type = factor_type(op, problem);
  *field++ = factor("alpha", problem->alpha, problem->alpha != 1, type);
  *field++ = factor("beta", problem->beta, cute_problem_has(problem, C), type);
  add_struct(arguments, "epilogue", arguments->epilogue, (int)(field - arguments->epilogue));
  for (Room room = 0; room < ROOMS; room++)
    arguments->workspace[room] = cute_argument_named(room_names[room], tensors[ROLES + room]);
  add_struct(arguments, "workspace", arguments->workspace, ROOMS);
}

// ---- One compile

typedef struct OperatorCompile {
  const CuteOperator *op;
  const Problem *problem;
  const BuildKey *key;
  Arena arena;
  CuteCompiler *compiler;
  CuteTensor *fakes[ROLES + ROOMS];
  CuteInput *inputs[MOST_PARAMETERS];
  GemmArguments run_time;
  CuteArgument arguments[MOST_PARAMETERS];
  int count, run_time_count;
  CuteProgram *program;
} OperatorCompile;

static bool add_tensors(OperatorCompile *c) {
  CuteArgument tensors[ROLES + ROOMS] = {0};
  for (int i = 0; i < ROLES + ROOMS; i++) {
    Form form =
        i <= D ? c->op->forms[i] : (i < ROLES ? c->key->forms[i - C] : c->op->rooms[i - ROLES]);
    if (!form.dtype.bits)
      continue;
    c->fakes[i] = cute_form_fake_tensor(form);
    if (!c->fakes[i])
      return false;
    tensors[i] = cute_argument_tensor(c->fakes[i]);
  }
  cute_arguments_arrange(&c->run_time, c->op, c->problem, tensors);
  c->count = c->run_time_count = c->run_time.count;
  memcpy(c->arguments, c->run_time.items, (size_t)c->count * sizeof *c->arguments);
  return true;
}

static bool add_constants(OperatorCompile *c) {
  const VariantEntry *entry = c->op->entry;
  char *list = cute_arena_format(&c->arena, "%s",
                                 entry->variant.parameters ? entry->variant.parameters : "");
  if (c->problem->activation)
    list = cute_arena_format(&c->arena, "%s;activation=@%s", list, c->problem->activation);
  if (c->op->entry->abilities.takes_accumulator)
    list = cute_arena_format(&c->arena, "%s;accumulator=%s", list,
                             cute_dtype_name(c->op->metadata.accumulator));
  if (c->op->entry->abilities.takes_epilogue_type)
    list = cute_arena_format(&c->arena, "%s;epilogue_type=%s", list,
                             cute_dtype_name(epilogue_type(c->op, c->problem)));
  char *rest = NULL;
  for (char *text = strtok_r(list, ";", &rest); text; text = strtok_r(NULL, ";", &rest)) {
    if (c->count == MOST_PARAMETERS)
      return CUTE_REFUSE("a variant has at most %d parameters", MOST_PARAMETERS);
    CuteInput *input = c->inputs[c->count] = cute_input_parse(text, CUTE_SPACE_GMEM);
    if (!input)
      return false;
    c->arguments[c->count] = *cute_input_argument(input);
    if (!c->arguments[c->count++].name)
      return CUTE_REFUSE("the parameter '%s' has no name", text);
  }
  return true;
}

// The user's text, which keeps its line numbers, and then an entry that hands all to the kernel.
static const char *with_entry(OperatorCompile *c) {
  Arena *arena = &c->arena;
  const char *parameters = "", *passed = "", *path = "";
  for (int i = 0; i < c->count; i++) {
    const char *name = c->arguments[i].name, *comma = i ? ", " : "";
    parameters = cute_arena_format(arena, "%s%s%%%s%s", parameters, comma, name,
                                   i < c->run_time_count ? "" : " = none");
    passed = cute_arena_format(arena, "%s%s%s = %%%s", passed, comma, name, name);
  }
  for (const char *p = c->op->entry->variant.path; *p; p++)
    path = cute_arena_format(arena, "%s%s%c", path, strchr("\"\\", *p) ? "\\" : "", *p);
  return cute_arena_format(
      arena, "%s\ncute.import \"%s\"\ncute.func @fused_gemm(%s) {\n  cute.call @gemm(%s)\n}\n",
      c->problem->source, path, parameters, passed);
}

static bool configure(OperatorCompile *c) {
  DLDevice device =
      c->key->simulated ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, CUTE_DEVICE_AUTO};
  c->compiler = cute_compiler_create();
  bool ok = c->compiler && cute_compiler_set_device(c->compiler, device) == CUTE_OK &&
            cute_compiler_set_target(c->compiler, c->op->target->name) == CUTE_OK;
  for (CuteFlag flag = 0; ok && (int)flag < FLAG_COUNT; flag++)
    ok = cute_compiler_set_flag(c->compiler, flag, c->key->flags >> flag & 1) == CUTE_OK;
  if (ok)
    cute_compiler_on_diagnostic(c->compiler, c->op->settings->handler, c->op->settings->data);
  return ok;
}

static bool compile(void *data) {
  OperatorCompile *c = data;
  if (!configure(c) || !add_tensors(c) || !add_constants(c))
    return false;
  const char *source = c->problem->source ? with_entry(c) : NULL;
  c->program = source ? cute_compile(c->compiler, "<activation>", source, strlen(source),
                                     "fused_gemm", c->arguments, c->count)
                      : cute_compile_file(c->compiler, c->op->entry->variant.path, "gemm",
                                          c->arguments, c->count);
  return c->program;
}

static CuteFunction *make_function(const CuteOperator *op, const Problem *problem,
                                   const BuildKey *key) {
  OperatorCompile c = {.op = op, .problem = problem, .key = key};
  CuteFunction *function = cute_guard(&c.arena, compile, &c) ? cute_function_load(c.program) : NULL;
  cute_program_destroy(c.program);
  for (int i = 0; i < MOST_PARAMETERS; i++)
    cute_input_destroy(c.inputs[i]);
  for (int i = 0; i < ROLES + ROOMS; i++)
    cute_tensor_destroy(c.fakes[i]);
  cute_compiler_destroy(c.compiler);
  cute_arena_release(&c.arena);
  return function;
}

// ---- The list of builds

void cute_builds_destroy(Build *builds) {
  for (Build *build = builds, *next; build; build = next) {
    next = build->next;
    cute_function_destroy(build->function);
    free(build->activation);
    free(build->source);
    free(build);
  }
}

static bool same_text(const char *x, const char *y) { return x && y ? strcmp(x, y) == 0 : x == y; }

static Build *search(const CuteOperator *op, const Problem *problem, const BuildKey *key) {
  for (Build *build = op->builds; build; build = build->next)
    if (memcmp(&build->key, key, sizeof *key) == 0 &&
        same_text(build->activation, problem->activation) &&
        same_text(build->source, problem->source))
      return build;
  return NULL;
}

static bool copy_text(char **copy, const char *text) {
  *copy = text ? cute_duplicate(text) : NULL;
  return *copy || !text;
}

static Build *add_build(CuteOperator *op, const Problem *problem, const BuildKey *key) {
  Build *build = cute_allocate(1, sizeof *build);
  if (build && copy_text(&build->activation, problem->activation) &&
      copy_text(&build->source, problem->source))
    build->function = make_function(op, problem, key);
  if (!build || !build->function) {
    cute_builds_destroy(build);
    return NULL;
  }
  build->key = *key;
  build->next = op->builds;
  op->builds = build;
  return build;
}

CuteFunction *cute_build_find(CuteOperator *op, const Problem *problem, bool simulated) {
  BuildKey key = {.simulated = simulated, .has_alpha = problem->alpha != 1};
  for (Role role = C; role < ROLES; role++)
    key.forms[role - C] = cute_problem_form(problem, role);
  for (int flag = 0; flag < FLAG_COUNT; flag++)
    key.flags |= op->settings->flags[flag] << flag;
  Build *build = search(op, problem, &key);
  if (!build) {
    pthread_mutex_lock(&op->compiling);
    build = search(op, problem, &key);
    build = build ? build : add_build(op, problem, &key);
    pthread_mutex_unlock(&op->compiling);
  }
  return build ? build->function : NULL;
}
