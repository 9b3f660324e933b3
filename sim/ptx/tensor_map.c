// Tensor maps: the driver's rules for them, and where the elements of a box lie.
#include "sim/ptx/async.h"

#define MAGIC UINT64_C(0x70616d726f736e74)

enum { MAP_BYTES = 128, MAP_ALIGNMENT = 64, MAX_RANK = 5, MAX_BOX = 256 };

_Static_assert(sizeof(TensorMap) <= MAP_BYTES, "a tensor map has 128 bytes");

// In the order of CUtensorMapDataType.
static const PtxTypeName data_types[] = {PTX_U8,  PTX_U16, PTX_U32, PTX_S32,  PTX_U64, PTX_S64,
                                         PTX_F16, PTX_F32, PTX_F64, PTX_BF16, PTX_F32};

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

bool cute_sim_encode_tensor_map(const TensorMapSpec *spec, void *map, char *error, size_t size) {
  if (spec->data_type < 0 || spec->data_type >= (int64_t)(sizeof data_types / sizeof *data_types))
    return refuse(error, size, "the simulator's TMA has no data type %lld",
                  (long long)spec->data_type);
  if (spec->swizzle < 0 || spec->swizzle > 3)
    return refuse(error, size, "the simulator's TMA has no swizzle mode %lld",
                  (long long)spec->swizzle);
  if (spec->rank < 1 || spec->rank > MAX_RANK)
    return refuse(error, size, "TMA needs 1 to 5 dimensions, not %lld", (long long)spec->rank);
  if ((uintptr_t)spec->address % PIECE_BYTES)
    return refuse(error, size,
                  "TMA needs a tensor aligned to 16 bytes, but this one starts %d bytes past that",
                  (int)((uintptr_t)spec->address % PIECE_BYTES));
  TensorMap encoded = {.magic = MAGIC,
                       .address = spec->address,
                       .rank = (uint8_t)spec->rank,
                       .type = (uint8_t)data_types[spec->data_type],
                       .span = (uint8_t)(PIECE_BYTES << spec->swizzle)};
  for (int mode = 0; mode < spec->rank; mode++) {
    if (!check_mode(spec, mode, error, size))
      return false;
    encoded.extents[mode] = (uint64_t)spec->extents[mode];
    encoded.strides[mode] = (uint64_t)spec->strides[mode];
    encoded.box[mode] = (uint16_t)spec->box[mode];
  }
  encoded.strides[0] = (uint64_t)type_bytes(&cute_ptx_types[encoded.type]);
  int row = encoded.box[0] * (int)encoded.strides[0];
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

void cute_box_read(Thread *thread, int index, bool is_store, Transfer *transfer) {
  const PtxInstruction *instruction = thread->instruction;
  PlacedBox *box = transfer->box = TAKE(thread->machine, PlacedBox, 1);
  const TensorMap *map = &box->map;
  uintptr_t address = get(thread, index) + (uint64_t)instruction->operands[index].offset;
  if (address % MAP_ALIGNMENT)
    cute_thread_fail(thread, "misaligned: a tensor map needs an alignment of 64 bytes");
  memcpy(&box->map, (const void *)address, sizeof box->map);
  if (map->magic != MAGIC)
    cute_thread_fail(thread, "operand %d of '%s' is no tensor map", index + 1, instruction->name);
  int coordinates = instruction->operands[index].count - 1;
  if (map->rank != instruction->modifiers[MODIFIER_COUNT_OF] || map->rank != coordinates)
    cute_thread_fail(thread, "the tensor map has %d dimensions, but '%s' is given %d coordinates",
                     map->rank, instruction->name, coordinates);
  uint64_t bytes = map->strides[0];
  for (int mode = 0; mode < map->rank; mode++) {
    box->start[mode] = (int32_t)get_item(thread, index, mode + 1);
    bytes *= map->box[mode];
    if (is_store && box->start[mode] < 0)
      cute_thread_fail(thread, "a TMA store cannot start at the negative coordinate %d",
                       box->start[mode]);
  }
  if (box->start[0] * (int64_t)map->strides[0] % PIECE_BYTES)
    cute_thread_fail(thread,
                     "misaligned: a TMA box must start at a multiple of 16 bytes along "
                     "its row, not at element %d",
                     box->start[0]);
  if (bytes > SIM_SHARED_END)
    cute_thread_fail(thread, "out-of-bounds: a box of %llu bytes does not fit shared memory",
                     (unsigned long long)bytes);
  transfer->bytes = (uint32_t)bytes;
  transfer->type = &cute_ptx_types[map->type];
}

// A box lies densely in shared memory, dimension 0 first, and is then swizzled by address.
Piece cute_box_piece(const PlacedBox *box, HostByte shared, uint32_t index) {
  const TensorMap *map = &box->map;
  uint32_t address = swizzle_address(shared_address(shared) + index * PIECE_BYTES, map->span);
  Piece piece = {.shared = {shared.block->window + address, shared.block}};
  uint32_t row_pieces = map->box[0] * (uint32_t)map->strides[0] / PIECE_BYTES;
  int64_t offset =
      box->start[0] * (int64_t)map->strides[0] + (int64_t)(index % row_pieces) * PIECE_BYTES;
  int64_t room = (int64_t)(map->extents[0] * map->strides[0]) - offset;
  if (offset < 0 || room <= 0)
    return piece;
  index /= row_pieces;
  for (int mode = 1; mode < map->rank; mode++) {
    int64_t coordinate = (int64_t)box->start[mode] + index % map->box[mode];
    if (coordinate < 0 || (uint64_t)coordinate >= map->extents[mode])
      return piece;
    offset += coordinate * (int64_t)map->strides[mode];
    index /= map->box[mode];
  }
  piece.other.host = map->address + offset;
  piece.inside = room < PIECE_BYTES ? (uint32_t)room : PIECE_BYTES;
  return piece;
}
