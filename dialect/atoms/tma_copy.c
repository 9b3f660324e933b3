// TMA's instructions, and the loads, stores and reductions of a tile at an origin.
#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"
#include "dialect/target.h"

#include <inttypes.h>
#include <string.h>

// The L2 cache's policy: a number, or the name of an eviction priority.
static MlirValue cache_policy(Call *call, const Value *cache) {
  if (cache->kind != KIND_STRING)
    return cute_ssa(cute_value_scalar(call, cache, ELEMENT_I64));
  const char *priority = cache->text;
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

// On sm_120, ptxas makes a call of the driver of any load that may go to another block.
const InstructionRow *cute_tma_instruction(Call *call, const TmaTransfer *transfer) {
  if (transfer->for_pair)
    cute_require_target(call, TCGEN05_TARGETS, "TMA for a pair of blocks");
  bool is_local = transfer->barrier && !transfer->blocks && !transfer->receiver && call->target &&
                  call->target->sm >= 120;
  return cute_instruction_find(
      call,
      cute_arena_format(call->g->arena, "%s%s", transfer->instruction, is_local ? ".cta" : ""));
}

MlirValue cute_address_in_block(Call *call, MlirValue address, Int rank) {
  Builder *b = call->ir;
  if (!b)
    return address;
  MlirValue number = cute_build_leaf(b, rank, 32);
  return *cute_build_instruction(
      b, cute_instruction_find(call, "mapa.shared"),
      (Ptx){RESULTS(cute_int_type(b, 32)), OPERANDS(address, number), .pure = true});
}

static MlirValue barrier_of(Call *call, const TmaTransfer *transfer) {
  MlirValue barrier = cute_mbarrier_address(call, transfer->barrier);
  if (transfer->receiver)
    return cute_address_in_block(call, barrier,
                                 cute_value_int(call->g, transfer->receiver, "the block"));
  if (!transfer->for_pair)
    return barrier;
  Int rank = cute_special_register(call, "cluster.ctarank", 32);
  return cute_address_in_block(call, barrier,
                               cute_int_bitwise(call->g, INT_AND, rank, cute_int(~1)));
}

void cute_tma_append_options(Call *call, const TmaTransfer *transfer, MlirValue *operands,
                             int *count, const char **modifiers, const char **text) {
  Arena *arena = call->g->arena;
  *text = "";
  *modifiers = cute_arena_format(arena, "%s%s%s", transfer->blocks ? ".multicast::cluster" : "",
                                 transfer->for_pair ? ".cta_group::2" : "",
                                 transfer->cache ? ".L2::cache_hint" : "");
  if (transfer->barrier) {
    *text = cute_arena_format(arena, ", [$%d]", *count);
    operands[(*count)++] = barrier_of(call, transfer);
  }
  if (transfer->blocks) {
    *text = cute_arena_format(arena, "%s, $%d", *text, *count);
    operands[(*count)++] = cute_ssa(cute_value_scalar(call, transfer->blocks, ELEMENT_U16));
  }
  if (transfer->cache) {
    *text = cute_arena_format(arena, "%s, $%d", *text, *count);
    operands[(*count)++] = cache_policy(call, transfer->cache);
  }
}

void cute_tma_write_box(Call *call, const TmaTransfer *transfer, const Value *shared,
                        const Int *coordinates) {
  Algebra *g = call->g;
  const InstructionRow *row = cute_tma_instruction(call, transfer);
  MlirValue operands[5 + TMA_MODES];
  int count = 0;
  if (shared)
    operands[count++] = cute_ssa(shared->handle);
  operands[count++] = transfer->map;
  Ptx ptx = {.pieces = {cute_arena_format(g->arena, "%d", transfer->rank),
                        transfer->variant ? transfer->variant : ""},
             .operands = operands};
  cute_tma_append_options(call, transfer, operands, &count, &ptx.pieces[2], &ptx.pieces[4]);
  if (!call->ir || g->error)
    return;
  ptx.pieces[3] = cute_ptx_operands(g, count, transfer->rank);
  for (int i = 0; i < transfer->rank; i++) {
    Int position = cute_int_dynamic(g, coordinates[i], 32);
    if (i == 0 && transfer->floor)
      position = cute_int_max(g, position, cute_value_int(g, transfer->floor, "the atom's floor"));
    operands[count++] = cute_ssa(position.handle);
  }
  ptx.operand_count = count;
  cute_build_instruction(call->ir, row, ptx);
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

const char *cute_tma_reduction(Algebra *g, const Value *name, Element element) {
  if (name && !can_reduce(name->text, element))
    cute_fail(g, "TMA cannot reduce %s by '%s'", cute_elements[element].name, name->text);
  return name ? cute_arena_format(g->arena, ".%s", name->text) : NULL;
}

void cute_tma_require_whole_units(Algebra *g, const Value *atom, const char *mode, Int start,
                                  Int end) {
  const Value *field = cute_value_field(atom, "line"), *floor = cute_value_field(atom, "floor");
  if (!field)
    cute_fail(g, "needs an atom from cute.make_tma_atom");
  Element element = cute_record_field(g, atom, "element", KIND_TYPE)->element;
  if (g->error)
    return;
  Int line = cute_value_int(g, field, "the atom's line");
  Int unit = cute_int(8 * TMA_UNIT / cute_elements[element].bits);
  Int outside = cute_int_compare(g, INT_LE, line, start);
  Int clear = cute_bool_or(g, outside, cute_int_compare(g, INT_LE, end, line));
  if (floor) {
    Int least = cute_value_int(g, floor, "the atom's floor");
    clear = cute_bool_or(g, clear, cute_int_compare(g, INT_LT, cute_int(0), least));
  }
  cute_require(g, cute_bool_or(g, cute_int_is_multiple(g, line, unit), clear),
               cute_arena_format(g->arena,
                                 "TMA stores whole units of 16 bytes, so this tile would write "
                                 "past the end of %s, whose extent {} is no multiple of {}",
                                 mode),
               line, unit);
}

// ---- A tile at an origin

typedef struct TmaCopy {
  const Value *tile;
  const Tuple *origin;
  Box box;
  TmaTransfer common;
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

static TmaCopy check_transfer(Call *call, const Value *origin, const Value *tile) {
  Algebra *g = call->g;
  const Value *atom = call->operands[0];
  TmaCopy transfer = {.tile = tile, .origin = origin->tuple};
  transfer.common.map = cute_tma_map_address(call, atom, NULL);
  transfer.common.floor = cute_value_field(atom, "floor");
  if (cute_value_field(atom, "box"))
    cute_fail(g, "an atom from cute.make_tiled_tma_atom goes with cute.tma_copy");
  const Value *pointer = cute_value_pointer(g, tile);
  Element element = cute_record_field(g, atom, "element", KIND_TYPE)->element;
  Layout layout = cute_record_field(g, atom, "layout", KIND_LAYOUT)->layout;
  const Value *swizzle = cute_record_field(g, atom, "swizzle", KIND_SWIZZLE);
  int rank = transfer.common.rank = (int)cute_record_int(g, atom, "rank");
  if (!g->error && (pointer->space != SPACE_SMEM || pointer->element != element ||
                    cute_swizzle_mode(pointer->swizzle) != cute_swizzle_mode(swizzle->swizzle) ||
                    pointer->tuple || !same_function(g, tile->layout, layout)))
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

static void write_boxes(Call *call, TmaCopy transfer, bool prefetches) {
  Algebra *g = call->g;
  if (g->error)
    return;
  Box box = transfer.box;
  Layout layout = transfer.tile->layout;
  Layout places = cute_layout_right_inverse(g, layout);
  const Tuple *sizes = cute_tuple_mode_sizes(g, layout.shape);
  for (int64_t offset = 0; offset < cute_layout_size(g, layout).value && !g->error;
       offset += box.size) {
    const Tuple *corner =
        cute_idx2crd(g, cute_layout_eval(g, places, cute_tuple_leaf(g, cute_int(offset))), sizes);
    const Value *shared =
        prefetches ? NULL : cute_pointer_add(call, transfer.tile->inner, cute_int(offset));
    Int coordinates[TMA_MODES];
    for (int i = 0; i < box.rank; i++) {
      coordinates[i] = cute_tuple_mode(g, transfer.origin, box.modes[i])->leaf;
      if (box.modes[i] < cute_tuple_rank(corner))
        coordinates[i] =
            cute_int_add(g, coordinates[i], cute_tuple_mode(g, corner, box.modes[i])->leaf);
    }
    cute_tma_write_box(call, &transfer.common, shared, coordinates);
  }
}

void cute_rule_tma_load(Call *call) {
  TmaCopy transfer = check_transfer(call, call->operands[1], call->operands[2]);
  transfer.common.instruction = "tma.load";
  transfer.common.barrier = call->operands[3];
  transfer.common.blocks = cute_call_optional(call, 4);
  transfer.common.cache = cute_call_optional(call, 5);
  transfer.common.for_pair = cute_option_flag(call, 6);
  write_boxes(call, transfer, false);
}

void cute_rule_tma_store(Call *call) {
  Algebra *g = call->g;
  TmaCopy transfer = check_transfer(call, call->operands[2], call->operands[1]);
  if (g->error)
    return;
  int along = transfer.box.modes[0];
  Int first = cute_tuple_mode(g, transfer.origin, along)->leaf;
  Int length = cute_tuple_product(g, cute_tuple_mode(g, transfer.tile->layout.shape, along));
  cute_tma_require_whole_units(g, call->operands[0], cute_arena_format(g->arena, "mode %d", along),
                               first, cute_int_add(g, first, length));
  for (int mode = 0; mode < transfer.box.rank && !g->error; mode++) {
    Int start = cute_tuple_mode(g, transfer.origin, mode)->leaf;
    cute_require(g, cute_int_compare(g, INT_LE, cute_int(0), start),
                 "a TMA store cannot start at the negative coordinate {} of mode {}", start,
                 cute_int(mode));
  }
  transfer.common.variant =
      cute_tma_reduction(g, cute_call_optional(call, 3), transfer.tile->inner->element);
  transfer.common.instruction = transfer.common.variant ? "tma.reduce" : "tma.store";
  transfer.common.cache = cute_call_optional(call, 4);
  write_boxes(call, transfer, false);
}

void cute_rule_tma_prefetch_tile(Call *call) {
  TmaCopy transfer = check_transfer(call, call->operands[1], call->operands[2]);
  transfer.common.instruction = "tma.to_l2";
  write_boxes(call, transfer, true);
}

void cute_rule_tma_store_commit(Call *call) { cute_instruction_plain(call, "tma.commit_group"); }

void cute_rule_tma_store_wait(Call *call) {
  const Value *read = cute_call_optional(call, 1);
  cute_instruction_with_count(call, read && read->truth ? "tma.wait_group.read" : "tma.wait_group",
                              cute_call_optional(call, 0));
}

void cute_rule_tma_prefetch(Call *call) {
  const InstructionRow *row = cute_instruction_find(call, "tma.prefetch");
  MlirValue map = cute_tma_map_address(call, call->operands[0], NULL);
  if (call->ir)
    cute_build_instruction(call->ir, row, (Ptx){OPERANDS(map)});
}
