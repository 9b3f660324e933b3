// tcgen05: the asynchronous MMA that one thread issues for a block, or for a pair of blocks. Its
// sums and scales are in tensor memory, and for tcgen05_ts so is A.
//
// A block counts as one "thread" of the atom. In a pair, each has half of the rows of every
// operand.
#include "dialect/atoms/descriptor.h"
#include "dialect/atoms/tensor_core.h"
#include "dialect/atoms/tmem.h"
#include "dialect/instruction.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

static const MmaForm forms[] = {
    {ELEMENTS(F16), ELEMENT_F32, {0, 0, 16}, TCGEN05_TARGETS},
    {ELEMENTS(F16), ELEMENT_F16, {0, 0, 16}, TCGEN05_TARGETS},
    {ELEMENTS(BF16), ELEMENT_F32, {0, 0, 16}, TCGEN05_TARGETS},
    {ELEMENTS(F32), ELEMENT_F32, {0, 0, 8}, TCGEN05_TARGETS},
    {MMA_FP8, ELEMENT_F32, {0, 0, 32}, TCGEN05_TARGETS},
    {MMA_FP8, ELEMENT_F16, {0, 0, 32}, TCGEN05_TARGETS},
    {MMA_INT8, ELEMENT_I32, {0, 0, 32}, "sm_100a sm_110a"},
    {0},
};

static const MmaForm scaled_forms[] = {
    {MMA_FP8, ELEMENT_F32, {0, 0, 32}, TCGEN05_TARGETS},
    {ELEMENTS(F4E2M1), ELEMENT_F32, {0, 0, 64}, TCGEN05_TARGETS},
    {0},
};

static bool is_integer(Mma mma) { return mma.types[MMA_C] == ELEMENT_I32; }

static void choose(Call *call, Mma *mma) {
  enum { WIDEST = 256 };
  Algebra *g = call->g;
  int *shape = mma->shape, blocks = mma->blocks;
  shape[MMA_M] = shape[MMA_M] ? shape[MMA_M] : TMEM_LANES * blocks;
  shape[MMA_N] = shape[MMA_N] ? shape[MMA_N] : WIDEST;
  cute_tensor_core_choose_scaled(call, mma, forms, scaled_forms);
  const char *who = blocks == 2 ? "a pair of blocks" : "one block";
  bool has_halves = blocks == 2 || !mma->scale_block;
  if (shape[MMA_M] != 128 * blocks && !(has_halves && shape[MMA_M] == 64 * blocks))
    cute_fail(g, "for %s, %s, but got %d%s", who,
              !has_halves   ? "a block-scaled tcgen05's M is 128"
              : blocks == 2 ? "tcgen05's M is 128 or 256"
                            : "tcgen05's M is 64 or 128",
              shape[MMA_M], shape[MMA_M] == 256 ? "; that needs 'blocks = 2'" : "");
  bool takes_small = is_integer(*mma) && blocks == 1;
  int n = shape[MMA_N], step = 8 * blocks * (is_integer(*mma) ? 2 : 1);
  if (n > WIDEST || (n % step && !(takes_small && (n == 8 || n == 24))))
    cute_fail(g, "for %s on %s, tcgen05's N is %sa multiple of %d up to %d, but got %d", who,
              cute_elements[mma->types[MMA_A]].name, takes_small ? "8, 24 or " : "", step, WIDEST,
              n);
}

// Each block needs all the scales of B.
static Layout layout(Algebra *g, Mma mma, MmaOperand operand) {
  const MmaMode *modes = cute_mma_operands[operand].modes;
  int rows = mma.shape[modes[0]], own = operand == MMA_SCALE_B ? rows : rows / mma.blocks;
  return cute_layout_spelled(g, "(%d,(%d,%d)):(%d,(1,%d))", mma.blocks, own, mma.shape[modes[1]],
                             own % rows, rows);
}

// ---- Operands

// The values of one atom must lie as cute.make_tmem_layout puts them.
static void check_in_tmem(Algebra *g, Mma mma, MmaOperand operand, const Value *tensor) {
  const char *name = cute_mma_operands[operand].name;
  const Value *pointer = cute_value_pointer(g, tensor);
  int rows = cute_tmem_rows(mma, operand);
  bool is_scale = operand >= MMA_SCALE_A;
  int bytes = is_scale ? mma.shape[MMA_K] / mma.scale_block : 4;
  if (pointer->space != SPACE_TMEM || pointer->alignment < bytes)
    cute_fail(g, "'%s' must be in tmem, aligned to %d bytes of a column, but is %s", name, bytes,
              cute_type_text(g, tensor));
  if (g->error || tensor->kind == KIND_POINTER)
    return;
  Layout atom = cute_layout_mode(g, tensor->layout, 0);
  const Tuple *one = cute_tuple_leaf(g, cute_int(1));
  Layout wanted = cute_layout_mode(
      g, cute_tmem_layout(g, mma, operand, is_scale ? (rows + 127) / 128 * 128 : rows, one), 0);
  if (!g->error && !cute_layouts_agree(g, atom, wanted))
    cute_fail(g,
              "one atom of '%s' has the layout %s in tensor memory, but got %s; see "
              "cute.make_tmem_layout",
              name, cute_layout_text(g, wanted), cute_layout_text(g, atom));
}

static MatrixFormat format_of(Algebra *g, Mma mma, MmaOperand operand, const Value *tensor) {
  const MmaOperandRow *row = &cute_mma_operands[operand];
  if (mma.family->spaces[operand] == SPACE_TMEM) {
    check_in_tmem(g, mma, operand, tensor);
    return (MatrixFormat){0};
  }
  int rows = mma.shape[row->modes[0]] / mma.blocks;
  MatrixFormat format = cute_matrix_format(g, tensor, rows, mma.shape[MMA_K], row->name, true);
  if (format.transposed && cute_elements[mma.types[operand]].bits == 8 && rows % 16)
    cute_fail(g,
              "if 8-bit elements of 'b' are contiguous along N, N is a multiple of %d, but is %d",
              16 * mma.blocks, mma.shape[MMA_N]);
  return format;
}

// ---- The instruction

static const char *kind_of(Algebra *g, Mma mma) {
  if (mma.scale_block)
    return cute_arena_format(g->arena, "%s.block_scale.block%d", cute_tensor_core_scaled_kind(mma),
                             mma.scale_block);
  int bits = cute_elements[mma.types[MMA_A]].bits;
  return is_integer(mma) ? "i8" : bits == 32 ? "tf32" : bits == 16 ? "f16" : "f8f6f4";
}

// The static bits of the instruction descriptor.
static int32_t describe(Mma mma, const MatrixFormat *formats) {
  static const int inputs[ELEMENT_COUNT] = {[ELEMENT_BF16] = 1,
                                            [ELEMENT_F32] = 2,
                                            [ELEMENT_F8E5M2] = 1,
                                            [ELEMENT_F4E2M1] = 1,
                                            [ELEMENT_I8] = 1};
  static const int sums[ELEMENT_COUNT] = {[ELEMENT_F32] = 1, [ELEMENT_I32] = 2};
  int32_t bits = inputs[mma.types[MMA_A]] << 7 | inputs[mma.types[MMA_B]] << 10 |
                 formats[MMA_A].transposed << 15 | formats[MMA_B].transposed << 16 |
                 mma.shape[MMA_N] >> 3 << 17 | mma.shape[MMA_M] >> 4 << 24;
  return bits |
         (mma.scale_block ? (mma.scale_type == ELEMENT_F8E8M0) << 23 : sums[mma.types[MMA_C]] << 4);
}

static int64_t first_of_atom(Algebra *g, const Value *tensor, int atom) {
  return tensor->kind == KIND_TENSOR
             ? atom * cute_layout_size(g, cute_layout_mode(g, tensor->layout, 0)).value
             : 0;
}

// The descriptor chooses the scales' bytes within their columns.
static MlirValue locate_scales(Call *call, const Gemm *gemm, MmaOperand operand, int atom,
                               Int *descriptor) {
  Algebra *g = call->g;
  const Value *scales = gemm->scales[operand];
  Int address = {1, 32, cute_tmem_address(call, scales, first_of_atom(g, scales, atom)).ptr};
  Int byte = cute_int_bitwise(g, INT_AND, cute_int_bitwise(g, INT_SHR, address, cute_int(30)),
                              cute_int(3));
  byte = cute_int_bitwise(g, INT_SHL, byte, cute_int(operand == MMA_A ? 29 : 4));
  *descriptor = cute_int_bitwise(g, INT_OR, *descriptor, byte);
  return cute_ssa(cute_int_bitwise(g, INT_AND, address, cute_int((1 << 30) - 1)).handle);
}

static void write_atom(Call *call, const Gemm *gemm, const MatrixFormat *formats, Int descriptor,
                       int m, int n, int k) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  Mma mma = gemm->mma;
  const int atoms[] = {m + k * gemm->m, n + k * gemm->n};
  bool is_in_tmem = mma.family->spaces[MMA_A] == SPACE_TMEM;
  MlirValue operands[7] = {
      cute_tmem_address(call, gemm->d, first_of_atom(g, gemm->d, m + n * gemm->m))};
  operands[1] = is_in_tmem
                    ? cute_tmem_address(call, gemm->a, first_of_atom(g, gemm->a, atoms[MMA_A]))
                    : cute_matrix_descriptor(call, gemm->a, formats[MMA_A], atoms[MMA_A]);
  operands[2] = cute_matrix_descriptor(call, gemm->b, formats[MMA_B], atoms[MMA_B]);
  operands[4] = cute_build_leaf(b, k ? cute_int(true) : gemm->accumulate, 1);
  for (MmaOperand operand = MMA_A; operand <= MMA_B && mma.scale_block; operand++)
    operands[5 + operand] = locate_scales(call, gemm, operand, atoms[operand], &descriptor);
  operands[3] = cute_build_leaf(b, descriptor, 32);
  cute_build_instruction(b, cute_instruction_find(call, "tcgen05.mma"),
                         (Ptx){{cute_tmem_note_group(call, mma.blocks), kind_of(g, mma),
                                is_in_tmem ? "[$1]" : "$1", mma.scale_block ? ", [$5], [$6]" : ""},
                               .operands = operands,
                               .operand_count = mma.scale_block ? 7 : 5});
}

static void multiply(Call *call, const Gemm *gemm) {
  Algebra *g = call->g;
  Mma mma = gemm->mma;
  MatrixFormat formats[2];
  formats[MMA_A] = format_of(g, mma, MMA_A, gemm->a);
  formats[MMA_B] = format_of(g, mma, MMA_B, gemm->b);
  check_in_tmem(g, mma, MMA_C, gemm->d);
  if (gemm->d != gemm->c) {
    Int start = cute_pointer_address(call, gemm->c->inner);
    Int is_same = cute_int_compare(g, INT_EQ, start, cute_pointer_address(call, gemm->d->inner));
    cute_require(
        g, cute_layouts_agree(g, gemm->c->layout, gemm->d->layout) ? is_same : cute_int(false),
        "tcgen05 adds in place, so 'd' must be 'c'");
  }
  Int descriptor = cute_int(describe(mma, formats));
  for (MmaOperand operand = MMA_A; operand <= MMA_B; operand++) {
    if (mma.scale_block)
      check_in_tmem(g, mma, MMA_SCALE_A + operand, gemm->scales[operand]);
    if (is_integer(mma) && !cute_int_is(gemm->negate[operand], 0))
      cute_fail(g, "tcgen05 cannot negate integers");
    Int sign =
        cute_int_select(g, gemm->negate[operand], cute_int(1 << (13 + operand)), cute_int(0));
    descriptor = cute_int_bitwise(g, INT_OR, descriptor, sign);
  }
  for (int i = 0; i < gemm->m * gemm->n * gemm->k && cute_tensor_core_writes(call); i++)
    write_atom(call, gemm, formats, descriptor, i % gemm->m, i / gemm->m % gemm->n,
               i / (gemm->m * gemm->n));
}

#define TCGEN05(family, a_space)                                                                   \
  {.name = (family),                                                                               \
   .threads = 1,                                                                                   \
   .spaces = {a_space, SPACE_SMEM, SPACE_TMEM},                                                    \
   .has_scales = true,                                                                             \
   .choose = choose,                                                                               \
   .layout = layout,                                                                               \
   .multiply = multiply}
const MmaFamily cute_mma_tcgen05 = TCGEN05("tcgen05", SPACE_SMEM);
const MmaFamily cute_mma_tcgen05_ts = TCGEN05("tcgen05_ts", SPACE_TMEM);
