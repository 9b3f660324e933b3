// Keeps loads and stores inside their fragments. Only by now have all views become offsets from a
// fragment's alloca, so this one place sees every op that reads or writes registers.
#include "dialect/emitter.h"
#include "dialect/rules/allocation.h"
#include "passes/checks/steps.h"

#include <inttypes.h>

// Where an address lies, in bytes from the start of a fragment.
typedef struct FragmentPlace {
  int64_t size;
  int64_t constant;
  MlirValue variable; // an i64 to add; null for none
  MlirValue number;   // if the address is held as an integer: the one that this place is for
  MlirOperation mark; // the pointer's cute_fragment_mark_needed; null for none
} FragmentPlace;

typedef struct FragmentCheck {
  Rewrite *r;
  bool kernel_checks;
  Map places;
  Ops marks;
} FragmentCheck;

// ---- Following addresses

static const FragmentPlace *place_of(const FragmentCheck *c, MlirOperation op, int operand) {
  return cute_map_get(&c->places, KEY(mlirOperationGetOperand(op, operand).ptr));
}

static void set_place(FragmentCheck *c, MlirOperation op, FragmentPlace place) {
  FragmentPlace *kept = CUTE_NEW(c->r->arena, FragmentPlace, 1);
  *kept = place;
  cute_map_set(c->r->arena, &c->places, KEY(mlirOperationGetResult(op, 0).ptr), kept);
}

static MlirValue widened(Builder *b, MlirValue number) {
  return cute_ssa(b->emitter.resize(&b->emitter, number.ptr, 64));
}

static MlirValue sum(Builder *b, MlirValue maybe, MlirValue more) {
  return maybe.ptr ? cute_build_binary(b, "arith.addi", maybe, more) : more;
}

// The last index of a getelementptr; null if it is a constant.
static MlirValue last_index(MlirOperation op, int64_t *constant) {
  MlirAttribute indices = cute_op_attribute(op, "rawConstantIndices");
  *constant = mlirDenseI32ArrayGetElement(indices, mlirDenseArrayGetNumElements(indices) - 1);
  MlirValue index = mlirOperationGetOperand(op, mlirOperationGetNumOperands(op) - 1);
  return *constant != INT32_MIN || cute_value_is_constant(index, constant) ? (MlirValue){0} : index;
}

static void follow_offset(FragmentCheck *c, MlirOperation op, FragmentPlace place) {
  Builder *b = c->r->b;
  if (cute_op_attribute(op, ATTRIBUTE_NEEDED).ptr) {
    place.mark = op;
    set_place(c, op, place);
    CUTE_PUSH(c->r->arena, c->marks.items, c->marks.count, op);
    return;
  }
  int64_t item = cute_type_bytes(mlirTypeAttrGetValue(cute_op_attribute(op, "elem_type")));
  if (!item || mlirDenseArrayGetNumElements(cute_op_attribute(op, "rawConstantIndices")) != 1)
    return;
  int64_t steps = 0;
  MlirValue index = last_index(op, &steps);
  if (!index.ptr) {
    // Far outside is as good as farther, and cannot overflow.
    steps = steps < INT32_MIN ? INT32_MIN : steps > INT32_MAX ? INT32_MAX : steps;
    place.constant += steps * item;
  } else if (mlirTypeIsAInteger(mlirValueGetType(index)) && cute_rewrite_at(c->r, op)) {
    index = widened(b, index);
    MlirValue bytes = cute_build_binary(b, "arith.muli", index, cute_rewrite_int(c->r, item, 64));
    place.variable = sum(b, place.variable, bytes);
  }
  set_place(c, op, place);
}

// A swizzle takes an address through the integers.
static void follow_from_integer(FragmentCheck *c, MlirOperation op, FragmentPlace place) {
  Builder *b = c->r->b;
  MlirValue number = mlirOperationGetOperand(op, 0);
  if (number.ptr != place.number.ptr && cute_rewrite_at(c->r, op)) {
    MlirValue moved = cute_build_binary(b, "arith.subi", number, place.number);
    place.variable = sum(b, place.variable, widened(b, moved));
  }
  place.number = (MlirValue){0};
  set_place(c, op, place);
}

static void follow(FragmentCheck *c, MlirOperation op, FragmentPlace place) {
  if (cute_op_is(op, "llvm.getelementptr")) {
    follow_offset(c, op, place);
  } else if (cute_op_is(op, "llvm.ptrtoint")) {
    place.number = mlirOperationGetResult(op, 0);
    set_place(c, op, place);
  } else if (cute_op_is(op, "arith.xori") || cute_op_is(op, "arith.addi")) {
    set_place(c, op, place);
  } else if (cute_op_is(op, "llvm.inttoptr")) {
    follow_from_integer(c, op, place);
  }
}

// ---- Accesses

#define OUTSIDE(number)                                                                            \
  "out-of-bounds: an access to a fragment covers bytes " number " to " number                      \
  ", but its allocation has %" PRId64

// A branch that is never taken is one more way to leave elements out.
static bool is_in_branch(MlirOperation op, MlirOperation function) {
  for (; op.ptr != function.ptr; op = mlirOperationGetParentOperation(op))
    if (cute_op_is(op, "scf.if") || cute_op_is(op, "scf.index_switch") ||
        mlirBlockGetNumPredecessors(mlirOperationGetBlock(op)) > 0)
      return true;
  return false;
}

static MlirValue offset_of(Rewrite *r, const FragmentPlace *place) {
  return sum(r->b, place->variable, cute_rewrite_int(r, place->constant, 64));
}

// Whether the `bytes` at `offset` lie within the first `size`.
static MlirValue is_within(Rewrite *r, MlirValue offset, MlirValue bytes, int64_t size) {
  Builder *b = r->b;
  MlirValue last = cute_build_binary(b, "arith.subi", cute_rewrite_int(r, size, 64), bytes);
  MlirValue below = cute_build_compare(b, "arith.cmpi", CMPI_SLE, offset, last);
  MlirValue above =
      cute_build_compare(b, "arith.cmpi", CMPI_SLE, cute_rewrite_int(r, 0, 64), offset);
  return cute_build_binary(b, "arith.andi", above, below);
}

static void check_at_run_time(Rewrite *r, const FragmentPlace *place, MlirValue needed) {
  Builder *b = r->b;
  MlirValue offset = offset_of(r, place);
  MlirValue ok = is_within(r, offset, needed, place->size);
  MlirValue is_off =
      cute_build_compare(b, "arith.cmpi", CMPI_EQ, needed, cute_rewrite_int(r, 0, 64));
  ok = cute_build_binary(b, "arith.ori", ok, is_off);
  Handle numbers[] = {offset.ptr, sum(b, offset, needed).ptr};
  cute_emit_check(&b->emitter, ok.ptr, cute_arena_format(r->arena, OUTSIDE("{}"), place->size), 2,
                  numbers);
}

// Outside, a store does nothing and a load gives zeros.
static void skip_unless(Rewrite *r, MlirOperation op, MlirValue condition) {
  Builder *b = r->b;
  MlirValue loaded =
      mlirOperationGetNumResults(op) ? mlirOperationGetResult(op, 0) : (MlirValue){0};
  MlirType type = loaded.ptr ? mlirValueGetType(loaded) : (MlirType){0};
  Branch branch = cute_build_if(b, condition, type);
  if (r->g->error)
    return;
  MlirOperation copy = mlirOperationClone(op);
  cute_build_insert(b, copy);
  MlirValue zeros = {0};
  if (loaded.ptr) {
    cute_build_else(b, branch, mlirOperationGetResult(copy, 0));
    zeros = cute_build_value(b, (OpSpec){"llvm.mlir.zero", RESULTS(type)});
  }
  cute_rewrite_replace(r, op, cute_build_end(b, branch, zeros));
}

static void check_access(FragmentCheck *c, MlirOperation op, const FragmentPlace *place,
                         MlirValue data) {
  Rewrite *r = c->r;
  int64_t bytes = cute_type_bytes(mlirValueGetType(data)), from = place->constant;
  bool is_static = !place->variable.ptr;
  if ((is_static && from >= 0 && from + bytes <= place->size) || !cute_rewrite_at(r, op))
    return;
  int64_t least = bytes;
  MlirValue needed = place->mark.ptr ? last_index(place->mark, &least) : (MlirValue){0};
  if (is_static && !needed.ptr && least && (from < 0 || from + least > place->size) &&
      !is_in_branch(op, r->b->function))
    cute_fail(r->g, OUTSIDE("%" PRId64), from, from + least, place->size);
  if (c->kernel_checks || !r->b->in_kernel)
    check_at_run_time(r, place,
                      needed.ptr ? widened(r->b, needed) : cute_rewrite_int(r, least, 64));
  if (!is_static && !place->mark.ptr)
    return;
  MlirValue offset = offset_of(r, place);
  int64_t room = cute_fragment_room(place->size);
  skip_unless(r, op, is_within(r, offset, cute_rewrite_int(r, bytes, 64), room));
}

static void visit(FragmentCheck *c, MlirOperation op) {
  int address = cute_op_is(op, "llvm.store");
  if (cute_op_is(op, "llvm.alloca")) {
    MlirAttribute size = cute_op_attribute(op, ATTRIBUTE_FRAGMENT_BYTES);
    if (size.ptr && mlirAttributeIsAInteger(size))
      set_place(c, op, (FragmentPlace){.size = mlirIntegerAttrGetValueInt(size)});
    cute_op_unset(op, ATTRIBUTE_FRAGMENT_BYTES);
    return;
  }
  const FragmentPlace *place = mlirOperationGetNumOperands(op) ? place_of(c, op, address) : NULL;
  if (place && address)
    check_access(c, op, place, mlirOperationGetOperand(op, 0));
  else if (place && cute_op_is(op, "llvm.load"))
    check_access(c, op, place, mlirOperationGetResult(op, 0));
  else if (place)
    follow(c, op, *place);
}

void cute_check_fragments(Rewrite *r, Ops ops, bool kernel_checks) {
  FragmentCheck c = {r, kernel_checks, .places = {0}};
  for (int i = 0; i < ops.count && !r->g->error; i++)
    visit(&c, ops.items[i]);
  for (int i = 0; i < c.marks.count; i++)
    cute_rewrite_replace(r, c.marks.items[i], mlirOperationGetOperand(c.marks.items[i], 0));
}
