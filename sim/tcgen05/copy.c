// tcgen05.cp, from shared to tensor memory, and tcgen05.shift. In a pair each block does the same
// with its own memories.
#include "sim/check/check.h"
#include "sim/ptx/matrix.h"
#include "sim/tcgen05/tmem.h"

enum { CHUNK_COLUMNS = CHUNK_BYTES / 4, SHIFTED_COLUMNS = 8 };

typedef enum CopyShape {
  S128X256,
  S128X128,
  S64X128_02_13,
  S64X128_01_23,
  S32X128,
  S4X256
} CopyShape;

typedef struct TensorCopy {
  TensorWork work;
  CopyShape shape;
  SharedMatrix source;
  TmemTile tile;
  int packed_bits; // of an element that is widened to a byte; otherwise 8
} TensorCopy;

// The row of the source that a lane of the tile gets, or -1.
static int row_of(CopyShape shape, int lane) {
  switch (shape) {
  case S64X128_02_13: return lane % 64;
  case S64X128_01_23: return lane / 64 * 32 + lane % 32;
  case S32X128: return lane % 32;
  case S4X256: return lane % 32 ? -1 : lane / 32;
  default: return lane;
  }
}

static void perform_copy(const TensorWork *work) {
  const TensorCopy *copy = (const TensorCopy *)work;
  TmemTile tile = copy->tile;
  int bits = copy->packed_bits;
  for (Block *block = work->group.first; block < work->group.first + work->group.count; block++)
    for (uint32_t lane = 0; lane < tile.lanes; lane++) {
      int row = row_of(copy->shape, (int)lane);
      for (uint32_t column = 0; row >= 0 && column < tile.columns; column += CHUNK_COLUMNS) {
        const char *from =
            cute_block_window(block) + chunk_address(&copy->source, (uint32_t)row, 4 * column);
        uint8_t *to = (uint8_t *)&block->tmem->cells[tile.lane + lane][tile.column + column];
        for (int i = 0; i < CHUNK_BYTES; i++)
          to[i] = (uint8_t)(packed_element(from, bits, i) << container_shift(bits));
      }
    }
}

static void run_copy(Thread *thread, const PtxInstruction *instruction) {
  TensorCopy *copy = cute_tensor_core_issue(thread, sizeof *copy, perform_copy);
  CopyShape shape = copy->shape = (CopyShape)instruction->opcode->variant;
  copy->source = cute_tensor_core_matrix(thread, 1, false, NULL);
  copy->packed_bits = packed_bits_of(instruction);
  TmemTile tile = copy->tile =
      tile_at(NULL, cute_operand_address(thread, 0), shape == S4X256 ? 97 : TMEM_LANES,
              shape == S128X256 || shape == S4X256 ? 2 * CHUNK_COLUMNS : CHUNK_COLUMNS);
  BlockGroup group = copy->work.group;
  if (thread->order)
    cute_bounds_follow(thread, instruction->operands[1].terms);
  for (tile.block = group.first; tile.block < group.first + group.count; tile.block++) {
    cute_tensor_core_touch(thread, tile, ACCESS_STORE);
    int last = thread->order ? row_of(shape, (int)tile.lanes - 1) : -1;
    for (int row = 0; row <= last; row++)
      for (uint32_t column = 0; column < tile.columns; column += CHUNK_COLUMNS)
        cute_tensor_core_read(thread, tile.block,
                              chunk_address(&copy->source, (uint32_t)row, 4 * column),
                              2 * (uint32_t)copy->packed_bits);
  }
}

void cute_tmem_shift(TmemTile tile) {
  uint32_t (*cells)[TMEM_COLUMNS] = tile.block->tmem->cells;
  for (uint32_t lane = tile.lane; lane < tile.lane + tile.lanes; lane++)
    if ((lane + 1) % WARP_SIZE)
      memcpy(&cells[lane][tile.column], &cells[lane + 1][tile.column],
             SHIFTED_COLUMNS * sizeof **cells);
}

static void perform_shift(const TensorWork *work) {
  TmemTile tile = ((const TensorCopy *)work)->tile;
  for (uint32_t i = 0; i < work->group.count; i++) {
    tile.block = work->group.first + i;
    cute_tmem_shift(tile);
  }
}

static void run_shift(Thread *thread, const PtxInstruction *instruction) {
  TensorCopy *shift = cute_tensor_core_issue(thread, sizeof *shift, perform_shift);
  TmemTile *tile = &shift->tile;
  *tile = tile_at(NULL, cute_operand_address(thread, 0), 0, SHIFTED_COLUMNS);
  if (tile->lane % WARP_SIZE || tile->lane >= TMEM_LANES)
    cute_thread_fail(thread, "misaligned: '%s' must start at lane 0, 32, 64 or 96, not %u",
                     instruction->name, tile->lane);
  tile->lanes = TMEM_LANES - tile->lane;
  for (uint32_t i = 0; i < shift->work.group.count; i++) {
    tile->block = shift->work.group.first + i;
    cute_tensor_core_touch(thread, *tile, ACCESS_ATOMIC);
  }
}

#define COPY(name, words, shape)                                                                   \
  {"tcgen05.cp." name, "GROUP b8x16 PACKED" words, "", "as", run_copy, shape}

const Opcode cute_ptx_tmem_copy[] = {
    COPY("128x256b", "", S128X256),
    COPY("128x128b", "", S128X128),
    COPY("warpx2::02_13", " 64x128b", S64X128_02_13),
    COPY("warpx2::01_23", " 64x128b", S64X128_01_23),
    COPY("warpx4", " 32x128b", S32X128),
    COPY("4x256b", "", S4X256),
    {"tcgen05.shift.down", "GROUP", "", "a", run_shift, 0},
    {0},
};
