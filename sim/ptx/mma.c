// The matrix instructions of one warp: mma.sync, and the moves of 8x8 matrices of 16-bit elements.
#include "sim/check/check.h"
#include "sim/ptx/matrix.h"
#include "sim/ptx/sync.h"

static void check_shape(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *const *types = instruction->types;
  int depth = instruction->k * types[1]->bits;
  bool known = instruction->n == 8 && types[1]->bits == types[2]->bits && types[1]->bits >= 8 &&
               types[1]->lanes == 1 && types[2]->lanes == 1 &&
               (types[0]->bits == 16 || types[0]->bits == 32) && types[0]->bits == types[3]->bits &&
               (instruction->m == 16 ? depth == 128 || depth == 256
                                     : instruction->m == 8 && instruction->k == 16 && depth == 128);
  if (!known)
    cute_thread_fail(thread, "the simulator does not know the instruction '%s'", instruction->name);
}

// Lane 4g + t holds a part of column g of B.
static void read_b(Thread *lanes, const PtxType *type, MmaScratch *scratch) {
  int packed = 32 / type->bits, registers = lanes->instruction->k / (4 * packed);
  cute_operand_need(lanes, 2, registers);
  for (int r = 0; r < registers; r++)
    cute_matrix_read_register(lanes, 2, r, type, &scratch->b[4 * r * packed * 8],
                              (Steps){1, 8 * (size_t)packed, 8});
}

static void multiply(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  check_shape(lanes, instruction);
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
    char *rows[8];
    for (int row = 0; row < 8; row++) {
      Thread *thread = &lanes[8 * matrix + row];
      HostByte place = cute_operand_shared(thread, is_load, WINDOW_SHARED, ROW_BYTES, ROW_BYTES);
      if (thread->order)
        cute_check_access(thread, place, ROW_BYTES, is_load ? ACCESS_LOAD : ACCESS_STORE,
                          ORDER_WEAK, SCOPE_UNSTATED);
      rows[row] = place.host;
    }
    (is_load ? to_registers : to_rows)(lanes, !is_load, matrix, rows,
                                       instruction->modifiers[MODIFIER_TRANS]);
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
