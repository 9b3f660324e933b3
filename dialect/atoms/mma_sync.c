// mma.sync: the MMA of one warp, with all operands in registers.
#include "dialect/atoms/tensor_core.h"
#include "dialect/instruction.h"
#include "dialect/rules/record.h"
#include "dialect/rules/registers.h"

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

static void choose(Call *call, Mma *mma) { cute_tensor_core_choose(call, mma, forms); }

// Four threads share a row. In B each has a register of adjacent columns, and in C two columns.
static Layout layout(Algebra *g, Mma mma, MmaOperand operand) {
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

// `parts` are the registers of A, B and C. Those of C become the results.
static void write_instruction(Builder *b, const InstructionRow *row, Mma mma, const Words *parts) {
  Algebra *g = b->g;
  Words sum = parts[MMA_C];
  Ptx ptx = {.result_count = sum.count, .results = cute_words_types(b, sum), .keep_memory = true};
  cute_tensor_core_spell(g, mma, ptx.pieces);
  ptx.pieces[3] = ptx.pieces[1];
  ptx.pieces[4] = cute_ptx_operands(g, 0, sum.count);
  MlirValue *operands = NULL;
  for (int part = 0; part < MMA_OPERAND_COUNT; part++) {
    ptx.pieces[5 + part] = cute_ptx_operands(g, sum.count + ptx.operand_count, parts[part].count);
    for (int i = 0; i < parts[part].count; i++)
      CUTE_PUSH(g->arena, operands, ptx.operand_count, parts[part].items[i]);
  }
  ptx.operands = operands;
  const MlirValue *results = cute_build_instruction(b, row, ptx);
  for (int i = 0; i < sum.count; i++)
    sum.items[i] = results[i];
}

static void multiply(Call *call, const Gemm *gemm) {
  if (!cute_tensor_core_writes(call))
    return;
  const InstructionRow *row = cute_instruction_find(call, "mma.sync");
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
    Words parts[] = {cute_words_part(left, m + k * gemm->m, gemm->m * gemm->k),
                     cute_words_part(right, n + k * gemm->n, gemm->n * gemm->k),
                     cute_words_part(sums, m + n * gemm->m, gemm->m * gemm->n)};
    write_instruction(call->ir, row, gemm->mma, parts);
  }
  cute_fragment_set_words(call, gemm->d, sums.items, true);
}

const MmaFamily cute_mma_sync = {.name = "mma_sync",
                                 .threads = 32,
                                 .spaces = {SPACE_GENERIC, SPACE_GENERIC, SPACE_RMEM},
                                 .choose = choose,
                                 .layout = layout,
                                 .multiply = multiply};
