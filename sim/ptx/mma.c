// mma.sync: the product of one warp, with all operands in its registers.
#include "sim/ptx/matrix.h"
#include "sim/ptx/sync.h"

#include <math.h>

static bool is_narrow_float(const PtxType *type) {
  return type >= &cute_ptx_types[PTX_E2M1] && type <= &cute_ptx_types[PTX_E5M2];
}

static bool is_known_kind(const PtxInstruction *instruction) {
  const PtxType *const *types = instruction->types;
  MmaKind kind = instruction->modifiers[MODIFIER_KIND];
  bool fits = kind >= MMA_MXF4
                  ? types[1]->bits == 4 && types[2]->bits == 4 && instruction->k == 64
                  : (kind == MMA_F8F6F4 || kind == MMA_MXF8F6F4) && instruction->k == 32;
  return fits && instruction->m == 16 && instruction->n == 8 && is_narrow_float(types[1]) &&
         is_narrow_float(types[2]) && types[0] == types[3] && (kind != MMA_F8F6F4) == !!types[4] &&
         (types[0] == &cute_ptx_types[PTX_F32] ||
          (types[0] == &cute_ptx_types[PTX_F16] && !types[4]));
}

static bool is_known_form(const PtxInstruction *instruction) {
  if (instruction->modifiers[MODIFIER_KIND] || instruction->types[4])
    return is_known_kind(instruction);
  const PtxType *const *types = instruction->types;
  int m = instruction->m, k = instruction->k, depth = k * types[1]->bits;
  if (instruction->n != 8 || types[1]->bits != types[2]->bits || types[0]->bits != types[3]->bits)
    return false;
  if (types[1] == &cute_ptx_types[PTX_F64])
    return types[0] == types[1] && (m == 16 ? k == 4 || k == 8 || k == 16 : m == 8 && k == 4);
  return types[1]->bits >= 8 && types[1]->bits <= 32 && types[1]->lanes == 1 &&
         types[2]->lanes == 1 && (types[0]->bits == 16 || types[0]->bits == 32) &&
         (m == 16 ? depth == 128 || depth == 256 : m == 8 && k == 16 && depth == 128);
}

// Lane 4g + t holds a part of column g of B.
static void read_b(Thread *lanes, const PtxType *type, MmaScratch *scratch) {
  int packed = 32 / register_bits(lanes->instruction, type),
      registers = lanes->instruction->k / (4 * packed);
  cute_operand_need(lanes, 2, registers);
  for (int r = 0; r < registers; r++)
    cute_matrix_read_register(lanes, 2, r, type, &scratch->b[4 * r * packed * 8],
                              (Steps){1, 8 * (size_t)packed, 8});
}

static double get_double(const Thread *thread, int index, int item) {
  return cute_number_decode(&cute_ptx_types[PTX_F64], get_item(thread, index, item));
}

// Lane 4g + t holds each fourth element from t on of rows g and g + 8 of A, and of column g of B.
// Of C and D it has columns 2t and 2t + 1 in those rows. A sum is a chain of fused multiply-adds.
static void multiply_doubles(Thread *lanes, const PtxInstruction *instruction) {
  enum { D, A, B, C };
  int halves = instruction->m / 8, k = instruction->k;
  int counts[] = {[D] = 2 * halves, [A] = halves * k / 4, [B] = k / 4, [C] = 2 * halves};
  for (int index = D; index <= C; index++)
    cute_operand_need(lanes, index, counts[index]);
  double sums[WARP_SIZE][4];
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int item = 0; item < counts[C]; item++) {
      int row = lane / 4, column = lane % 4 * 2 + item % 2;
      double sum = get_double(&lanes[lane], C, item);
      for (int i = 0; i < k; i++)
        sum = fma(get_double(&lanes[4 * row + i % 4], A, item / 2 + i / 4 * halves),
                  get_double(&lanes[4 * column + i % 4], B, i / 4), sum);
      sums[lane][item] = sum;
    }
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int item = 0; item < counts[D]; item++)
      set_item(&lanes[lane], D, item,
               cute_number_encode(instruction->types[0], sums[lane][item], PTX_NEAREST, false));
}

// Lane 4g + 2 * selector has the scales of row g of A, and the next lane those of row g + 8. Lane
// 4g + selector has those of column g of B.
static double scale_of(Thread *lanes, int operand, uint32_t index, uint32_t block, uint32_t count) {
  enum { A_SCALES = 4 };
  uint32_t byte = (uint16_t)get_item(lanes, operand + 1, 0);
  uint32_t selector = (uint16_t)get_item(lanes, operand + 1, 1) << (operand == A_SCALES);
  if (byte >= 4 || byte % count || selector >= 4)
    cute_thread_fail(lanes, "operand %d of '%s' selects a byte or a lane that has no scales",
                     operand + 2, lanes->instruction->name);
  uint32_t word = get32(&lanes[index % 8 * 4 + selector + index / 8], operand);
  return cute_matrix_values(lanes->machine,
                            lanes->instruction->types[4])[word >> 8 * (byte + block) & 0xff];
}

static void multiply_scaled(Thread *lanes, MmaScratch *scratch) {
  uint32_t count = cute_matrix_scale_count(lanes, lanes->instruction->types[4]);
  size_t k = (size_t)lanes->instruction->k, depth = k / count;
  for (uint32_t block = 0; block < count; block++) {
    double a_scales[MMA_ROWS], b_scales[8];
    for (uint32_t i = 0; i < MMA_ROWS; i++)
      a_scales[i] = scale_of(lanes, 4, i, block, count);
    for (uint32_t i = 0; i < 8; i++)
      b_scales[i] = scale_of(lanes, 6, i, block, count);
    cute_matrix_add_scaled(&(DenseProduct){scratch->a + block * depth,
                                           scratch->b + block * depth * 8, scratch->d, k, 8, 8,
                                           depth},
                           a_scales, b_scales);
  }
}

static void multiply(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  if (!is_known_form(instruction))
    cute_thread_fail(lanes, "the simulator does not know the instruction '%s'", instruction->name);
  if (instruction->types[1]->bits == 64) {
    multiply_doubles(lanes, instruction);
    return;
  }
  MmaScratch *scratch = cute_matrix_scratch(lanes->machine);
  cute_matrix_read_a(lanes, 1, instruction->types[1], scratch);
  read_b(lanes, instruction->types[2], scratch);
  cute_matrix_read_c(lanes, 3, instruction->types[3], scratch);
  if (instruction->types[4])
    multiply_scaled(lanes, scratch);
  else
    cute_matrix_multiply(scratch, 8, instruction->k);
  cute_matrix_write_d(lanes, 3, instruction->types[0], scratch);
}

static void run(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_gather(thread, UINT32_MAX, multiply);
}

const Opcode cute_ptx_mma[] = {
    {"mma.row.col", "sync aligned SHAPE satfinite kind::f8f6f4", "****", "DSSS", run, 0},
    {"mma.row.col", "sync aligned SHAPE KIND block_scale SCALES", "fffff", "DSSSsSsS", run, 0},
    {0},
};
