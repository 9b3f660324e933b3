// tcgen05.ld and tcgen05.st: a warp's moves between its registers and its 32 lanes of tensor
// memory. A load is done at once. A store lands at its wait.
#include "sim/check/check.h"
#include "sim/ptx/sync.h"
#include "sim/tcgen05/tmem.h"

#include <math.h>

enum { MAX_REGISTERS = 128 };

typedef enum MoveShape { S32X32, S16X64, S16X128, S16X256, S16X32X2, SHAPE_COUNT } MoveShape;
typedef enum MoveKind { LOAD, STORE = SHAPE_COUNT, REDUCE = 2 * SHAPE_COUNT } MoveKind;

// Of one repeat.
static const struct {
  uint32_t registers, columns;
} shapes[] = {[S32X32] = {1, 1},
              [S16X64] = {1, 2},
              [S16X128] = {2, 4},
              [S16X256] = {4, 8},
              [S16X32X2] = {1, 1}};

typedef struct Move {
  TensorWork work;
  MoveShape shape;
  TmemTile tile;
  uint32_t registers;
  uint32_t spread; // columns to a register: with 2, each has 16 of its bits
  uint32_t split;  // the columns from the first tile of .16x32bx2 to the second
  uint32_t values[];
} Move;

static uint32_t *cell_of(const Move *move, uint32_t t, uint32_t r) {
  uint32_t lane = t, column = r, extra = 0;
  switch (move->shape) {
  case S16X64: lane = t % 2 * 8 + t / 4, column = 2 * r + t / 2 % 2; break;
  case S16X128: lane = r % 2 * 8 + t / 4, column = r / 2 * 4 + t % 4; break;
  case S16X256: lane = r / 2 % 2 * 8 + t / 4, column = r / 4 * 8 + t % 4 * 2 + r % 2; break;
  case S16X32X2: lane = t % 16, extra = t / 16 * move->split; break;
  default: break;
  }
  const TmemTile *tile = &move->tile;
  return &tile->block->tmem->cells[tile->lane + lane][tile->column + column * move->spread + extra];
}

// `actor` is NULL without --check.
static void touch(Thread *lanes, const Move *move, const Actor *actor, AccessKind kind) {
  TmemTile tile = move->tile;
  for (int part = 0; part <= (move->shape == S16X32X2); part++, tile.column += move->split) {
    cute_tmem_need(lanes, tile);
    if (actor)
      cute_tmem_check_access(actor, tile, kind);
  }
}

static Move read_move(Thread *lanes, int address, int vector) {
  const PtxInstruction *instruction = lanes->instruction;
  MoveShape shape = (MoveShape)(instruction->opcode->variant % SHAPE_COUNT);
  uint32_t repeats = instruction->modifiers[MODIFIER_COUNT_OF];
  Move move = {.shape = shape,
               .registers = repeats * shapes[shape].registers,
               .spread = 1U + instruction->modifiers[MODIFIER_PACK]};
  if (!repeats || move.registers > MAX_REGISTERS)
    cute_thread_fail(lanes, "'%s' needs a repeat, such as .x1, that makes at most %d registers",
                     instruction->name, MAX_REGISTERS);
  cute_operand_need(lanes, vector, (int)move.registers);
  move.split = shape == S16X32X2 ? (uint16_t)cute_tmem_uniform(lanes, address + 1) : 0;
  move.tile = tile_at(lanes->block, cute_tmem_uniform(lanes, address),
                      shape == S32X32 ? WARP_SIZE : STRIP_LANES,
                      repeats * shapes[shape].columns * move.spread);
  uint32_t own = lanes->index % WARPGROUP_SIZE, first = move.tile.lane;
  if (first < own || first + move.tile.lanes > own + WARP_SIZE)
    cute_thread_fail(lanes,
                     "out-of-bounds: warp %u may reach only lanes %u to %u of tensor memory, but "
                     "'%s' reaches lanes %u to %u",
                     lanes->index / WARP_SIZE, own, own + WARP_SIZE - 1, instruction->name, first,
                     first + move.tile.lanes - 1);
  if (first % STRIP_LANES)
    cute_thread_fail(lanes, "misaligned: '%s' must start at a multiple of 16 lanes, not at lane %u",
                     instruction->name, first);
  return move;
}

static void reduce(Thread *thread, const Move *move) {
  const PtxInstruction *instruction = thread->instruction;
  uint32_t kept = instruction->modifiers[MODIFIER_ABS] ? INT32_MAX : UINT32_MAX;
  uint64_t result = *cell_of(move, lane_of(thread), 0) & kept;
  bool has_nan = false;
  for (uint32_t r = 0; r < move->registers; r++) {
    uint32_t value = *cell_of(move, lane_of(thread), r) & kept;
    has_nan |= isnan(float_from_bits(value));
    result = cute_ptx_combine(instruction->modifiers[MODIFIER_COMBINE], instruction->types[0],
                              result, value, false);
  }
  set(thread, 1, has_nan && instruction->modifiers[MODIFIER_NAN] ? INT32_MAX : result);
}

static void load(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  bool reduces = instruction->opcode->variant >= REDUCE;
  if (reduces && !instruction->modifiers[MODIFIER_COMBINE])
    cute_thread_fail(lanes, "'%s' needs .min or .max", instruction->name);
  Move move = read_move(lanes, 1 + reduces, 0);
  Actor actor = {lanes, tensor_agent(lanes, TENSOR_LOADS),
                 ++cute_tmem_of(lanes->block)->loads[lanes->index / WARP_SIZE]};
  touch(lanes, &move, lanes->order ? &actor : NULL, ACCESS_LOAD);
  for (uint32_t t = 0; t < WARP_SIZE; t++) {
    for (uint32_t r = 0; r < move.registers; r++) {
      const uint32_t *cell = cell_of(&move, t, r);
      set_item(&lanes[t], 0, (int)r, move.spread == 1 ? *cell : (cell[0] & 0xffff) | cell[1] << 16);
    }
    if (reduces)
      reduce(&lanes[t], &move);
    if (lanes->order)
      lanes[t].order->tensor_load = actor.epoch;
  }
}

static void perform_store(const TensorWork *work) {
  const Move *move = (const Move *)work;
  const uint32_t *value = move->values;
  for (uint32_t t = 0; t < WARP_SIZE; t++)
    for (uint32_t r = 0; r < move->registers; r++, value++) {
      uint32_t *cell = cell_of(move, t, r);
      if (move->spread == 1)
        *cell = *value;
      else
        cell[0] = *value & 0xffff, cell[1] = *value >> 16;
    }
}

static TensorQueue *stores_of(const Thread *thread) {
  return &cute_tmem_of(thread->block)->stores[thread->index / WARP_SIZE];
}

static void store(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  int vector = instruction->operand_count - 1;
  Move form = read_move(lanes, 0, vector);
  Move *move = cute_tensor_queue_push(lanes->machine, stores_of(lanes),
                                      sizeof form + sizeof(uint32_t) * WARP_SIZE * form.registers,
                                      perform_store);
  form.work = move->work;
  form.work.group = (BlockGroup){lanes->block, 1};
  *move = form;
  Actor actor = {lanes, tensor_agent(lanes, TENSOR_STORES), form.work.ordinal};
  touch(lanes, move, lanes->order ? &actor : NULL, ACCESS_STORE);
  for (uint32_t t = 0; t < WARP_SIZE; t++)
    for (uint32_t r = 0; r < form.registers; r++)
      move->values[t * form.registers + r] = (uint32_t)get_item(&lanes[t], vector, (int)r);
  if (lanes->machine->launch->seed && cute_chance_below(lanes->machine, 2))
    cute_tensor_queue_finish(stores_of(lanes), form.work.ordinal);
}

static void wait(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  bool is_load = instruction->opcode->variant == LOAD;
  TensorQueue *stores = stores_of(lanes);
  if (!is_load)
    cute_tensor_queue_finish(stores, stores->issued);
  for (Thread *thread = lanes; lanes->order && thread < lanes + WARP_SIZE; thread++)
    if (is_load)
      cute_tmem_finish_loads(thread);
    else
      cute_order_learn(thread, tensor_agent(thread, TENSOR_STORES), stores->issued);
}

static void run_move(Thread *thread, const PtxInstruction *instruction) {
  int variant = instruction->opcode->variant;
  cute_warp_gather(thread, UINT32_MAX, variant >= STORE && variant < REDUCE ? store : load);
}

static void run_wait(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_gather(thread, UINT32_MAX, wait);
}

#define WORDS "sync aligned MATRICES REPEATS "
#define MOVES(name, split, shape)                                                                  \
  {"tcgen05.ld." name, WORDS "pack::16b", "i", "Da" split, run_move, LOAD + (shape)}, {            \
    "tcgen05.st." name, WORDS "unpack::16b", "i", "a" split "S", run_move, STORE + (shape)         \
  }

const Opcode cute_ptx_tmem_move[] = {
    MOVES("32x32b", "", S32X32),
    MOVES("16x64b", "", S16X64),
    MOVES("16x128b", "", S16X128),
    MOVES("16x256b", "", S16X256),
    MOVES("16x32bx2", "s", S16X32X2),
    {"tcgen05.ld.red.32x32b", WORDS "min max abs NaN", "*", "Dda", run_move, REDUCE + S32X32},
    {"tcgen05.ld.red.16x32bx2", WORDS "min max abs NaN", "*", "Ddas", run_move, REDUCE + S16X32X2},
    {"tcgen05.wait::ld", "sync aligned", "", "", run_wait, LOAD},
    {"tcgen05.wait::st", "sync aligned", "", "", run_wait, STORE},
    {0},
};
