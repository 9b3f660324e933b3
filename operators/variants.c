// The table of the library's variants, and the reasons for which a variant is rejected.
#include "operators/variants.h"

#include "runtime/error.h"

#include <inttypes.h>
#include <string.h>

// The variants that a tiling comes in.
enum {
  STATIC = 1 << 0,
  ATOMIC = 1 << 1,
  CLC = 1 << 2,
  SPLIT = 1 << 3,
  FP8_FAST = 1 << 4,
  FP8_PROMOTED = 1 << 5,
  FP8_SPLIT = 1 << 6,
  INT8 = 1 << 7,
  INT8_SPLIT = 1 << 8,
  TF32 = 1 << 9,
  TF32_SPLIT = 1 << 10,
  F32 = 1 << 11,
  F32_SPLIT = 1 << 12,
  F64 = 1 << 13,
  F64_SPLIT = 1 << 14,
  INT4 = 1 << 15,
  INT4_SPLIT = 1 << 16,
  FP8 = FP8_FAST | FP8_PROMOTED,
  ALONG_K = INT8 | TF32,
  ALONG_K_SPLIT = INT8_SPLIT | TF32_SPLIT,
  ANY_SPLIT = SPLIT | FP8_SPLIT | ALONG_K_SPLIT | F32_SPLIT | F64_SPLIT | INT4_SPLIT,
};

#define FP8_TYPES "f8E4M3FN f8E5M2"
#define FLOAT_OUTPUTS "f16 bf16 f32"

static const struct {
  unsigned kinds;
  int bits;
  const char *suffix, *input_types, *output_types;
} input_kinds[] = {
    [INPUTS_16_BITS] = {0, 16, "", "f16 bf16", FLOAT_OUTPUTS},
    [INPUTS_FP8] = {FP8 | FP8_SPLIT, 8, "_fp8", FP8_TYPES, FLOAT_OUTPUTS},
    [INPUTS_INT8] = {INT8 | INT8_SPLIT, 8, "_i8", "i8 ui8", "i8 ui8 i32 ui32 i64 " FLOAT_OUTPUTS},
    [INPUTS_TF32] = {TF32 | TF32_SPLIT, 32, "_tf32", "f32", FLOAT_OUTPUTS},
    [INPUTS_F32] = {F32 | F32_SPLIT, 32, "_f32", "f32", FLOAT_OUTPUTS},
    [INPUTS_F64] = {F64 | F64_SPLIT, 64, "_f64", "f64", "f32 f64"},
    [INPUTS_INT4] = {INT4 | INT4_SPLIT, 16, "", "f16 bf16", FLOAT_OUTPUTS},
};

// K counts 16-bit elements: other types take as many bytes.
static const struct Tiling {
  Engine engine;
  int tile[3], cluster[2], stages;
  unsigned kinds;
} tilings[] = {
    {ENGINE_WGMMA, {128, 256, 64}, {2, 1}, 4, STATIC | ATOMIC | SPLIT | FP8 | ALONG_K},
    {ENGINE_WGMMA, {128, 256, 64}, {1, 1}, 4, STATIC | SPLIT | FP8 | ALONG_K},
    {ENGINE_WGMMA, {256, 128, 64}, {1, 2}, 4, STATIC | FP8 | ALONG_K},
    {ENGINE_WGMMA, {192, 160, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {192, 128, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {192, 96, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {128, 224, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 208, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 192, 64}, {2, 1}, 4, STATIC | FP8 | ALONG_K},
    {ENGINE_WGMMA, {128, 192, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 176, 64}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {128, 160, 64}, {4, 1}, 5, STATIC},
    {ENGINE_WGMMA, {128, 160, 64}, {2, 2}, 5, STATIC},
    {ENGINE_WGMMA, {128, 160, 64}, {1, 1}, 5, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {128, 128, 64}, {4, 1}, 6, STATIC},
    {ENGINE_WGMMA, {128, 128, 64}, {2, 2}, 6, STATIC | SPLIT},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 4}, 6, STATIC},
    {ENGINE_WGMMA, {128, 128, 64}, {2, 1}, 6, STATIC | SPLIT | FP8 | ALONG_K},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 2}, 6, STATIC},
    {ENGINE_WGMMA,
     {128, 128, 64},
     {1, 1},
     6,
     STATIC | ATOMIC | SPLIT | FP8 | FP8_SPLIT | ALONG_K | ALONG_K_SPLIT},
    {ENGINE_WGMMA, {128, 96, 64}, {2, 2}, 6, STATIC},
    {ENGINE_WGMMA, {128, 96, 64}, {1, 2}, 6, STATIC},
    {ENGINE_WGMMA, {128, 96, 64}, {1, 1}, 6, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {128, 64, 64}, {2, 2}, 8, STATIC},
    {ENGINE_WGMMA, {128, 64, 64}, {1, 4}, 8, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {128, 64, 64}, {1, 2}, 8, STATIC},
    {ENGINE_WGMMA, {128, 64, 64}, {1, 1}, 8, STATIC | SPLIT | FP8 | ALONG_K},
    {ENGINE_WGMMA, {128, 16, 64}, {1, 1}, 11, STATIC},
    {ENGINE_WGMMA, {64, 256, 64}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {64, 256, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {64, 192, 64}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {64, 160, 64}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {64, 128, 64}, {2, 1}, 8, STATIC},
    {ENGINE_WGMMA, {64, 128, 64}, {1, 1}, 8, STATIC | SPLIT | FP8 | ALONG_K},
    {ENGINE_WGMMA, {64, 128, 128}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {64, 96, 64}, {1, 1}, 10, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {2, 2}, 13, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {1, 4}, 13, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {2, 1}, 13, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {1, 2}, 13, STATIC},
    {ENGINE_WGMMA,
     {64, 64, 64},
     {1, 1},
     12,
     STATIC | ATOMIC | SPLIT | FP8 | FP8_SPLIT | ALONG_K | ALONG_K_SPLIT},
    {ENGINE_WGMMA, {64, 64, 128}, {1, 1}, 6, STATIC | SPLIT | FP8_PROMOTED},
    {ENGINE_WGMMA, {64, 32, 64}, {1, 1}, 16, STATIC | FP8},
    {ENGINE_WGMMA, {64, 32, 128}, {1, 1}, 8, STATIC | SPLIT},
    {ENGINE_WGMMA, {64, 16, 128}, {1, 1}, 10, STATIC},
    // These compute the transpose.
    {ENGINE_WGMMA, {208, 128, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {176, 128, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {160, 192, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {160, 128, 64}, {1, 4}, 5, STATIC},
    {ENGINE_WGMMA, {160, 128, 64}, {1, 1}, 5, STATIC | SPLIT},
    {ENGINE_WGMMA, {144, 192, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {144, 128, 64}, {2, 1}, 6, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {112, 128, 64}, {2, 1}, 7, STATIC},
    {ENGINE_WGMMA, {104, 128, 64}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {96, 128, 64}, {2, 2}, 7, STATIC},
    {ENGINE_WGMMA, {96, 128, 64}, {1, 4}, 7, STATIC},
    {ENGINE_WGMMA, {96, 128, 64}, {2, 1}, 7, STATIC},
    {ENGINE_WGMMA, {96, 64, 64}, {1, 4}, 10, STATIC},
    {ENGINE_WGMMA, {96, 64, 64}, {2, 1}, 10, STATIC},
    {ENGINE_WGMMA, {80, 128, 64}, {2, 1}, 8, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {80, 64, 64}, {2, 2}, 12, STATIC},
    {ENGINE_WGMMA, {80, 64, 64}, {2, 1}, 12, FP8_PROMOTED},
    {ENGINE_WGMMA, {80, 64, 64}, {1, 1}, 12, STATIC},
    {ENGINE_WGMMA, {48, 64, 128}, {1, 1}, 7, STATIC | SPLIT | FP8_PROMOTED},
    {ENGINE_WGMMA, {32, 64, 128}, {1, 1}, 9, STATIC | FP8_PROMOTED | ALONG_K},
    {ENGINE_WGMMA,
     {16, 64, 128},
     {1, 1},
     11,
     STATIC | SPLIT | FP8_PROMOTED | FP8_SPLIT | ALONG_K | ALONG_K_SPLIT},
    {ENGINE_WGMMA, {16, 64, 256}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {8, 64, 64}, {1, 1}, 16, STATIC},
    {ENGINE_WGMMA, {8, 64, 128}, {1, 1}, 12, STATIC},
    {ENGINE_WGMMA, {8, 64, 256}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {8, 64, 128}, {1, 1}, 8, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {8, 128, 128}, {1, 1}, 8, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {16, 64, 128}, {1, 1}, 6, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {16, 128, 128}, {1, 1}, 8, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {16, 256, 128}, {1, 1}, 8, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {32, 128, 128}, {1, 1}, 6, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {64, 128, 128}, {1, 1}, 4, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {128, 128, 128}, {1, 1}, 5, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {192, 128, 128}, {1, 1}, 3, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {256, 128, 128}, {1, 1}, 3, INT4 | INT4_SPLIT},
    {ENGINE_MMA_SYNC, {128, 128, 32}, {1, 1}, 5, STATIC | ATOMIC | CLC | SPLIT},
    {ENGINE_MMA_SYNC, {64, 64, 64}, {1, 1}, 4, STATIC | ATOMIC | CLC | SPLIT},
    {ENGINE_MMA_SYNC, {128, 128, 32}, {1, 1}, 4, TF32 | F32},
    {ENGINE_MMA_SYNC, {128, 128, 64}, {1, 1}, 3, F64},
    {ENGINE_MMA_SYNC, {128, 64, 64}, {1, 1}, 3, INT8 | F64},
    {ENGINE_MMA_SYNC, {64, 64, 64}, {1, 1}, 3, ALONG_K | F32 | F32_SPLIT | F64 | F64_SPLIT},
    {ENGINE_MMA_SYNC, {128, 64, 32}, {1, 1}, 4, F32 | F32_SPLIT},
    {ENGINE_FMA, {64, 64, 16}, {1, 1}, 1, STATIC | ATOMIC | CLC},
};

static const struct Tiling grouped_tilings[] = {
    {ENGINE_WGMMA, {128, 256, 64}, {1, 2}, 4, STATIC | FP8},
    {ENGINE_WGMMA, {128, 256, 64}, {2, 1}, 4, STATIC | FP8},
    {ENGINE_WGMMA, {128, 256, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 2}, 6, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {64, 256, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {64, 128, 64}, {1, 1}, 8, STATIC | FP8_PROMOTED},
};

static const struct {
  const char *name, *target;
} engines[] = {
    [ENGINE_WGMMA] = {"sm90", "sm_90a"},
    [ENGINE_MMA_SYNC] = {"sm80", "sm_80"},
    [ENGINE_FMA] = {"fma", "sm_80"},
};

static const char *parameters_of(Arena *arena, const VariantEntry *entry) {
  const CuteVariant *v = &entry->variant;
  const char *text =
      cute_arena_format(arena, "tile=(%d,%d,%d)", v->tile[0], v->tile[1], v->tile[2]);
  if (entry->inputs == INPUTS_INT4)
    return cute_arena_format(arena, "%s;stages=%d;blocks=%d", text, v->stages,
                             cute_variant_int4_blocks(v));
  if (!entry->needs_groups)
    text = cute_arena_format(arena, "%s;scheduler=@%s_scheduler", text, v->tile_scheduler);
  if (entry->engine == ENGINE_FMA)
    return text;
  text = cute_arena_format(arena, "%s;stages=%d", text, v->stages);
  bool promotes = entry->inputs == INPUTS_FP8 && !v->fast_accumulation;
  if (entry->engine == ENGINE_WGMMA)
    return cute_arena_format(arena, "%s;cluster=(%d,%d);promote=%s", text, v->cluster[0],
                             v->cluster[1], promotes ? "true" : "false");
  // A thread keeps at most 128 registers of sums.
  if (entry->inputs == INPUTS_F64 && v->tile[0] * v->tile[1] > 128 * 64)
    return cute_arena_format(arena, "%s;warps=(2,4)", text);
  return entry->inputs == INPUTS_TF32 ? cute_arena_format(arena, "%s;tf32=true", text) : text;
}

static Inputs inputs_of(unsigned kind) {
  Inputs inputs = INPUTS_INT4;
  while (inputs != INPUTS_16_BITS && !(input_kinds[inputs].kinds & kind))
    inputs--;
  return inputs;
}

static VariantEntry *make_entry(Arena *arena, const char *folder, const struct Tiling *t,
                                unsigned kind, bool needs_groups) {
  Inputs inputs = inputs_of(kind);
  bool takes_any = t->engine == ENGINE_FMA;
  bool widens_fp8 = (t->engine == ENGINE_MMA_SYNC || needs_groups) && inputs == INPUTS_16_BITS;
  const char *family = needs_groups
                           ? "grouped_sm90"
                           : (inputs == INPUTS_INT4 ? "int4_sm90" : engines[t->engine].name);
  const char *types = widens_fp8 ? "f16 bf16 " FP8_TYPES : input_kinds[inputs].input_types;
  CuteVariant v = {
      .size = sizeof v,
      .path = cute_arena_format(arena, "%s/operator_%s.mlir", folder, family),
      .target = kind == CLC ? "sm_100" : engines[t->engine].target,
      .input_types = takes_any ? NULL : types,
      .output_types = takes_any ? NULL : input_kinds[inputs].output_types,
      .fuses = true,
      .tile = {t->tile[0], t->tile[1], t->tile[2] * 16 / input_kinds[inputs].bits},
      .cluster = {t->cluster[0], t->cluster[1]},
      .stages = t->stages,
      .tile_scheduler = kind == CLC ? "clc" : (kind == ATOMIC ? "atomic" : "static"),
      .split_k = kind & ANY_SPLIT,
      .fast_accumulation = kind == FP8_FAST,
  };
  v.name = cute_arena_format(arena, "%s_%dx%dx%d_%dx%d_%s%s%s%s", family, v.tile[0], v.tile[1],
                             v.tile[2], v.cluster[0], v.cluster[1], v.tile_scheduler,
                             v.split_k ? "_split" : "", input_kinds[inputs].suffix,
                             v.fast_accumulation ? "_fast" : "");
  VariantEntry *entry = CUTE_NEW(arena, VariantEntry, 1);
  *entry = (VariantEntry){
      v,      t->engine,   true, cute_target_find(v.target), {true, takes_any, takes_any, {0}},
      inputs, needs_groups};
  entry->variant.parameters = parameters_of(arena, entry);
  return entry;
}

void cute_variants_list(Arena *arena, const char *folder, VariantEntry ***entries, int *count) {
  size_t dense = sizeof tilings / sizeof *tilings;
  for (size_t i = 0; i < dense + sizeof grouped_tilings / sizeof *grouped_tilings; i++) {
    const struct Tiling *t = i < dense ? &tilings[i] : &grouped_tilings[i - dense];
    for (unsigned kind = 1; kind <= t->kinds; kind *= 2)
      if (t->kinds & kind) {
        VariantEntry *entry = make_entry(arena, folder, t, kind, i >= dense);
        CUTE_PUSH(arena, *entries, *count, entry);
      }
  }
}

// Tensor cores read types of 8 and 32 bits only so.
static bool reads_along_k(const VariantEntry *entry) {
  return entry->inputs == INPUTS_FP8 || entry->inputs == INPUTS_INT8 ||
         entry->inputs == INPUTS_TF32;
}

// ---- Rejections

bool cute_entry_serves_target(const VariantEntry *entry, const Target *target) {
  return cute_target_includes(target, entry->target) ||
         CUTE_REFUSE("it needs %s%s, but the target is %s", entry->target->name,
                     entry->target->suffix ? "" : " or later", target->name);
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
  if (!entry->is_own || entry->variant.split_k ||
      (entry->engine == ENGINE_WGMMA && !entry->needs_groups))
    return CUTE_REFUSE("it takes no groups");
  if (grouping == GROUPS_OF_ROWS)
    return entry->inputs != INPUTS_F32 ||
           CUTE_REFUSE("it reads 'a' along M, which the groups divide");
  return !reads_along_k(entry) || CUTE_REFUSE("it reads along K, which the groups divide");
}

static bool serves_weights(const VariantEntry *entry, const Problem *problem) {
  return (entry->inputs == INPUTS_INT4) == (problem->int4_group != 0) ||
         CUTE_REFUSE("it takes %s 4-bit weights", problem->int4_group ? "no" : "only");
}

bool cute_entry_serves_types(const VariantEntry *entry, const Problem *problem) {
  const CuteVariant *v = &entry->variant;
  if (!serves_weights(entry, problem) || !serves_groups(entry, problem->grouping) ||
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

// It must promote after each block, and each MMA must lie within a block of columns.
static bool serves_block_scales(const VariantEntry *entry) {
  const CuteVariant *v = &entry->variant;
  return (entry->inputs == INPUTS_FP8 && !v->fast_accumulation && v->tile[0] % 64 == 0 &&
          2 * SCALE_BLOCK % v->tile[1] == 0 && v->tile[2] == SCALE_BLOCK) ||
         CUTE_REFUSE("it takes no scales for blocks");
}

bool cute_entry_serves_run(const VariantEntry *entry, const Problem *problem) {
  // With room for a tile that reaches past the end.
  static const int64_t most_for_tma = INT32_MAX - (1 << 16);
  if (entry->variant.fast_accumulation && !problem->fast_accumulation)
    return CUTE_REFUSE("it keeps sums in fewer bits than f32, and fast accumulation is off");
  if (!serves_weights(entry, problem))
    return false;
  if (problem->scales_blocks && !serves_block_scales(entry))
    return false;
  if (entry->inputs == INPUTS_TF32 && !problem->tf32)
    return CUTE_REFUSE("it reads f32 as tf32, and tf32 is off");
  if (entry->inputs == INPUTS_INT8 && !serves_integers(problem))
    return false;
  if (!entry->variant.fuses && cute_problem_is_fused(problem))
    return CUTE_REFUSE("it has no fused epilogue");
  if (entry->engine != ENGINE_WGMMA)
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
  // FP8 is exact in f16.
  if (given.dtype.bits == 8 && entry->inputs == INPUTS_16_BITS)
    form.dtype = (DLDataType){kDLFloat, 16, 1};
  // For f32, a thread reads vectors across K.
  int along_k = cute_role_k_mode(role);
  if (entry->inputs == INPUTS_F32 || grouping == GROUPS_OF_K)
    form.major = (uint8_t)(ROWS + COLUMNS - along_k);
  else if (!form.major || reads_along_k(entry) || entry->inputs == INPUTS_INT4 ||
           (role == A && grouping == GROUPS_OF_ROWS))
    form.major = (uint8_t)along_k;
  return form;
}
