// The MMA atoms, and their tiling over a block's threads.
#include "dialect/atoms/mma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/copy.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <string.h>

static const char *const family_names[] = {"fma", "mma_sync", "wgmma", "wgmma_rs"};
enum { FAMILY_COUNT = sizeof family_names / sizeof *family_names };

// What the tensor cores multiply. Types of one group may be mixed.
typedef struct InputRow {
  const char *ptx;
  int group;
  Element accumulator;
  bool also_f16;           // it may accumulate in f16
  const char *sync_target; // the first with mma.sync for it
} InputRow;

static const InputRow inputs[ELEMENT_COUNT] = {
    [ELEMENT_F16] = {"f16", 1, ELEMENT_F32, true, "sm_80"},
    [ELEMENT_BF16] = {"bf16", 2, ELEMENT_F32, false, "sm_80"},
    [ELEMENT_F32] = {"tf32", 3, ELEMENT_F32, false, "sm_80"},
    [ELEMENT_I8] = {"s8", 4, ELEMENT_I32, false, "sm_80"},
    [ELEMENT_U8] = {"u8", 4, ELEMENT_I32, false, "sm_80"},
    [ELEMENT_F8E4M3] = {"e4m3", 5, ELEMENT_F32, false, "sm_89"},
    [ELEMENT_F8E5M2] = {"e5m2", 5, ELEMENT_F32, false, "sm_89"},
};

const char *cute_mma_type_name(Element element) { return inputs[element].ptx; }

static void check_tensor_core_types(Call *call, Mma mma) {
  Algebra *g = call->g;
  const InputRow *input = &inputs[mma.a];
  const char *name = family_names[mma.family];
  const char *type = cute_elements[mma.a].name;
  if (!input->ptx || (mma.family != MMA_SYNC && input->accumulator == ELEMENT_I32))
    cute_fail(g, "%s multiplies f16, bf16, f32 (as tf32)%s and FP8, but got %s", name,
              mma.family == MMA_SYNC ? ", i8, ui8" : "", type);
  else if (inputs[mma.b].group != input->group)
    cute_fail(g, "%s cannot multiply %s by %s", name, type, cute_elements[mma.b].name);
  else if (mma.c != input->accumulator && !(input->also_f16 && mma.c == ELEMENT_F16))
    cute_fail(g, "%s accumulates %s in %s%s, but got %s", name, type,
              cute_elements[input->accumulator].name, input->also_f16 ? " or f16" : "",
              cute_elements[mma.c].name);
  else
    cute_require_target(call, mma.family == MMA_SYNC ? input->sync_target : "sm_90a",
                        cute_arena_format(g->arena, "%s on %s", name, type));
}

// `n` is 0 for the family's default.
static Mma make_mma(Call *call, const char *name, Element a, Element b, Element c, int64_t n) {
  enum { K_BITS = 256, WIDEST = 256 };
  Algebra *g = call->g;
  Mma mma = {MMA_FMA, a, b, c, 1, 1, 1, 1};
  int family = 0;
  while (family < FAMILY_COUNT && strcmp(family_names[family], name) != 0)
    family++;
  if (family == FAMILY_COUNT)
    cute_fail(g, "there is no MMA atom '%s'; there are fma, mma_sync, wgmma and wgmma_rs", name);
  else if (family == MMA_SYNC)
    mma = (Mma){MMA_SYNC, a, b, c, 16, 8, K_BITS / cute_elements[a].bits, 32};
  else if (family != MMA_FMA)
    mma = (Mma){
        (MmaFamily)family, a, b, c, 64, n ? (int)n : WIDEST, K_BITS / cute_elements[a].bits, 128};
  if (mma.family >= MMA_WGMMA && (n < 0 || n > WIDEST || n % 8))
    cute_fail(g, "wgmma's N is a multiple of 8 up to %d, but got %" PRId64, WIDEST, n);
  else if (n && n != mma.n)
    cute_fail(g, "the N of %s is %d, but got %" PRId64, name, mma.n, n);
  if (mma.family != MMA_FMA)
    check_tensor_core_types(call, mma);
  else if (c == ELEMENT_BOOL ||
           (cute_elements[c].number == NUMBER_FLOAT && cute_elements[c].bits < 16))
    cute_fail(g, "fma cannot accumulate in %s", cute_elements[c].name);
  return g->error ? (Mma){MMA_FMA, ELEMENT_F32, ELEMENT_F32, ELEMENT_F32, 1, 1, 1, 1} : mma;
}

Mma cute_mma_of(Call *call, const Value *record) {
  Algebra *g = call->g;
  if (record->kind == KIND_TILED_MMA)
    record = cute_record_field(g, record, "atom", KIND_MMA_ATOM);
  return make_mma(call, cute_record_field(g, record, "name", KIND_STRING)->text,
                  cute_record_field(g, record, "a_type", KIND_TYPE)->element,
                  cute_record_field(g, record, "b_type", KIND_TYPE)->element,
                  cute_record_field(g, record, "c_type", KIND_TYPE)->element,
                  cute_record_int(g, record, "n"));
}

// A warp holds 16 rows. Four threads share a row, each with one word of adjacent columns in A and
// B, and two columns in C. What wgmma reads from shared memory, all its threads share.
static void atom_layouts(Algebra *g, Mma mma, Layout *layouts) {
  int m = mma.m;
  int word = mma.k / 8;
  const char *warps = mma.threads > 32 ? ",4" : "";
  const char *rows = mma.threads > 32 ? ",16" : "";
  if (mma.family == MMA_FMA) {
    layouts[0] = layouts[1] = layouts[2] = cute_layout_spelled(g, "(1,1):(0,0)");
    return;
  }
  layouts[0] = cute_layout_spelled(g, "((4,8%s),(%d,2,2)):((%d,1%s),(%d,8,%d))", warps, word,
                                   m * word, rows, m, 4 * m * word);
  if (mma.family == MMA_WGMMA)
    layouts[0] = cute_layout_spelled(g, "(128,(%d,%d)):(0,(1,%d))", m, mma.k, m);
  if (mma.family == MMA_SYNC) {
    layouts[1] =
        cute_layout_spelled(g, "((4,8),(%d,2)):((%d,1),(8,%d))", word, 8 * word, 32 * word);
    layouts[2] = cute_layout_spelled(g, "((4,8),(2,2)):((32,1),(16,8))");
  } else {
    layouts[1] = cute_layout_spelled(g, "(128,(%d,%d)):(0,(1,%d))", mma.n, mma.k, mma.n);
    layouts[2] = cute_layout_spelled(g, "((4,8,4),(2,2,%d)):((128,1,16),(64,8,512))", mma.n / 8);
  }
}

static const Value *shape_of(Algebra *g, const int64_t *extents) {
  const Tuple *modes[3];
  for (int i = 0; i < 3; i++)
    modes[i] = cute_tuple_leaf(g, cute_int(extents[i]));
  return cute_value_of_tuple(g, KIND_SHAPE, cute_tuple_list(g, 3, modes));
}

void cute_rule_make_mma_atom(Call *call) {
  Algebra *g = call->g;
  const char *name = call->operands[0]->text;
  Element a = call->operands[1]->element;
  const Value *accumulator = cute_call_optional(call, 2);
  const Value *n = cute_call_optional(call, 3);
  const Value *b = cute_call_optional(call, 4);
  Element usual = inputs[a].ptx ? inputs[a].accumulator : a;
  int64_t width = n ? cute_value_static_int(g, n, "N") : 0;
  if (n && width < 1)
    cute_fail(g, "N must be positive, but is %" PRId64, width);
  Mma mma = make_mma(call, name, a, b ? b->element : a, accumulator ? accumulator->element : usual,
                     width);
  Layout layouts[3];
  atom_layouts(g, mma, layouts);
  cute_call_return(
      call,
      RECORD(g, KIND_MMA_ATOM, {"name", cute_value_of_string(g, name)},
             {"a_type", cute_value_of_type(g, mma.a)}, {"b_type", cute_value_of_type(g, mma.b)},
             {"c_type", cute_value_of_type(g, mma.c)}, {"n", cute_value_of_int(g, cute_int(mma.n))},
             {"threads", cute_value_of_int(g, cute_int(mma.threads))},
             {"tile", shape_of(g, (int64_t[]){mma.m, mma.n, mma.k})},
             {"a", cute_value_of_layout(g, layouts[0])}, {"b", cute_value_of_layout(g, layouts[1])},
             {"c", cute_value_of_layout(g, layouts[2])}));
}

// ---- Tiled MMAs

// Which two of M, N and K an operand spans.
typedef struct OperandModes {
  const char *name;
  int rows, columns;
} OperandModes;

static const OperandModes operand_modes[] = {{"a", 0, 2}, {"b", 1, 2}, {"c", 0, 1}};

// `layout` points into a tile of (rows, columns). The same, in the corner of one with more rows.
static Layout embed(Algebra *g, Layout layout, int64_t rows, int64_t columns, int64_t more_rows) {
  Layout corner =
      cute_layout_spelled(g, "(%" PRId64 ",%" PRId64 "):(1,%" PRId64 ")", rows, columns, more_rows);
  return cute_layout_composition(g, corner, cute_tile_of_layout(layout));
}

void cute_rule_make_tiled_mma(Call *call) {
  enum { MOST_THREADS = 1024 };
  Algebra *g = call->g;
  Mma mma = cute_mma_of(call, call->operands[0]);
  const Value *arrangement = cute_call_optional(call, 1);
  Layout atoms = arrangement ? cute_layout_numbering(g, arrangement, "atom")
                             : cute_layout_spelled(g, "(1,1):(0,0)");
  int64_t count = cute_layout_size(g, atoms).value;
  if (cute_layout_rank(atoms) != 2)
    cute_fail(g, "atoms are arranged along (M, N), but got %s", cute_layout_text(g, atoms));
  if (count > MOST_THREADS / mma.threads)
    cute_fail(g, "%" PRId64 " atoms of %d threads do not fit a block of at most %d", count,
              mma.threads, MOST_THREADS);
  if (g->error)
    return;
  const Tuple *counts = cute_tuple_mode_sizes(g, atoms.shape);
  int64_t atom[] = {mma.m, mma.n, mma.k};
  int64_t tile[] = {mma.m * counts->modes[0]->leaf.value, mma.n * counts->modes[1]->leaf.value,
                    mma.k};
  Layout layouts[3];
  atom_layouts(g, mma, layouts);
  for (int i = 0; i < 3; i++) {
    int rows = operand_modes[i].rows;
    int columns = operand_modes[i].columns;
    int64_t steps[3] = {0};
    steps[rows] = atom[rows];
    steps[columns] = atom[columns] * tile[rows];
    Layout places = {counts, cute_tuple_pair(g, cute_tuple_leaf(g, cute_int(steps[0])),
                                             cute_tuple_leaf(g, cute_int(steps[1])))};
    Layout by_index = cute_layout_composition(
        g, places, cute_tile_of_layout(cute_layout_right_inverse(g, atoms)));
    Layout one = embed(g, layouts[i], atom[rows], atom[columns], tile[rows]);
    Layout threads =
        cute_layout_coalesce(g, cute_layout_pair(g, cute_layout_mode(g, one, 0), by_index));
    layouts[i] = cute_layout_pair(g, threads, cute_layout_mode(g, one, 1));
  }
  cute_call_return(call,
                   RECORD(g, KIND_TILED_MMA, {"atom", call->operands[0]},
                          {"threads", cute_value_of_int(g, cute_int(count * mma.threads))},
                          {"tile", shape_of(g, tile)}, {"a", cute_value_of_layout(g, layouts[0])},
                          {"b", cute_value_of_layout(g, layouts[1])},
                          {"c", cute_value_of_layout(g, layouts[2])}));
}

static const Tuple *operand_tile(Algebra *g, const Value *mma, int operand) {
  const Tuple *tile = cute_record_field(g, mma, "tile", KIND_SHAPE)->tuple;
  const Tuple *rows = cute_tuple_mode(g, tile, operand_modes[operand].rows);
  return cute_tuple_mode_sizes(
      g, cute_tuple_pair(g, rows, cute_tuple_mode(g, tile, operand_modes[operand].columns)));
}

static const Value *partition(Call *call, int operand, const Value *tensor, const Value *thread) {
  Algebra *g = call->g;
  const Value *mma = call->operands[0];
  const Tuple *tile = operand_tile(g, mma, operand);
  // An MMA takes no predicate, so a ragged tile of shared memory would be read past its end.
  bool is_shared = cute_tensor_has_memory(tensor) && tensor->inner->space == SPACE_SMEM;
  for (int i = 0; i < 2 && is_shared && !g->error; i++) {
    Int extent = cute_tuple_product(g, cute_tuple_mode(g, tensor->layout.shape, i));
    cute_require(g, cute_int_is_multiple(g, extent, tile->modes[i]->leaf),
                 "mode {} has extent {}, which is no multiple of the MMA's {}", cute_int(i), extent,
                 tile->modes[i]->leaf);
  }
  return cute_tensor_partition(
      call, tensor, tile, cute_record_thread_values(g, mma, operand_modes[operand].name), thread);
}

static void return_partition(Call *call, int operand) {
  cute_call_return(call, partition(call, operand, call->operands[1], call->operands[2]));
}

void cute_rule_partition_a(Call *call) { return_partition(call, 0); }
void cute_rule_partition_b(Call *call) { return_partition(call, 1); }
void cute_rule_partition_c(Call *call) { return_partition(call, 2); }

static void return_fragment(Call *call, int operand) {
  Algebra *g = call->g;
  Mma mma = cute_mma_of(call, call->operands[0]);
  if ((operand == 0 && mma.family == MMA_WGMMA) || (operand == 1 && mma.family >= MMA_WGMMA))
    cute_fail(g, "%s reads '%s' from shared memory: give cute.gemm its partition",
              family_names[mma.family], operand_modes[operand].name);
  const Value *zero = cute_value_of_int(g, cute_int(0));
  const Value *whole = cute_tensor_make(g, zero, cute_layout_compact(g, call->operands[1]->tuple));
  const Tuple *shape = partition(call, operand, whole, zero)->layout.shape;
  Element elements[] = {mma.a, mma.b, mma.c};
  cute_call_return(call,
                   cute_fragment_fresh(call, elements[operand], cute_layout_compact(g, shape)));
}

void cute_rule_make_fragment_a(Call *call) { return_fragment(call, 0); }
void cute_rule_make_fragment_b(Call *call) { return_fragment(call, 1); }
void cute_rule_make_fragment_c(Call *call) { return_fragment(call, 2); }

// If the copy moves more values than one MMA has, it spans several: along M for A, else along N.
static void return_tiled_copy(Call *call, int operand) {
  Algebra *g = call->g;
  const Value *atom = call->operands[0];
  const Value *mma = call->operands[1];
  Layout layout = cute_record_thread_values(g, mma, operand_modes[operand].name);
  Layout registers =
      cute_record_thread_values(g, atom, cute_copy_atom_stores(g, atom) ? "src" : "dst");
  const Tuple *tile = operand_tile(g, mma, operand);
  if (g->error)
    return;
  int64_t wanted = cute_layout_size(g, cute_layout_mode(g, registers, 1)).value;
  int64_t count =
      wanted / cute_gcd(wanted, cute_layout_size(g, cute_layout_mode(g, layout, 1)).value);
  int64_t rows = tile->modes[0]->leaf.value;
  int64_t columns = tile->modes[1]->leaf.value;
  int64_t down = operand == 2 ? 1 : count;
  Layout repeats = cute_layout_spelled(g, "(%" PRId64 ",%" PRId64 "):(0,0)", down, count / down);
  layout = embed(g, layout, rows, columns, rows * down);
  Layout again =
      cute_layout_leaf(g, cute_int(count), cute_int(operand == 2 ? rows * columns : rows));
  Layout values =
      cute_layout_coalesce(g, cute_layout_pair(g, cute_layout_mode(g, layout, 1), again));
  tile = cute_tuple_pair(g, cute_tuple_leaf(g, cute_int(rows * down)),
                         cute_tuple_leaf(g, cute_int(columns * (count / down))));
  cute_call_return(call, cute_tiled_copy_make(
                             g, atom, cute_layout_pair(g, cute_layout_mode(g, layout, 0), values),
                             tile, repeats.shape));
}

void cute_rule_make_tiled_copy_a(Call *call) { return_tiled_copy(call, 0); }
void cute_rule_make_tiled_copy_b(Call *call) { return_tiled_copy(call, 1); }
void cute_rule_make_tiled_copy_c(Call *call) { return_tiled_copy(call, 2); }
