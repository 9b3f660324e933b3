// Two numbers at a time go to the low ends of a word's halves, which then become two floats.
#include "dialect/rules/half_bytes.h"

#include "dialect/instruction.h"
#include "dialect/rules/access.h"
#include "dialect/rules/narrow.h"
#include "dialect/rules/tensor.h"

enum { BOTH = 0x10001, HALF_BITS = 16 };

static int fraction_bits(Element half) { return half == ELEMENT_F16 ? 10 : 7; }
static int exponent_bias(Element half) { return half == ELEMENT_F16 ? 15 : 127; }

static MlirValue word_of(Builder *b, int64_t bits) {
  return cute_build_int(b, (int32_t)bits, cute_int_type(b, 32));
}

static MlirValue shifted(Builder *b, MlirValue word, int bits) {
  return bits ? cute_build_binary(b, "arith.shrui", word, word_of(b, bits)) : word;
}

static MlirValue run(Call *call, const char *name, const char *field, MlirValue x, MlirValue y,
                     MlirValue z) {
  return *cute_build_instruction(
      call->ir, cute_instruction_find(call, name),
      (Ptx){{field}, RESULTS(cute_int_type(call->ir, 32)), OPERANDS(x, y, z), .pure = true});
}

// The other bits are arbitrary. Neighbours share the one shift of their word.
static MlirValue bring_together(Call *call, HalfByte low, HalfByte high) {
  Builder *b = call->ir;
  if (mlirValueEqual(low.word, high.word) && high.shift == low.shift + HALF_BITS)
    return shifted(b, low.word, low.shift);
  int bytes = low.shift / 8 | (4 + high.shift / 8) << 8;
  return run(call, "prmt", NULL, shifted(b, low.word, low.shift % 8),
             shifted(b, high.word, high.shift % 8), word_of(b, bytes));
}

static MlirValue as_pair(Builder *b, MlirValue word, Element half) {
  return cute_build_unary(b, "llvm.bitcast", word,
                          cute_vector_type(cute_register_type(b, half), 2));
}

// In the last bits of the float whose last place is 1, an integer adds itself to that. A signed one
// is first raised by 8, by a flip of its sign. ptxas would keep the `and` and the `xor` apart.
static MlirValue widen_integers(Call *call, MlirValue both, bool is_signed, Element half) {
  Builder *b = call->ir;
  int64_t base = (exponent_bias(half) + fraction_bits(half)) << fraction_bits(half);
  MlirValue offset = word_of(b, (base + (is_signed ? 8 : 0)) * BOTH);
  MlirValue raised = run(call, "lop3", "0x6a", both, word_of(b, 0xf * BOTH), offset);
  return cute_build_binary(b, "arith.subf", as_pair(b, raised, half), as_pair(b, offset, half));
}

// In the low end of a wider float's exponent, the bits differ from their value by a power of two.
static MlirValue widen_floats(Call *call, MlirValue both, Element half) {
  Builder *b = call->ir;
  MlirValue magnitude = cute_build_binary(b, "arith.andi", both, word_of(b, 0x7 * BOTH));
  magnitude = cute_build_binary(b, "arith.shli", magnitude, word_of(b, fraction_bits(half) - 1));
  MlirValue sign = cute_build_binary(b, "arith.shli", both, word_of(b, HALF_BITS - 4));
  MlirValue placed = run(call, "lop3", "0x6a", sign, word_of(b, INT64_C(0x8000) * BOTH), magnitude);
  int64_t factor = (2 * exponent_bias(half) - 1) << fraction_bits(half);
  return cute_build_binary(b, "arith.mulf", as_pair(b, placed, half),
                           as_pair(b, word_of(b, factor * BOTH), half));
}

const Value *cute_half_bytes_widen(Call *call, const Value *x, Element wanted) {
  Algebra *g = call->g;
  if (!call->ir || !call->ir->in_kernel || x->kind != KIND_TENSOR || g->error)
    return x;
  Element from = cute_value_pointer(g, x)->element;
  bool is_float = cute_elements[from].number == NUMBER_FLOAT;
  if (cute_elements[from].bits != 4 || cute_elements[wanted].number != NUMBER_FLOAT ||
      cute_elements[wanted].bits < HALF_BITS ||
      (is_float && cute_narrow_has_instructions(call, from)))
    return x;
  Element half = wanted == ELEMENT_BF16 ? wanted : ELEMENT_F16;
  int size = cute_tensor_static_size(g, x, "an operand");
  const HalfByte *numbers = cute_tensor_read_half_bytes(call, x);
  Handle *results = CUTE_NEW(g->arena, Handle, size + 1);
  for (int i = 0; i < size && !g->error; i += 2) {
    MlirValue both = bring_together(call, numbers[i], numbers[i + (i + 1 < size)]), pair[2];
    bool is_signed = cute_elements[from].number == NUMBER_SIGNED;
    cute_build_unpack(call->ir,
                      is_float ? widen_floats(call, both, half)
                               : widen_integers(call, both, is_signed, half),
                      2, pair);
    results[i] = pair[0].ptr;
    results[i + 1] = pair[1].ptr;
  }
  if (g->error)
    return x;
  const Value *fragment = cute_fragment_create(call, half, cute_layout_compact(g, x->layout.shape));
  cute_tensor_write(call, (Access){.tensor = fragment}, results);
  return fragment;
}
