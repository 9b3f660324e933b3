// The MMA of one thread: a fused multiply-add, on any types.
#include "dialect/atoms/mma.h"
#include "dialect/rules/access.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/record.h"

// As tensor cores do, it sums narrow floats in f32, and 8-bit integers in i32.
static Element usual_accumulator(Element input) {
  switch (input) {
  case ELEMENT_I8:
  case ELEMENT_U8: return ELEMENT_I32;
  case ELEMENT_F8E4M3:
  case ELEMENT_F8E5M2:
  case ELEMENT_F8E8M0:
  case ELEMENT_F16:
  case ELEMENT_BF16: return ELEMENT_F32;
  default: return input;
  }
}

static void choose(Call *call, Mma *mma) {
  for (MmaMode mode = 0; mode < MMA_MODE_COUNT; mode++) {
    if (mma->shape[mode] > 1)
      cute_fail(call->g, "the %c of fma is 1, but got %d", cute_mma_mode_name(mode),
                mma->shape[mode]);
    mma->shape[mode] = 1;
  }
  if (mma->types[MMA_C] == ELEMENT_COUNT)
    mma->types[MMA_C] = usual_accumulator(mma->types[MMA_A]);
  const ElementRow *sum = &cute_elements[mma->types[MMA_C]];
  if (sum->number == NUMBER_BOOL || (sum->number == NUMBER_FLOAT && sum->bits < 16))
    cute_fail(call->g, "fma cannot accumulate in %s", sum->name);
}

static Layout layout(Algebra *g, Mma mma, MmaOperand operand) {
  (void)mma, (void)operand;
  return cute_layout_spelled(g, "(1,1):(0,0)");
}

static void multiply(Call *call, const Gemm *gemm) {
  Builder *b = call->ir;
  if (!b)
    return;
  const Element *types = gemm->mma.types;
  const Handle *left = cute_tensor_read(call, (Access){.tensor = gemm->a}, NULL);
  const Handle *right = cute_tensor_read(call, (Access){.tensor = gemm->b}, NULL);
  Handle *sums = cute_tensor_read(call, (Access){.tensor = gemm->c}, NULL);
  for (int k = 0; k < gemm->k && !call->g->error; k++)
    for (int i = 0; i < gemm->m * gemm->n; i++) {
      MlirValue x = cute_convert_element(call, cute_ssa(left[i % gemm->m + k * gemm->m]),
                                         types[MMA_A], types[MMA_C]);
      MlirValue y = cute_convert_element(call, cute_ssa(right[i / gemm->m + k * gemm->n]),
                                         types[MMA_B], types[MMA_C]);
      MlirValue sum = k ? cute_ssa(sums[i]) : cute_gemm_addend(b, gemm, cute_ssa(sums[i]));
      sums[i] = cute_fma_element(b, types[MMA_C], (MlirValue[]){x, y, sum}).ptr;
    }
  cute_tensor_write(call, (Access){.tensor = gemm->d}, sums);
}

const MmaFamily cute_mma_fma = {.name = "fma",
                                .threads = 1,
                                .spaces = {SPACE_GENERIC, SPACE_GENERIC, SPACE_RMEM},
                                .choose = choose,
                                .layout = layout,
                                .multiply = multiply};
