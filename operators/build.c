// An operator's compiles, and the list that keeps their code.
#include "operators/build.h"

#include "operators/operator.h"
#include "runtime/error.h"

#include <cute/input.h>

#include <stdlib.h>
#include <string.h>

// Before the entry's name, that of the function which joins a user's source to the kernel.
#define JOINED "fused_"

typedef struct Build {
  bool simulated;
  unsigned flags; // a bit for each CuteFlag
  char *hook, *source;
  CuteFunction *function;
  struct Build *next;
  size_t key_size;
  char key[];
} Build;

// ---- One compile

typedef struct OperatorCompile {
  const CuteOperator *op;
  const Recipe *recipe;
  unsigned flags;
  Ingredients given;
  int run_time_count;
  CuteInput *inputs[MOST_PARAMETERS];
  CuteCompiler *compiler;
  CuteProgram *program;
} OperatorCompile;

bool cute_ingredients_tensor(Ingredients *ingredients, CuteTensor *fake, CuteArgument *argument) {
  if (!fake)
    return false;
  ingredients->fakes[ingredients->fake_count++] = fake;
  *argument = cute_argument_tensor(fake);
  return true;
}

bool cute_hook_check(const char *parameter, const char *hook, const char *entry) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  if (!hook || !*hook || hook[strspn(hook, letters)])
    return CUTE_REFUSE("with a source, the %s is the name of one of its functions", parameter);
  const char *bare = strncmp(hook, JOINED, strlen(JOINED)) == 0 ? hook + strlen(JOINED) : hook;
  return strcmp(bare, entry) != 0 ||
         CUTE_REFUSE("the %s cannot be called '%s', which names the kernel", parameter, hook);
}

static bool add_constants(OperatorCompile *c) {
  Ingredients *given = &c->given;
  c->run_time_count = given->count;
  char *list = cute_arena_format(&given->arena, "%s", given->constants ? given->constants : "");
  if (c->recipe->hook)
    list =
        cute_arena_format(&given->arena, "%s;%s=@%s", list, c->recipe->parameter, c->recipe->hook);
  char *rest = NULL;
  for (char *text = strtok_r(list, ";", &rest); text; text = strtok_r(NULL, ";", &rest)) {
    if (c->given.count == MOST_PARAMETERS)
      return CUTE_REFUSE("a variant has at most %d parameters", MOST_PARAMETERS);
    CuteInput *input = c->inputs[c->given.count] = cute_input_parse(text, CUTE_SPACE_GMEM);
    if (!input)
      return false;
    c->given.arguments[c->given.count] = *cute_input_argument(input);
    if (!c->given.arguments[c->given.count++].name)
      return CUTE_REFUSE("the parameter '%s' has no name", text);
  }
  return true;
}

// The user's text, which keeps its line numbers, and then an entry that hands all to the kernel.
static const char *with_entry(OperatorCompile *c) {
  Arena *arena = &c->given.arena;
  const char *parameters = "", *passed = "", *path = "";
  for (int i = 0; i < c->given.count; i++) {
    const char *name = c->given.arguments[i].name, *comma = i ? ", " : "";
    parameters = cute_arena_format(arena, "%s%s%%%s%s", parameters, comma, name,
                                   i < c->run_time_count ? "" : " = none");
    passed = cute_arena_format(arena, "%s%s%s = %%%s", passed, comma, name, name);
  }
  for (const char *p = c->recipe->path; *p; p++)
    path = cute_arena_format(arena, "%s%s%c", path, strchr("\"\\", *p) ? "\\" : "", *p);
  return cute_arena_format(
      arena, "%s\ncute.import \"%s\"\ncute.func @" JOINED "%s(%s) {\n  cute.call @%s(%s)\n}\n",
      c->recipe->source, path, c->recipe->entry, parameters, c->recipe->entry, passed);
}

static void pass_on(void *data, bool is_error, const char *text) {
  const OperatorCompile *c = data;
  bool is_expected = !is_error && c->recipe->may_spill && strstr(text, "' spills: ");
  if (c->op->settings->handler && !is_expected)
    c->op->settings->handler(c->op->settings->data, is_error, text);
}

static bool configure(OperatorCompile *c) {
  DLDevice device =
      c->recipe->simulated ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, CUTE_DEVICE_AUTO};
  c->compiler = cute_compiler_create();
  bool ok = c->compiler && cute_compiler_set_device(c->compiler, device) == CUTE_OK &&
            cute_compiler_set_target(c->compiler, c->op->target->name) == CUTE_OK;
  for (CuteFlag flag = 0; ok && (int)flag < FLAG_COUNT; flag++)
    ok = cute_compiler_set_flag(c->compiler, flag, c->flags >> flag & 1) == CUTE_OK;
  if (ok)
    cute_compiler_on_diagnostic(c->compiler, pass_on, c);
  return ok;
}

static bool compile(void *data) {
  OperatorCompile *c = data;
  if (!configure(c) || !c->recipe->gather(&c->given, c->recipe->data) || !add_constants(c))
    return false;
  const char *entry = cute_arena_format(&c->given.arena, JOINED "%s", c->recipe->entry);
  const char *source = c->recipe->source ? with_entry(c) : NULL;
  const char *name =
      source ? cute_arena_format(&c->given.arena, "<%s>", c->recipe->parameter) : NULL;
  c->program = source ? cute_compile(c->compiler, name, source, strlen(source), entry,
                                     c->given.arguments, c->given.count)
                      : cute_compile_file(c->compiler, c->recipe->path, c->recipe->entry,
                                          c->given.arguments, c->given.count);
  return c->program;
}

static CuteFunction *make_function(const CuteOperator *op, const Recipe *recipe, unsigned flags) {
  OperatorCompile c = {.op = op, .recipe = recipe, .flags = flags};
  CuteFunction *function =
      cute_guard(&c.given.arena, compile, &c) ? cute_function_load(c.program) : NULL;
  cute_program_destroy(c.program);
  for (int i = 0; i < MOST_PARAMETERS; i++)
    cute_input_destroy(c.inputs[i]);
  for (int i = 0; i < c.given.fake_count; i++)
    cute_tensor_destroy(c.given.fakes[i]);
  cute_compiler_destroy(c.compiler);
  cute_arena_release(&c.given.arena);
  return function;
}

// ---- The list of builds

void cute_builds_destroy(Build *builds) {
  for (Build *build = builds, *next; build; build = next) {
    next = build->next;
    cute_function_destroy(build->function);
    free(build->hook);
    free(build->source);
    free(build);
  }
}

static bool same_text(const char *x, const char *y) { return x && y ? strcmp(x, y) == 0 : x == y; }

static Build *search(const CuteOperator *op, const Recipe *recipe, unsigned flags) {
  for (Build *build = op->builds; build; build = build->next)
    if (build->simulated == recipe->simulated && build->flags == flags &&
        build->key_size == recipe->key_size &&
        memcmp(build->key, recipe->key, build->key_size) == 0 &&
        same_text(build->hook, recipe->hook) && same_text(build->source, recipe->source))
      return build;
  return NULL;
}

static bool copy_text(char **copy, const char *text) {
  *copy = text ? cute_duplicate(text) : NULL;
  return *copy || !text;
}

static Build *add_build(CuteOperator *op, const Recipe *recipe, unsigned flags) {
  Build *build = cute_allocate(1, sizeof *build + recipe->key_size);
  if (build && copy_text(&build->hook, recipe->hook) && copy_text(&build->source, recipe->source))
    build->function = make_function(op, recipe, flags);
  if (!build || !build->function) {
    cute_builds_destroy(build);
    return NULL;
  }
  build->simulated = recipe->simulated;
  build->flags = flags;
  build->key_size = recipe->key_size;
  memcpy(build->key, recipe->key, recipe->key_size);
  build->next = op->builds;
  op->builds = build;
  return build;
}

CuteFunction *cute_build_find(CuteOperator *op, const Recipe *recipe) {
  unsigned flags = 0;
  for (int flag = 0; flag < FLAG_COUNT; flag++)
    flags |= (unsigned)op->settings->flags[flag] << flag;
  Build *build = search(op, recipe, flags);
  if (!build) {
    pthread_mutex_lock(&op->compiling);
    build = search(op, recipe, flags);
    build = build ? build : add_build(op, recipe, flags);
    pthread_mutex_unlock(&op->compiling);
  }
  return build ? build->function : NULL;
}
