// cute.copy with an atom of tensor memory.
#include "dialect/atoms/descriptor.h"
#include "dialect/atoms/tensor_core.h"
#include "dialect/atoms/tmem.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/options.h"
#include "dialect/rules/record.h"
#include "dialect/rules/registers.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"

#include <inttypes.h>
#include <string.h>

static void check_side(Algebra *g, TmemAtom atom, const Value *tensor, const char *name,
                       Space space) {
  const Value *pointer = tensor->inner;
  int bits = cute_elements[atom.element].bits;
  if (pointer->space != space || cute_elements[pointer->element].bits != bits ||
      !cute_layout_is_static(tensor->layout))
    cute_fail(g,
              "the atom needs '%s' in %s, with %d-bit elements and a static layout, but it is %s",
              name, cute_space_names[space], bits, cute_type_text(g, tensor));
}

// The tensor as (the elements of one instruction, which instruction).
static Layout by_instruction(Algebra *g, const Value *tensor, Int count) {
  Tile one = cute_tile_of_layout(cute_layout_leaf(g, count, cute_int(1)));
  return cute_layout_divide(g, cute_layout_coalesce(g, tensor->layout), one, GROUP_LOGICAL);
}

// Gives the number of instructions.
static int check_cells(Algebra *g, TmemAtom atom, const Value *tensor, const char *name) {
  check_side(g, atom, tensor, name, SPACE_TMEM);
  if (g->error)
    return 0;
  Layout cells = cute_tmem_atom_cells(g, atom, true);
  Int count = cute_layout_size(g, cells);
  int64_t size = cute_layout_size(g, tensor->layout).value;
  if (size % count.value || size / count.value > LIMIT_UNROLLED ||
      !cute_layouts_agree(g, cute_layout_mode(g, by_instruction(g, tensor, count), 0), cells)) {
    g->error = NULL;
    cute_fail(g,
              "each instruction moves the cells %s, but '%s' has the layout %s; take its "
              "partition by cute.make_tmem_copy",
              cute_layout_text(g, cells), name, cute_layout_text(g, tensor->layout));
  }
  if (tensor->inner->alignment < 4)
    cute_fail(g, "'%s' must start a column, but is %s", name, cute_type_text(g, tensor));
  return g->error ? 0 : (int)(size / count.value);
}

// What a load makes of each instruction's values besides.
typedef struct LoadReduction {
  const Value *fragment; // or NULL
  const char *form;      // such as ".max.abs.f32"
} LoadReduction;

static void copy_registers(Call *call, TmemAtom atom, Copy copy, LoadReduction reduction) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  bool loads = atom.action == TMEM_LOAD;
  const Value *memory = loads ? copy.src : copy.dst, *fragment = loads ? copy.dst : copy.src;
  int instructions = check_cells(g, atom, memory, loads ? "src" : "dst");
  check_side(g, atom, fragment, loads ? "dst" : "src", SPACE_RMEM);
  int count = atom.shape->lanes * atom.shape->columns * atom.repeats / 32;
  int elements = count * cute_tmem_per_column(atom.element);
  int size = cute_tensor_static_size(g, fragment, "the fragment");
  if (size != instructions * elements)
    cute_fail(g, "%d instructions move %d elements for each thread, but the fragment has %d",
              instructions, instructions * elements, size);
  bool reduces = reduction.fragment;
  if (reduces && cute_tensor_static_size(g, reduction.fragment, "'reduced'") != instructions)
    cute_fail(g, "'reduced' needs an element for each of %d instructions, but is %s", instructions,
              cute_type_text(g, reduction.fragment));
  cute_require_threads(call, "a copy of tensor memory", 32, false);
  const InstructionRow *row = cute_instruction_find(call, reduces ? "tcgen05.ld.red"
                                                          : loads ? "tcgen05.ld"
                                                                  : "tcgen05.st");
  if (!cute_tensor_core_writes(call))
    return;
  MlirValue *words = loads ? CUTE_NEW(g->arena, MlirValue, instructions * count)
                           : cute_fragment_words(call, fragment, false).items;
  MlirValue *reduced = CUTE_NEW(g->arena, MlirValue, instructions);
  MlirType *types = CUTE_NEW(g->arena, MlirType, count + 1);
  MlirValue *operands = CUTE_NEW(g->arena, MlirValue, 1 + count);
  for (int i = 0; i <= count; i++)
    types[i] = cute_int_type(b, 32);
  const char *form = cute_arena_format(g->arena, "%s.x%d%s", atom.shape->name, atom.repeats,
                                       reduces           ? reduction.form
                                       : !atom.is_packed ? ""
                                       : loads           ? ".pack::16b"
                                                         : ".unpack::16b");
  // The second half of the threads starts where the first ends.
  const char *split = strcmp(atom.shape->name, "16x32bx2") == 0
                          ? cute_arena_format(g->arena, ", %d", atom.repeats << atom.is_packed)
                          : "";
  int results = loads ? count + reduces : 0;
  const char *address = cute_arena_format(g->arena, "[$%d]%s", results, split);
  if (reduces)
    address = cute_arena_format(g->arena, "$%d, %s", count, address);
  const char *registers = cute_ptx_operands(g, !loads, count);
  for (int i = 0; i < instructions && !g->error; i++) {
    MlirValue *own = words + (ptrdiff_t)i * count;
    operands[0] = cute_tmem_address(call, memory, (int64_t)i * 32 * elements);
    if (!loads)
      memcpy(operands + 1, own, (size_t)count * sizeof *own);
    Ptx ptx = {{form, loads ? registers : address, loads ? address : registers},
               .result_count = results,
               .results = types,
               .operand_count = loads ? 1 : 1 + count,
               .operands = operands};
    const MlirValue *loaded = cute_build_instruction(b, row, ptx);
    if (loads)
      memcpy(own, loaded, (size_t)count * sizeof *own);
    if (reduces)
      reduced[i] = loaded[count];
  }
  if (loads && !g->error)
    cute_fragment_set_words(call, fragment, words, false);
  if (reduces && !g->error)
    cute_fragment_set_words(call, reduction.fragment, reduced, false);
}

void cute_rule_tmem_load_reduce(Call *call) {
  static const char *const operations[] = {"min", "max", NULL};
  Algebra *g = call->g;
  const Value *how = call->operands[0];
  Copy copy = {how->kind == KIND_TILED_COPY ? cute_value_field(how, "atom") : how,
               .src = call->operands[1], .dst = call->operands[2]};
  if (!copy.atom || !cute_is_tmem_atom(copy.atom)) {
    cute_fail(g, "needs an atom from cute.make_tmem_atom");
    return;
  }
  TmemAtom atom = cute_tmem_atom_of(call, copy.atom);
  const char *type = atom.element == ELEMENT_F32   ? "f32"
                     : atom.element == ELEMENT_I32 ? "s32"
                     : atom.element == ELEMENT_U32 ? "u32"
                                                   : NULL;
  bool has_shape = strstr(atom.shape->name, "x32b");
  if (atom.action != TMEM_LOAD || !type || !has_shape || atom.repeats < 2)
    cute_fail(g, "needs a tmem_load of f32, i32 or ui32, of the shape 32x32b or 16x32bx2, that "
                 "repeats at least twice");
  bool takes_abs = cute_option_flag(call, 5), keeps_nan = cute_option_flag(call, 6);
  if ((takes_abs || keeps_nan) && atom.element != ELEMENT_F32)
    cute_fail(g, "'abs' and 'nan' are for f32");
  const char *operation = operations[cute_option_choice(call, 4, operations, 0)];
  check_side(g, atom, call->operands[3], "reduced", SPACE_RMEM);
  if (!g->error)
    copy_registers(
        call, atom, copy,
        (LoadReduction){call->operands[3],
                        cute_arena_format(g->arena, ".%s%s%s.%s", operation,
                                          takes_abs ? ".abs" : "", keeps_nan ? ".NaN" : "", type)});
}

// Shared memory is read through a descriptor, as a matrix with a row for each lane.
static void fill(Call *call, TmemAtom atom, Copy copy) {
  Algebra *g = call->g;
  const TmemShape *shape = atom.shape;
  int instructions = check_cells(g, atom, copy.dst, "dst");
  check_side(g, atom, copy.src, "src", SPACE_SMEM);
  Int count = cute_layout_size(g, cute_tmem_atom_cells(g, atom, true));
  int64_t size = cute_layout_size(g, copy.src->layout).value;
  if (size != instructions * count.value)
    cute_fail(g, "'dst' has %" PRId64 " elements, but 'src' has %" PRId64,
              instructions * count.value, size);
  if (g->error)
    return;
  Layout pieces = by_instruction(g, copy.src, count);
  int together = shape->copies ? shape->copy_lanes : shape->lanes;
  int width = shape->columns * cute_tmem_per_column(atom.element);
  Layout order = cute_layout_spelled(g, "((%d,%d),%d):((1,%d),%d)", together,
                                     shape->lanes / together, width, together * width, together);
  Layout matrix =
      cute_layout_composition(g, cute_layout_mode(g, pieces, 0), cute_tile_of_layout(order));
  Layout matrices = cute_layout_pair(g, matrix, cute_layout_mode(g, pieces, 1));
  const Value *source = cute_tensor_view(call, copy.src, matrices, NULL);
  if (g->error)
    return;
  MatrixFormat format = cute_matrix_format(g, source, shape->lanes, width, "src", true);
  if (format.transposed)
    cute_fail(g, "what goes to one lane must be contiguous, but 'src' has the matrix %s",
              cute_layout_text(g, matrix));
  const char *group = cute_tmem_note_group(call, atom.blocks);
  const InstructionRow *row = cute_instruction_find(call, "tcgen05.cp");
  for (int i = 0; i < instructions && cute_tensor_core_writes(call); i++) {
    MlirValue address = cute_tmem_address(call, copy.dst, i * count.value);
    MlirValue descriptor = cute_matrix_descriptor(call, source, format, i);
    cute_build_instruction(call->ir, row,
                           (Ptx){{group, shape->name}, OPERANDS(address, descriptor)});
  }
}

void cute_copy_with_tmem_atom(Call *call, Copy copy) {
  TmemAtom atom = cute_tmem_atom_of(call, copy.atom);
  if (copy.predicate)
    cute_fail(call->g, "a copy of tensor memory takes no predicate");
  if (call->g->error)
    return;
  if (atom.action == TMEM_FILL)
    fill(call, atom, copy);
  else
    copy_registers(call, atom, copy, (LoadReduction){0});
}
