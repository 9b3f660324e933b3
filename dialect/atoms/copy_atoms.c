// The copy atoms: plain accesses of a fixed width, cp.async, ldmatrix and stmatrix.
#include "dialect/atoms/tmem.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/copy.h"
#include "dialect/rules/record.h"
#include "dialect/rules/registers.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"

#include <inttypes.h>
#include <string.h>

typedef struct AtomRow AtomRow;
typedef struct Atom {
  const AtomRow *row;
  Element element;
  int bits;          // that one thread's registers hold, or that one thread moves; 0 for any number
  const char *cache; // NULL without a hint
} Atom;

typedef enum Family { PLAIN, ASYNC, MATRIX } Family;

struct AtomRow {
  const char *name;
  Family family;
  const char *instruction;
  Space from, to;
  const char *variant; // of a matrix copy: ".trans" or ""
};

static const AtomRow rows[] = {
    {"universal", PLAIN, NULL, SPACE_GENERIC, SPACE_GENERIC, ""},
    {"cp_async", ASYNC, "cp.async", SPACE_GMEM, SPACE_SMEM, ""},
    {"cp_async_zfill", ASYNC, "cp.async.zfill", SPACE_GMEM, SPACE_SMEM, ""},
    {"ldmatrix", MATRIX, "ldmatrix", SPACE_SMEM, SPACE_RMEM, ""},
    {"ldmatrix_trans", MATRIX, "ldmatrix", SPACE_SMEM, SPACE_RMEM, ".trans"},
    {"stmatrix", MATRIX, "stmatrix", SPACE_RMEM, SPACE_SMEM, ""},
    {"stmatrix_trans", MATRIX, "stmatrix", SPACE_RMEM, SPACE_SMEM, ".trans"},
};

enum { ROW_COUNT = sizeof rows / sizeof *rows, WIDEST = 128 };

// Blackwell's matrix copies that transpose bytes. Its ldmatrix moves two of stmatrix's matrices as
// one.
static bool turns_bytes(const AtomRow *row, Element element) {
  return *row->variant && cute_elements[element].bits == 8;
}

static bool loads_squares(const AtomRow *row, Element element) {
  return turns_bytes(row, element) && row->to == SPACE_RMEM;
}

static const InstructionRow *instruction_of(Call *call, Atom atom) {
  const char *suffix = turns_bytes(atom.row, atom.element) ? ".b8" : "";
  return cute_instruction_find(
      call, cute_arena_format(call->g->arena, "%s%s", atom.row->instruction, suffix));
}

static Atom make_atom(Algebra *g, const char *name, Element element, int64_t bits) {
  const char *names = "";
  const AtomRow *row = rows;
  for (; row < rows + ROW_COUNT && strcmp(row->name, name) != 0; row++)
    names = cute_arena_format(g->arena, "%s%s%s", names, *names ? ", " : "", row->name);
  int least = cute_elements[element].bits < 8 ? 8 : cute_elements[element].bits;
  if (row == rows + ROW_COUNT)
    cute_fail(g, "there is no copy atom '%s'; there are %s", name, names);
  else if (row->family != PLAIN && least < 32)
    least = loads_squares(row, element) ? 64 : 32;
  if (!g->error && (bits || row->family != PLAIN) &&
      (bits < least || bits > WIDEST || (bits & (bits - 1))))
    cute_fail(g, "%s moves a power of two from %d to %d bits of %s, but got %" PRId64, name, least,
              WIDEST, cute_elements[element].name, bits);
  if (!g->error && row->family == MATRIX && !turns_bytes(row, element) &&
      (*row->variant ? cute_elements[element].bits != 16 : cute_elements[element].bits > 32))
    cute_fail(g, "%s moves elements of %s bits, but got %s", name,
              *row->variant ? "8 or 16" : "at most 32", cute_elements[element].name);
  if (!g->error && row->family == MATRIX && element == ELEMENT_BOOL)
    cute_fail(g, "%s moves whole registers, and i1 is not packed in those: recast it to i8", name);
  return g->error ? (Atom){rows, ELEMENT_I32, 32, NULL} : (Atom){row, element, (int)bits, NULL};
}

static Atom with_cache(Algebra *g, Atom atom, const Value *cache) {
  static const char *const hints[][6] = {
      [PLAIN] = {"evict_normal", "evict_first", "evict_last", "evict_unchanged", "no_allocate"},
      [ASYNC] = {"always", "global"},
      [MATRIX] = {NULL}};
  const char *names = "";
  for (const char *const *hint = hints[atom.row->family]; cache && *hint; hint++) {
    if (cache->kind == KIND_STRING && strcmp(*hint, cache->text) == 0)
      atom.cache = *hint;
    names = cute_arena_format(g->arena, "%s%s%s", names, *names ? ", " : "", *hint);
  }
  if (cache && !atom.cache)
    cute_fail(g, "%s has no cache hint %s; it has %s", atom.row->name,
              cache->kind == KIND_STRING ? cache->text : cute_type_text(g, cache),
              *names ? names : "none");
  else if (cache && strcmp(atom.cache, "global") == 0 && atom.bits != WIDEST)
    cute_fail(g, "only a copy of %d bits can go past the L1 cache, but this has %d", WIDEST,
              atom.bits);
  return atom;
}

static int unit_of(Atom atom) {
  return atom.bits ? atom.bits / cute_elements[atom.element].bits : 1;
}

static Atom atom_of(Algebra *g, const Value *record) {
  if (cute_is_tmem_atom(record))
    cute_fail(g, "an atom of tensor memory is tiled by cute.make_tmem_copy");
  if (cute_value_field(record, "map"))
    cute_fail(g, "a TMA atom goes with cute.tma_load and cute.tma_store, or cute.tma_copy");
  const Value *bits = cute_record_field(g, record, "bits", KIND_INT_TUPLE);
  Atom atom = make_atom(g, cute_record_field(g, record, "name", KIND_STRING)->text,
                        cute_record_field(g, record, "element", KIND_TYPE)->element,
                        cute_value_static_int(g, bits, "the number of bits"));
  return with_cache(g, atom, cute_value_field(record, "cache"));
}

bool cute_copy_atom_stores(Algebra *g, const Value *atom) {
  return atom_of(g, atom).row->from == SPACE_RMEM;
}

// A matrix is 8 rows of 16 bytes. Eight threads name its rows, and in registers each thread holds
// 32 bits of it: four threads to a row, or when transposed to a column.
static void matrix_layouts(Algebra *g, Atom atom, Layout *memory, Layout *registers) {
  int row = WIDEST / cute_elements[atom.element].bits;
  int count = atom.bits / 32;
  *memory = cute_layout_spelled(g, "((%d,%d),%d):((%d,0),1)", 8 * count, 4 / count, row, row);
  if (loads_squares(atom.row, atom.element))
    *registers = cute_layout_spelled(g, "((4,8),(4,2,%d)):((64,1),(16,8,256))", count / 2);
  else if (turns_bytes(atom.row, atom.element))
    *registers = cute_layout_spelled(g, "((4,8),(2,2,%d)):((32,1),(16,8,128))", count);
  else if (*atom.row->variant)
    *registers = cute_layout_spelled(g, "((4,8),(2,%d)):((16,1),(8,64))", count);
  else
    *registers =
        cute_layout_spelled(g, "(32,(%d,%d)):(%d,(1,%d))", row / 4, count, row / 4, 8 * row);
}

void cute_rule_make_copy_atom(Call *call) {
  Algebra *g = call->g;
  const Value *bits = cute_call_optional(call, 2);
  Atom atom = make_atom(g, call->operands[0]->text, call->operands[1]->element,
                        bits ? cute_value_static_int(g, bits, "the number of bits") : WIDEST);
  const Value *cache = cute_call_optional(call, 3);
  atom = with_cache(g, atom, cache);
  if (atom.row->instruction)
    instruction_of(call, atom);
  Layout src = cute_layout_spelled(g, "(1,%d):(0,1)", unit_of(atom));
  Layout dst = src;
  if (atom.row->family == MATRIX)
    matrix_layouts(g, atom, atom.row->to == SPACE_RMEM ? &src : &dst,
                   atom.row->to == SPACE_RMEM ? &dst : &src);
  Field fields[] = {{"name", cute_value_of_string(g, atom.row->name)},
                    {"element", cute_value_of_type(g, atom.element)},
                    {"bits", cute_value_of_int(g, cute_int(atom.bits))},
                    {"src", cute_value_of_layout(g, src)},
                    {"dst", cute_value_of_layout(g, dst)},
                    {"cache", cache}};
  int count = (int)(sizeof fields / sizeof *fields) - !cache;
  cute_call_return(call, cute_record_make(g, KIND_COPY_ATOM, count, fields));
}

// ---- Copying

// `bits` at a time, the tensor must lie in aligned runs.
static void check_side(Algebra *g, Atom atom, const Value *tensor, const char *name, Space space,
                       int bits) {
  const Value *pointer = tensor->inner;
  // On the simulator a CPU tensor stands for global memory.
  Space actual = pointer->space == SPACE_GENERIC ? SPACE_GMEM : pointer->space;
  if (pointer->element != atom.element)
    cute_fail(g, "the atom moves %s, but '%s' holds %s", cute_elements[atom.element].name, name,
              cute_elements[pointer->element].name);
  if (space != SPACE_GENERIC && actual != space)
    cute_fail(g, "%s needs '%s' in %s, but it is in %s", atom.row->name, name,
              cute_space_names[space], cute_space_names[pointer->space]);
  if (!bits)
    return;
  int element_bits = cute_elements[atom.element].bits;
  int size = cute_tensor_static_size(g, tensor, name);
  if (!g->error && size * element_bits % bits)
    cute_fail(g, "the atom takes %d elements of '%s' at once, but it has %d", bits / element_bits,
              name, size);
  const char *obstacle;
  int64_t widest = cute_tensor_vector_width(g, tensor, true, &obstacle) * element_bits;
  if (actual != SPACE_RMEM && widest < bits)
    cute_fail(g,
              "a %d-bit copy needs runs of %d bytes with that alignment in '%s', but %s. It is %s, "
              "and the widest legal copy is %" PRId64 " bits",
              bits, bits / 8, name, obstacle, cute_type_text(g, tensor), widest);
}

// Where element `index` of the tensor is, as the instruction wants it.
static MlirValue address_of(Call *call, const Value *tensor, int index) {
  Builder *b = call->ir;
  Access access = cute_element_access(call, tensor, cute_tuple_leaf(call->g, cute_int(index)));
  MlirValue address = cute_ssa(cute_pointer_locate(call, tensor->inner, access.shift)->handle);
  if (tensor->inner->space != SPACE_GENERIC)
    return address;
  return cute_build_unary(b, "llvm.addrspacecast", address, cute_pointer_type(b, SPACE_GMEM));
}

// The bytes that are inside the predicate, which must come first.
static Int leading_bytes(Algebra *g, const Int *mask, int count, int bytes) {
  Int total = cute_int_select(g, mask[0], cute_int(bytes), cute_int(0));
  for (int i = 1; i < count; i++) {
    if (g->emitter->check)
      cute_require(
          g, cute_bool_or(g, mask[i - 1], cute_bool_not(g, mask[i])),
          "cp_async_zfill can leave out only the end of a vector, but element {} of one is "
          "inside the predicate and its predecessor is not",
          cute_int(i));
    total = cute_int_select(g, mask[i], cute_int((int64_t)bytes * (i + 1)), total);
  }
  return total;
}

static void copy_async(Call *call, Atom atom, Copy copy, const InstructionRow *instruction) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  int bits = cute_elements[atom.element].bits;
  int unit = atom.bits / bits;
  const Int *mask = cute_predicate_mask(call, copy.predicate, copy.src, unit);
  bool fills = strcmp(instruction->name, "cp.async.zfill") == 0;
  int size = b ? cute_tensor_static_size(g, copy.src, "src") : 0;
  for (int i = 0; i < size && !g->error; i += unit) {
    Int on = mask ? mask[i] : cute_int(true);
    bool uniform = true;
    for (int lane = 1; mask && lane < unit; lane++)
      uniform &= mask[i + lane].handle == on.handle;
    if (!uniform && (!fills || bits < 8))
      cute_fail(g,
                "%s moves %d elements under one truth value, but the predicate %s may differ "
                "among them; give it one entry for each instruction, or let cute.in_bounds know "
                "that the extent is a multiple of %d",
                atom.row->name, unit, cute_layout_text(g, copy.predicate->layout), unit);
    MlirValue operands[3] = {address_of(call, copy.dst, i)};
    operands[1] = address_of(call, copy.src, i);
    if (fills)
      on = uniform ? leading_bytes(g, &on, 1, atom.bits / 8)
                   : leading_bytes(g, mask + i, unit, bits / 8);
    operands[2] = cute_build_leaf(b, on, fills ? 32 : 1);
    // Only 16 bytes can go past the L1 cache.
    bool bypasses = atom.cache ? strcmp(atom.cache, "global") == 0 : atom.bits == WIDEST;
    const char *cache = bypasses ? "cg" : "ca";
    const char *bytes = cute_arena_format(g->arena, "%d", atom.bits / 8);
    cute_build_instruction(
        b, instruction, (Ptx){.pieces = {cache, bytes}, .operands = operands, .operand_count = 3});
  }
}

static void copy_matrices(Call *call, Atom atom, Copy copy, const InstructionRow *instruction) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  bool loads = atom.row->to == SPACE_RMEM;
  const Value *memory = loads ? copy.src : copy.dst;
  const Value *fragment = loads ? copy.dst : copy.src;
  int row = WIDEST / cute_elements[atom.element].bits;
  int count = atom.bits / 32;
  int instructions = cute_tensor_static_size(g, memory, "shared memory") / row;
  int size = cute_tensor_static_size(g, fragment, "the fragment");
  if (size != instructions * count * row / 4)
    cute_fail(g, "%d instructions move %d elements for each thread, but the fragment has %d",
              instructions, instructions * count * row / 4, size);
  if (copy.predicate)
    cute_fail(g, "%s is for a whole warp, and takes no predicate", atom.row->name);
  cute_require_threads(call, atom.row->name, 32, false);
  if (!b || g->error)
    return;
  MlirValue *words = loads ? CUTE_NEW(g->arena, MlirValue, instructions * count)
                           : cute_fragment_words(call, fragment, false).items;
  MlirType word = cute_int_type(b, 32);
  for (int i = 0; i < instructions; i++) {
    MlirValue operands[5] = {address_of(call, memory, i * row)};
    for (int j = 0; j < count && !loads; j++)
      operands[1 + j] = words[i * count + j];
    Ptx ptx = {{cute_arena_format(g->arena, "%d", count >> loads_squares(atom.row, atom.element)),
                atom.row->variant, cute_ptx_operands(g, !loads, count),
                cute_ptx_operands(g, count, 1)},
               .result_count = loads ? count : 0,
               .results = (MlirType[]){word, word, word, word},
               .operand_count = loads ? 1 : 1 + count,
               .operands = operands};
    const MlirValue *results = cute_build_instruction(b, instruction, ptx);
    for (int j = 0; j < count && loads; j++)
      words[i * count + j] = results[j];
  }
  if (loads)
    cute_fragment_set_words(call, fragment, words, false);
}

void cute_copy_with_atom(Call *call, Copy copy) {
  Algebra *g = call->g;
  Atom atom = atom_of(g, copy.atom);
  const AtomRow *row = atom.row;
  bool is_matrix = row->family == MATRIX;
  check_side(g, atom, copy.src, "src", row->from,
             is_matrix && row->from == SPACE_SMEM ? WIDEST : atom.bits);
  check_side(g, atom, copy.dst, "dst", row->to,
             is_matrix && row->to == SPACE_SMEM ? WIDEST : atom.bits);
  if (!is_matrix)
    cute_require_same_extents(g, copy.src->layout.shape, "src", copy.dst->layout.shape, "dst");
  if (row->family != PLAIN && call->ir && !call->ir->in_kernel)
    cute_fail(g, "%s belongs in a kernel, but this is host code", row->name);
  if (g->error)
    return;
  if (row->family == PLAIN)
    cute_copy_plain(call, copy, atom.bits / 8, atom.cache);
  else
    (is_matrix ? copy_matrices : copy_async)(call, atom, copy, instruction_of(call, atom));
}

void cute_rule_cp_async_commit(Call *call) {
  cute_instruction_plain(call, "cp.async.commit_group");
}

void cute_rule_cp_async_wait(Call *call) {
  cute_instruction_with_count(call, "cp.async.wait_group", cute_call_optional(call, 0));
}
