// Register fragments. Lane 4g + t holds parts of the rows g and g + 8, at the t-th place of each
// run of four registers' worth of columns.
#include "sim/ptx/matrix.h"

typedef float Floats __attribute__((vector_size(16), may_alias));

MmaScratch *cute_matrix_scratch(Machine *machine) {
  if (!machine->scratch)
    machine->scratch = TAKE(machine, MmaScratch, 1);
  return machine->scratch;
}

void cute_matrix_unpack(const PtxType *type, uint32_t bits, float *to, size_t stride) {
  switch (type - cute_ptx_types) {
  case PTX_F16:
    to[0] = float_from_half(bits);
    to[stride] = float_from_half(bits >> 16);
    break;
  case PTX_BF16:
    to[0] = float_from_bits(bits << 16);
    to[stride] = float_from_bits(bits & 0xffff0000U);
    break;
  case PTX_TF32: to[0] = float_from_bits(bits & 0xffffe000U); break;
  case PTX_F32: to[0] = float_from_bits(bits); break;
  default:
    for (int shift = 0; shift < 32; shift += type->bits, to += stride)
      *to = is_float(type) ? (float)cute_number_decode(type, bits >> shift)
                           : (float)(int64_t)extend(type, bits >> shift);
  }
}

static int rows_of(const PtxInstruction *instruction) { return instruction->m == 8 ? 8 : MMA_ROWS; }

void cute_matrix_read_a(Thread *lanes, int index, const PtxType *type, MmaScratch *scratch) {
  int k = lanes->instruction->k, halves = rows_of(lanes->instruction) / 8, packed = 32 / type->bits;
  int registers = halves * k / (4 * packed);
  cute_operand_need(lanes, index, registers);
  for (int r = 0; r < registers; r++) {
    float *corner = &scratch->a[r % halves * 8 * k + r / halves * 4 * packed];
    for (int lane = 0; lane < WARP_SIZE; lane++)
      cute_matrix_unpack(type, (uint32_t)get_item(&lanes[lane], index, r),
                         &corner[lane / 4 * k + lane % 4 * packed], 1);
  }
}

// Where element `i` of lane 0's accumulator lies. They come in pairs along a row.
static int accumulator_corner(int n, int i) { return i / 2 % 2 * 8 * n + i / 4 * 8 + i % 2; }
static int accumulator_offset(int n, int lane) { return lane / 4 * n + lane % 4 * 2; }

static int accumulator_registers(Thread *lanes, int index, const PtxType *type) {
  int registers = rows_of(lanes->instruction) * lanes->instruction->n * type->bits / 32 / WARP_SIZE;
  cute_operand_need(lanes, index, registers);
  return registers;
}

void cute_matrix_read_c(Thread *lanes, int index, const PtxType *type, MmaScratch *scratch) {
  int n = lanes->instruction->n, packed = 32 / type->bits;
  int registers = accumulator_registers(lanes, index, type);
  if (!is_float(type)) {
    memset(scratch->d, 0, sizeof(float) * MMA_ROWS * (size_t)n);
    return;
  }
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int r = 0; r < registers; r++)
      cute_matrix_unpack(
          type, (uint32_t)get_item(&lanes[lane], index, r),
          &scratch->d[accumulator_corner(n, r * packed) + accumulator_offset(n, lane)], 1);
}

// The products of 8-bit integers add up to less than 2^24, so a float holds them exactly.
static uint32_t add_integer(const PtxInstruction *instruction, float products, uint64_t addend) {
  int64_t sum = (int64_t)products + (int32_t)addend;
  if (instruction->modifiers[MODIFIER_SATFINITE])
    sum = sum < INT32_MIN ? INT32_MIN : sum > INT32_MAX ? INT32_MAX : sum;
  return (uint32_t)sum;
}

void cute_matrix_write_d(Thread *lanes, int addend, const PtxType *type,
                         const MmaScratch *scratch) {
  int n = lanes->instruction->n, packed = 32 / type->bits;
  int registers = accumulator_registers(lanes, 0, type);
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int r = 0; r < registers; r++) {
      Thread *thread = &lanes[lane];
      const float *d = &scratch->d[accumulator_corner(n, r * packed) + accumulator_offset(n, lane)];
      uint64_t bits = float_to_bits(d[0]);
      if (!is_float(type))
        bits = add_integer(thread->instruction, d[0], addend < 0 ? 0 : get_item(thread, addend, r));
      else if (packed == 2)
        bits = cute_number_encode(type, d[0], PTX_NEAREST, false) |
               cute_number_encode(type, d[1], PTX_NEAREST, false) << 16;
      set_item(thread, 0, r, bits);
    }
}

// Two rows and eight columns at a time.
void cute_matrix_multiply(MmaScratch *scratch, int n, int k) {
  size_t columns = (size_t)n, depth = (size_t)k;
  for (size_t row = 0; row < MMA_ROWS; row += 2)
    for (size_t column = 0; column < columns; column += 8) {
      Floats *upper = (Floats *)&scratch->d[row * columns + column], *lower = upper + columns / 4;
      Floats sums[4] = {upper[0], upper[1], lower[0], lower[1]};
      for (size_t i = 0; i < depth; i++) {
        const Floats *b = (const Floats *)&scratch->b[i * columns + column];
        float a_upper = scratch->a[row * depth + i], a_lower = scratch->a[(row + 1) * depth + i];
        sums[0] += a_upper * b[0];
        sums[1] += a_upper * b[1];
        sums[2] += a_lower * b[0];
        sums[3] += a_lower * b[1];
      }
      upper[0] = sums[0], upper[1] = sums[1];
      lower[0] = sums[2], lower[1] = sums[3];
    }
}
