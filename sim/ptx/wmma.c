// wmma: the product of a warp, on fragments whose layout the manual leaves open.
//
// Here an accumulator lies as in mma.sync. The lanes hold A and B row after row, and again from the
// start if they have room for more.
#include "sim/check/check.h"
#include "sim/ptx/sync.h"

#include <math.h>

enum { A, B, ACCUMULATOR, ROLE_MASK = 3, BY_COLUMNS = 4, STORES = 8, MOST_ELEMENTS = 512 };

typedef struct WmmaFragment {
  int operand, role, rows, columns;
  const PtxType *type;
  int packed, count; // elements in a register, and in a lane
} WmmaFragment;

static WmmaFragment describe(Thread *lanes, int operand, int role, const PtxType *type) {
  const PtxInstruction *instruction = lanes->instruction;
  WmmaFragment f = {.operand = operand,
                    .role = role,
                    .rows = role == B ? instruction->k : instruction->m,
                    .columns = role == A ? instruction->k : instruction->n,
                    .type = type};
  int elements = f.rows * f.columns;
  if (type->bits < 8 || type->bits > 64 || type->lanes != 1 || !elements ||
      elements > MOST_ELEMENTS || instruction->m % 8 || instruction->n % 8 || instruction->k % 4)
    cute_thread_fail(lanes, "the simulator does not know the instruction '%s'", instruction->name);
  f.packed = type->bits < 32 ? 32 / type->bits : 1;
  f.count = role != ACCUMULATOR && type == &cute_ptx_types[PTX_F16] ? 16 : elements / WARP_SIZE;
  cute_operand_need(lanes, operand, (f.count + f.packed - 1) / f.packed);
  return f;
}

// The row-major index of a lane's element.
static int index_of(const WmmaFragment *f, int lane, int element) {
  if (f->role != ACCUMULATOR)
    return (lane * f->count + element) % (f->rows * f->columns);
  int tile = element / 2, tiles_down = f->rows / 8;
  return (tile % tiles_down * 8 + lane / 4) * f->columns + tile / tiles_down * 8 + lane % 4 * 2 +
         element % 2;
}

static uint64_t get_element(const Thread *thread, const WmmaFragment *f, int element) {
  uint64_t word = get_item(thread, f->operand, element / f->packed);
  return low_bits(word >> element % f->packed * f->type->bits, f->type->bits);
}

// In the order of the elements.
static void set_element(Thread *thread, const WmmaFragment *f, int element, uint64_t bits) {
  int item = element / f->packed, shift = element % f->packed * f->type->bits;
  set_item(thread, f->operand, item,
           (shift ? get_item(thread, f->operand, item) : 0) | bits << shift);
}

static void move_lane(Thread *thread, const WmmaFragment *f, int variant) {
  const PtxInstruction *instruction = thread->instruction;
  bool by_columns = variant & BY_COLUMNS, stores = variant & STORES;
  uint32_t size = (uint32_t)type_bytes(f->type);
  uint64_t stride = instruction->operand_count == 3 ? get32(thread, 2)
                                                    : (uint64_t)(by_columns ? f->rows : f->columns);
  uint64_t start = cute_operand_address(thread, !stores);
  cute_operand_place(thread, !stores, instruction->windows[0], size, size);
  for (int element = 0; element < f->count; element++) {
    uint64_t index = (uint64_t)index_of(f, (int)lane_of(thread), element);
    uint64_t row = index / (uint64_t)f->columns, column = index % (uint64_t)f->columns;
    uint64_t offset = by_columns ? column * stride + row : row * stride + column;
    HostByte place =
        cute_place_find(thread, instruction->windows[0], start + offset * size, size, size);
    uint64_t bits = stores ? get_element(thread, f, element) : 0;
    if (stores)
      cute_place_will_write(thread, place);
    if (thread->order)
      cute_check_access(thread, place, size, stores ? ACCESS_STORE : ACCESS_LOAD, ORDER_WEAK,
                        SCOPE_UNSTATED, stores ? &bits : NULL);
    memcpy(stores ? place.host : (char *)&bits, stores ? (char *)&bits : place.host, size);
    if (!stores)
      set_element(thread, f, element, bits);
  }
}

static void move(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  int variant = instruction->opcode->variant;
  WmmaFragment f =
      describe(lanes, (variant & STORES) != 0, variant & ROLE_MASK, instruction->types[0]);
  for (int lane = 0; lane < WARP_SIZE; lane++)
    move_lane(&lanes[lane], &f, variant);
}

static void gather(Thread *lanes, int operand, int role, const PtxType *type, double *matrix) {
  WmmaFragment f = describe(lanes, operand, role, type);
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int element = 0; element < f.count; element++) {
      uint64_t bits = get_element(&lanes[lane], &f, element);
      matrix[index_of(&f, lane, element)] =
          is_float(type) ? cute_number_decode(type, bits) : (double)(int64_t)extend(type, bits);
    }
}

static uint64_t encode(const PtxInstruction *instruction, double sum) {
  if (is_float(instruction->types[0]))
    return cute_number_encode(instruction->types[0], sum, PTX_NEAREST, false);
  double limit = instruction->modifiers[MODIFIER_SATFINITE] ? 0x1p31 : 0x1p40;
  return (uint32_t)(int64_t)fmin(fmax(sum, -limit), limit - 1);
}

// An instruction with two types, those of D and C, multiplies f16.
static void multiply(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  const PtxType *const *types = instruction->types, *f16 = &cute_ptx_types[PTX_F16];
  double a[MOST_ELEMENTS], b[MOST_ELEMENTS], c[MOST_ELEMENTS];
  gather(lanes, 1, A, types[2] ? types[1] : f16, a);
  gather(lanes, 2, B, types[2] ? types[2] : f16, b);
  gather(lanes, 3, ACCUMULATOR, types[types[2] ? 3 : 1], c);
  WmmaFragment d = describe(lanes, 0, ACCUMULATOR, types[0]);
  bool sums_in_f32 = is_float(types[0]) && types[0]->bits < 64;
  for (int lane = 0; lane < WARP_SIZE; lane++)
    for (int element = 0; element < d.count; element++) {
      int index = index_of(&d, lane, element), row = index / d.columns, column = index % d.columns;
      double sum = c[index];
      for (int i = 0; i < instruction->k; i++) {
        sum = fma(a[row * instruction->k + i], b[i * d.columns + column], sum);
        sum = sums_in_f32 ? (float)sum : sum;
      }
      set_element(&lanes[lane], &d, element, encode(instruction, sum));
    }
}

// The variant of the product is -1.
static void run(Thread *thread, const PtxInstruction *instruction) {
  cute_warp_gather(thread, UINT32_MAX, instruction->opcode->variant < 0 ? multiply : move);
}

#define MOVE_WORDS "sync aligned SHAPE global shared shared::cta"

const Opcode cute_ptx_wmma[] = {
    {"wmma.load.a.row", MOVE_WORDS, "*", "Da?s", run, A},
    {"wmma.load.a.col", MOVE_WORDS, "*", "Da?s", run, A | BY_COLUMNS},
    {"wmma.load.b.row", MOVE_WORDS, "*", "Da?s", run, B},
    {"wmma.load.b.col", MOVE_WORDS, "*", "Da?s", run, B | BY_COLUMNS},
    {"wmma.load.c.row", MOVE_WORDS, "*", "Da?s", run, ACCUMULATOR},
    {"wmma.load.c.col", MOVE_WORDS, "*", "Da?s", run, ACCUMULATOR | BY_COLUMNS},
    {"wmma.store.d.row", MOVE_WORDS, "*", "aS?s", run, ACCUMULATOR | STORES},
    {"wmma.store.d.col", MOVE_WORDS, "*", "aS?s", run, ACCUMULATOR | STORES | BY_COLUMNS},
    {"wmma.mma", "sync aligned row col SHAPE", "ff", "DSSS", run, -1},
    {"wmma.mma", "sync aligned row col SHAPE rn satfinite", "****", "DSSS", run, -1},
    {0},
};
