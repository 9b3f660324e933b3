// What a GEMM's variant asks of a problem, and the reasons for which it is rejected.
#include "operators/variants.h"

#include "runtime/error.h"

#include <inttypes.h>
#include <string.h>

// Tensor cores read types of 8 and 32 bits only so.
static bool reads_along_k(const VariantEntry *entry) {
  return entry->inputs == INPUTS_FP8 || entry->inputs == INPUTS_INT8 ||
         entry->inputs == INPUTS_TF32 || entry->inputs == INPUTS_SCALED_FP8 ||
         cute_entry_is_microscaled(entry);
}

bool cute_entry_serves_target(const VariantEntry *entry, const Target *target) {
  // sm_110 is a family of its own, with the same tensor cores.
  const Target *needed = entry->target;
  if (entry->engine == ENGINE_TCGEN05 && target->sm == 110)
    needed = cute_target_find(needed->suffix == 'a' ? "sm_110a" : "sm_110f");
  return cute_target_includes(target, needed) ||
         CUTE_REFUSE("it needs %s%s, but the target is %s", needed->name,
                     needed->suffix ? "" : " or later", target->name);
}

static bool takes_type(const char *types, const Problem *problem, Role role) {
  const char *name = cute_dtype_name(problem->operands[role].dtype);
  for (const char *word = types; word && *word; word += strspn(word, " ")) {
    size_t length = strcspn(word, " ");
    if (length == strlen(name) && strncmp(word, name, length) == 0)
      return true;
    word += length;
  }
  return !types || CUTE_REFUSE("'%s' holds %s, but it takes %s", cute_role_names[role], name,
                               *types ? types : "no type");
}

// A group starts anywhere, so no line that must be aligned can go along the mode that they divide.
static bool serves_groups(const VariantEntry *entry, GroupKind grouping) {
  if (!grouping)
    return !entry->needs_groups || CUTE_REFUSE("it is for a grouped GEMM");
  if (!entry->is_own || entry->variant.split_k || entry->engine == ENGINE_TCGEN05 ||
      (entry->engine == ENGINE_WGMMA && !entry->needs_groups))
    return CUTE_REFUSE("it takes no groups");
  if (grouping == GROUPS_OF_ROWS)
    return entry->inputs != INPUTS_F32 ||
           CUTE_REFUSE("it reads 'a' along M, which the groups divide");
  return !reads_along_k(entry) || CUTE_REFUSE("it reads along K, which the groups divide");
}

// For targets other than Hopper, the kernel on mma.sync widens such inputs to 16 bits. With scales
// it keeps two sets of sums, for which only a small tile has the registers.
static bool serves_quantised(const VariantEntry *entry, const Problem *problem) {
  const CuteVariant *v = &entry->variant;
  bool widens =
      entry->is_own && entry->engine == ENGINE_MMA_SYNC && entry->inputs == INPUTS_16_BITS;
  if (problem->int4_group ? entry->inputs != INPUTS_INT4 && !widens : entry->inputs == INPUTS_INT4)
    return CUTE_REFUSE("it takes %s 4-bit weights", problem->int4_group ? "no" : "only");
  if (cute_entry_is_microscaled(entry) || problem->micro_block)
    return (cute_entry_is_microscaled(entry) && problem->micro_block) ||
           CUTE_REFUSE("it takes %s scales for blocks of 16 or 32",
                       problem->micro_block ? "no" : "only");
  bool is_scaled = entry->inputs == INPUTS_SCALED_FP8;
  if (problem->scales_blocks ? !is_scaled && !(widens && v->tile[0] == 64 && !v->split_k)
                             : is_scaled)
    return CUTE_REFUSE("it takes %s FP8 with scales for blocks", is_scaled ? "only" : "no");
  return true;
}

bool cute_entry_serves_types(const VariantEntry *entry, const Problem *problem) {
  const CuteVariant *v = &entry->variant;
  if (!serves_quantised(entry, problem) || !serves_groups(entry, problem->grouping) ||
      !takes_type(v->input_types, problem, A) ||
      (!problem->int4_group && !takes_type(v->input_types, problem, B)) ||
      !takes_type(v->output_types, problem, D))
    return false;
  int bits = entry->abilities.accumulator.bits;
  if (!bits)
    bits =
        entry->engine == ENGINE_FMA || entry->inputs == INPUTS_F64 || cute_entry_follows_sums(entry)
            ? 64
            : 32;
  if (problem->accumulator.bits == 64 && bits < 64)
    return CUTE_REFUSE("it accumulates in %d bits, not in %s", bits,
                       cute_dtype_name(problem->accumulator));
  for (Role role = A; v->aligned && role <= D; role++)
    if (!cute_problem_form(problem, role).aligned)
      return CUTE_REFUSE("'%s' is not contiguous along rows or columns that start on 16 bytes",
                         cute_role_names[role]);
  return true;
}

// Tensor cores sum in 32 bits. That serves for wider sums too, if no sum of K products can wrap.
static bool serves_integers(const Problem *problem) {
  bool is_signed = problem->operands[A].dtype.code == kDLInt;
  int64_t most =
      is_signed ? INT32_MAX / (INT8_MIN * INT8_MIN) : UINT32_MAX / (UINT8_MAX * UINT8_MAX);
  if (!cute_dtype_is_integer(problem->sums))
    return CUTE_REFUSE("it accumulates in integers, not in %s", cute_dtype_name(problem->sums));
  return problem->sums.bits == 32 || problem->k <= most ||
         CUTE_REFUSE("its sums of 32 bits could wrap, as K is more than %" PRId64, most);
}

bool cute_entry_serves_run(const VariantEntry *entry, const Problem *problem) {
  // With room for a tile that reaches past the end.
  static const int64_t most_for_tma = INT32_MAX - (1 << 16);
  if (entry->variant.fast_accumulation && !problem->fast_accumulation)
    return CUTE_REFUSE("it keeps sums in fewer bits than f32, and fast accumulation is off");
  if (!serves_quantised(entry, problem))
    return false;
  if ((entry->inputs == INPUTS_TF32 || entry->inputs == INPUTS_TF32_ALONG_N) && !problem->tf32)
    return CUTE_REFUSE("it reads f32 as tf32, and tf32 is off");
  if (entry->inputs == INPUTS_INT8 && !serves_integers(problem))
    return false;
  if (!entry->variant.fuses && cute_problem_is_fused(problem))
    return CUTE_REFUSE("it has no fused epilogue");
  if (entry->engine != ENGINE_WGMMA && entry->engine != ENGINE_TCGEN05)
    return true;
  const int64_t extents[] = {problem->m, problem->n, problem->k, problem->batch};
  for (int i = 0; i < 4; i++)
    if (extents[i] > most_for_tma)
      return CUTE_REFUSE("%c is %" PRId64 ", which TMA cannot count", "MNKL"[i], extents[i]);
  return true;
}

bool cute_entry_is_doubtful(const VariantEntry *entry, const Problem *problem) {
  DLDataType inputs = problem->operands[A].dtype;
  return !entry->is_own && !entry->variant.input_types &&
         (inputs.bits != 16 || cute_dtype_is_integer(inputs));
}

DLDataType cute_entry_accumulator(const VariantEntry *entry, const Problem *problem) {
  if (entry->abilities.accumulator.bits)
    return entry->abilities.accumulator;
  return cute_entry_follows_sums(entry) ? problem->sums : problem->accumulator;
}

Form cute_entry_input_form(const VariantEntry *entry, Role role, Form given, GroupKind grouping) {
  if (!entry->is_own || entry->engine == ENGINE_FMA || (role == B && entry->inputs == INPUTS_INT4))
    return given;
  Form form = {.dtype = given.dtype, .major = given.major, .aligned = true};
  // FP8 is exact in f16. Weights of 4 bits, which come in i32, use that room for the type of `a`.
  if (given.dtype.bits != 16 && entry->inputs == INPUTS_16_BITS)
    form.dtype = (DLDataType){kDLFloat, 16, 1};
  // For f32, a thread reads vectors across K.
  int along_k = cute_role_k_mode(role);
  if (entry->inputs == INPUTS_TF32_ALONG_N)
    form.major = COLUMNS;
  else if (entry->inputs == INPUTS_F32 || grouping == GROUPS_OF_K)
    form.major = (uint8_t)(ROWS + COLUMNS - along_k);
  else if (!form.major || given.dtype.code == kDLInt || reads_along_k(entry) ||
           entry->inputs == INPUTS_INT4 || (role == A && grouping == GROUPS_OF_ROWS))
    form.major = (uint8_t)along_k;
  return form;
}
