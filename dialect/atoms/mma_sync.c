// mma.sync: the MMA of one warp, with all operands in registers.
#include "dialect/atoms/tensor_core.h"
#include "dialect/instruction.h"
#include "dialect/rules/access.h"
#include "dialect/rules/record.h"
#include "dialect/rules/registers.h"
#include "dialect/rules/tensor.h"

// sm_89 has all the FP8 forms, but those marked sm_100 need a later PTX than is written for it.
static const MmaForm forms[] = {
    {ELEMENTS(F16), ELEMENT_F32, {16, 8, 16}, "sm_80"},
    {ELEMENTS(F16), ELEMENT_F32, {16, 8, 8}, "sm_80"},
    {ELEMENTS(F16), ELEMENT_F16, {16, 8, 16}, "sm_80"},
    {ELEMENTS(F16), ELEMENT_F16, {16, 8, 8}, "sm_80"},
    {ELEMENTS(BF16), ELEMENT_F32, {16, 8, 16}, "sm_80"},
    {ELEMENTS(BF16), ELEMENT_F32, {16, 8, 8}, "sm_80"},
    {ELEMENTS(F32), ELEMENT_F32, {16, 8, 8}, "sm_80"},
    {ELEMENTS(F32), ELEMENT_F32, {16, 8, 4}, "sm_80"},
    {ELEMENTS(F64), ELEMENT_F64, {8, 8, 4}, "sm_80"},
    {ELEMENTS(F64), ELEMENT_F64, {16, 8, 4}, "sm_90"},
    {ELEMENTS(F64), ELEMENT_F64, {16, 8, 8}, "sm_90"},
    {ELEMENTS(F64), ELEMENT_F64, {16, 8, 16}, "sm_90"},
    {MMA_INT8, ELEMENT_I32, {16, 8, 32}, "sm_80"},
    {MMA_INT8, ELEMENT_I32, {16, 8, 16}, "sm_80"},
    {MMA_INT8, ELEMENT_I32, {8, 8, 16}, "sm_80"},
    {MMA_FP8, ELEMENT_F32, {16, 8, 32}, "sm_89"},
    {MMA_FP8, ELEMENT_F32, {16, 8, 16}, "sm_100"},
    {MMA_FP8, ELEMENT_F16, {16, 8, 32}, "sm_100"},
    {MMA_FP8, ELEMENT_F16, {16, 8, 16}, "sm_100"},
    {0},
};

static const MmaForm scaled_forms[] = {
    {MMA_FP8, ELEMENT_F32, {16, 8, 32}, "sm_120f"},
    {ELEMENTS(F4E2M1), ELEMENT_F32, {16, 8, 64}, "sm_120f"},
    {0},
};

static void choose(Call *call, Mma *mma) {
  cute_tensor_core_choose_scaled(call, mma, forms, scaled_forms);
}

// Four threads share a row. In B each has a register of adjacent columns, and in C two columns. Of
// the scales a thread has a whole row, though only some threads' are read.
static Layout layout(Algebra *g, Mma mma, MmaOperand operand) {
  if (operand == MMA_SCALE_A)
    return cute_layout_spelled(g, "((2,2,8),%d):((8,0,1),16)", mma.shape[MMA_K]);
  if (operand == MMA_SCALE_B)
    return cute_layout_spelled(g, "((4,8),%d):((0,1),8)", mma.shape[MMA_K]);
  if (operand == MMA_A)
    return cute_tensor_core_layout_of_a(g, mma);
  if (operand == MMA_C)
    return cute_layout_spelled(g, mma.shape[MMA_M] == 16 ? "((4,8),(2,2)):((32,1),(16,8))"
                                                         : "((4,8),2):((16,1),8)");
  int run = cute_tensor_core_per_register(mma);
  Layout threads = cute_layout_spelled(g, "(4,8):(%d,1)", 8 * run);
  Layout values =
      cute_layout_spelled(g, "(%d,%d):(8,%d)", run, mma.shape[MMA_K] / (4 * run), 32 * run);
  return cute_tensor_core_layout(g, mma, threads, values);
}

// One register for each atom, with the scales of its blocks from the lowest byte on.
static Words scale_words(Call *call, Mma mma, const Value *scales) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  int blocks = mma.shape[MMA_K] / mma.scale_block;
  Layout split = cute_layout_divide(
      g, scales->layout, cute_tile_of_layout(cute_layout_spelled(g, "%d:1", mma.scale_block)),
      GROUP_LOGICAL);
  const Value *firsts = cute_tensor_view(call, scales, cute_layout_mode(g, split, 1), NULL);
  const Handle *bytes = cute_tensor_read(call, (Access){.tensor = firsts}, NULL);
  int count = cute_tensor_static_size(g, firsts, "the scales") / blocks;
  Words words = {count, CUTE_NEW(g->arena, MlirValue, count)};
  for (int i = 0; i < count && !g->error; i++) {
    MlirValue lanes[4];
    for (int lane = 0; lane < 4; lane++)
      lanes[lane] = lane < blocks ? cute_ssa(bytes[i * blocks + lane])
                                  : cute_build_int(b, 0, cute_int_type(b, 8));
    words.items[i] =
        cute_build_unary(b, "llvm.bitcast", cute_build_pack(b, 4, lanes), cute_int_type(b, 32));
  }
  return words;
}

static void check_scales(Algebra *g, Mma mma, const Value *scales) {
  if (scales->kind != KIND_TENSOR ||
      !cute_int_is(cute_layout_size(g, cute_layout_mode(g, scales->layout, 0)), mma.shape[MMA_K]))
    cute_fail(g,
              "mma_sync takes a partition of the scales, with a value for each of %d elements "
              "along K, but got %s",
              mma.shape[MMA_K], cute_type_text(g, scales));
}

// `parts` are the registers of each operand. Those of C become the results.
static void write_instruction(Call *call, Mma mma, const Words *parts) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  Words sum = parts[MMA_C];
  Ptx ptx = {.result_count = sum.count, .results = cute_words_types(b, sum), .keep_memory = true};
  const char *names[MMA_SCALED_OPERAND_COUNT] = {0};
  MlirValue *operands = NULL;
  for (MmaOperand part = 0; part < cute_mma_operand_count(mma); part++) {
    names[part] = cute_ptx_operands(g, sum.count + ptx.operand_count, parts[part].count);
    for (int i = 0; i < parts[part].count; i++)
      CUTE_PUSH(g->arena, operands, ptx.operand_count, parts[part].items[i]);
  }
  ptx.operands = operands;
  const char *pieces[] = {NULL,
                          NULL,
                          NULL,
                          NULL,
                          cute_ptx_operands(g, 0, sum.count),
                          names[MMA_A],
                          names[MMA_B],
                          names[MMA_C],
                          names[MMA_SCALE_A],
                          names[MMA_SCALE_B]};
  cute_tensor_core_spell(g, mma, pieces);
  pieces[3] = pieces[1];
  if (mma.scale_block) {
    pieces[1] =
        cute_arena_format(g->arena, "%s.block_scale.scale_vec::%dX",
                          cute_tensor_core_scaled_kind(mma), mma.shape[MMA_K] / mma.scale_block);
    pieces[3] = mma.scale_type == ELEMENT_F8E8M0 ? "ue8m0" : "ue4m3";
  }
  const InstructionRow *row =
      cute_instruction_find(call, mma.scale_block ? "mma.sync.block_scale" : "mma.sync");
  const MlirValue *results = cute_build_ptx(b, cute_instruction_text(g, row, pieces), ptx);
  for (int i = 0; i < sum.count; i++)
    sum.items[i] = results[i];
}

static void multiply(Call *call, const Gemm *gemm) {
  Words scales[2] = {0};
  for (int i = 0; i < 2 && gemm->mma.scale_block; i++)
    check_scales(call->g, gemm->mma, gemm->scales[i]);
  if (!cute_tensor_core_writes(call))
    return;
  for (int i = 0; i < 2 && gemm->mma.scale_block; i++)
    scales[i] = scale_words(call, gemm->mma, gemm->scales[i]);
  Words left = cute_fragment_words(call, gemm->a, false);
  Words right = cute_fragment_words(call, gemm->b, false);
  Words sums = cute_fragment_words(call, gemm->c, true);
  if (call->g->error)
    return;
  for (int i = 0; i < sums.count; i++)
    sums.items[i] = cute_gemm_addend(call->ir, gemm, sums.items[i]);
  for (int step = 0; step < gemm->m * gemm->n * gemm->k; step++) {
    int k = step / (gemm->m * gemm->n);
    int n = step / gemm->m % gemm->n;
    // Back and forth along M, so that neighbours share an operand.
    int m = n % 2 ? gemm->m - 1 - step % gemm->m : step % gemm->m;
    Words parts[MMA_SCALED_OPERAND_COUNT] = {
        cute_words_part(left, m + k * gemm->m, gemm->m * gemm->k),
        cute_words_part(right, n + k * gemm->n, gemm->n * gemm->k),
        cute_words_part(sums, m + n * gemm->m, gemm->m * gemm->n)};
    if (gemm->mma.scale_block) {
      parts[MMA_SCALE_A] = (Words){1, &scales[MMA_A].items[m + k * gemm->m]};
      parts[MMA_SCALE_B] = (Words){1, &scales[MMA_B].items[n + k * gemm->n]};
    }
    write_instruction(call, gemm->mma, parts);
  }
  cute_fragment_set_words(call, gemm->d, sums.items, true);
}

const MmaFamily cute_mma_sync = {.name = "mma_sync",
                                 .threads = 32,
                                 .spaces = {SPACE_GENERIC, SPACE_GENERIC, SPACE_RMEM},
                                 .has_scales = true,
                                 .choose = choose,
                                 .layout = layout,
                                 .multiply = multiply};
