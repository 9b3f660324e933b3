// Follows a pointer back through the code that has been written, to its allocation.
#include "dialect/rules/allocation.h"

#include "dialect/builder.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>

void cute_fragment_note_size(Call *call, Handle pointer, int64_t bytes) {
  if (pointer)
    mlirOperationSetAttributeByName(mlirOpResultGetOwner(cute_ssa(pointer)),
                                    cute_ref(ATTRIBUTE_FRAGMENT_BYTES),
                                    mlirIntegerAttrGet(cute_int_type(call->ir, 64), bytes));
}

// An offset in items of no size, so that the code means the same to whoever ignores the mark. With
// two indices, it does not fold away.
Handle cute_fragment_mark_needed(Call *call, Handle pointer, Int bytes) {
  Builder *b = call->ir;
  MlirType nothing = mlirLLVMArrayTypeGet(mlirLLVMArrayTypeGet(cute_int_type(b, 8), 0), 0);
  MlirAttribute indices = mlirDenseI32ArrayGet(b->context, 2, (int32_t[]){0, INT32_MIN});
  MlirValue count = cute_build_leaf(b, bytes, 32);
  return cute_build_value(b, (OpSpec){"llvm.getelementptr", OPERANDS(cute_ssa(pointer), count),
                                      RESULTS(cute_pointer_type(b, SPACE_RMEM)),
                                      ATTRIBUTES(cute_named_type(b, "elem_type", nothing),
                                                 cute_named(b, "rawConstantIndices", indices),
                                                 cute_named_unit(b, ATTRIBUTE_NEEDED))})
      .ptr;
}

int64_t cute_type_bytes(MlirType type) {
  if (mlirTypeIsAVector(type))
    return mlirShapedTypeGetDimSize(type, 0) * cute_type_bytes(mlirShapedTypeGetElementType(type));
  if (mlirTypeIsAFloat(type))
    return (mlirFloatTypeGetWidth(type) + 7) / 8;
  return mlirTypeIsAInteger(type) ? (mlirIntegerTypeGetWidth(type) + 7) / 8 : 0;
}

// Null unless `value` is a result of an op of that name.
static MlirOperation made_by(MlirValue value, const char *name) {
  MlirOperation op = mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : (MlirOperation){0};
  if (op.ptr && mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)), cute_ref(name)))
    return op;
  return (MlirOperation){0};
}

static MlirAttribute attribute(MlirOperation op, const char *name) {
  return op.ptr ? mlirOperationGetAttributeByName(op, cute_ref(name)) : (MlirAttribute){0};
}

// The size of the shared allocation or the fragment that `pointer` starts; -1 if it starts none.
static int64_t allocation_size(MlirValue pointer) {
  MlirAttribute shared = attribute(made_by(pointer, "llvm.getelementptr"), "cute_allocation");
  if (shared.ptr && mlirAttributeIsADenseI32Array(shared) && mlirDenseArrayGetNumElements(shared))
    return mlirDenseI32ArrayGetElement(shared, 0);
  MlirAttribute own = attribute(made_by(pointer, "llvm.alloca"), ATTRIBUTE_FRAGMENT_BYTES);
  return own.ptr && mlirAttributeIsAInteger(own) ? mlirIntegerAttrGetValueInt(own) : -1;
}

typedef struct AllocationOffset {
  int64_t size;   // of the allocation, in bytes
  Int offset;     // of the pointer in it
  bool is_placed; // the offset is known
} AllocationOffset;

static void add_step(Algebra *g, AllocationOffset *origin, MlirOperation step) {
  int64_t item = cute_type_bytes(mlirTypeAttrGetValue(attribute(step, "elem_type")));
  MlirAttribute index = {0};
  if (item && mlirOperationGetNumOperands(step) == 2)
    index = attribute(made_by(mlirOperationGetOperand(step, 1), "arith.constant"), "value");
  origin->is_placed &= index.ptr != NULL;
  if (origin->is_placed) {
    Int bytes = cute_int_mul(g, cute_int(mlirIntegerAttrGetValueInt(index)), cute_int(item));
    origin->offset = cute_int_add(g, origin->offset, bytes);
  }
}

// An earlier stage packed a value's leaves with one conversion, and this one unpacked them.
static MlirValue packed_leaf(MlirValue leaf) {
  static const char conversion[] = "builtin.unrealized_conversion_cast";
  MlirOperation unpack = made_by(leaf, conversion);
  if (!unpack.ptr || mlirOperationGetNumOperands(unpack) != 1)
    return (MlirValue){0};
  MlirOperation pack = made_by(mlirOperationGetOperand(unpack, 0), conversion);
  if (!pack.ptr || mlirOperationGetNumOperands(pack) != mlirOperationGetNumResults(unpack))
    return (MlirValue){0};
  return mlirOperationGetOperand(pack, mlirOpResultGetResultNumber(leaf));
}

static bool find_origin(Algebra *g, MlirValue pointer, AllocationOffset *origin) {
  *origin = (AllocationOffset){.is_placed = true};
  while (pointer.ptr) {
    origin->size = allocation_size(pointer);
    if (origin->size >= 0)
      return true;
    MlirOperation step = made_by(pointer, "llvm.getelementptr");
    if (step.ptr)
      add_step(g, origin, step);
    pointer = step.ptr ? mlirOperationGetOperand(step, 0) : packed_leaf(pointer);
  }
  return false;
}

void cute_require_allocated(Call *call, const Value *tensor) {
  Algebra *g = call->g;
  if (g->error || !cute_tensor_has_memory(tensor) || !cute_layout_is_static(tensor->layout) ||
      (tensor->inner->space != SPACE_SMEM && tensor->inner->space != SPACE_RMEM))
    return;
  g->preconditions++; // so that even an unused view stays until it is checked
  AllocationOffset origin;
  if (!call->ir || !find_origin(g, cute_ssa(tensor->inner->handle), &origin))
    return;
  const Tuple *extents = cute_tuple_leaves(g, tensor->layout.shape);
  const Tuple *strides = cute_tuple_leaves(g, tensor->layout.stride);
  Int bits = cute_int(cute_elements[tensor->inner->element].bits);
  Int lowest = cute_int(0);
  Int end = bits;
  for (int i = 0; i < extents->count; i++) {
    Int last = cute_int(extents->modes[i]->leaf.value - 1);
    Int reach = cute_int_mul(g, cute_int_mul(g, last, strides->modes[i]->leaf), bits);
    Int *bound = reach.value < 0 ? &lowest : &end;
    *bound = cute_int_add(g, *bound, reach);
  }
  Int below = cute_int_ceil_div(g, cute_int_sub(g, cute_int(0), lowest), cute_int(8));
  // From an unknown place, the view must at least fit when it starts at the allocation's start.
  Int start = origin.is_placed ? origin.offset : below;
  int64_t from = cute_int_sub(g, start, below).value;
  int64_t to = cute_int_add(g, start, cute_int_ceil_div(g, end, cute_int(8))).value;
  if (from < 0 || to > origin.size)
    cute_fail(g,
              "the view %s of %s covers bytes %" PRId64 " to %" PRId64
              ", but its allocation has %" PRId64,
              cute_layout_text(g, tensor->layout), cute_elements[tensor->inner->element].name, from,
              to, origin.size);
}
