// The arguments of a GEMM's kernel file, which is compiled once for each form of epilogue.
#include "operators/gemm.h"

#include "operators/build.h"

#include <string.h>

// What a compile fixes, beyond what the operator does. It has no padding.
typedef struct GemmKey {
  Form forms[ROLES - C];
  uint16_t has_alpha, int4_group, scales_blocks;
} GemmKey;

// The type of alpha and beta. Only f64 holds every integer of 32 bits.
static DLDataType factor_type(const CuteOperator *op, const Problem *problem) {
  DLDataType sums = op->metadata.accumulator;
  bool is_wide = problem->accumulator.bits == 64;
  if (op->entry->abilities.takes_epilogue_type || op->entry->inputs == INPUTS_INT8)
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
  static const char *const room_names[ROOMS] = {"a",       "b",       "partials",
                                                "counter", "scale_a", "scale_b"};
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
  if (problem->grouping)
    arguments->items[arguments->count++] = cute_argument_named(
        problem->grouping == GROUPS_OF_K ? "k_ends" : "row_ends", tensors[ENDS]);
}

static const char *list_constants(Arena *arena, const CuteOperator *op, const Problem *problem) {
  const VariantEntry *entry = op->entry;
  const char *list = entry->variant.parameters ? entry->variant.parameters : "";
  if (entry->abilities.takes_accumulator)
    list = cute_arena_format(arena, "%s;accumulator=%s", list,
                             cute_dtype_name(op->metadata.accumulator));
  if (entry->abilities.takes_epilogue_type)
    list = cute_arena_format(arena, "%s;epilogue_type=%s", list,
                             cute_dtype_name(epilogue_type(op, problem)));
  if (problem->micro_block)
    return cute_arena_format(arena, "%s;scale_block=%d", list, problem->micro_block);
  if (problem->scales_blocks && entry->inputs != INPUTS_SCALED_FP8)
    list = cute_arena_format(arena, "%s;scale_block=%d", list, SCALE_BLOCK);
  return problem->int4_group ? cute_arena_format(arena, "%s;group=%d", list, problem->int4_group)
                             : list;
}

Form cute_run_form(const GemmRun *run, int index) {
  if (index <= D)
    return run->job.op->forms[index];
  if (index == ENDS)
    return (Form){.dtype = run->problem.ends.dtype};
  return index < ROLES ? cute_problem_form(&run->problem, index)
                       : run->job.op->rooms[index - ROLES];
}

static bool gather(Ingredients *ingredients, const void *data) {
  const GemmRun *run = data;
  CuteArgument tensors[GEMM_TENSORS] = {0};
  for (int i = 0; i < GEMM_TENSORS; i++) {
    Form form = cute_run_form(run, i);
    if (form.dtype.bits &&
        !cute_ingredients_tensor(ingredients, cute_form_fake_tensor(form), &tensors[i]))
      return false;
  }
  GemmArguments *arguments = CUTE_NEW(&ingredients->arena, GemmArguments, 1);
  cute_arguments_arrange(arguments, run->job.op, &run->problem, tensors);
  ingredients->count = arguments->count;
  memcpy(ingredients->arguments, arguments->items, (size_t)arguments->count * sizeof(CuteArgument));
  ingredients->constants = list_constants(&ingredients->arena, run->job.op, &run->problem);
  return true;
}

CuteFunction *cute_gemm_build(const Job *job, bool simulated) {
  const Problem *problem = &((const GemmRun *)job)->problem;
  GemmKey key = {.has_alpha = problem->alpha != 1,
                 .int4_group = (uint16_t)problem->int4_group,
                 .scales_blocks = problem->scales_blocks};
  for (Role role = C; role < ROLES; role++)
    key.forms[role - C] = cute_problem_form(problem, role);
  Recipe recipe = {&key,   sizeof key,   simulated,           job->op->entry->variant.path,
                   "gemm", "activation", problem->activation, problem->source,
                   gather, job,          .may_spill = false};
  return cute_build_find(job->op, &recipe);
}
