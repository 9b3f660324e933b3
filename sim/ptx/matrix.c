// Register fragments. Lane 4g + t holds parts of the rows g and g + 8, at the t-th place of each
// run of four registers' worth of columns.
#include "sim/ptx/matrix.h"

#include <math.h>

typedef float Floats __attribute__((vector_size(16), may_alias, aligned(4)));
typedef int32_t Words __attribute__((vector_size(16), may_alias, aligned(4)));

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
  int bits = register_bits(lanes->instruction, type);
  const float *values = bits <= 8 ? cute_matrix_values(lanes->machine, type) : NULL;
  int shift = bits == 8 ? container_shift(type->bits) : 0;
  for (size_t lane = 0; lane < WARP_SIZE; lane++) {
    uint32_t word = (uint32_t)read_term(&lanes[lane], &term);
    float *first = &to[lane / 4 * steps.group + lane % 4 * steps.place];
    if (values)
      for (int at = shift; at < 32; at += bits, first += steps.element)
        *first = values[word >> at & 0xff];
    else
      unpack_register(type, word, first, steps.element);
  }
}

void cute_matrix_read_a(Thread *lanes, int index, const PtxType *type, MmaScratch *scratch) {
  int k = lanes->instruction->k, halves = rows_of(lanes->instruction) / 8;
  int packed = 32 / register_bits(lanes->instruction, type);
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
        bits = add_integer(d[0], addend < 0 ? 0 : (uint32_t)get_item(&lanes[lane], addend, r),
                           lanes->instruction->modifiers[MODIFIER_SATFINITE]);
      write_term(&lanes[lane], &term, bits);
    }
  }
}

// Four rows and eight columns at a time.
void cute_matrix_add(const DenseProduct *product) {
  DenseProduct p = *product;
  for (size_t column = 0; column < p.n; column += 8)
    for (size_t row = 0; row < MMA_ROWS; row += 4) {
      Floats sums[4][2];
#pragma GCC unroll 4
      for (size_t r = 0; r < 4; r++) {
        const Floats *d = (const Floats *)&p.d[(row + r) * p.n + column];
        sums[r][0] = d[0], sums[r][1] = d[1];
      }
      for (size_t i = 0; i < p.k; i++) {
        const Floats *b = (const Floats *)&p.b[i * p.b_stride + column];
#pragma GCC unroll 4
        for (size_t r = 0; r < 4; r++) {
          float a = p.a[(row + r) * p.a_stride + i];
          sums[r][0] += a * b[0], sums[r][1] += a * b[1];
        }
      }
#pragma GCC unroll 4
      for (size_t r = 0; r < 4; r++) {
        Floats *d = (Floats *)&p.d[(row + r) * p.n + column];
        d[0] = sums[r][0], d[1] = sums[r][1];
      }
    }
}

// In doubles, since either scale alone may take a sum out of a float's range.
void cute_matrix_add_scaled(const DenseProduct *product, const double *a_scales,
                            const double *b_scales) {
  float sums[MMA_ROWS * MMA_MAX_N];
  DenseProduct plain = *product;
  plain.d = memset(sums, 0, MMA_ROWS * plain.n * sizeof *sums);
  cute_matrix_add(&plain);
  for (size_t row = 0, at = 0; row < MMA_ROWS; row++)
    for (size_t column = 0; column < plain.n; column++, at++)
      product->d[at] = (float)(product->d[at] + sums[at] * a_scales[row] * b_scales[column]);
}

void cute_matrix_multiply(MmaScratch *scratch, int n, int k) {
  cute_matrix_add(&(DenseProduct){scratch->a, scratch->b, scratch->d, (size_t)k, (size_t)n,
                                  (size_t)n, (size_t)k});
}

void cute_matrix_store_floats(uint32_t *to, const float *sums, size_t count) {
  for (size_t i = 0; i < count; i += 4) {
    Words bits = *(const Words *)&sums[i], is_nan = (bits & INT32_MAX) > 0x7f800000;
    *(Words *)&to[i] = (bits & ~is_nan) | (is_nan & INT32_MAX);
  }
}

uint32_t cute_matrix_scale_count(Thread *thread, const PtxType *scale_type) {
  const PtxInstruction *instruction = thread->instruction;
  MmaKind kind = instruction->modifiers[MODIFIER_KIND];
  uint32_t usual = kind == MMA_MXF8F6F4 ? 1 : 2, count = instruction->modifiers[MODIFIER_SCALES];
  if (count >= 16)
    count = usual * 32 / count;
  else if (!count && kind != MMA_MXF4NVF4)
    count = usual;
  bool is_power = scale_type == &cute_ptx_types[PTX_UE8M0];
  if (kind == MMA_MXF4NVF4 && count == 4 ? !is_power && scale_type != &cute_ptx_types[PTX_UE4M3]
                                         : !is_power || count != usual)
    cute_thread_fail(thread,
                     "'%s' cannot take %u scales of %s to a row: each kind takes a ue8m0 for 32 "
                     "elements, and .kind::mxf4nvf4 also a ue8m0 or ue4m3 for 16",
                     instruction->name, count, scale_type->name);
  return count;
}

const float *cute_matrix_values(Machine *machine, const PtxType *type) {
  float **values = &cute_matrix_scratch(machine)->values[type - cute_ptx_types];
  if (*values)
    return *values;
  *values = TAKE(machine, float, 256);
  for (uint64_t byte = 0; byte < 256; byte++)
    (*values)[byte] =
        is_float(type) ? (float)cute_number_decode(type, byte) : (float)(int64_t)extend(type, byte);
  return *values;
}
