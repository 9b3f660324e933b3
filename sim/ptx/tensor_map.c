// Tensor maps: the driver's rules for them, and where the elements of a box lie.
#include "sim/check/check.h"
#include "sim/module/run.h"
#include "sim/ptx/async.h"
#include "sim/ptx/sync.h"

#define MAGIC UINT64_C(0x70616d726f736e74)

enum { MAP_BYTES = 128, MAP_ALIGNMENT = 64, MAX_RANK = 5, MAX_BOX = 256, GATHERED_ROWS = 4 };

_Static_assert(sizeof(TensorMap) <= MAP_BYTES, "a tensor map has 128 bytes");

// In the order of CUtensorMapDataType.
static const PtxTypeName data_types[] = {PTX_U8,  PTX_U16, PTX_U32, PTX_S32,  PTX_U64, PTX_S64,
                                         PTX_F16, PTX_F32, PTX_F64, PTX_BF16, PTX_F32, PTX_TF32};

// The driver's numbers of the first packed type, and of the swizzle with atoms of 32 bytes.
enum { FIRST_PACKED_TYPE = 13, WIDE_ATOMS = 4 };

static int64_t element_bits(const TensorMap *map) {
  return map->packing == PACKING_6_PADDED ? 6 : map->packing ? 4 : 8 * (int64_t)map->strides[0];
}

// Of so many elements of a row, in global memory.
static int64_t row_bytes(const TensorMap *map, int64_t elements) {
  return elements * element_bits(map) / 8;
}

// What a piece holds besides padding.
static int64_t piece_bytes(const TensorMap *map) {
  return map->packing > PACKING_4 ? row_bytes(map, 16) : PIECE_BYTES;
}

static uint32_t row_pieces(const TensorMap *map) {
  return (uint32_t)(row_bytes(map, map->box[0]) / piece_bytes(map));
}

CUTE_PRINTF(3, 4) static bool refuse(char *error, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error, size, format, arguments);
  va_end(arguments);
  return false;
}

static bool check_mode(const TensorMapSpec *spec, int mode, char *error, size_t size) {
  long long extent = spec->extents[mode], stride = spec->strides[mode], box = spec->box[mode];
  if (extent < 1 || extent > 1LL << 32)
    return refuse(error, size, "TMA needs extents from 1 to 2^32, but dimension %d has %lld", mode,
                  extent);
  if (mode > 0 && (stride < 0 || stride >= 1LL << 40 || stride % PIECE_BYTES))
    return refuse(error, size,
                  "TMA needs strides that are multiples of 16 bytes from 0 to 2^40, but dimension "
                  "%d has %lld bytes",
                  mode, stride);
  if (box < 1 || box > MAX_BOX)
    return refuse(error, size, "TMA needs a box of 1 to 256 elements, but dimension %d has %lld",
                  mode, box);
  return true;
}

static bool check_packing(const TensorMap *map, char *error, size_t size) {
  if (map->packing == PACKING_4 && map->extents[0] % 2)
    return refuse(error, size, "TMA needs rows of an even number of 4-bit elements");
  uint64_t offsets = (uintptr_t)map->address;
  for (int mode = 1; mode < map->rank; mode++)
    offsets |= map->strides[mode];
  if (map->packing > PACKING_4 && (map->box[0] != 128 || map->extents[0] % 128 || offsets % 32))
    return refuse(error, size,
                  "TMA pads elements only in a box 128 wide, from rows of a multiple of 128 that "
                  "are aligned to 32 bytes");
  return true;
}

bool cute_sim_encode_tensor_map(const TensorMapSpec *spec, void *map, char *error, size_t size) {
  int64_t packing =
      spec->data_type >= FIRST_PACKED_TYPE ? spec->data_type - FIRST_PACKED_TYPE + 1 : 0;
  if (packing ? packing > PACKING_6_PADDED
              : (uint64_t)spec->data_type >= sizeof data_types / sizeof *data_types)
    return refuse(error, size, "the simulator's TMA has no data type %lld",
                  (long long)spec->data_type);
  if (spec->swizzle < 0 || spec->swizzle > WIDE_ATOMS)
    return refuse(error, size, "the simulator's TMA has no swizzle mode %lld",
                  (long long)spec->swizzle);
  if (spec->rank < 1 || spec->rank > MAX_RANK)
    return refuse(error, size, "TMA needs 1 to 5 dimensions, not %lld", (long long)spec->rank);
  if ((uintptr_t)spec->address % PIECE_BYTES)
    return refuse(error, size,
                  "TMA needs a tensor aligned to 16 bytes, but this one starts %d bytes past that",
                  (int)((uintptr_t)spec->address % PIECE_BYTES));
  TensorMap encoded = {
      .magic = MAGIC,
      .address = spec->address,
      .rank = (uint8_t)spec->rank,
      .type = (uint8_t)data_types[packing ? 0 : spec->data_type],
      .packing = (uint8_t)packing,
      .wide_atoms = spec->swizzle == WIDE_ATOMS,
      .span = (uint8_t)(spec->swizzle == WIDE_ATOMS ? 128 : PIECE_BYTES << spec->swizzle)};
  for (int mode = 0; mode < spec->rank; mode++) {
    if (!check_mode(spec, mode, error, size))
      return false;
    encoded.extents[mode] = (uint64_t)spec->extents[mode];
    encoded.strides[mode] = (uint64_t)spec->strides[mode];
    encoded.box[mode] = (uint16_t)spec->box[mode];
  }
  encoded.strides[0] = (uint64_t)type_bytes(&cute_ptx_types[encoded.type]);
  if (!check_packing(&encoded, error, size))
    return false;
  int row = packing > PACKING_4 ? encoded.box[0] : (int)row_bytes(&encoded, encoded.box[0]);
  if (row % PIECE_BYTES)
    return refuse(error, size, "TMA needs a box whose rows are a multiple of 16 bytes, not %d",
                  row);
  if (spec->swizzle && row > encoded.span)
    return refuse(error, size,
                  "TMA with a %d-byte swizzle needs a box whose rows fit that, not %d bytes",
                  encoded.span, row);
  if (spec->swizzle && row < encoded.span)
    return refuse(
        error, size,
        "the simulator needs the rows of a box to fill its %d-byte swizzle, but they have %d bytes",
        encoded.span, row);
  memset(map, 0, MAP_BYTES);
  memcpy(map, &encoded, sizeof encoded);
  return true;
}

// A module may have built the map itself, or have been given any bytes.
static void check_map(Thread *thread, int index, TensorMap *map) {
  TensorMapSpec spec = {.address = map->address, .data_type = -1, .rank = map->rank};
  for (size_t i = sizeof data_types / sizeof *data_types; i-- > 0;)
    spec.data_type = data_types[i] == map->type ? (int64_t)i : spec.data_type;
  while (spec.swizzle < 4 && PIECE_BYTES << spec.swizzle != map->span)
    spec.swizzle++;
  if (spec.swizzle == 4 || map->wide_atoms)
    spec.swizzle = map->span == 128 ? WIDE_ATOMS : -1;
  if (map->packing)
    spec.data_type = FIRST_PACKED_TYPE + map->packing - 1;
  for (int mode = 0; mode < MAX_RANK; mode++) {
    spec.extents[mode] = (int64_t)map->extents[mode];
    spec.strides[mode] = (int64_t)map->strides[mode];
    spec.box[mode] = map->box[mode];
  }
  char error[256], checked[MAP_BYTES];
  if (!cute_sim_encode_tensor_map(&spec, checked, error, sizeof error))
    cute_thread_fail(thread, "operand %d of '%s' is no valid tensor map: %s", index + 1,
                     thread->instruction->name, error);
  memcpy(map, checked, sizeof *map);
}

static void confine_box(Thread *thread, const PlacedBox *box) {
  const TensorMap *map = &box->map;
  uint64_t first = 0, last = 0;
  for (int mode = 0; mode < map->rank; mode++) {
    int64_t start = box->start[mode], end = start + map->box[mode];
    end = end < (int64_t)map->extents[mode] ? end : (int64_t)map->extents[mode];
    start = start > 0 ? start : 0;
    if (start >= end)
      return;
    first += mode ? (uint64_t)start * map->strides[mode] : (uint64_t)row_bytes(map, start);
    last += mode ? (uint64_t)(end - 1) * map->strides[mode] : (uint64_t)row_bytes(map, end);
  }
  uint64_t bytes = last - first;
  cute_ptx_module_confine(thread, WINDOW_GLOBAL, (const char *)((uintptr_t)map->address + first),
                          bytes);
}

void cute_box_read(Thread *thread, int index, bool is_store, Transfer *transfer) {
  const PtxInstruction *instruction = thread->instruction;
  PlacedBox *box = transfer->box = TAKE(thread->machine, PlacedBox, 1);
  const TensorMap *map = &box->map;
  uintptr_t address = get(thread, index) + (uint64_t)instruction->operands[index].offset;
  if (address % MAP_ALIGNMENT)
    cute_thread_fail(thread, "misaligned: a tensor map needs an alignment of 64 bytes");
  if (thread->activation)
    cute_ptx_module_confine(thread, WINDOW_GENERIC, (const char *)address, MAP_BYTES);
  memcpy(&box->map, (const void *)address, sizeof box->map);
  if (map->magic != MAGIC)
    cute_thread_fail(thread, "operand %d of '%s' is no tensor map", index + 1, instruction->name);
  if (thread->activation || map->is_changed)
    check_map(thread, index, &box->map);
  if (thread->order)
    cute_tensor_maps_use(thread, (char *)address);
  int coordinates = instruction->operands[index].count - 1;
  box->gathers = instruction->modifiers[MODIFIER_GATHER];
  if (map->rank != instruction->modifiers[MODIFIER_COUNT_OF] ||
      (box->gathers ? 1 + GATHERED_ROWS : map->rank) != coordinates)
    cute_thread_fail(thread, "the tensor map has %d dimensions, but '%s' is given %d coordinates",
                     map->rank, instruction->name, coordinates);
  if (box->gathers && (map->rank != 2 || map->box[1] != 1))
    cute_thread_fail(thread, "'%s' needs a matrix, and a box of one row", instruction->name);
  if (is_store && map->type == PTX_TF32)
    cute_thread_fail(thread, "the simulator's TMA only loads with a map of tf32");
  if (is_store && map->packing > PACKING_4)
    cute_thread_fail(thread, "the simulator's TMA does not store padded elements");
  uint64_t bytes = (uint64_t)row_pieces(map) * PIECE_BYTES * (box->gathers ? GATHERED_ROWS : 1);
  for (int mode = 1; mode < map->rank; mode++)
    bytes *= map->box[mode];
  for (int mode = 0; mode < coordinates; mode++) {
    box->start[mode] = (int32_t)get_item(thread, index, mode + 1);
    if (is_store && box->start[mode] < 0)
      cute_thread_fail(thread, "a TMA store cannot start at the negative coordinate %d",
                       box->start[mode]);
  }
  if (box->start[0] * element_bits(map) % (8 * (int64_t)PIECE_BYTES))
    cute_thread_fail(thread,
                     "misaligned: a TMA box must start at a multiple of 16 bytes along "
                     "its row, not at element %d",
                     box->start[0]);
  if (bytes > SIM_SHARED_END)
    cute_thread_fail(thread, "out-of-bounds: a box of %llu bytes does not fit shared memory",
                     (unsigned long long)bytes);
  for (int row = 0; thread->activation && row < (box->gathers ? GATHERED_ROWS : 1); row++) {
    PlacedBox part = *box;
    part.start[1] = box->start[1 + row];
    confine_box(thread, &part);
  }
  transfer->padding = (uint32_t)(bytes / PIECE_BYTES * (uint64_t)(PIECE_BYTES - piece_bytes(map)));
  transfer->bytes = (uint32_t)bytes;
  transfer->type = &cute_ptx_types[map->type];
}

// A box lies densely in shared memory, dimension 0 first, and is then swizzled by address.
Piece cute_box_piece(const PlacedBox *box, HostByte shared, uint32_t index) {
  const TensorMap *map = &box->map;
  uint32_t address = shared_address(shared) + index * PIECE_BYTES, pieces = row_pieces(map);
  address = map->wide_atoms ? swizzle_wide_atoms(address) : swizzle_address(address, map->span);
  Piece piece = {.shared = {shared.block->window + address, shared.block}};
  int64_t size = piece_bytes(map), offset = row_bytes(map, box->start[0]) + index % pieces * size;
  int64_t room = row_bytes(map, (int64_t)map->extents[0]) - offset;
  if (offset < 0 || room <= 0)
    return piece;
  index /= pieces;
  uintptr_t global = (uintptr_t)map->address + (uint64_t)offset; // may wrap
  for (int mode = 1; mode < map->rank; mode++) {
    int64_t coordinate =
        box->gathers ? box->start[1 + index] : (int64_t)box->start[mode] + index % map->box[mode];
    if (coordinate < 0 || (uint64_t)coordinate >= map->extents[mode])
      return piece;
    global += (uint64_t)coordinate * map->strides[mode];
    index /= map->box[mode];
  }
  piece.other.host = (char *)global;
  piece.inside = (uint32_t)(room < size ? room : size);
  return piece;
}

// ---- Maps that a kernel builds

// clang-format off
typedef enum MapField {
  ADDRESS, RANK, BOX, EXTENT, STRIDE, ELEMENT_STRIDE, TYPE, SWIZZLE, ATOMS, ONLY_ZERO,
} MapField;
// clang-format on

// False if the simulator cannot follow. The stride of the first dimension is not among those given.
static bool replace(TensorMap *map, MapField field, uint64_t mode, uint64_t value) {
  static const PtxTypeName types[] = {PTX_U8,  PTX_U16, PTX_U32, PTX_S32, PTX_U64,  PTX_S64,
                                      PTX_F16, PTX_F32, PTX_F32, PTX_F64, PTX_BF16, PTX_TF32};
  if (mode + (field == STRIDE) >= MAX_RANK)
    return false;
  switch (field) {
  case ADDRESS: map->address = (char *)(uintptr_t)value; return true;
  case RANK: map->rank = (uint8_t)(value + 1); return value < MAX_RANK;
  case BOX: map->box[mode] = (uint16_t)value; return value <= MAX_BOX;
  case EXTENT: map->extents[mode] = value; return true;
  case STRIDE: map->strides[mode + 1] = value; return true;
  case ELEMENT_STRIDE: return value == 1;
  case TYPE:
    map->type = (uint8_t)types[value % (sizeof types / sizeof *types)];
    map->packing = (uint8_t)(value >= FIRST_PACKED_TYPE ? value - FIRST_PACKED_TYPE + 1 : 0);
    return value < sizeof types / sizeof *types || value - FIRST_PACKED_TYPE < PACKING_6_PADDED;
  case ATOMS: map->wide_atoms = value; return value < 2;
  case SWIZZLE: map->span = (uint8_t)(PIECE_BYTES << value % 4); return value < 4;
  case ONLY_ZERO: break;
  }
  return value == 0;
}

static void note_access(Thread *thread, HostByte place, AccessKind kind) {
  if (kind == ACCESS_STORE)
    cute_place_will_write(thread, place);
  if (thread->order)
    cute_check_access(thread, place, MAP_BYTES, kind, ORDER_WEAK, SCOPE_UNSTATED, NULL);
  if (thread->order && kind == ACCESS_STORE && !place.block)
    cute_tensor_maps_change(thread, place.host);
}

// Compilers start from zeros.
static void run_replace(Thread *thread, const PtxInstruction *instruction) {
  HostByte place = cute_operand_place(thread, 0, instruction->windows[0], MAP_BYTES, MAP_ALIGNMENT);
  note_access(thread, place, ACCESS_STORE);
  TensorMap map;
  memcpy(&map, place.host, sizeof map);
  if (map.magic != MAGIC)
    map = (TensorMap){.magic = MAGIC, .rank = 1, .type = PTX_U8, .span = PIECE_BYTES};
  map.is_changed = true;
  int last = instruction->operand_count - 1;
  uint64_t value = low_bits(get(thread, last), instruction->types[0]->bits);
  if (!replace(&map, (MapField)instruction->opcode->variant, last == 2 ? get32(thread, 1) : 0,
               value))
    cute_thread_fail(thread, "the simulator's TMA does not take the value %llu of '%s'",
                     (unsigned long long)value, instruction->name);
  memcpy(place.host, &map, sizeof map);
}

static void publish(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  (void)instruction;
  Thread *thread = &lanes[__builtin_ctz(mask)];
  HostByte from = cute_operand_shared(thread, 1, WINDOW_SHARED, MAP_BYTES, MAP_ALIGNMENT);
  note_access(thread, from, ACCESS_LOAD);
  HostByte to = cute_operand_place(thread, 0, WINDOW_GLOBAL, MAP_BYTES, MAP_ALIGNMENT);
  note_access(thread, to, ACCESS_STORE);
  memcpy(to.host, from.host, MAP_BYTES);
  if (thread->order)
    cute_tensor_maps_release(thread);
}

static void run_publish(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_gather(thread, UINT32_MAX, publish);
}

// Only an acquire names a map.
static void run_fence(Thread *thread, const PtxInstruction *instruction) {
  if (!thread->order)
    return;
  if (instruction->operand_count)
    cute_tensor_maps_acquire(
        thread, (const char *)(get(thread, 0) + (uint64_t)instruction->operands[0].offset));
  else
    cute_tensor_maps_release(thread);
}

#define REPLACE(field, operands, variant)                                                          \
  {"tensormap.replace.tile." field, "SPACE b1024", "i", operands, run_replace, variant}

const Opcode cute_ptx_tensor_map[] = {
    REPLACE("global_address", "as", ADDRESS),
    REPLACE("rank", "as", RANK),
    REPLACE("box_dim", "ass", BOX),
    REPLACE("global_dim", "ass", EXTENT),
    REPLACE("global_stride", "ass", STRIDE),
    REPLACE("element_stride", "ass", ELEMENT_STRIDE),
    REPLACE("elemtype", "as", TYPE),
    REPLACE("swizzle_mode", "as", SWIZZLE),
    REPLACE("interleave_layout", "as", ONLY_ZERO),
    REPLACE("swizzle_atomicity", "as", ATOMS),
    REPLACE("fill_mode", "as", ONLY_ZERO),
    {"tensormap.cp_fenceproxy", "SPACE tensormap::generic release SCOPE sync aligned", "", "aas",
     run_publish, 0},
    {"fence.proxy.tensormap::generic", "ORDER SCOPE", "", "?as", run_fence, 0},
    {0},
};
