// cute.gemm, and the fences that order wgmma.
#include "dialect/atoms/mma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/record.h"
#include "dialect/rules/registers.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"

#include <stddef.h>

// Each tensor is (values, tiles, tiles); A and B may lack the last mode.
typedef struct Gemm {
  Mma mma;
  const Value *a, *b, *c;
  int m, n, k; // in atoms
  Int accumulate;
  MatrixFormat formats[2];
} Gemm;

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

static void check_operand(Algebra *g, const Value *tensor, const char *name, Element element,
                          int values, bool in_registers) {
  const Value *pointer = cute_value_pointer(g, tensor);
  const Tuple *shape = tensor->layout.shape;
  if (pointer->element != element)
    cute_fail(g, "the MMA takes %s for '%s', but it holds %s", cute_elements[element].name, name,
              cute_elements[pointer->element].name);
  if (!cute_tuple_is_static(shape) || cute_tuple_rank(shape) > 3 ||
      mode_size(g, tensor, 0) != values)
    cute_fail(g, "'%s' must have the static shape (%d values, tiles, tiles), but has %s", name,
              values, cute_tuple_text(g, shape));
  if (in_registers && pointer->space != SPACE_RMEM)
    cute_fail(g, "'%s' must be in registers, but is in %s", name, cute_space_names[pointer->space]);
}

static Gemm check_gemm(Call *call) {
  Algebra *g = call->g;
  Mma mma = cute_mma_of(call, call->operands[0]);
  Gemm gemm = {mma, call->operands[1], call->operands[2], call->operands[3],
               .accumulate = cute_int(true)};
  if (cute_call_optional(call, 4))
    gemm.accumulate = cute_value_truth(g, call->operands[4], "'accumulate'");
  bool shared_a = mma.family == MMA_WGMMA;
  bool shared_b = mma.family >= MMA_WGMMA;
  check_operand(g, gemm.a, "a", mma.a, mma.m * mma.k / (shared_a ? 1 : mma.threads),
                mma.family == MMA_WGMMA_RS);
  check_operand(g, gemm.b, "b", mma.b, mma.n * mma.k / (shared_b ? 1 : mma.threads), false);
  check_operand(g, gemm.c, "c", mma.c, mma.m * mma.n / mma.threads, true);
  gemm.m = mode_size(g, gemm.a, 1);
  gemm.n = mode_size(g, gemm.b, 1);
  gemm.k = mode_size(g, gemm.a, 2);
  if (mode_size(g, gemm.b, 2) != gemm.k || mode_size(g, gemm.c, 1) != gemm.m ||
      mode_size(g, gemm.c, 2) != gemm.n)
    cute_fail(g, "the shapes must be (V,M,K), (V,N,K) and (V,M,N), but are %s, %s and %s",
              cute_tuple_text(g, gemm.a->layout.shape), cute_tuple_text(g, gemm.b->layout.shape),
              cute_tuple_text(g, gemm.c->layout.shape));
  if (shared_a && !g->error)
    gemm.formats[0] = cute_matrix_format(g, gemm.a, mma.m, mma.k, "a");
  if (shared_b && !g->error)
    gemm.formats[1] = cute_matrix_format(g, gemm.b, mma.n, mma.k, "b");

  cute_require_threads(call, "the MMA", cute_record_int(g, call->operands[0], "threads"),
                       mma.threads > 1);
  if (call->ir && !call->ir->in_kernel && mma.family != MMA_FMA)
    cute_fail(g, "tensor cores belong in a kernel, but this is host code");
  return gemm;
}

// The accumulator as it is, or zero where it should start afresh.
static MlirValue initial(Builder *b, const Gemm *gemm, MlirValue old, bool is_float) {
  if (cute_int_is(gemm->accumulate, 1))
    return old;
  MlirType type = cute_build_type_of(b, old);
  MlirValue zero = is_float ? cute_build_float(b, 0, type) : cute_build_int(b, 0, type);
  return cute_int_is_static(gemm->accumulate)
             ? zero
             : cute_build_select(b, cute_ssa(gemm->accumulate.handle), old, zero);
}

static void write_fma(Call *call, const Gemm *gemm) {
  Builder *b = call->ir;
  Mma mma = gemm->mma;
  bool is_float = cute_elements[mma.c].number == NUMBER_FLOAT;
  const Handle *left = cute_tensor_read(call, (Access){.tensor = gemm->a}, NULL);
  const Handle *right = cute_tensor_read(call, (Access){.tensor = gemm->b}, NULL);
  Handle *sums = cute_tensor_read(call, (Access){.tensor = gemm->c}, NULL);
  for (int k = 0; k < gemm->k && !call->g->error; k++)
    for (int i = 0; i < gemm->m * gemm->n; i++) {
      MlirValue x =
          cute_convert_element(call, cute_ssa(left[i % gemm->m + k * gemm->m]), mma.a, mma.c);
      MlirValue y =
          cute_convert_element(call, cute_ssa(right[i / gemm->m + k * gemm->n]), mma.b, mma.c);
      MlirValue sum = k ? cute_ssa(sums[i]) : initial(b, gemm, cute_ssa(sums[i]), is_float);
      sums[i] = cute_fma_element(b, mma.c, (MlirValue[]){x, y, sum}).ptr;
    }
  cute_tensor_write(call, (Access){.tensor = gemm->c}, sums);
}

static MlirType *types_of(Builder *b, int count, const MlirValue *values) {
  MlirType *types = CUTE_NEW(b->g->arena, MlirType, count);
  for (int i = 0; i < count; i++)
    types[i] = cute_build_type_of(b, values[i]);
  return types;
}

// "m16n8k16", and ".f32.f16.f16"
static void name_shape_and_types(Algebra *g, Mma mma, const char **pieces) {
  pieces[0] = cute_arena_format(g->arena, "m%dn%dk%d", mma.m, mma.n, mma.k);
  pieces[1] = mma.c == ELEMENT_I32 ? "s32" : cute_elements[mma.c].name;
  pieces[2] =
      cute_arena_format(g->arena, "%s.%s", cute_mma_type_name(mma.a), cute_mma_type_name(mma.b));
}

static void write_mma_sync(Call *call, const Gemm *gemm) {
  enum { A_WORDS = 4, B_WORDS = 2, MOST_C_WORDS = 4 };
  Algebra *g = call->g;
  Builder *b = call->ir;
  const InstructionRow *row = cute_instruction_find(call, "mma.sync");
  const MlirValue *left = cute_fragment_words(call, gemm->a, false).items;
  const MlirValue *right = cute_fragment_words(call, gemm->b, false).items;
  Words sums = cute_fragment_words(call, gemm->c, true);
  if (g->error)
    return;
  for (int i = 0; i < sums.count; i++)
    sums.items[i] = initial(b, gemm, sums.items[i], gemm->mma.c == ELEMENT_F32);
  int words = sums.count / (gemm->m * gemm->n);
  MlirValue operands[A_WORDS + B_WORDS + MOST_C_WORDS];
  Ptx ptx = {.result_count = words,
             .results = types_of(b, words, sums.items),
             .keep_memory = true,
             .operand_count = A_WORDS + B_WORDS + words,
             .operands = operands};
  name_shape_and_types(g, gemm->mma, ptx.pieces);
  ptx.pieces[3] = ptx.pieces[1];
  ptx.pieces[4] = cute_ptx_operands(g, 0, words);
  ptx.pieces[5] = cute_ptx_operands(g, words, A_WORDS);
  ptx.pieces[6] = cute_ptx_operands(g, words + A_WORDS, B_WORDS);
  ptx.pieces[7] = cute_ptx_operands(g, words + A_WORDS + B_WORDS, words);
  for (int step = 0; step < gemm->m * gemm->n * gemm->k; step++) {
    int k = step / (gemm->m * gemm->n);
    int n = step / gemm->m % gemm->n;
    // Back and forth along M, so that neighbours share an operand.
    int m = n % 2 ? gemm->m - 1 - step % gemm->m : step % gemm->m;
    MlirValue *sum = sums.items + (ptrdiff_t)(m + n * gemm->m) * words;
    for (int i = 0; i < A_WORDS; i++)
      operands[i] = left[(m + k * gemm->m) * A_WORDS + i];
    for (int i = 0; i < B_WORDS; i++)
      operands[A_WORDS + i] = right[(n + k * gemm->n) * B_WORDS + i];
    for (int i = 0; i < words; i++)
      operands[A_WORDS + B_WORDS + i] = sum[i];
    const MlirValue *results = cute_build_instruction(b, row, ptx);
    for (int i = 0; i < words; i++)
      sum[i] = results[i];
  }
  cute_fragment_set_words(call, gemm->c, sums.items, true);
}

static MlirValue descriptor_at(Call *call, const Gemm *gemm, int operand, int tile, int k) {
  Algebra *g = call->g;
  const Value *tensor = operand ? gemm->b : gemm->a;
  int64_t index = mode_size(g, tensor, 0) * (tile + (int64_t)k * mode_size(g, tensor, 1));
  const Tuple *offset = cute_layout_eval(g, tensor->layout, cute_tuple_leaf(g, cute_int(index)));
  return cute_matrix_descriptor(call, tensor, gemm->formats[operand], offset->leaf.value);
}

// All steps along K on one accumulator share one piece of inline PTX, whose many operands LLVM
// then handles once.
static void write_wgmma_chain(Call *call, const Gemm *gemm, const MlirValue *left, int m, int n,
                              Words sum) {
  enum { A_WORDS = 4 };
  Algebra *g = call->g;
  Builder *b = call->ir;
  const InstructionRow *row = cute_instruction_find(call, "wgmma");
  MlirValue *operands = NULL;
  int count = 0;
  for (int i = 0; i < sum.count; i++)
    CUTE_PUSH(g->arena, operands, count, sum.items[i]);
  const char *flags = "";
  if (cute_elements[gemm->mma.a].bits == 16)
    flags = cute_arena_format(g->arena, "%s, %d",
                              left                          ? ""
                              : gemm->formats[0].transposed ? ", 1"
                                                            : ", 0",
                              gemm->formats[1].transposed);
  const char *pieces[8] = {[3] = cute_ptx_operands(g, 0, sum.count), [7] = flags};
  name_shape_and_types(g, gemm->mma, pieces);
  const char *text = "";
  for (int k = 0; k < gemm->k; k++) {
    pieces[4] = cute_ptx_operands(g, sum.count + count, left ? A_WORDS : 1);
    for (int i = 0; i < (left ? A_WORDS : 1); i++) {
      MlirValue word =
          left ? left[(m + k * gemm->m) * A_WORDS + i] : descriptor_at(call, gemm, 0, m, k);
      CUTE_PUSH(g->arena, operands, count, word);
    }
    pieces[4] = left ? cute_arena_format(g->arena, "{%s}", pieces[4]) : pieces[4];
    pieces[5] = cute_ptx_operands(g, sum.count + count, 1);
    CUTE_PUSH(g->arena, operands, count, descriptor_at(call, gemm, 1, n, k));
    pieces[6] = cute_ptx_operands(g, sum.count + count, 1);
    CUTE_PUSH(g->arena, operands, count,
              cute_build_leaf(b, k ? cute_int(true) : gemm->accumulate, 1));
    text = cute_arena_format(g->arena, "%s%s%s", text, k ? "\n\t" : "",
                             cute_instruction_text(g, row, pieces));
  }
  const MlirValue *results = cute_build_ptx(b, text,
                                            (Ptx){.result_count = sum.count,
                                                  .results = types_of(b, sum.count, sum.items),
                                                  .tied_count = sum.count,
                                                  .operand_count = count,
                                                  .operands = operands});
  for (int i = 0; i < sum.count; i++)
    sum.items[i] = results[i];
}

static void write_wgmma(Call *call, const Gemm *gemm) {
  const MlirValue *left =
      gemm->mma.family == MMA_WGMMA_RS ? cute_fragment_words(call, gemm->a, false).items : NULL;
  Words sums = cute_fragment_words(call, gemm->c, true);
  int words = sums.count / (gemm->m * gemm->n);
  for (int i = 0; i < gemm->m * gemm->n && !call->g->error; i++)
    write_wgmma_chain(call, gemm, left, i % gemm->m, i / gemm->m,
                      (Words){words, sums.items + (ptrdiff_t)i * words});
  cute_fragment_set_words(call, gemm->c, sums.items, true);
}

void cute_rule_gemm(Call *call) {
  Gemm gemm = check_gemm(call);
  if (!call->ir || call->g->error)
    return;
  if (gemm.mma.family == MMA_FMA)
    write_fma(call, &gemm);
  else if (gemm.mma.family == MMA_SYNC)
    write_mma_sync(call, &gemm);
  else
    write_wgmma(call, &gemm);
}

// ---- Fences

// Passes each fragment from operand `first` on through an empty instruction, so that LLVM moves no
// arithmetic on it across this point.
static void pin_fragments(Call *call, int first) {
  Algebra *g = call->g;
  for (int i = first; i < call->count; i++) {
    const Value *fragment = call->operands[i];
    int bits = cute_elements[cute_value_pointer(g, fragment)->element].bits;
    if (!cute_tensor_is_fragment(fragment) || bits > 32 ||
        fragment->inner->element == ELEMENT_BOOL ||
        cute_tensor_static_size(g, fragment, "a fragment") * bits % 32)
      cute_fail(g, "takes the fragments of an MMA, but got %s", cute_type_text(g, fragment));
    if (!call->ir || g->error)
      continue;
    Words words = cute_fragment_words(call, fragment, true);
    Ptx ptx = {.result_count = words.count,
               .results = types_of(call->ir, words.count, words.items),
               .tied_count = words.count,
               .operand_count = words.count,
               .operands = words.items};
    cute_fragment_set_words(call, fragment, cute_build_ptx(call->ir, "", ptx), true);
  }
}

void cute_rule_wgmma_fence(Call *call) {
  pin_fragments(call, 0);
  cute_instruction_plain(call, "wgmma.fence");
}

void cute_rule_wgmma_commit(Call *call) { cute_instruction_plain(call, "wgmma.commit_group"); }

void cute_rule_wgmma_wait(Call *call) {
  cute_instruction_with_count(call, "wgmma.wait_group", call->operands[0]);
  pin_fragments(call, 1);
}
