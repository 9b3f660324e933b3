// The atoms that load, store and fill tensor memory, and their tiled copies.
//
// An atom's `cells` maps the number of each element that it moves to its place in tensor memory.
// That side of the atom gives all of them to every thread, since all name the same address.
#include "dialect/atoms/tmem.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"
#include "layout/modes.h"

#include <inttypes.h>
#include <string.h>

static const char *const names[] = {
    [TMEM_LOAD] = "tmem_load", [TMEM_STORE] = "tmem_store", [TMEM_FILL] = "tmem_fill", NULL};

static const TmemShape register_shapes[] = {
    {"32x32b", .lanes = 32, .columns = 1},   {"16x64b", .lanes = 16, .columns = 2},
    {"16x128b", .lanes = 16, .columns = 4},  {"16x256b", .lanes = 16, .columns = 8},
    {"16x32bx2", .lanes = 16, .columns = 2}, {0}};

static const TmemShape fill_shapes[] = {
    {"128x256b", .lanes = 128, .columns = 8},
    {"128x128b", .lanes = 128, .columns = 4},
    {"64x128b.warpx2::02_13", .lanes = 64, .columns = 4, .copies = 2, .copy_lanes = 64},
    {"64x128b.warpx2::01_23", .lanes = 64, .columns = 4, .copies = 2, .copy_lanes = 32},
    {"32x128b.warpx4", .lanes = 32, .columns = 4, .copies = 4, .copy_lanes = 32},
    {0}};

static const TmemShape *find_shape(Algebra *g, TmemAction action, const char *name) {
  const TmemShape *shapes = action == TMEM_FILL ? fill_shapes : register_shapes;
  const char *known = "";
  for (const TmemShape *shape = shapes; shape->name; shape++) {
    if (strcmp(shape->name, name) == 0)
      return shape;
    known = cute_arena_format(g->arena, "%s%s%s", known, *known ? ", " : "", shape->name);
  }
  cute_fail(g, "%s has no shape '%s'; it has %s", names[action], name, known);
  return shapes;
}

static TmemAtom checked(Call *call, TmemAtom atom, int64_t repeats) {
  enum { MOST_REGISTERS = 128 };
  Algebra *g = call->g;
  const char *name = names[atom.action];
  int bits = cute_elements[atom.element].bits;
  int most = MOST_REGISTERS * 32 / (atom.shape->lanes * atom.shape->columns);
  cute_require_target(call, TCGEN05_TARGETS, name);
  if (bits > 32 || atom.element == ELEMENT_BOOL || (atom.is_packed && bits > 16))
    cute_fail(g, "%s%s moves numbers of at most %d bits, but got %s",
              atom.is_packed ? "a packed " : "", name, atom.is_packed ? 16 : 32,
              cute_elements[atom.element].name);
  if (atom.action == TMEM_FILL && (repeats != 1 || atom.is_packed))
    cute_fail(g, "%s neither repeats nor packs", name);
  if (atom.action != TMEM_FILL && atom.blocks != 1)
    cute_fail(g, "%s reaches only its own block", name);
  if (repeats < 1 || repeats > most || (repeats & (repeats - 1)))
    cute_fail(g, "%s repeats a power of two from 1 to %d times, but got %" PRId64, atom.shape->name,
              most, repeats);
  atom.repeats = g->error ? 1 : (int)repeats;
  atom.element = g->error ? ELEMENT_I32 : atom.element;
  atom.is_packed &= !g->error;
  return atom;
}

TmemAtom cute_tmem_atom_of(Call *call, const Value *record) {
  Algebra *g = call->g;
  const char *name = cute_record_field(g, record, "name", KIND_STRING)->text;
  TmemAtom atom = {.element = cute_record_field(g, record, "element", KIND_TYPE)->element,
                   .is_packed = cute_record_field(g, record, "packed", KIND_BOOL)->truth,
                   .blocks = cute_tmem_blocks(g, cute_value_field(record, "blocks"))};
  while (atom.action < TMEM_FILL && strcmp(names[atom.action], name) != 0)
    atom.action++;
  atom.shape = find_shape(g, atom.action, cute_record_field(g, record, "shape", KIND_STRING)->text);
  return checked(call, atom, cute_record_int(g, record, "repeats"));
}

// ---- Layouts

// The elements that one instruction moves in each lane.
static int width_of(TmemAtom atom) {
  return atom.shape->columns * atom.repeats * cute_tmem_per_column(atom.element);
}

Layout cute_tmem_atom_cells(Algebra *g, TmemAtom atom, bool with_copies) {
  const TmemShape *shape = atom.shape;
  int lane = cute_tmem_lane_stride(atom.element), width = width_of(atom);
  int run = cute_tmem_per_column(atom.element) >> atom.is_packed;
  if (atom.action != TMEM_FILL)
    return cute_layout_coalesce(g, cute_layout_spelled(g, "(%d,%d,%d):(1,%d,%d)", run, width / run,
                                                       shape->lanes, run << atom.is_packed, lane));
  int together = shape->copies ? shape->copy_lanes : shape->lanes;
  return cute_layout_coalesce(g,
                              cute_layout_spelled(g, "(%d,%d,%d,%d):(%d,1,%d,%d)", together, width,
                                                  shape->lanes / together,
                                                  with_copies && shape->copies ? shape->copies : 1,
                                                  lane, 2 * together * lane, together * lane));
}

// From (thread, value) to the number of a cell.
static Layout registers_of(Algebra *g, TmemAtom atom) {
  int word = cute_tmem_per_column(atom.element), width = width_of(atom);
  int step = width / atom.repeats;
  const char *shape = atom.shape->name;
  if (strcmp(shape, "32x32b") == 0)
    return cute_layout_spelled(g, "(32,%d):(%d,1)", width, width);
  if (strcmp(shape, "16x32bx2") == 0)
    return cute_layout_spelled(g, "((16,2),%d):((%d,%d),1)", width / 2, width, width / 2);
  if (strcmp(shape, "16x64b") == 0)
    return cute_layout_spelled(g, "((2,2,8),(%d,%d)):((%d,%d,%d),(1,%d))", word, atom.repeats,
                               8 * width, word, width, step);
  return cute_layout_spelled(g, "((4,8),(%d,2,%d)):((%d,%d),(1,%d,%d))", step / 4, atom.repeats,
                             step / 4, width, 8 * width, step);
}

void cute_rule_make_tmem_atom(Call *call) {
  Algebra *g = call->g;
  const Value *repeats = cute_call_optional(call, 3);
  TmemAtom atom = {(TmemAction)cute_option_choice(call, 0, names, 0),
                   .element = call->operands[2]->element, .is_packed = cute_option_flag(call, 4),
                   .blocks = cute_tmem_blocks(g, cute_call_optional(call, 5))};
  atom.shape = find_shape(g, atom.action, call->operands[1]->text);
  atom = checked(call, atom, repeats ? cute_value_static_int(g, repeats, "'repeats'") : 1);
  bool fills = atom.action == TMEM_FILL;
  int count = atom.shape->lanes * width_of(atom), copies = atom.shape->copies;
  Layout own = cute_layout_spelled(g, "(%d,%d):(0,1)", fills ? atom.blocks : 32,
                                   count * (copies ? copies : 1));
  Layout other = !fills ? registers_of(g, atom)
                 : copies
                     ? cute_layout_spelled(g, "(%d,(%d,%d)):(0,(1,0))", atom.blocks, count, copies)
                     : own;
  bool loads = atom.action == TMEM_LOAD;
  cute_call_return(call,
                   RECORD(g, KIND_COPY_ATOM, {"name", cute_value_of_string(g, names[atom.action])},
                          {"shape", cute_value_of_string(g, atom.shape->name)},
                          {"element", cute_value_of_type(g, atom.element)},
                          {"repeats", cute_value_of_int(g, cute_int(atom.repeats))},
                          {"packed", cute_value_of_truth(g, cute_int(atom.is_packed))},
                          {"blocks", cute_value_of_int(g, cute_int(atom.blocks))},
                          {"cells", cute_value_of_layout(g, cute_tmem_atom_cells(g, atom, true))},
                          {"src", cute_value_of_layout(g, loads ? own : other)},
                          {"dst", cute_value_of_layout(g, loads ? other : own)}));
}

// ---- Tiled copies

// The layout without the steps that lead from one copy of a fill to the next.
static Layout without_copies(Algebra *g, Layout layout, TmemAtom atom) {
  int64_t first = (int64_t)atom.shape->copy_lanes * cute_tmem_lane_stride(atom.element);
  int64_t end = first * atom.shape->copies;
  int rank = cute_layout_rank(layout);
  Layout *modes = CUTE_NEW(g->arena, Layout, rank);
  for (int mode = 0; mode < rank; mode++) {
    Modes leaves = cute_modes_of(g, cute_layout_mode(g, layout, mode)), kept = {0};
    for (int i = 0; i < leaves.count; i++) {
      int64_t stride = leaves.items[i].stride.value, reach = stride * leaves.items[i].extent.value;
      bool overlaps = stride < end && reach > first;
      if (!overlaps)
        cute_modes_push(g, &kept, leaves.items[i]);
      if (overlaps && stride < first)
        cute_modes_push(g, &kept, (Mode){cute_int(first / stride), .stride = cute_int(stride)});
      if (overlaps && reach > end)
        cute_modes_push(g, &kept, (Mode){cute_int(reach / end), .stride = cute_int(end)});
    }
    modes[mode] = cute_modes_layout(g, kept);
  }
  return cute_layout_list(g, rank, modes);
}

// Shared memory has each element once, so it has a tile of its own.
static Cotiling cotile_source(Algebra *g, TmemAtom atom, Layout threads, Layout data) {
  Cotiling source =
      cute_cotile(g, cute_layout_pair(g, threads, cute_tmem_atom_cells(g, atom, false)),
                  without_copies(g, data, atom));
  if (g->error)
    return source;
  Layout copies = cute_layout_leaf(g, cute_int(atom.shape->copies), cute_int(0));
  source.thread_values = cute_layout_pair(
      g, threads, cute_layout_pair(g, cute_layout_mode(g, source.thread_values, 1), copies));
  return source;
}

void cute_rule_make_tmem_copy(Call *call) {
  Algebra *g = call->g;
  const Value *record = call->operands[0], *tensor = call->operands[1];
  if (!cute_is_tmem_atom(record))
    cute_fail(g, "needs an atom from cute.make_tmem_atom");
  TmemAtom atom = cute_tmem_atom_of(call, record);
  const Value *pointer = cute_value_pointer(g, tensor);
  int bits = cute_elements[atom.element].bits;
  if (pointer->space != SPACE_TMEM || cute_elements[pointer->element].bits != bits)
    cute_fail(g, "needs a tensor of %d-bit elements in tmem, but got %s", bits,
              cute_type_text(g, tensor));
  cute_tmem_columns(g, tensor->layout, atom.element);
  if (g->error)
    return;
  bool fills = atom.action == TMEM_FILL, loads = atom.action == TMEM_LOAD;
  Layout cells = cute_tmem_atom_cells(g, atom, true);
  // Each of four warps does the same in its own lanes.
  Layout threads = fills
                       ? cute_layout_leaf(g, cute_int(atom.blocks), cute_int(0))
                       : cute_layout_spelled(g, "(32,4):(0,%d)",
                                             TMEM_WARP_LANES * cute_tmem_lane_stride(atom.element));
  Cotiling own = cute_cotile(g, cute_layout_pair(g, threads, cells), tensor->layout), other = own;
  if (atom.shape->copies && !g->error)
    other = cotile_source(g, atom, threads, tensor->layout);
  if (g->error) {
    g->error = NULL;
    cute_fail(g,
              "%s.x%d moves the cells %s, which do not tile the tensor's %s; take another shape, "
              "or fewer repeats",
              atom.shape->name, atom.repeats, cute_layout_text(g, cells),
              cute_layout_text(g, tensor->layout));
    return;
  }
  if (!fills)
    other.thread_values = cute_copy_other_side(
        g, own.thread_values, cute_record_thread_values(g, record, loads ? "src" : "dst"),
        cute_record_thread_values(g, record, loads ? "dst" : "src"));
  const Value *copy =
      RECORD(g, KIND_TILED_COPY, {"atom", record},
             {"threads", cute_value_of_int(g, cute_layout_size(g, threads))}, {"tile", own.tile},
             {"repeats", cute_value_of_tuple(g, KIND_SHAPE, cute_tuple_list(g, 0, NULL))},
             {"src", cute_value_of_layout(g, (loads ? own : other).thread_values)},
             {"dst", cute_value_of_layout(g, (loads ? other : own).thread_values)});
  cute_call_return(call,
                   atom.shape->copies ? cute_record_with(g, copy, "src_tile", other.tile) : copy);
}
