// Positions, op creation, attributes and types.
#include "dialect/builder.h"

#include "dialect/emitter.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>

void cute_build_init(Builder *b, Algebra *g, MlirContext context) {
  *b = (Builder){.emitter = cute_arith_emitter,
                 .g = g,
                 .context = context,
                 .location = mlirLocationUnknownGet(context)};
}

void cute_build_enter(Builder *b, MlirOperation function) {
  b->function = function;
  b->last_hoisted = (MlirOperation){0};
  b->known = (Map){0};
  b->in_llvm =
      mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(function)), cute_ref("llvm.func"));
  MlirOperation parent = mlirOperationGetParentOperation(function);
  b->in_kernel = parent.ptr && mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(parent)),
                                                  cute_ref("gpu.module"));
}

void cute_build_move_before(Builder *b, MlirOperation op) {
  b->position = (Position){mlirOperationGetBlock(op), op};
  b->location = mlirOperationGetLocation(op);
}

Position cute_build_move_to_end(Builder *b, MlirBlock block) {
  Position left = b->position;
  b->position = (Position){.block = block};
  return left;
}

static MlirOperation create(Builder *b, OpSpec spec) {
  if (b->g->error)
    return (MlirOperation){0};
  MlirOperationState state = mlirOperationStateGet(cute_ref(spec.name), b->location);
  if (spec.operand_count)
    mlirOperationStateAddOperands(&state, spec.operand_count, spec.operands);
  if (spec.result_count)
    mlirOperationStateAddResults(&state, spec.result_count, spec.results);
  if (spec.attribute_count)
    mlirOperationStateAddAttributes(&state, spec.attribute_count, spec.attributes);
  if (spec.successor_count)
    mlirOperationStateAddSuccessors(&state, spec.successor_count, spec.successors);
  for (int i = 0; i < spec.region_count; i++)
    mlirOperationStateAddOwnedRegions(&state, 1, (MlirRegion[]){mlirRegionCreate()});
  return mlirOperationCreate(&state);
}

void cute_build_insert(Builder *b, MlirOperation op) {
  if (op.ptr)
    mlirBlockInsertOwnedOperationBefore(b->position.block, b->position.before, op);
}

MlirOperation cute_build_op(Builder *b, OpSpec spec) {
  MlirOperation op = create(b, spec);
  cute_build_insert(b, op);
  return op;
}

MlirValue cute_build_result(MlirOperation op, int index) {
  return op.ptr ? mlirOperationGetResult(op, index) : (MlirValue){0};
}

MlirValue cute_build_value(Builder *b, OpSpec spec) {
  return cute_build_result(cute_build_op(b, spec), 0);
}

MlirValue cute_build_hoisted(Builder *b, OpSpec spec) {
  if (!b->function.ptr || b->g->error)
    return cute_build_value(b, spec);
  MlirOperation op = create(b, spec);
  MlirBlock entry = mlirRegionGetFirstBlock(mlirOperationGetRegion(b->function, 0));
  mlirBlockInsertOwnedOperationAfter(entry, b->last_hoisted, op);
  b->last_hoisted = op;
  return mlirOperationGetResult(op, 0);
}

MlirBlock cute_build_block(Builder *b, MlirOperation op, int region, int count,
                           const MlirType *arguments) {
  if (!op.ptr)
    return (MlirBlock){0};
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  for (int i = 0; i < count; i++)
    mlirBlockAddArgument(block, arguments[i], b->location);
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, region), block);
  return block;
}

MlirType cute_build_type_of(Builder *b, MlirValue value) {
  return value.ptr ? mlirValueGetType(value) : cute_int_type(b, 1);
}

MlirNamedAttribute cute_named(Builder *b, const char *name, MlirAttribute attribute) {
  return mlirNamedAttributeGet(mlirIdentifierGet(b->context, cute_ref(name)), attribute);
}

MlirNamedAttribute cute_named_int(Builder *b, const char *name, int64_t value, int width) {
  return cute_named(b, name, mlirIntegerAttrGet(cute_int_type(b, width), value));
}

MlirNamedAttribute cute_named_string(Builder *b, const char *name, const char *text) {
  return cute_named(b, name, mlirStringAttrGet(b->context, cute_ref(text)));
}

MlirNamedAttribute cute_named_type(Builder *b, const char *name, MlirType type) {
  return cute_named(b, name, mlirTypeAttrGet(type));
}

MlirNamedAttribute cute_named_unit(Builder *b, const char *name) {
  return cute_named(b, name, mlirUnitAttrGet(b->context));
}

MlirNamedAttribute cute_named_segments(Builder *b, int count, const int32_t *sizes) {
  return cute_named(b, "operandSegmentSizes", mlirDenseI32ArrayGet(b->context, count, sizes));
}

MlirType cute_int_type(Builder *b, int width) {
  return mlirIntegerTypeGet(b->context, (unsigned)width);
}

MlirType cute_pointer_type(Builder *b, Space space) {
  static const unsigned nvvm_spaces[SPACE_COUNT] = {[SPACE_GMEM] = 1, [SPACE_SMEM] = 3};
  if (space == SPACE_TMEM)
    return cute_int_type(b, 32);
  return mlirLLVMPointerTypeGet(b->context, nvvm_spaces[space]);
}

MlirType cute_vector_type(MlirType item, int64_t count) {
  return count == 1 ? item : mlirVectorTypeGet(1, &count, item);
}

MlirType cute_register_type(Builder *b, Element element) {
  switch (element) {
  case ELEMENT_BOOL: return cute_int_type(b, 1);
  case ELEMENT_F16: return mlirF16TypeGet(b->context);
  case ELEMENT_BF16: return mlirBF16TypeGet(b->context);
  case ELEMENT_F32: return mlirF32TypeGet(b->context);
  case ELEMENT_F64: return mlirF64TypeGet(b->context);
  default: return cute_int_type(b, cute_elements[element].bits);
  }
}

MlirType cute_memory_type(Builder *b, Element element) {
  return cute_elements[element].bits <= 8 ? cute_int_type(b, 8) : cute_register_type(b, element);
}

MlirType cute_slot_type(Builder *b, Slot slot) {
  switch (slot.kind) {
  case KIND_SCALAR: return cute_register_type(b, slot.element);
  case KIND_POINTER: return cute_pointer_type(b, slot.space);
  case KIND_TENSOR_MAP: return cute_pointer_type(b, SPACE_GENERIC);
  default: return cute_build_type_of(b, cute_ssa(slot.handle));
  }
}
