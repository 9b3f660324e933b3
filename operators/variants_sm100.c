// The variants of operator_sm100.mlir: each tiling, for its inputs, with each scheduler.
#include "operators/variants.h"

enum { TILE_ROWS = 128, STEP_BITS = 1024 };

static const struct Sm100Inputs {
  Inputs inputs;
  int bits;
  const char *suffix, *target, *input_types, *output_types;
} input_kinds[] = {
    {INPUTS_16_BITS, 16, "", "sm_100f", "f16 bf16", FLOAT_OUTPUTS},
    {INPUTS_FP8, 8, "_fp8", "sm_100f", FP8_TYPES, FLOAT_OUTPUTS},
    {INPUTS_INT8, 8, "_i8", "sm_100a", "i8 ui8", "i8 ui8 i32 ui32 i64 " FLOAT_OUTPUTS},
    {INPUTS_TF32, 32, "_tf32", "sm_100f", "f32", FLOAT_OUTPUTS},
    {INPUTS_MXFP8, 8, "_mxfp8", "sm_100f", FP8_TYPES, FLOAT_OUTPUTS},
    {INPUTS_FP4, 4, "_fp4", "sm_100f", "f4E2M1FN", FLOAT_OUTPUTS},
};

enum {
  HALVES = 1 << INPUTS_16_BITS,
  PLAIN = HALVES | 1 << INPUTS_FP8 | 1 << INPUTS_INT8 | 1 << INPUTS_TF32,
  SCALED = 1 << INPUTS_MXFP8 | 1 << INPUTS_FP4,
};

// Scales need tensor memory too, which two accumulators of 256 columns would fill.
static const struct Sm100Tiling {
  int columns, blocks, stages;
  unsigned inputs;
} tilings[] = {
    {256, 2, 6, PLAIN}, {256, 1, 4, HALVES}, {128, 2, 8, HALVES}, {128, 1, 6, PLAIN},
    {64, 1, 8, HALVES}, {128, 2, 7, SCALED}, {128, 1, 5, SCALED},
};

static VariantEntry *make_entry(Arena *arena, const char *folder, const struct Sm100Tiling *t,
                                const struct Sm100Inputs *kind, const char *scheduler) {
  int depth = STEP_BITS / kind->bits;
  CuteVariant v = {
      .size = sizeof v,
      .name = cute_arena_format(arena, "sm100_%dx%dx%d_%dx1_%s%s", TILE_ROWS, t->columns, depth,
                                t->blocks, scheduler, kind->suffix),
      .path = cute_arena_format(arena, "%s/operator_sm100.mlir", folder),
      .parameters = cute_arena_format(
          arena, "tile=(%d,%d,%d);stages=%d;cluster=(%d,1);scheduler=@%s_scheduler", TILE_ROWS,
          t->columns, depth, t->stages, t->blocks, scheduler),
      .target = kind->target,
      .input_types = kind->input_types,
      .output_types = kind->output_types,
      .fuses = true,
      .tile = {TILE_ROWS, t->columns, depth},
      .cluster = {t->blocks, 1},
      .stages = t->stages,
      .tile_scheduler = scheduler,
  };
  VariantEntry *entry = CUTE_NEW(arena, VariantEntry, 1);
  *entry = (VariantEntry){v,
                          ENGINE_TCGEN05,
                          .is_own = true,
                          .target = cute_target_find(v.target),
                          .abilities.takes_workspace = true,
                          .inputs = kind->inputs};
  return entry;
}

void cute_variants_list_sm100(Arena *arena, const char *folder, VariantEntry ***entries,
                              int *count) {
  for (size_t i = 0; i < sizeof tilings / sizeof *tilings; i++)
    for (size_t j = 0; j < sizeof input_kinds / sizeof *input_kinds; j++)
      for (int steals = 0; steals < 2 && tilings[i].inputs >> input_kinds[j].inputs & 1; steals++) {
        VariantEntry *entry =
            make_entry(arena, folder, &tilings[i], &input_kinds[j], steals ? "clc" : "static");
        CUTE_PUSH(arena, *entries, *count, entry);
      }
}
