// cute.gemm: checks the tensors against the atom, and hands them to its family.
#include "dialect/atoms/mma.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"

#include <mlir-c/BuiltinTypes.h>

static int mode_size(Algebra *g, const Value *tensor, int mode) {
  const Tuple *shape = tensor->layout.shape;
  if (g->error || mode >= cute_tuple_rank(shape))
    return 1;
  int64_t size = cute_tuple_product(g, cute_tuple_mode(g, shape, mode)).value;
  // Mode 0 is what one instruction takes, which for wgmma can be a whole tile.
  if (size > (mode == 0 ? INT32_MAX : LIMIT_UNROLLED))
    cute_fail(g, "mode %d of %s is too large to unroll", mode, cute_type_text(g, tensor));
  return g->error ? 1 : (int)size;
}

static void check_operand(Algebra *g, Mma mma, MmaOperand operand, const Value *tensor,
                          const char *name) {
  const Value *pointer = cute_value_pointer(g, tensor);
  const Tuple *shape = tensor->layout.shape;
  const MmaMode *modes = cute_mma_operands[operand].modes;
  int values = mma.shape[modes[0]] * mma.shape[modes[1]] /
               (cute_mma_is_fragment(mma, operand) ? mma.family->threads : mma.blocks);
  Space space = mma.family->spaces[operand];
  if (pointer->element != mma.types[operand])
    cute_fail(g, "the MMA takes %s for '%s', but it holds %s",
              cute_elements[mma.types[operand]].name, name, cute_elements[pointer->element].name);
  if (!cute_tuple_is_static(shape) || cute_tuple_rank(shape) > 3 ||
      (space != SPACE_TMEM && mode_size(g, tensor, 0) != values))
    cute_fail(g, "'%s' must have the static shape (%d values, tiles, tiles), but has %s", name,
              values, cute_tuple_text(g, shape));
  if (space != SPACE_GENERIC && pointer->space != space)
    cute_fail(g, "'%s' must be in %s, but is in %s", name,
              space == SPACE_RMEM ? "registers" : cute_space_names[space],
              cute_space_names[pointer->space]);
}

static void check_sums(Algebra *g, const Gemm *gemm, const Value *sums, const char *name) {
  check_operand(g, gemm->mma, MMA_C, sums, name);
  if (mode_size(g, gemm->b, 2) != gemm->k || mode_size(g, sums, 1) != gemm->m ||
      mode_size(g, sums, 2) != gemm->n)
    cute_fail(g, "the shapes must be (V,M,K), (V,N,K) and (V,M,N), but are %s, %s and %s for '%s'",
              cute_tuple_text(g, gemm->a->layout.shape), cute_tuple_text(g, gemm->b->layout.shape),
              cute_tuple_text(g, sums->layout.shape), name);
}

// A pointer stands for the scales of one atom.
static void check_scales(Algebra *g, const Gemm *gemm, MmaOperand operand) {
  const Value *scales = gemm->scales[operand];
  const char *name = cute_mma_operands[MMA_SCALE_A + operand].name;
  if (!scales != !gemm->mma.scale_block)
    cute_fail(g,
              scales ? "got '%s', but the atom was made without a 'scale_type'"
                     : "a block-scaled MMA needs '%s'",
              name);
  if (!scales || g->error)
    return;
  Element element = cute_value_pointer(g, scales)->element;
  if (element != gemm->mma.scale_type)
    cute_fail(g, "the MMA takes %s for '%s', but it holds %s",
              cute_elements[gemm->mma.scale_type].name, name, cute_elements[element].name);
  int tiles = operand == MMA_A ? gemm->m : gemm->n;
  bool fits = scales->kind == KIND_POINTER
                  ? tiles * gemm->k == 1
                  : cute_tuple_is_static(scales->layout.shape) &&
                        cute_layout_rank(scales->layout) <= 3 && mode_size(g, scales, 1) == tiles &&
                        mode_size(g, scales, 2) == gemm->k;
  if (!fits)
    cute_fail(g, "'%s' must have the static shape (values, %d, %d), but is %s", name, tiles,
              gemm->k, cute_type_text(g, scales));
}

MlirValue cute_gemm_addend(Builder *b, const Gemm *gemm, MlirValue old) {
  if (cute_int_is(gemm->accumulate, 1))
    return old;
  MlirType type = cute_build_type_of(b, old);
  MlirValue zero =
      mlirTypeIsAInteger(type) ? cute_build_int(b, 0, type) : cute_build_float(b, 0, type);
  return cute_int_is_static(gemm->accumulate)
             ? zero
             : cute_build_select(b, cute_ssa(gemm->accumulate.handle), old, zero);
}

void cute_rule_gemm(Call *call) {
  Algebra *g = call->g;
  Mma mma = cute_mma_of(call, call->operands[0]);
  const Value *accumulate = cute_call_optional(call, 4);
  const Value *d = cute_call_optional(call, 5);
  Gemm gemm = {mma,
               call->operands[1],
               call->operands[2],
               call->operands[3],
               d ? d : call->operands[3],
               .accumulate =
                   accumulate ? cute_value_truth(g, accumulate, "'accumulate'") : cute_int(true),
               .scales = {cute_call_optional(call, 6), cute_call_optional(call, 7)}};
  for (MmaOperand operand = MMA_A; operand <= MMA_B; operand++) {
    const Value *negate = cute_call_optional(call, 8 + (int)operand);
    gemm.negate[operand] = negate ? cute_value_truth(g, negate, "a negation") : cute_int(false);
    if (!cute_int_is(gemm.negate[operand], 0) && !cute_mma_is_tcgen05(mma))
      cute_fail(g, "%s cannot negate an operand; tcgen05 can", mma.family->name);
  }
  check_operand(g, mma, MMA_A, gemm.a, "a");
  check_operand(g, mma, MMA_B, gemm.b, "b");
  gemm.m = mode_size(g, gemm.a, 1);
  gemm.n = mode_size(g, gemm.b, 1);
  gemm.k = mode_size(g, gemm.a, 2);
  check_sums(g, &gemm, gemm.c, "c");
  if (d)
    check_sums(g, &gemm, d, "d");
  check_scales(g, &gemm, MMA_A);
  check_scales(g, &gemm, MMA_B);
  bool is_issued = cute_mma_is_tcgen05(mma);
  if (!is_issued)
    cute_require_threads(call, "the MMA", cute_record_int(g, call->operands[0], "threads"),
                         mma.family->threads > 1);
  if (!g->error)
    cute_note_unrolled(g, (int64_t)gemm.m * gemm.n * gemm.k *
                              (is_issued ? 1 : mode_size(g, gemm.c, 0)));
  if (!g->error)
    mma.family->multiply(call, &gemm);
}
