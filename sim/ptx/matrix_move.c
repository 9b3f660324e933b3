// ldmatrix, stmatrix and movmatrix: a warp's moves of matrices whose rows have 16 bytes.
#include "sim/check/check.h"
#include "sim/ptx/matrix.h"
#include "sim/ptx/sync.h"

enum { ROW_BYTES = 16, MAX_ROWS = 16 };

// How lane 4g + t gets its bytes from the rows in memory.
typedef enum MatrixForm {
  BY_ROWS,       // bytes 4t to 4t + 3 of row g
  HALVES_TURNED, // 16-bit element g of rows 2t and 2t + 1
  BYTES_TURNED,  // byte g of rows 2t and 2t + 1, then byte g + 8 of those
  SQUARE_TURNED, // byte g of rows 4t to 4t + 3, and in a second register byte g + 8
} MatrixForm;

typedef uint8_t MatrixRows[MAX_ROWS][ROW_BYTES];

static uint8_t *byte_of(MatrixRows rows, MatrixForm form, size_t lane, size_t byte) {
  size_t g = lane / 4, t = lane % 4;
  switch (form) {
  case HALVES_TURNED: return &rows[2 * t + byte / 2][2 * g + byte % 2];
  case BYTES_TURNED: return &rows[2 * t + byte % 2][g + byte / 2 * 8];
  case SQUARE_TURNED: return &rows[4 * t + byte % 4][g + byte / 4 * 8];
  case BY_ROWS: break;
  }
  return &rows[g][4 * t + byte];
}

// `first` is the first byte of a lane that this register has.
static void to_register(Thread *lanes, int item, MatrixRows rows, MatrixForm form, size_t first) {
  for (size_t lane = 0; lane < WARP_SIZE; lane++) {
    uint32_t word = 0;
#pragma GCC unroll 4
    for (size_t byte = 0; byte < 4; byte++)
      word |= (uint32_t)*byte_of(rows, form, lane, first + byte) << 8 * byte;
    set_item(&lanes[lane], 0, item, word);
  }
}

static void to_rows(Thread *lanes, int item, MatrixRows rows, MatrixForm form) {
  for (size_t lane = 0; lane < WARP_SIZE; lane++) {
    uint64_t word = get_item(&lanes[lane], 1, item);
#pragma GCC unroll 4
    for (size_t byte = 0; byte < 4; byte++)
      *byte_of(rows, form, lane, byte) = (uint8_t)(word >> 8 * byte);
  }
}

static MatrixForm form_of(const PtxInstruction *instruction) {
  MatrixForm form = (MatrixForm)instruction->opcode->variant;
  return form == BY_ROWS && instruction->modifiers[MODIFIER_TRANS] ? HALVES_TURNED : form;
}

// Elements of 4 or 6 bits are widened to the low bits of a byte. Their padding is not read.
static void load_row(Thread *thread, int bits, uint8_t *row) {
  HostByte place = cute_operand_shared(thread, 1, WINDOW_SHARED, ROW_BYTES, ROW_BYTES);
  if (thread->order)
    cute_check_access(thread, place, 2 * (uint32_t)bits, ACCESS_LOAD, ORDER_WEAK, SCOPE_UNSTATED,
                      NULL);
  memcpy(row, place.host, ROW_BYTES);
  for (int i = 0; bits < 8 && i < ROW_BYTES; i++)
    row[i] = (uint8_t)packed_element(place.host, bits, i);
}

// Each lane gives the address of one row, those of matrix 0 first.
static void load(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  MatrixForm form = form_of(instruction);
  int count = instruction->modifiers[MODIFIER_COUNT_OF], registers = form == SQUARE_TURNED ? 2 : 1;
  cute_operand_need(lanes, 0, count * registers);
  for (int matrix = 0; matrix < count; matrix++) {
    MatrixRows rows;
    for (int row = 0; row < 8 * registers; row++)
      load_row(&lanes[8 * registers * matrix + row], packed_bits_of(instruction), rows[row]);
    for (int r = 0; r < registers; r++)
      to_register(lanes, matrix * registers + r, rows, form, 4 * (size_t)r);
  }
}

static void store(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  int count = instruction->modifiers[MODIFIER_COUNT_OF];
  cute_operand_need(lanes, 1, count);
  for (int matrix = 0; matrix < count; matrix++) {
    MatrixRows rows;
    to_rows(lanes, matrix, rows, form_of(instruction));
    for (int row = 0; row < 8; row++) {
      Thread *thread = &lanes[8 * matrix + row];
      HostByte place = cute_operand_shared(thread, 0, WINDOW_SHARED, ROW_BYTES, ROW_BYTES);
      if (thread->order)
        cute_check_access(thread, place, ROW_BYTES, ACCESS_STORE, ORDER_WEAK, SCOPE_UNSTATED,
                          rows[row]);
      memcpy(place.host, rows[row], ROW_BYTES);
    }
  }
}

static void transpose(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_need_all(lanes, mask);
  MatrixRows rows;
  to_rows(lanes, 0, rows, BY_ROWS);
  to_register(lanes, 0, rows, HALVES_TURNED, 0);
}

static void run(Thread *thread, const PtxInstruction *instruction) {
  cute_warp_gather(thread, UINT32_MAX,
                   instruction->operands[1].is_address   ? load
                   : instruction->operands[0].is_address ? store
                                                         : transpose);
}

#define WORDS "sync aligned shared shared::cta "

const Opcode cute_ptx_matrix_move[] = {
    {"ldmatrix.m8n8", WORDS "MATRICES trans", "i", "Da", run, BY_ROWS},
    {"ldmatrix.m8n16.b8x16", WORDS "MATRICES PACKED", "", "Da", run, BY_ROWS},
    {"ldmatrix.m16n16", WORDS "x1 x2 trans", "i", "Da", run, SQUARE_TURNED},
    {"ldmatrix.m16n16.b8x16", WORDS "x1 x2 trans PACKED", "", "Da", run, SQUARE_TURNED},
    {"stmatrix.m8n8", WORDS "MATRICES trans", "i", "aS", run, BY_ROWS},
    {"stmatrix.m16n8", WORDS "MATRICES trans", "i", "aS", run, BYTES_TURNED},
    {"movmatrix.m8n8.trans", "sync aligned", "i", "ds", run, 0},
    {0},
};
