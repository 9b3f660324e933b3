// LLVM does not know that a wgmma goes on after it is issued, and would move arithmetic on its
// registers across a fence or a wait, unless they pass through it.
//
// A fence gets the fragments of the products that follow it. A wait gets the accumulators that it
// may complete, as a forward analysis finds them. One too many costs no instruction.
#include "passes/wgmma_fences.h"

#include "dialect/dialect.h"
#include "dialect/expression.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/registers.h"
#include "dialect/rules/tensor.h"

#include <string.h>

enum { GEMM_MMA, GEMM_A, GEMM_B, GEMM_C, GEMM_ACCUMULATE, GEMM_D };

// Bit n: on some path, n groups were committed since a product on an accumulator began, and no
// wait has completed it. The last bit stands for all further ones.
typedef uint32_t Ages;
enum { OLDEST = 31 };

typedef struct Flights {
  Algebra *g;
  Values accumulators;
  Map at_op; // Ages for each accumulator: that a loop carries, or that a wait completes
  bool grew;
} Flights;

static const Value *type_of(Algebra *g, MlirValue value) {
  return cute_type_value(g, mlirValueGetType(value));
}

static bool is_in_registers(Algebra *g, MlirValue value) {
  const Value *type = type_of(g, value);
  type = type && type->kind == KIND_TENSOR ? type->inner : type;
  return type && type->kind == KIND_POINTER && type->space == SPACE_RMEM;
}

// The fragment that a value is a view of. Null unless that is whole registers.
static MlirValue whole_fragment(Algebra *g, MlirValue value) {
  for (MlirOperation op = cute_defining_op(value);
       op.ptr && cute_op_row_of(op) && !cute_op_has_prefix(op, "cute.make_fragment") &&
       mlirOperationGetNumOperands(op) && is_in_registers(g, mlirOperationGetOperand(op, 0));
       op = cute_defining_op(value))
    value = mlirOperationGetOperand(op, 0);
  return cute_fragment_is_words(g, type_of(g, value)) ? value : (MlirValue){0};
}

static bool is_wgmma(Algebra *g, MlirOperation op) {
  if (!cute_op_is(op, "cute.gemm") || cute_op_has_expressions(op))
    return false;
  const Value *atom = type_of(g, mlirOperationGetOperand(op, GEMM_MMA));
  if (atom->kind == KIND_TILED_MMA)
    atom = cute_record_field(g, atom, "atom", KIND_MMA_ATOM);
  return strncmp(cute_record_field(g, atom, "name", KIND_STRING)->text, "wgmma", 5) == 0;
}

static MlirValue accumulator_of(Algebra *g, MlirOperation gemm) {
  bool has_d = mlirOperationGetNumOperands(gemm) > GEMM_D &&
               is_in_registers(g, mlirOperationGetOperand(gemm, GEMM_D));
  return whole_fragment(g, mlirOperationGetOperand(gemm, has_d ? GEMM_D : GEMM_C));
}

static bool starts_afresh(Algebra *g, MlirOperation gemm) {
  if (mlirOperationGetNumOperands(gemm) <= GEMM_ACCUMULATE)
    return false;
  const Value *accumulate = type_of(g, mlirOperationGetOperand(gemm, GEMM_ACCUMULATE));
  return accumulate->kind == KIND_BOOL && cute_int_is(cute_value_truth(g, accumulate, ""), 0);
}

static bool is_bare_fence(MlirOperation op) {
  return cute_op_is(op, "cute.wgmma_fence") && !mlirOperationGetNumOperands(op);
}

static bool is_bare_wait(MlirOperation op) {
  return cute_op_is(op, "cute.wgmma_wait") && mlirOperationGetNumOperands(op) == 1 &&
         !cute_op_has_expressions(op);
}

static bool is_visible(MlirValue value, MlirOperation op) {
  MlirOperation maker = cute_defining_op(value);
  MlirBlock home = maker.ptr ? mlirOperationGetBlock(maker) : mlirBlockArgumentGetOwner(value);
  while (op.ptr && !mlirBlockEqual(mlirOperationGetBlock(op), home))
    op = mlirOperationGetParentOperation(op);
  return op.ptr && (!maker.ptr || mlirOperationIsBeforeInBlock(maker, op));
}

// Whether it was new.
static bool add_once(Arena *arena, Values *values, MlirValue value) {
  for (int i = 0; i < values->count; i++)
    if (values->items[i].ptr == value.ptr)
      return false;
  if (value.ptr)
    CUTE_PUSH(arena, values->items, values->count, value);
  return value.ptr;
}

static void guard(Arena *arena, MlirOperation op, MlirValue fragment) {
  if (!op.ptr || !fragment.ptr || !is_visible(fragment, op))
    return;
  Values operands = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    CUTE_PUSH(arena, operands.items, operands.count, mlirOperationGetOperand(op, i));
  add_once(arena, &operands, fragment);
  mlirOperationSetOperands(op, operands.count, operands.items);
}

// ---- What is in flight

static Ages *noted_at(Flights *f, MlirOperation op) {
  Ages *ages = (Ages *)cute_map_get(&f->at_op, KEY(op.ptr));
  if (!ages) {
    ages = CUTE_NEW(f->g->arena, Ages, f->accumulators.count);
    cute_map_set(f->g->arena, &f->at_op, KEY(op.ptr), ages);
  }
  return ages;
}

static bool join(const Flights *f, Ages *into, const Ages *from) {
  bool grew = false;
  for (int i = 0; i < f->accumulators.count; i++) {
    grew |= (from[i] & ~into[i]) != 0;
    into[i] |= from[i];
  }
  return grew;
}

static void follow_op(Flights *f, MlirOperation op, Ages *ages);

static void follow_region(Flights *f, MlirOperation op, int region, Ages *ages) {
  EACH_BLOCK (block, mlirOperationGetRegion(op, region))
    EACH_OP (inner, block)
      follow_op(f, inner, ages);
}

static void follow_wait(Flights *f, MlirOperation op, Ages *ages) {
  int64_t pending =
      cute_value_static_int(f->g, type_of(f->g, mlirOperationGetOperand(op, 0)), "the count");
  Ages young = pending < 0 || pending >= OLDEST ? ~(Ages)0 : ((Ages)2 << pending) - 1;
  Ages *completed = noted_at(f, op);
  for (int i = 0; i < f->accumulators.count; i++) {
    completed[i] |= ages[i] & ~young;
    ages[i] &= young;
  }
}

static void follow_op(Flights *f, MlirOperation op, Ages *ages) {
  int count = f->accumulators.count;
  if (is_wgmma(f->g, op)) {
    MlirValue accumulator = accumulator_of(f->g, op);
    for (int i = 0; i < count; i++)
      ages[i] |= f->accumulators.items[i].ptr == accumulator.ptr;
  } else if (cute_op_is(op, "cute.wgmma_commit")) {
    for (int i = 0; i < count; i++)
      ages[i] = ages[i] << 1 | (ages[i] & (Ages)1 << OLDEST);
  } else if (cute_op_is(op, "cute.wgmma_wait") && !cute_op_has_expressions(op)) {
    follow_wait(f, op, ages);
  } else if (cute_op_is(op, "scf.if")) {
    Ages *other = memcpy(noted_at(f, op), ages, (size_t)count * sizeof *ages);
    follow_region(f, op, 0, ages);
    follow_region(f, op, 1, other);
    join(f, ages, other);
  } else if (mlirOperationGetNumRegions(op)) {
    // Any other op may run its regions any number of times.
    Ages *carried = noted_at(f, op);
    join(f, carried, ages);
    for (int region = 0; region < mlirOperationGetNumRegions(op); region++) {
      join(f, ages, carried);
      follow_region(f, op, region, ages);
      f->grew |= join(f, carried, ages);
    }
    join(f, ages, carried);
  }
}

void cute_complete_wgmma_fences(Algebra *g, MlirOperation function) {
  Arena *arena = g->arena;
  Ops ops = cute_ops_inside(arena, function), waits = {0};
  Flights f = {.g = g};
  MlirOperation fence = {0};
  Values begun = {0}; // the accumulators since that fence
  for (int i = 0; i < ops.count && !g->error; i++) {
    MlirOperation op = ops.items[i];
    if (is_wgmma(g, op)) {
      add_once(arena, &f.accumulators, accumulator_of(g, op));
      if (add_once(arena, &begun, accumulator_of(g, op)) && !starts_afresh(g, op))
        guard(arena, fence, accumulator_of(g, op));
      guard(arena, fence, whole_fragment(g, mlirOperationGetOperand(op, GEMM_A)));
    } else if (cute_op_has_prefix(op, "cute.wgmma_")) {
      fence = is_bare_fence(op) ? op : (MlirOperation){0};
      begun.count = 0;
      if (is_bare_wait(op))
        CUTE_PUSH(arena, waits.items, waits.count, op);
    }
  }
  if (!waits.count || !f.accumulators.count)
    return;
  do {
    f.grew = false;
    follow_region(&f, function, 0, CUTE_NEW(arena, Ages, f.accumulators.count));
  } while (f.grew && !g->error);
  for (int i = 0; i < waits.count; i++)
    for (int k = 0; k < f.accumulators.count; k++)
      if (noted_at(&f, waits.items[i])[k])
        guard(arena, waits.items[i], f.accumulators.items[k]);
}

// ---- Repeating a fence

static MlirOperation loop_around(MlirOperation op) {
  do
    op = mlirOperationGetParentOperation(op);
  while (cute_op_is(op, "scf.if"));
  return op;
}

static bool is_inside(MlirOperation op, MlirOperation outer) {
  while (op.ptr && op.ptr != outer.ptr)
    op = mlirOperationGetParentOperation(op);
  return op.ptr;
}

void cute_repeat_wgmma_fences(Algebra *g, MlirOperation function) {
  Ops ops = cute_ops_inside(g->arena, function);
  MlirOperation fence = {0};
  bool is_spent = false;
  for (int i = 0; i < ops.count && !g->error; i++) {
    MlirOperation op = ops.items[i];
    if (cute_op_is(op, "cute.wgmma_fence")) {
      fence = is_bare_fence(op) ? op : (MlirOperation){0};
      is_spent = false;
    } else if (cute_op_has_prefix(op, "cute.wgmma_")) {
      is_spent = true;
    } else if (fence.ptr && is_wgmma(g, op) && (is_spent || !is_inside(fence, loop_around(op)))) {
      fence = mlirOperationClone(fence);
      mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(op), op, fence);
      is_spent = false;
    }
  }
}
