// Tiled MMAs: atoms arranged over a block's threads, and the partitions and copies that go with
// them.
//
// The values of an operand's layout are those of the atom. Where a permutation makes the tile
// larger than the atoms cover at once, they are (those of the atom, (repeats down, repeats
// across)).
#include "dialect/atoms/mma.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/copy.h"
#include "dialect/rules/options.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>

static int64_t mode_size(Algebra *g, Layout layout, int mode) {
  return cute_layout_size(g, cute_layout_mode(g, layout, mode)).value;
}

static const Tuple *pair_of(Algebra *g, int64_t first, int64_t second) {
  return cute_tuple_pair(g, cute_tuple_leaf(g, cute_int(first)),
                         cute_tuple_leaf(g, cute_int(second)));
}

// The two extents of `shape`, which is (M, N, K), that the operand spans.
static const Tuple *extents_of(Algebra *g, const int *shape, MmaOperand operand) {
  const MmaMode *modes = cute_mma_operands[operand].modes;
  return pair_of(g, shape[modes[0]], shape[modes[1]]);
}

static Layout compose(Algebra *g, Layout a, Layout b) {
  return cute_layout_composition(g, a, cute_tile_of_layout(b));
}

static Layout zipped_divide(Algebra *g, Layout a, const Tuple *tile) {
  return cute_layout_divide(g, a, cute_tile_of_shape(g, tile), GROUP_ZIPPED);
}

// ---- Tiling

typedef struct MmaTiling {
  Mma mma;
  Layout atoms; // from a place along (M, N, K) to the number of the atom there
  int counts[MMA_MODE_COUNT], tile[MMA_MODE_COUNT];
  Layout permutations[MMA_MODE_COUNT];
} MmaTiling;

static Layout read_atoms(Algebra *g, const Value *arrangement, int threads) {
  enum { MOST_THREADS = 1024 };
  Layout atoms = arrangement ? cute_layout_numbering(g, arrangement, "atom")
                             : cute_layout_leaf(g, cute_int(1), cute_int(0));
  int64_t count = cute_layout_size(g, atoms).value;
  if (cute_layout_rank(atoms) > MMA_MODE_COUNT)
    cute_fail(g, "atoms are arranged along (M, N, K), but got %s", cute_layout_text(g, atoms));
  if (count > MOST_THREADS / threads)
    cute_fail(g, "%" PRId64 " atoms of %d threads do not fit a block of at most %d", count, threads,
              MOST_THREADS);
  return cute_layout_pad(g, atoms, MMA_MODE_COUNT);
}

// The atoms cover `covered` elements of the mode at once.
static Layout read_permutation(Algebra *g, const Value *given, MmaMode mode, int covered) {
  Layout none = cute_layout_leaf(g, cute_int(covered), cute_int(1));
  if (!given)
    return none;
  bool is_list = given->tile.kind == TILE_LIST;
  int count = is_list ? given->tile.count : 1;
  const Tile *modes = is_list ? given->tile.modes : &given->tile;
  if (count > MMA_MODE_COUNT || ((int)mode < count && modes[mode].kind == TILE_LIST))
    cute_fail(g, "a permutation has a layout, an extent or _ for each of M, N and K, but got %s",
              cute_tile_text(g, given->tile));
  if (g->error || (int)mode >= count || modes[mode].kind == TILE_UNDERSCORE)
    return none;
  Layout layout =
      cute_layout_numbering(g, cute_value_of_layout(g, modes[mode].layout), "permutation's");
  int64_t size = cute_layout_size(g, layout).value;
  if (size % covered || size / covered > LIMIT_UNROLLED)
    cute_fail(g,
              "the atoms cover %d along %c, so its permutation must have a multiple of that, up to "
              "%d times, but has %" PRId64,
              covered, cute_mma_mode_name(mode), LIMIT_UNROLLED, size);
  return g->error ? none : layout;
}

static Layout tiled_layout(Algebra *g, const MmaTiling *tiling, MmaOperand operand) {
  Mma mma = tiling->mma;
  const MmaMode *modes = cute_mma_operands[operand].modes;
  Layout tile = cute_layout_compact(g, extents_of(g, tiling->tile, operand));
  Layout down = compose(g, cute_layout_mode(g, tile, 0), tiling->permutations[modes[0]]);
  Layout across = compose(g, cute_layout_mode(g, tile, 1), tiling->permutations[modes[1]]);
  // (inside an atom, which atom), and the latter as (among the threads, repeats)
  Layout atoms =
      zipped_divide(g, cute_layout_pair(g, down, across), extents_of(g, mma.shape, operand));
  Layout spread =
      zipped_divide(g, cute_layout_mode(g, atoms, 1), extents_of(g, tiling->counts, operand));
  Layout one = compose(g, cute_layout_mode(g, atoms, 0), mma.family->layout(g, mma, operand));

  // Along the mode that the operand lacks, all atoms have the same elements.
  Layout places[MMA_MODE_COUNT];
  for (int i = 0; i < MMA_MODE_COUNT; i++)
    places[i] = cute_layout_leaf(g, cute_int(tiling->counts[i]), cute_int(0));
  for (int i = 0; i < 2; i++)
    places[modes[i]] = cute_layout_mode(g, cute_layout_mode(g, spread, 0), i);
  Layout by_number = compose(g, cute_layout_list(g, MMA_MODE_COUNT, places),
                             cute_layout_right_inverse(g, tiling->atoms));
  Layout threads =
      cute_layout_coalesce(g, cute_layout_pair(g, cute_layout_mode(g, one, 0), by_number));
  Layout values = cute_layout_mode(g, one, 1);
  if (mode_size(g, spread, 1) > 1)
    values = cute_layout_pair(g, values, cute_layout_mode(g, spread, 1));
  return cute_layout_pair(g, threads, values);
}

void cute_rule_make_tiled_mma(Call *call) {
  Algebra *g = call->g;
  Mma mma = cute_mma_of(call, call->operands[0]);
  MmaTiling tiling = {mma,
                      .atoms = read_atoms(g, cute_call_optional(call, 1), cute_mma_threads(mma))};
  for (MmaMode mode = 0; mode < MMA_MODE_COUNT && !g->error; mode++) {
    tiling.counts[mode] = (int)mode_size(g, tiling.atoms, (int)mode);
    tiling.permutations[mode] = read_permutation(g, cute_call_optional(call, 2), mode,
                                                 tiling.counts[mode] * mma.shape[mode]);
    tiling.tile[mode] = (int)cute_layout_size(g, tiling.permutations[mode]).value;
  }
  if (g->error)
    return;
  Layout layouts[MMA_SCALED_OPERAND_COUNT];
  for (MmaOperand operand = 0; operand < cute_mma_operand_count(mma); operand++)
    layouts[operand] = tiled_layout(g, &tiling, operand);
  int64_t threads = cute_layout_size(g, tiling.atoms).value * cute_mma_threads(mma);
  const Value *tiled = RECORD(g, KIND_TILED_MMA, {"atom", call->operands[0]},
                              {"threads", cute_value_of_int(g, cute_int(threads))},
                              {"tile", cute_mma_shape(g, tiling.tile)});
  cute_call_return(call, cute_mma_with_layouts(g, mma, tiled, layouts));
}

// ---- Partitions

// An operand of a tiled MMA.
typedef struct TiledOperand {
  const Tuple *tile;
  Layout thread_values;
  bool repeats; // whether the values end in the repeats of a permutation
} TiledOperand;

static TiledOperand operand_of(Algebra *g, const Value *mma, MmaOperand operand) {
  const MmaOperandRow *row = &cute_mma_operands[operand];
  Layout layout = cute_record_thread_values(g, mma, row->name);
  const Value *atom = cute_record_field(g, mma, "atom", KIND_MMA_ATOM);
  int64_t atom_values = mode_size(g, cute_record_thread_values(g, atom, row->name), 1);
  const Tuple *tile = cute_record_field(g, mma, "tile", KIND_SHAPE)->tuple;
  const Tuple *rows = cute_tuple_mode(g, tile, (int)row->modes[0]);
  const Tuple *columns = cute_tuple_mode(g, tile, (int)row->modes[1]);
  return (TiledOperand){cute_tuple_mode_sizes(g, cute_tuple_pair(g, rows, columns)), layout,
                        mode_size(g, layout, 1) > atom_values};
}

// Splits a thread's `values` into those of one atom, the repeats down, and the repeats across.
static void split_values(Algebra *g, TiledOperand operand, Layout values, Layout *parts) {
  parts[0] = operand.repeats ? cute_layout_mode(g, values, 0) : values;
  for (int i = 0; i < 2; i++)
    parts[1 + i] = operand.repeats ? cute_layout_mode(g, cute_layout_mode(g, values, 1), i)
                                   : cute_layout_leaf(g, cute_int(1), cute_int(0));
}

static Layout joined(Algebra *g, Layout first, Layout second) {
  return cute_layout_coalesce(g, cute_layout_pair(g, first, second));
}

// The even block of a pair takes only the first half of a tile's rows.
static bool is_even_block(Algebra *g, TiledOperand operand, const Value *thread) {
  Layout threads = cute_layout_coalesce(g, cute_layout_mode(g, operand.thread_values, 0));
  Int half = cute_int(operand.tile->modes[0]->leaf.value / 2);
  return cute_int_is(cute_value_int(g, thread, "the thread"), 0) &&
         cute_layouts_agree(g, threads, cute_layout_leaf(g, cute_int(2), half));
}

static const Value *partition(Call *call, MmaOperand which, const Value *tensor,
                              const Value *thread) {
  Algebra *g = call->g;
  TiledOperand operand = operand_of(g, call->operands[0], which);
  // An MMA takes no predicate, so a ragged tile of shared memory would be read past its end.
  bool is_shared = cute_tensor_has_memory(tensor) && tensor->inner->space == SPACE_SMEM;
  for (int i = 0; i < 2 && is_shared && !g->error; i++) {
    Int extent = cute_tuple_product(g, cute_tuple_mode(g, tensor->layout.shape, i));
    if (cute_int_is(cute_layout_cosize(g, cute_layout_mode(g, tensor->layout, i)), 1) &&
        !cute_int_is(extent, 1))
      continue; // a broadcast has no end
    Int whole = operand.tile->modes[i]->leaf;
    if (i == 0 && is_even_block(g, operand, thread))
      whole.value /= 2;
    cute_require(g, cute_int_is_multiple(g, extent, whole),
                 "mode {} has extent {}, which is no multiple of the MMA's {}", cute_int(i), extent,
                 whole);
  }
  const Value *part = cute_tensor_partition(call, tensor, cute_tile_of_shape(g, operand.tile),
                                            operand.thread_values, thread, false);
  if (!operand.repeats || g->error)
    return part;
  // The first mode is what one instruction takes, so the repeats count among the tiles.
  int rank = cute_layout_rank(part->layout);
  Layout *modes = CUTE_NEW(g->arena, Layout, rank);
  split_values(g, operand, cute_layout_mode(g, part->layout, 0), modes);
  for (int i = 1; i < rank; i++) {
    Layout tiles = cute_layout_mode(g, part->layout, i);
    modes[i] = i <= 2 ? joined(g, modes[i], tiles) : tiles;
  }
  return cute_tensor_view(call, part, cute_layout_list(g, rank, modes), NULL);
}

static void return_partition(Call *call, MmaOperand operand) {
  if (cute_option_flag(call, 3)) {
    if (!cute_mma_of(call, call->operands[0]).scale_block)
      cute_fail(call->g, "the MMA has no scales: make its atom with a 'scale_type'");
    operand += MMA_SCALE_A;
  }
  cute_call_return(call, partition(call, operand, call->operands[1], call->operands[2]));
}

void cute_rule_partition_a(Call *call) { return_partition(call, MMA_A); }
void cute_rule_partition_b(Call *call) { return_partition(call, MMA_B); }
void cute_rule_partition_c(Call *call) { return_partition(call, MMA_C); }

static void return_fragment(Call *call, MmaOperand operand) {
  Algebra *g = call->g;
  Mma mma = cute_mma_of(call, call->operands[0]);
  if (mma.family->spaces[operand] == SPACE_TMEM)
    cute_fail(g, "%s keeps '%s' in tensor memory: see cute.make_tmem_layout", mma.family->name,
              cute_mma_operands[operand].name);
  if (!cute_mma_is_fragment(mma, operand))
    cute_fail(g, "%s reads '%s' from %s: give cute.gemm its partition", mma.family->name,
              cute_mma_operands[operand].name, cute_space_names[mma.family->spaces[operand]]);
  const Value *zero = cute_value_of_int(g, cute_int(0));
  const Value *whole = cute_tensor_make(g, zero, cute_layout_compact(g, call->operands[1]->tuple));
  const Tuple *shape = partition(call, operand, whole, zero)->layout.shape;
  cute_call_return(call,
                   cute_fragment_fresh(call, mma.types[operand], cute_layout_compact(g, shape)));
}

void cute_rule_make_fragment_a(Call *call) { return_fragment(call, MMA_A); }
void cute_rule_make_fragment_b(Call *call) { return_fragment(call, MMA_B); }
void cute_rule_make_fragment_c(Call *call) { return_fragment(call, MMA_C); }

// ---- Copies

// If the copy moves more values than one tile has, it spans several: along M for A, else along N.
static void return_tiled_copy(Call *call, MmaOperand which) {
  Algebra *g = call->g;
  const Value *atom = call->operands[0];
  TiledOperand operand = operand_of(g, call->operands[1], which);
  Layout registers =
      cute_record_thread_values(g, atom, cute_copy_atom_stores(g, atom) ? "src" : "dst");
  if (g->error)
    return;
  int64_t wanted = mode_size(g, registers, 1);
  int64_t count = wanted / cute_gcd(wanted, mode_size(g, operand.thread_values, 1));
  const Tuple *spans = which == MMA_C ? pair_of(g, 1, count) : pair_of(g, count, 1);
  Layout whole = cute_layout_compact(
      g, pair_of(g, operand.tile->modes[0]->leaf.value * spans->modes[0]->leaf.value,
                 operand.tile->modes[1]->leaf.value * spans->modes[1]->leaf.value));
  Layout tiles = zipped_divide(g, whole, operand.tile);
  Layout first = compose(g, cute_layout_mode(g, tiles, 0), operand.thread_values);
  Layout parts[3];
  split_values(g, operand, cute_layout_mode(g, first, 1), parts);
  for (int i = 0; i < 2; i++)
    parts[1 + i] = joined(g, parts[1 + i], cute_layout_mode(g, cute_layout_mode(g, tiles, 1), i));
  Layout values = cute_layout_list(g, 3, parts);
  Layout layout =
      cute_layout_pair(g, cute_layout_mode(g, first, 0), cute_layout_coalesce(g, values));
  const Tuple *repeats = pair_of(g, mode_size(g, values, 1), mode_size(g, values, 2));
  cute_call_return(call,
                   cute_tiled_copy_make(g, atom, layout,
                                        cute_value_of_tuple(g, KIND_SHAPE, whole.shape), repeats));
}

void cute_rule_make_tiled_copy_a(Call *call) { return_tiled_copy(call, MMA_A); }
void cute_rule_make_tiled_copy_b(Call *call) { return_tiled_copy(call, MMA_B); }
void cute_rule_make_tiled_copy_c(Call *call) { return_tiled_copy(call, MMA_C); }

// The first values of C, as many as the copy moves at once, in the corner of the tile that they
// fill.
void cute_rule_make_tiled_copy_c_atom(Call *call) {
  Algebra *g = call->g;
  const Value *atom = call->operands[0];
  TiledOperand operand = operand_of(g, call->operands[1], MMA_C);
  int64_t count = mode_size(g, cute_record_thread_values(g, atom, "src"), 1);
  Layout values = cute_layout_mode(g, operand.thread_values, 1);
  if (count > cute_layout_size(g, values).value)
    cute_fail(g, "the atom moves %" PRId64 " values at once, but a thread has %" PRId64 " of C",
              count, cute_layout_size(g, values).value);
  if (g->error)
    return;
  Layout first = compose(g, values, cute_layout_leaf(g, cute_int(count), cute_int(1)));
  Layout part = cute_layout_pair(g, cute_layout_mode(g, operand.thread_values, 0), first);
  int64_t extents[2];
  bool has_gaps = false;
  for (int i = 0; i < 2; i++) {
    Layout along = compose(g, (Layout){operand.tile, pair_of(g, i == 0, i == 1)}, part);
    extents[i] = cute_layout_cosize(g, along).value;
    has_gaps |= cute_layout_size(g, cute_layout_right_inverse(g, along)).value != extents[i];
  }
  if (g->error)
    return;
  Layout parts[3];
  split_values(g, operand, values, parts);
  int64_t atom_values = cute_layout_size(g, parts[0]).value;
  int64_t atoms = count > atom_values ? count / atom_values : 1;
  int64_t most_down = cute_layout_size(g, parts[1]).value;
  int64_t down = atoms < most_down ? atoms : most_down;
  Cotiling corner =
      has_gaps ? cute_cotile(g, part, cute_layout_compact(g, operand.tile))
               : (Cotiling){cute_value_of_tuple(g, KIND_SHAPE, pair_of(g, extents[0], extents[1])),
                            compose(g, (Layout){operand.tile, pair_of(g, 1, extents[0])}, part)};
  if (!g->error)
    cute_call_return(call, cute_tiled_copy_make(g, atom, corner.thread_values, corner.tile,
                                                pair_of(g, down, atoms / down)));
}
