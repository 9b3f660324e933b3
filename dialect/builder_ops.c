// Upstream's ops, as the rules and passes commonly write them.
#include "dialect/builder.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>

static MlirValue remember(Builder *b, Key key, MlirValue value) {
  if (b->function.ptr && value.ptr)
    cute_map_set(b->g->arena, &b->known, key, value.ptr);
  return value;
}

// Writes a pure op, unless the block has the one that `what`, `x` and `y` identify.
static MlirValue pure(Builder *b, const void *what, const void *x, const void *y, OpSpec spec) {
  Key key = KEY(what, b->position.block.ptr, x, y);
  MlirValue known = {cute_map_get(&b->known, key)};
  return known.ptr ? known : remember(b, key, cute_build_value(b, spec));
}

static MlirValue constant(Builder *b, MlirAttribute value, MlirType type) {
  MlirValue known = {cute_map_get(&b->known, KEY(value.ptr))};
  if (known.ptr)
    return known;
  OpSpec spec = {b->in_llvm ? "llvm.mlir.constant" : "arith.constant", RESULTS(type),
                 ATTRIBUTES(cute_named(b, "value", value))};
  return remember(b, KEY(value.ptr), cute_build_hoisted(b, spec));
}

MlirValue cute_build_int(Builder *b, int64_t value, MlirType type) {
  return constant(b, mlirIntegerAttrGet(type, value), type);
}

MlirValue cute_build_float(Builder *b, double value, MlirType type) {
  return constant(b, mlirFloatAttrDoubleGet(b->context, type, value), type);
}

MlirValue cute_build_undef(Builder *b, MlirType type) {
  MlirValue known = {cute_map_get(&b->known, KEY(type.ptr))};
  if (known.ptr)
    return known;
  return remember(b, KEY(type.ptr),
                  cute_build_hoisted(b, (OpSpec){"llvm.mlir.undef", RESULTS(type)}));
}

MlirValue cute_build_leaf(Builder *b, Int leaf, int width) {
  if (cute_int_is_static(leaf))
    return cute_build_int(b, leaf.value, cute_int_type(b, width));
  return cute_ssa(b->emitter.resize(&b->emitter, leaf.handle, width));
}

MlirValue cute_build_unary(Builder *b, const char *name, MlirValue x, MlirType result) {
  return pure(b, name, x.ptr, result.ptr, (OpSpec){name, OPERANDS(x), RESULTS(result)});
}

MlirValue cute_build_binary(Builder *b, const char *name, MlirValue x, MlirValue y) {
  return pure(b, name, x.ptr, y.ptr,
              (OpSpec){name, OPERANDS(x, y), RESULTS(cute_build_type_of(b, x))});
}

MlirValue cute_build_compare(Builder *b, const char *name, int predicate, MlirValue x,
                             MlirValue y) {
  MlirNamedAttribute relation = cute_named_int(b, "predicate", predicate, 64);
  return pure(b, relation.attribute.ptr, x.ptr, y.ptr,
              (OpSpec){name, OPERANDS(x, y), RESULTS(cute_int_type(b, 1)), ATTRIBUTES(relation)});
}

MlirValue cute_build_select(Builder *b, MlirValue condition, MlirValue x, MlirValue y) {
  return cute_build_value(
      b, (OpSpec){"arith.select", OPERANDS(condition, x, y), RESULTS(cute_build_type_of(b, x))});
}

MlirValue cute_build_intrinsic(Builder *b, const char *name, int count, const MlirValue *operands,
                               MlirType result) {
  MlirAttribute no_bundles = mlirDenseI32ArrayGet(b->context, 0, NULL);
  return cute_build_value(b, (OpSpec){"llvm.call_intrinsic", .operands = operands,
                                      .operand_count = count, RESULTS(result),
                                      ATTRIBUTES(cute_named_string(b, "intrin", name),
                                                 cute_named_segments(b, 2, (int32_t[]){count, 0}),
                                                 cute_named(b, "op_bundle_sizes", no_bundles))});
}

MlirValue cute_build_member(Builder *b, MlirValue aggregate, int index, MlirType result) {
  MlirAttribute position = mlirDenseI64ArrayGet(b->context, 1, (int64_t[]){index});
  return cute_build_value(b, (OpSpec){"llvm.extractvalue", OPERANDS(aggregate), RESULTS(result),
                                      ATTRIBUTES(cute_named(b, "position", position))});
}

MlirValue cute_build_pack(Builder *b, int count, const MlirValue *items) {
  if (count == 1)
    return items[0];
  MlirType type = cute_vector_type(cute_build_type_of(b, items[0]), count);
  MlirValue vector = cute_build_undef(b, type);
  for (int i = 0; i < count; i++) {
    MlirValue lane = cute_build_int(b, i, cute_int_type(b, 32));
    vector = cute_build_value(
        b, (OpSpec){"llvm.insertelement", OPERANDS(vector, items[i], lane), RESULTS(type)});
  }
  return vector;
}

void cute_build_unpack(Builder *b, MlirValue vector, int count, MlirValue *items) {
  for (int i = 0; i < count; i++) {
    items[i] = vector;
    if (count == 1 || !vector.ptr)
      continue;
    MlirType item = mlirShapedTypeGetElementType(mlirValueGetType(vector));
    MlirValue lane = cute_build_int(b, i, cute_int_type(b, 32));
    items[i] =
        cute_build_value(b, (OpSpec){"llvm.extractelement", OPERANDS(vector, lane), RESULTS(item)});
  }
}

MlirValue cute_build_alloca(Builder *b, MlirType item, int64_t count, int64_t alignment) {
  MlirValue one = cute_build_int(b, 1, cute_int_type(b, 32));
  MlirType array = mlirLLVMArrayTypeGet(item, (unsigned)count);
  return cute_build_hoisted(b, (OpSpec){"llvm.alloca", OPERANDS(one),
                                        RESULTS(cute_pointer_type(b, SPACE_RMEM)),
                                        ATTRIBUTES(cute_named_type(b, "elem_type", array),
                                                   cute_named_int(b, "alignment", alignment, 64))});
}

MlirValue cute_build_offset(Builder *b, MlirValue pointer, MlirType item, Int offset) {
  if (cute_int_is(offset, 0))
    return pointer;
  MlirValue index = cute_build_leaf(b, offset, offset.width ? offset.width : 64);
  // INT32_MIN says that the index is an operand.
  MlirAttribute indices = mlirDenseI32ArrayGet(b->context, 1, (int32_t[]){INT32_MIN});
  return pure(b, item.ptr, pointer.ptr, index.ptr,
              (OpSpec){"llvm.getelementptr", OPERANDS(pointer, index),
                       RESULTS(cute_build_type_of(b, pointer)),
                       ATTRIBUTES(cute_named_type(b, "elem_type", item),
                                  cute_named(b, "rawConstantIndices", indices))});
}

// With two indices, so that it does not fold away at offset 0.
MlirValue cute_build_allocation(Builder *b, MlirValue base, int32_t offset, int32_t bytes,
                                int32_t element_bits) {
  MlirAttribute indices = mlirDenseI32ArrayGet(b->context, 2, (int32_t[]){0, offset});
  MlirAttribute size = mlirDenseI32ArrayGet(b->context, 2, (int32_t[]){bytes, element_bits});
  MlirType memory = mlirLLVMArrayTypeGet(cute_int_type(b, 8), 0);
  return cute_build_value(b, (OpSpec){"llvm.getelementptr", OPERANDS(base),
                                      RESULTS(cute_build_type_of(b, base)),
                                      ATTRIBUTES(cute_named_type(b, "elem_type", memory),
                                                 cute_named(b, "rawConstantIndices", indices),
                                                 cute_named(b, "cute_allocation", size))});
}

MlirValue cute_build_load(Builder *b, MlirValue pointer, MlirType type, int64_t alignment) {
  return cute_build_value(b, (OpSpec){"llvm.load", OPERANDS(pointer), RESULTS(type),
                                      ATTRIBUTES(cute_named_int(b, "alignment", alignment, 64))});
}

void cute_build_store(Builder *b, MlirValue pointer, MlirValue value, int64_t alignment) {
  cute_build_op(b, (OpSpec){"llvm.store", OPERANDS(value, pointer),
                            ATTRIBUTES(cute_named_int(b, "alignment", alignment, 64))});
}

Branch cute_build_if(Builder *b, MlirValue condition, MlirType result) {
  MlirOperation op = cute_build_op(b, (OpSpec){"scf.if", OPERANDS(condition), .results = &result,
                                               .result_count = !!result.ptr, .region_count = 2});
  return (Branch){op, cute_build_move_to_end(b, cute_build_block(b, op, 0, 0, NULL))};
}

static void yield(Builder *b, MlirValue result) {
  cute_build_op(b, (OpSpec){"scf.yield", .operands = &result, .operand_count = !!result.ptr});
}

void cute_build_else(Builder *b, Branch branch, MlirValue then_result) {
  yield(b, then_result);
  cute_build_move_to_end(b, cute_build_block(b, branch.op, 1, 0, NULL));
}

MlirValue cute_build_end(Builder *b, Branch branch, MlirValue result) {
  yield(b, result);
  b->position = branch.after;
  return result.ptr ? cute_build_result(branch.op, 0) : result;
}

// Adds a symbol beside the current function, unless there is one of its name, the first attribute.
static void add_symbol(Builder *b, OpSpec spec) {
  MlirBlock module = mlirOperationGetBlock(b->function);
  MlirAttribute name = spec.attributes[0].attribute;
  if (cute_map_get(&b->known, KEY(name.ptr)))
    return;
  cute_map_set(b->g->arena, &b->known, KEY(name.ptr), module.ptr);
  // These symbols go first, so the search is short once there is one.
  MlirOperation first = mlirBlockGetFirstOperation(module);
  for (MlirOperation op = first; op.ptr; op = mlirOperationGetNextInBlock(op))
    if (mlirOperationGetAttributeByName(op, cute_ref("sym_name")).ptr == name.ptr)
      return;
  Position position = b->position;
  b->position = (Position){module, first};
  cute_build_op(b, spec);
  b->position = position;
}

MlirValue cute_build_global(Builder *b, Global global) {
  MlirType pointer = cute_pointer_type(b, global.space);
  MlirLLVMLinkage linkage = global.bytes ? MlirLLVMLinkageInternal : MlirLLVMLinkageExternal;
  MlirType type = mlirLLVMArrayTypeGet(cute_int_type(b, 8), (unsigned)global.size);
  MlirStringRef bytes = mlirStringRefCreate(global.bytes, global.size);
  MlirNamedAttribute attributes[] = {
      cute_named_string(b, "sym_name", global.name),
      cute_named_type(b, "global_type", type),
      cute_named(b, "linkage", mlirLLVMLinkageAttrGet(b->context, linkage)),
      cute_named_int(b, "addr_space", mlirLLVMPointerTypeGetAddressSpace(pointer), 32),
      cute_named_int(b, "alignment", global.alignment, 64),
      cute_named(b, "value", mlirStringAttrGet(b->context, bytes)),
      cute_named_unit(b, "constant")};
  add_symbol(b, (OpSpec){"llvm.mlir.global", .attributes = attributes,
                         .attribute_count = global.bytes ? 7 : 5, .region_count = 1});
  MlirAttribute symbol = mlirFlatSymbolRefAttrGet(b->context, cute_ref(global.name));
  return cute_build_value(b, (OpSpec){"llvm.mlir.addressof", RESULTS(pointer),
                                      ATTRIBUTES(cute_named(b, "global_name", symbol))});
}

static void declare(Builder *b, OpSpec spec) {
  MlirType *inputs = CUTE_NEW(b->g->arena, MlirType, spec.operand_count);
  for (int i = 0; i < spec.operand_count; i++)
    inputs[i] = cute_build_type_of(b, spec.operands[i]);
  MlirType type =
      mlirFunctionTypeGet(b->context, spec.operand_count, inputs, spec.result_count, spec.results);
  add_symbol(b, (OpSpec){"func.func", .region_count = 1,
                         ATTRIBUTES(cute_named_string(b, "sym_name", spec.name),
                                    cute_named_type(b, "function_type", type),
                                    cute_named_string(b, "sym_visibility", "private"))});
}

MlirOperation cute_build_runtime_call(Builder *b, OpSpec spec) {
  declare(b, spec);
  MlirAttribute callee = mlirFlatSymbolRefAttrGet(b->context, cute_ref(spec.name));
  spec.name = "func.call";
  MlirOperation call = cute_build_op(b, spec);
  if (call.ptr)
    mlirOperationSetAttributeByName(call, cute_ref("callee"), callee);
  return call;
}

void cute_build_printf(Builder *b, const char *format, int count, const Handle *arguments) {
  MlirValue *operands = CUTE_NEW(b->g->arena, MlirValue, count);
  for (int i = 0; i < count; i++)
    operands[i] = cute_ssa(arguments[i]);
  cute_build_op(b, (OpSpec){"gpu.printf", .operands = operands, .operand_count = count,
                            ATTRIBUTES(cute_named_string(b, "format", format))});
}
