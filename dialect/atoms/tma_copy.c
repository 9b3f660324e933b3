// TMA's loads, stores and reductions.
#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <string.h>

typedef struct TmaCopy {
  const Value *map, *tile;
  const Tuple *origin;
  const Value *floor; // see cute_rule_make_tma_atom; NULL if the tensor cannot be empty
  Box box;
  const Value *cache; // an eviction priority, or NULL
} TmaCopy;

// The stride of an extent of 1 is never used.
static const Value *simplest_mode(Algebra *g, Layout a, int mode) {
  Layout simplest = cute_layout_coalesce(g, cute_layout_mode(g, a, mode));
  if (cute_int_is(cute_layout_size(g, simplest), 1))
    simplest = cute_layout_leaf(g, cute_int(1), cute_int(0));
  return cute_value_of_layout(g, simplest);
}

static bool same_function(Algebra *g, Layout a, Layout b) {
  bool same = cute_layout_rank(a) == cute_layout_rank(b);
  for (int i = 0; same && i < cute_layout_rank(a); i++)
    same = cute_type_equal(simplest_mode(g, a, i), simplest_mode(g, b, i));
  return same;
}

static const Value *map_of(Algebra *g, const Value *atom) {
  if (!cute_value_field(atom, "map"))
    cute_fail(g, "needs an atom from cute.make_tma_atom");
  return cute_record_field(g, atom, "map", KIND_TENSOR_MAP);
}

static TmaCopy check_transfer(Call *call, const Value *origin, const Value *tile) {
  Algebra *g = call->g;
  const Value *atom = call->operands[0];
  TmaCopy transfer = {map_of(g, atom), tile, origin->tuple,
                      .floor = cute_value_field(atom, "floor")};
  const Value *pointer = cute_value_pointer(g, tile);
  Element element = cute_record_field(g, atom, "element", KIND_TYPE)->element;
  Layout layout = cute_record_field(g, atom, "layout", KIND_LAYOUT)->layout;
  const Value *swizzle = cute_record_field(g, atom, "swizzle", KIND_SWIZZLE);
  int rank = (int)cute_record_int(g, atom, "rank");
  if (!g->error && (pointer->space != SPACE_SMEM || pointer->element != element ||
                    pointer->swizzle.bits != swizzle->swizzle.bits || pointer->tuple ||
                    !same_function(g, tile->layout, layout)))
    cute_fail(g,
              "the atom was made for %s in smem with the layout %s and bytes swizzled by %s, but "
              "the tile is %s",
              cute_elements[element].name, cute_layout_text(g, layout),
              cute_literal_text(g, swizzle), cute_type_text(g, tile));
  if (cute_tuple_rank(transfer.origin) != rank || cute_tuple_depth(transfer.origin) > 1)
    cute_fail(g, "the origin must have a number for each of the tensor's %d modes, but is %s", rank,
              cute_tuple_text(g, transfer.origin));
  if (g->error)
    return transfer;
  transfer.box = cute_tma_box(g, tile, rank);
  if (pointer->alignment < transfer.box.alignment)
    cute_fail(g, "TMA needs the tile aligned to %d bytes, but it is aligned to %" PRId64,
              transfer.box.alignment, pointer->alignment);
  Int first = cute_tuple_mode(g, transfer.origin, transfer.box.modes[0])->leaf;
  cute_require(g, cute_int_is_multiple(g, first, cute_int(128 / cute_elements[element].bits)),
               "a TMA box must start on 16 bytes, but starts at element {} of mode {}", first,
               cute_int(transfer.box.modes[0]));
  return transfer;
}

// The L2 cache's policy for an eviction priority.
static MlirValue make_policy(Call *call, const char *priority) {
  if (strcmp(priority, "evict_normal") != 0 && strcmp(priority, "evict_first") != 0 &&
      strcmp(priority, "evict_last") != 0)
    cute_fail(call->g, "TMA has no cache hint %s; it has evict_normal, evict_first, evict_last",
              priority);
  const InstructionRow *row = cute_instruction_find(call, "createpolicy");
  if (!call->ir || call->g->error)
    return (MlirValue){0};
  MlirType type = cute_int_type(call->ir, 64);
  return *cute_build_instruction(
      call->ir, row, (Ptx){{priority}, .result_count = 1, .results = &type, .pure = true});
}

// One instruction for each box. Its operands are the box in shared memory, the map, `extras`, the
// coordinates, and any policy.
static void write_boxes(Call *call, TmaCopy transfer, const char *name, const char *variant,
                        int extra_count, const MlirValue *extras) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  const InstructionRow *row = cute_instruction_find(call, name);
  MlirValue policy = transfer.cache ? make_policy(call, transfer.cache->text) : (MlirValue){0};
  if (!b || g->error)
    return;
  Box box = transfer.box;
  Layout layout = transfer.tile->layout;
  Layout places = cute_layout_right_inverse(g, layout);
  const Tuple *sizes = cute_tuple_mode_sizes(g, layout.shape);
  for (int64_t offset = 0; offset < cute_layout_size(g, layout).value && !g->error;
       offset += box.size) {
    const Tuple *corner =
        cute_idx2crd(g, cute_layout_eval(g, places, cute_tuple_leaf(g, cute_int(offset))), sizes);
    MlirValue operands[5 + TMA_MODES] = {
        cute_ssa(cute_pointer_add(call, transfer.tile->inner, cute_int(offset))->handle),
        cute_ssa(transfer.map->handle)};
    int count = 2;
    for (int i = 0; i < extra_count; i++)
      operands[count++] = extras[i];
    Ptx ptx = {
        .pieces = {cute_arena_format(g->arena, "%d", box.rank), variant,
                   transfer.cache ? ".L2::cache_hint" : "", cute_ptx_operands(g, count, box.rank),
                   transfer.cache ? cute_arena_format(g->arena, ", $%d", count + box.rank) : ""},
        .operands = operands,
        .operand_count = count + box.rank + (transfer.cache != NULL)};
    for (int i = 0; i < box.rank; i++) {
      Int position = cute_tuple_mode(g, transfer.origin, box.modes[i])->leaf;
      if (box.modes[i] < cute_tuple_rank(corner))
        position = cute_int_add(g, position, cute_tuple_mode(g, corner, box.modes[i])->leaf);
      position = cute_int_dynamic(g, position, 32);
      if (i == 0 && transfer.floor)
        position = cute_int_max(g, position, cute_value_int(g, transfer.floor, "the atom's floor"));
      operands[count++] = cute_ssa(position.handle);
    }
    operands[count] = policy;
    cute_build_instruction(b, row, ptx);
  }
}

void cute_rule_tma_load(Call *call) {
  TmaCopy transfer = check_transfer(call, call->operands[1], call->operands[2]);
  MlirValue extras[2] = {cute_mbarrier_address(call, call->operands[3])};
  const Value *blocks = cute_call_optional(call, 4);
  if (blocks)
    extras[1] = cute_ssa(cute_value_scalar(call, blocks, ELEMENT_U16));
  transfer.cache = cute_call_optional(call, 5);
  write_boxes(call, transfer, blocks ? "tma.multicast" : "tma.load", "", blocks ? 2 : 1, extras);
}

static bool can_reduce(const char *name, Element element) {
  const ElementRow *type = &cute_elements[element];
  bool is_word = type->number != NUMBER_FLOAT && type->bits >= 32;
  bool is_half = element == ELEMENT_F16 || element == ELEMENT_BF16;
  if (strcmp(name, "add") == 0)
    return is_half || element == ELEMENT_F32 || (is_word && element != ELEMENT_I64);
  if (strcmp(name, "min") == 0 || strcmp(name, "max") == 0)
    return is_half || is_word;
  return is_word &&
         (strcmp(name, "and") == 0 || strcmp(name, "or") == 0 || strcmp(name, "xor") == 0);
}

// At the end of a line, the hardware writes up to the next multiple of 16 bytes.
static void require_whole_units(Call *call, TmaCopy transfer) {
  Algebra *g = call->g;
  const Value *field = cute_value_field(call->operands[0], "line");
  if (!field)
    cute_fail(g, "needs an atom from cute.make_tma_atom");
  if (g->error)
    return;
  int mode = transfer.box.modes[0];
  Int line = cute_value_int(g, field, "the atom's line");
  Int unit = cute_int(128 / cute_elements[transfer.tile->inner->element].bits);
  Int start = cute_tuple_mode(g, transfer.origin, mode)->leaf;
  Int end = cute_int_add(
      g, start, cute_tuple_product(g, cute_tuple_mode(g, transfer.tile->layout.shape, mode)));
  Int outside = cute_int_compare(g, INT_LE, line, start);
  Int clear = cute_bool_or(g, outside, cute_int_compare(g, INT_LE, end, line));
  if (transfer.floor) {
    Int floor = cute_value_int(g, transfer.floor, "the atom's floor");
    clear = cute_bool_or(g, clear, cute_int_compare(g, INT_LT, cute_int(0), floor));
  }
  cute_require(g, cute_bool_or(g, cute_int_is_multiple(g, line, unit), clear),
               "TMA stores whole units of 16 bytes, so this tile would write past the end of mode "
               "{}, whose extent {} is no multiple of {}",
               cute_int(mode), line, unit);
}

void cute_rule_tma_store(Call *call) {
  TmaCopy transfer = check_transfer(call, call->operands[2], call->operands[1]);
  require_whole_units(call, transfer);
  for (int mode = 0; mode < transfer.box.rank && !call->g->error; mode++) {
    Int start = cute_tuple_mode(call->g, transfer.origin, mode)->leaf;
    cute_require(call->g, cute_int_compare(call->g, INT_LE, cute_int(0), start),
                 "a TMA store cannot start at the negative coordinate {} of mode {}", start,
                 cute_int(mode));
  }
  const Value *reduce = cute_call_optional(call, 3);
  if (reduce && !call->g->error && !can_reduce(reduce->text, transfer.tile->inner->element))
    cute_fail(call->g, "TMA cannot reduce %s by '%s'",
              cute_elements[transfer.tile->inner->element].name, reduce->text);
  transfer.cache = cute_call_optional(call, 4);
  write_boxes(call, transfer, reduce ? "tma.reduce" : "tma.store", reduce ? reduce->text : "", 0,
              NULL);
}

void cute_rule_tma_store_commit(Call *call) { cute_instruction_plain(call, "tma.commit_group"); }

void cute_rule_tma_store_wait(Call *call) {
  const Value *read = cute_call_optional(call, 1);
  cute_instruction_with_count(call, read && read->truth ? "tma.wait_group.read" : "tma.wait_group",
                              cute_call_optional(call, 0));
}

void cute_rule_tma_prefetch(Call *call) {
  const InstructionRow *row = cute_instruction_find(call, "tma.prefetch");
  MlirValue map = cute_ssa(map_of(call->g, call->operands[0])->handle);
  if (call->ir)
    cute_build_instruction(call->ir, row, (Ptx){OPERANDS(map)});
}

void cute_rule_tma_prefetch_tile(Call *call) {
  write_boxes(call, check_transfer(call, call->operands[1], call->operands[2]), "tma.to_l2", "", 0,
              NULL);
}
