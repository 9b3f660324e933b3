// The matrix descriptors of wgmma and tcgen05, derived from a tensor's layout and swizzle.
//
// Shared memory is read in core blocks: 8 lines of 16 bytes, or of 32, 64 or 128 under a swizzle.
// A line runs along the contiguous mode. Two strides place the blocks. Under the swizzle of wide
// pieces, a block has 4 lines.
#include "dialect/atoms/descriptor.h"
#include "dialect/dialect.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>

enum { LINES = 8, UNIT = 16, ADDRESS_MASK = 0x3FFFF };

int cute_swizzle_mode(Swizzle swizzle) {
  if (swizzle.bits == 2 && swizzle.base == 5 && swizzle.shift == 2)
    return SWIZZLE_WIDE_PIECES;
  return !swizzle.bits || (swizzle.bits <= 3 && swizzle.base == 4 && swizzle.shift == 3)
             ? swizzle.bits
             : -1;
}

int cute_hardware_swizzle(Algebra *g, const Value *pointer, const char *name) {
  Swizzle swizzle = pointer->swizzle;
  if (pointer->tuple)
    cute_fail(g, "the hardware swizzles addresses, but the swizzle of '%s' is relative", name);
  if (cute_swizzle_mode(swizzle) < 0)
    cute_fail(g,
              "the hardware swizzles bytes by " HARDWARE_SWIZZLES ", but those of '%s' are "
              "swizzled by S<%d,%d,%d>",
              name, swizzle.bits, swizzle.base, swizzle.shift);
  return g->error ? 0 : cute_swizzle_mode(swizzle);
}

typedef struct OperandLayout {
  const Tuple *extents, *strides;
  int rows, bits; // of an element
} OperandLayout;

static int64_t bit_at(OperandLayout matrix, int row, int k) {
  int64_t index = row + (int64_t)matrix.rows * k;
  uint64_t offset = 0;
  for (int i = 0; i < matrix.extents->count; i++) {
    int64_t extent = matrix.extents->modes[i]->leaf.value;
    offset += (uint64_t)(index % extent) * (uint64_t)matrix.strides->modes[i]->leaf.value;
    index /= extent;
  }
  return (int64_t)(offset * (uint64_t)matrix.bits);
}

static bool is_encodable(int64_t bytes) {
  return bytes >= 0 && bytes <= ADDRESS_MASK && bytes % UNIT == 0;
}

static const char *reader_of(MatrixFormat format) {
  return format.for_tcgen05 ? "tcgen05" : "wgmma";
}

MatrixFormat cute_matrix_format(Algebra *g, const Value *tensor, int rows, int k, const char *name,
                                bool for_tcgen05) {
  const Value *pointer = tensor->inner;
  Layout layout = cute_layout_mode(g, tensor->layout, 0);
  MatrixFormat format = {for_tcgen05, .swizzle_mode = cute_hardware_swizzle(g, pointer, name)};
  if (pointer->space != SPACE_SMEM || pointer->alignment < UNIT ||
      !cute_layout_is_static(tensor->layout))
    cute_fail(g, "%s needs '%s' in smem, aligned to 16 bytes, with a static layout, but it is %s",
              reader_of(format), name, cute_type_text(g, tensor));
  if (g->error)
    return format;
  OperandLayout matrix = {cute_tuple_leaves(g, layout.shape), cute_tuple_leaves(g, layout.stride),
                          rows, cute_elements[pointer->element].bits};
  format.transposed = bit_at(matrix, 0, 1) != matrix.bits;
  bool is_wide = format.swizzle_mode == SWIZZLE_WIDE_PIECES;
  if (is_wide != (for_tcgen05 && format.transposed && matrix.bits == 32))
    cute_fail(g,
              "tcgen05 takes the swizzle S<2,5,2> for f32 that is contiguous along M or N, and "
              "nothing else does, but '%s' is %s",
              name, cute_type_text(g, tensor));
  if (format.transposed && matrix.bits != 16 && !(for_tcgen05 && matrix.bits >= 8))
    cute_fail(g, "%s needs %s contiguous along K, but '%s' has the layout %s", reader_of(format),
              cute_elements[pointer->element].name, name, cute_layout_text(g, layout));

  int line_bytes = cute_swizzle_line(format.swizzle_mode), lines = is_wide ? LINES / 2 : LINES;
  int line = 8 * line_bytes / matrix.bits;
  int along = format.transposed ? rows : k;
  int across = format.transposed ? k : rows;
  int64_t next_line = along <= line       ? 0
                      : format.transposed ? bit_at(matrix, line, 0) / 8
                                          : bit_at(matrix, 0, line) / 8;
  int64_t next_block = across <= lines     ? 0
                       : format.transposed ? bit_at(matrix, 0, lines) / 8
                                           : bit_at(matrix, lines, 0) / 8;
  // Under a swizzle, each block must start a period of it.
  int64_t period = format.swizzle_mode ? lines * line_bytes : UNIT;
  bool fits = is_encodable(next_line) && is_encodable(next_block) && next_line % period == 0 &&
              next_block % period == 0;
  for (int i = 0; i < along * across && fits; i++) {
    int x = i % along;
    int y = i / along;
    int64_t expected = x % line * matrix.bits +
                       8 * (x / line * next_line + y % lines * line_bytes + y / lines * next_block);
    fits = expected == (format.transposed ? bit_at(matrix, x, y) : bit_at(matrix, y, x));
  }
  if (!fits)
    cute_fail(g,
              "no %s descriptor expresses the %dx%d matrix %s of '%s': with its swizzle, it must "
              "consist of blocks of %d adjacent lines of %d bytes, evenly spaced by multiples of "
              "%" PRId64 " bytes",
              reader_of(format), rows, k, cute_layout_text(g, layout), name, lines, line_bytes,
              period);
  bool swapped = format.transposed && !format.swizzle_mode;
  format.leading_bytes = swapped ? next_block : next_line;
  format.stride_bytes = swapped ? next_line : next_block;
  // The field is unused then, and the manual assumes a 1 there.
  if (for_tcgen05 && format.swizzle_mode && !format.transposed)
    format.leading_bytes = UNIT;
  return format;
}

// With 0 for each run-time leaf.
static const Tuple *static_part(Algebra *g, const Tuple *coord) {
  const Tuple *leaves = cute_tuple_leaves(g, coord);
  const Tuple **kept = CUTE_NEW(g->arena, const Tuple *, leaves->count);
  for (int i = 0; i < leaves->count; i++)
    kept[i] =
        cute_tuple_is_static(leaves->modes[i]) ? leaves->modes[i] : cute_tuple_leaf(g, cute_int(0));
  return cute_tuple_unflatten(g, cute_tuple_list(g, leaves->count, kept), coord);
}

// The operand of the op of that name that defines `value`; else null.
static MlirValue operand_behind(MlirValue value, const char *name, int operand) {
  if (!value.ptr || !mlirValueIsAOpResult(value))
    return (MlirValue){0};
  MlirOperation op = mlirOpResultGetOwner(value);
  MlirStringRef its_name = mlirIdentifierStr(mlirOperationGetName(op));
  return mlirStringRefEqual(its_name, mlirStringRefCreateFromCString(name))
             ? mlirOperationGetOperand(op, operand)
             : (MlirValue){0};
}

// If the tensor is a slice: the bytes by which the static leaves of its coordinate moved it. Added
// last, they let the steps of an unrolled loop along K share the rest of their descriptors.
static int64_t bytes_sliced_off(Algebra *g, const Value *pointer) {
  MlirValue tensor =
      operand_behind(cute_ssa(pointer->handle), "builtin.unrealized_conversion_cast", 0);
  MlirValue whole = operand_behind(tensor, "cute.slice", 0);
  if (!whole.ptr)
    return 0;
  Layout layout = cute_type_value(g, mlirValueGetType(whole))->layout;
  MlirValue coord = operand_behind(tensor, "cute.slice", 1);
  if (!cute_layout_is_static(layout))
    return 0;
  const Tuple *fixed = static_part(g, cute_type_value(g, mlirValueGetType(coord))->tuple);
  int64_t elements = cute_layout_eval(g, layout, fixed)->leaf.value;
  int64_t bytes = elements < ADDRESS_MASK ? elements * cute_elements[pointer->element].bits / 8 : 0;
  return is_encodable(bytes) ? bytes : 0;
}

MlirValue cute_matrix_descriptor(Call *call, const Value *tensor, MatrixFormat format, int atom) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  Int start = cute_pointer_address(call, tensor->inner);
  Layout atoms = tensor->layout;
  int64_t index = atom * cute_layout_size(g, cute_layout_mode(g, atoms, 0)).value;
  Int offset = cute_layout_eval(g, atoms, cute_tuple_leaf(g, cute_int(index)))->leaf;
  Int bits = cute_int_mul(g, offset, cute_int(cute_elements[tensor->inner->element].bits));
  Int bytes = cute_int(bits.value / 8);
  cute_require(g, cute_int_is_multiple(g, bits, cute_int(8 * UNIT)),
               cute_arena_format(
                   g->arena,
                   "a %s matrix must start on 16 bytes, but one starts at byte {} of its tensor",
                   reader_of(format)),
               bytes);
  // tcgen05 may start in any line of a pattern that is aligned, as NVIDIA's own kernels do.
  if (format.swizzle_mode && !format.for_tcgen05 && b->emitter.check) {
    int line_bytes = UNIT << format.swizzle_mode;
    Int inside =
        cute_int_urem(g, cute_int_add(g, start, bytes), cute_int((int64_t)LINES * line_bytes));
    cute_require(
        g, cute_int_compare(g, INT_LT, inside, cute_int(line_bytes)),
        "a wgmma matrix must start in the first line of its swizzle, but starts at byte {}",
        inside);
  }
  int64_t step = bytes_sliced_off(g, tensor->inner);
  Int base =
      cute_int_bitwise(g, INT_AND, cute_int_sub(g, start, cute_int(step)), cute_int(ADDRESS_MASK));
  int64_t constant = (step + bytes.value) / UNIT + (format.leading_bytes / UNIT << 16);
  Int low = cute_int_add(g, cute_int_bitwise(g, INT_SHR, base, cute_int(4)), cute_int(constant));
  uint64_t mode = (const uint64_t[]){0, 6, 4, 2, 1}[format.swizzle_mode];
  uint64_t high =
      (uint64_t)format.stride_bytes / UNIT << 32 | (uint64_t)format.for_tcgen05 << 46 | mode << 61;
  MlirType type = cute_int_type(b, 64);
  MlirValue wide = cute_build_unary(b, "arith.extui", cute_build_leaf(b, low, 32), type);
  return cute_build_binary(b, "arith.ori", wide, cute_build_int(b, (int64_t)high, type));
}
