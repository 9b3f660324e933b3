// Register fragments. Lane 4g + t holds parts of the rows g and g + 8, at the t-th place of each
// run of four registers' worth of columns.
#include "sim/ptx/matrix.h"

#include <math.h>

typedef float Floats __attribute__((vector_size(16), may_alias));

MmaScratch *cute_matrix_scratch(Machine *machine) {
  if (!machine->scratch)
    machine->scratch = TAKE(machine, MmaScratch, 1);
  return machine->scratch;
}

void cute_matrix_unpack_bytes(const PtxType *type, uint32_t bits, float *to, size_t stride) {
  for (int shift = 0; shift < 32; shift += type->bits, to += stride)
    *to = is_float(type) ? (float)cute_number_decode(type, bits >> shift)
                         : (float)(int64_t)extend(type, bits >> shift);
}

static int rows_of(const PtxInstruction *instruction) { return instruction->m == 8 ? 8 : MMA_ROWS; }

// All lanes stand at the same instruction, so they share its terms.
void cute_matrix_read_register(Thread *lanes, int index, int item, const PtxType *type, float *to,
                               Steps steps) {
  PtxValue term = lanes->instruction->operands[index].terms[item];
  for (size_t lane = 0; lane < WARP_SIZE; lane++)
    unpack_register(type, (uint32_t)read_term(&lanes[lane], &term),
                    &to[lane / 4 * steps.group + lane % 4 * steps.place], steps.element);
}

void cute_matrix_read_a(Thread *lanes, int index, const PtxType *type, MmaScratch *scratch) {
  int k = lanes->instruction->k, halves = rows_of(lanes->instruction) / 8, packed = 32 / type->bits;
  int registers = halves * k / (4 * packed);
  cute_operand_need(lanes, index, registers);
  for (int r = 0; r < registers; r++)
    cute_matrix_read_register(lanes, index, r, type,
                              &scratch->a[r % halves * 8 * k + r / halves * 4 * packed],
                              (Steps){(size_t)k, (size_t)packed, 1});
}

// Where element `i` of lane 0's accumulator lies. They come in pairs along a row.
static int accumulator_corner(int n, int i) { return i / 2 % 2 * 8 * n + i / 4 * 8 + i % 2; }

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
  for (int r = 0; r < registers; r++)
    cute_matrix_read_register(lanes, index, r, type, &scratch->d[accumulator_corner(n, r * packed)],
                              (Steps){(size_t)n, 2, 1});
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
  bool is_f32 = type == &cute_ptx_types[PTX_F32];
  for (int r = 0; r < registers; r++) {
    PtxValue term = lanes->instruction->operands[0].terms[r];
    const float *corner = &scratch->d[accumulator_corner(n, r * packed)];
    for (size_t lane = 0; lane < WARP_SIZE; lane++) {
      const float *d = &corner[lane / 4 * (size_t)n + lane % 4 * 2];
      uint64_t bits = 0;
      if (is_f32)
        bits = isnan(d[0]) ? INT32_MAX : float_to_bits(d[0]);
      else if (is_float(type))
        bits = cute_number_encode(type, d[0], PTX_NEAREST, false) |
               cute_number_encode(type, d[1], PTX_NEAREST, false) << 16;
      else
        bits = add_integer(lanes->instruction, d[0],
                           addend < 0 ? 0 : get_item(&lanes[lane], addend, r));
      write_term(&lanes[lane], &term, bits);
    }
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
