// The matrix instructions of one warp: mma.sync, and the moves of 8x8 matrices of 16-bit elements.
#include "sim/check/check.h"
#include "sim/ptx/matrix.h"
#include "sim/ptx/sync.h"

#include <math.h>

static bool is_known_form(const PtxInstruction *instruction) {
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
  int packed = 32 / type->bits, registers = lanes->instruction->k / (4 * packed);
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
  cute_matrix_multiply(scratch, 8, instruction->k);
  cute_matrix_write_d(lanes, 3, instruction->types[0], scratch);
}

typedef enum MatrixVariant { MULTIPLY, LOAD, STORE, TRANSPOSE } MatrixVariant;

enum { ROW_BYTES = 16 };

// The place of half `half` of a lane's register in a matrix with these rows.
static char *element_of(char *const rows[8], size_t lane, size_t half, bool transposed) {
  size_t row = lane / 4, column = lane % 4 * 2 + half;
  return transposed ? rows[column] + 2 * row : rows[row] + 2 * column;
}

static void to_registers(Thread *lanes, int index, int item, char *const rows[8], bool transposed) {
  for (size_t lane = 0; lane < WARP_SIZE; lane++) {
    uint16_t halves[2];
    for (size_t half = 0; half < 2; half++)
      memcpy(&halves[half], element_of(rows, lane, half, transposed), 2);
    set_item(&lanes[lane], index, item, halves[0] | (uint32_t)halves[1] << 16);
  }
}

static void to_rows(Thread *lanes, int index, int item, char *const rows[8], bool transposed) {
  for (size_t lane = 0; lane < WARP_SIZE; lane++)
    for (size_t half = 0; half < 2; half++) {
      uint16_t element = (uint16_t)(get_item(&lanes[lane], index, item) >> 16 * half);
      memcpy(element_of(rows, lane, half, transposed), &element, 2);
    }
}

// Lanes 8i to 8i + 7 give the addresses of the rows of matrix i.
static void move(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  bool is_load = instruction->opcode->variant == LOAD;
  int count = instruction->modifiers[MODIFIER_COUNT_OF];
  cute_operand_need(lanes, !is_load, count);
  for (int matrix = 0; matrix < count; matrix++) {
    char data[8][ROW_BYTES], *rows[8];
    for (int row = 0; row < 8; row++)
      rows[row] = data[row];
    if (!is_load)
      to_rows(lanes, 1, matrix, rows, instruction->modifiers[MODIFIER_TRANS]);
    for (int row = 0; row < 8; row++) {
      Thread *thread = &lanes[8 * matrix + row];
      HostByte place = cute_operand_shared(thread, is_load, WINDOW_SHARED, ROW_BYTES, ROW_BYTES);
      if (thread->order)
        cute_check_access(thread, place, ROW_BYTES, is_load ? ACCESS_LOAD : ACCESS_STORE,
                          ORDER_WEAK, SCOPE_UNSTATED, is_load ? NULL : data[row]);
      memcpy(is_load ? data[row] : place.host, is_load ? place.host : data[row], ROW_BYTES);
    }
    if (is_load)
      to_registers(lanes, 0, matrix, rows, instruction->modifiers[MODIFIER_TRANS]);
  }
}

static void transpose(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_need_all(lanes, mask);
  char matrix[8][ROW_BYTES], *rows[8];
  for (int row = 0; row < 8; row++)
    rows[row] = matrix[row];
  to_rows(lanes, 1, 0, rows, false);
  to_registers(lanes, 0, 0, rows, true);
}

static void run(Thread *thread, const PtxInstruction *instruction) {
  static Collective *const collectives[] = {
      [MULTIPLY] = multiply, [LOAD] = move, [STORE] = move, [TRANSPOSE] = transpose};
  cute_warp_gather(thread, UINT32_MAX, collectives[instruction->opcode->variant]);
}

const Opcode cute_ptx_mma[] = {
    {"mma.row.col", "sync aligned SHAPE satfinite", "****", "DSSS", run, MULTIPLY},
    {"ldmatrix.m8n8", "sync aligned MATRICES trans shared shared::cta", "i", "Da", run, LOAD},
    {"stmatrix.m8n8", "sync aligned MATRICES trans shared shared::cta", "i", "aS", run, STORE},
    {"movmatrix.m8n8.trans", "sync aligned", "i", "ds", run, TRANSPOSE},
    {0},
};
