// wgmma: the asynchronous MMA of a warpgroup, and the fences that order it. B is in shared memory,
// and A is there too or, for wgmma_rs, in registers.
#include "dialect/atoms/descriptor.h"
#include "dialect/atoms/tensor_core.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/record.h"
#include "dialect/rules/registers.h"
#include "dialect/rules/tensor.h"

static const MmaForm forms[] = {
    {ELEMENTS(F16), ELEMENT_F32, {64, 0, 16}, "sm_90a"},
    {ELEMENTS(F16), ELEMENT_F16, {64, 0, 16}, "sm_90a"},
    {ELEMENTS(BF16), ELEMENT_F32, {64, 0, 16}, "sm_90a"},
    {ELEMENTS(F32), ELEMENT_F32, {64, 0, 8}, "sm_90a"},
    {MMA_FP8, ELEMENT_F32, {64, 0, 32}, "sm_90a"},
    {MMA_FP8, ELEMENT_F16, {64, 0, 32}, "sm_90a"},
    {MMA_INT8, ELEMENT_I32, {64, 0, 32}, "sm_90a"},
    {0},
};

static bool is_integer(Mma mma) { return mma.types[MMA_C] == ELEMENT_I32; }

static void choose(Call *call, Mma *mma) {
  enum { WIDEST = 256 };
  int n = mma->shape[MMA_N] ? mma->shape[MMA_N] : WIDEST;
  mma->shape[MMA_N] = n;
  if (n > WIDEST || n % 8)
    cute_fail(call->g, "wgmma's N is a multiple of 8 up to %d, but got %d", WIDEST, n);
  cute_tensor_core_choose(call, mma, forms);
  if (is_integer(*mma) && n > 24 && n % 16)
    cute_fail(call->g, "for integers, wgmma's N is 8, 24 or a multiple of 16, but got %d", n);
}

// In C, a warp holds 16 rows. Four threads share a row, each with two of every eight columns.
static Layout layout(Algebra *g, Mma mma, MmaOperand operand) {
  if (operand == MMA_C)
    return cute_layout_spelled(g, "((4,8,4),(2,2,%d)):((128,1,16),(64,8,512))",
                               mma.shape[MMA_N] / 8);
  if (cute_mma_is_fragment(mma, operand))
    return cute_tensor_core_layout_of_a(g, mma);
  int rows = mma.shape[cute_mma_operands[operand].modes[0]];
  return cute_layout_spelled(g, "(128,(%d,%d)):(0,(1,%d))", rows, mma.shape[MMA_K], rows);
}

// ---- Fences

// Passes the fragment through an empty instruction, so that LLVM moves no arithmetic on it across
// this point.
static void pin_fragment(Call *call, const Value *fragment) {
  Words words = cute_fragment_words(call, fragment, true);
  Ptx ptx = {.result_count = words.count,
             .results = cute_words_types(call->ir, words),
             .tied_count = words.count,
             .operand_count = words.count,
             .operands = words.items};
  cute_fragment_set_words(call, fragment, cute_build_ptx(call->ir, "", ptx), true);
}

static void pin_operands(Call *call, int first) {
  Algebra *g = call->g;
  for (int i = first; i < call->count; i++) {
    const Value *fragment = call->operands[i];
    if (!cute_fragment_is_words(g, fragment))
      cute_fail(g, "takes the fragments of an MMA, but got %s", cute_type_text(g, fragment));
    if (call->ir && !g->error)
      pin_fragment(call, fragment);
  }
}

void cute_rule_wgmma_fence(Call *call) {
  pin_operands(call, 0);
  cute_instruction_plain(call, "wgmma.fence");
}

void cute_rule_wgmma_commit(Call *call) { cute_instruction_plain(call, "wgmma.commit_group"); }

void cute_rule_wgmma_wait(Call *call) {
  cute_instruction_with_count(call, "wgmma.wait_group", call->operands[0]);
  pin_operands(call, 1);
}

// ---- The product

// A or B.
typedef struct WgmmaInput {
  const Value *tensor;
  int tiles;           // along M or N
  MatrixFormat format; // if it is in shared memory
  Words words;         // if it is in registers
} WgmmaInput;

static WgmmaInput input_of(Algebra *g, Mma mma, MmaOperand operand, const Value *tensor,
                           int tiles) {
  const MmaOperandRow *row = &cute_mma_operands[operand];
  WgmmaInput input = {.tensor = tensor, .tiles = tiles};
  if (!cute_mma_is_fragment(mma, operand))
    input.format =
        cute_matrix_format(g, tensor, mma.shape[row->modes[0]], mma.shape[MMA_K], row->name, false);
  return input;
}

// The operands of one piece of inline PTX, which are numbered after its `results`.
typedef struct WgmmaOperands {
  int results, count;
  MlirValue *items;
} WgmmaOperands;

// Returns how the text names them.
static const char *add_operands(Algebra *g, WgmmaOperands *operands, Words words) {
  const char *text = cute_ptx_operands(g, operands->results + operands->count, words.count);
  for (int i = 0; i < words.count; i++)
    CUTE_PUSH(g->arena, operands->items, operands->count, words.items[i]);
  return text;
}

// The registers or the descriptor of one atom of the input.
static const char *add_input(Call *call, WgmmaOperands *operands, const Gemm *gemm,
                             const WgmmaInput *input, int tile, int k) {
  Algebra *g = call->g;
  int atom = tile + k * input->tiles;
  if (input->words.items) {
    Words words = cute_words_part(input->words, atom, input->tiles * gemm->k);
    return cute_arena_format(g->arena, "{%s}", add_operands(g, operands, words));
  }
  MlirValue descriptor = cute_matrix_descriptor(call, input->tensor, input->format, atom);
  return add_operands(g, operands, (Words){1, &descriptor});
}

// Floats take the signs of A and B, and those of 16 bits the transposition of each descriptor.
static const char *immediates(Algebra *g, Mma mma, const WgmmaInput *inputs) {
  const char *text = is_integer(mma) ? "" : ", 1, 1";
  for (MmaOperand operand = MMA_A; operand <= MMA_B; operand++)
    if (cute_elements[mma.types[operand]].bits == 16 && !cute_mma_is_fragment(mma, operand))
      text = cute_arena_format(g->arena, "%s, %d", text, inputs[operand].format.transposed);
  return text;
}

// All steps along K on one accumulator share one piece of inline PTX, whose many operands LLVM
// then handles once.
static void write_chain(Call *call, const Gemm *gemm, const WgmmaInput *inputs, int m, int n,
                        Words sum) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  const InstructionRow *row = cute_instruction_find(call, "wgmma");
  WgmmaOperands operands = {.results = sum.count};
  add_operands(g, &operands, sum);
  const char *pieces[8] = {[3] = cute_ptx_operands(g, 0, sum.count),
                           [7] = immediates(g, gemm->mma, inputs)};
  cute_tensor_core_spell(g, gemm->mma, pieces);
  const char *text = "";
  for (int k = 0; k < gemm->k; k++) {
    pieces[4] = add_input(call, &operands, gemm, &inputs[MMA_A], m, k);
    pieces[5] = add_input(call, &operands, gemm, &inputs[MMA_B], n, k);
    MlirValue accumulate = cute_build_leaf(b, k ? cute_int(true) : gemm->accumulate, 1);
    pieces[6] = add_operands(g, &operands, (Words){1, &accumulate});
    text = cute_arena_format(g->arena, "%s%s%s", text, k ? "\n\t" : "",
                             cute_instruction_text(g, row, pieces));
  }
  const MlirValue *results = cute_build_ptx(b, text,
                                            (Ptx){.result_count = sum.count,
                                                  .results = cute_words_types(b, sum),
                                                  .tied_count = sum.count,
                                                  .operand_count = operands.count,
                                                  .operands = operands.items});
  for (int i = 0; i < sum.count; i++)
    sum.items[i] = results[i];
}

// The instruction adds in place. The copy into D comes after the caller's fence, and needs its own.
static void start_from_c(Call *call, const Gemm *gemm) {
  const Handle *sums = cute_tensor_read(call, (Access){.tensor = gemm->c}, NULL);
  cute_tensor_write(call, (Access){.tensor = gemm->d}, sums);
  pin_fragment(call, gemm->d);
  cute_instruction_plain(call, "wgmma.fence");
}

static void multiply(Call *call, const Gemm *gemm) {
  Algebra *g = call->g;
  WgmmaInput inputs[2];
  inputs[MMA_A] = input_of(g, gemm->mma, MMA_A, gemm->a, gemm->m);
  inputs[MMA_B] = input_of(g, gemm->mma, MMA_B, gemm->b, gemm->n);
  if (!cute_tensor_core_writes(call))
    return;
  if (gemm->d != gemm->c && !cute_int_is(gemm->accumulate, 0))
    start_from_c(call, gemm);
  if (cute_mma_is_fragment(gemm->mma, MMA_A))
    inputs[MMA_A].words = cute_fragment_words(call, gemm->a, false);
  Words sums = cute_fragment_words(call, gemm->d, true);
  int atoms = gemm->m * gemm->n;
  for (int i = 0; i < atoms && !g->error; i++)
    write_chain(call, gemm, inputs, i % gemm->m, i / gemm->m, cute_words_part(sums, i, atoms));
  cute_fragment_set_words(call, gemm->d, sums.items, true);
}

const MmaFamily cute_mma_wgmma = {.name = "wgmma",
                                  .threads = 128,
                                  .spaces = {SPACE_SMEM, SPACE_SMEM, SPACE_RMEM},
                                  .choose = choose,
                                  .layout = layout,
                                  .multiply = multiply};

const MmaFamily cute_mma_wgmma_rs = {.name = "wgmma_rs",
                                     .threads = 128,
                                     .spaces = {SPACE_RMEM, SPACE_SMEM, SPACE_RMEM},
                                     .choose = choose,
                                     .layout = layout,
                                     .multiply = multiply};
