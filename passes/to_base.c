// cute-to-base: splits each value of a cute type into its dynamic leaves.
//
// First every definition is split, and a conversion stands in for the old value. Then every use
// takes the leaves out of that conversion, which is left unused.
#include "dialect/dialect.h"
#include "dialect/rules/tensor.h"
#include "passes/passes.h"
#include "passes/run.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>

// Unsigned integers lose their sign here too: upstream's arithmetic is signless.
static bool splits(MlirType type) {
  return cute_type_is_ours(type) || (mlirTypeIsAInteger(type) && mlirIntegerTypeIsUnsigned(type));
}

typedef struct Types {
  int count;
  MlirType *items;
} Types;

// Appends the types that stand for `type`, and returns their number.
static int append_leaves(Builder *b, Types *types, MlirType type) {
  MlirType *leaves = &type;
  int count = splits(type) ? cute_leaf_types(b, type, &leaves) : 1;
  for (int i = 0; i < count; i++)
    CUTE_PUSH(b->g->arena, types->items, types->count, leaves[i]);
  return count;
}

static void stand_in(Builder *b, MlirValue old, int count, const MlirValue *leaves) {
  MlirType type = mlirValueGetType(old);
  MlirValue whole = splits(type)
                        ? cute_build_result(cute_build_conversion(b, count, leaves, 1, &type), 0)
                        : leaves[0];
  if (whole.ptr)
    mlirValueReplaceAllUsesOfWith(old, whole);
}

// Whether the op only hands values on, so that it can hand on their leaves instead.
static bool forwards(MlirOperation op) {
  return cute_op_has_prefix(op, "func.") || cute_op_has_prefix(op, "scf.") ||
         cute_op_has_prefix(op, "cf.") || cute_op_is(op, "gpu.func") ||
         cute_op_is(op, "gpu.return") || cute_op_is(op, "gpu.launch_func") ||
         cute_op_is(op, "arith.select");
}

// Says why `op` cannot have a value of `type`. An unsigned integer may stay: it needs no split.
static bool may_split(Builder *b, MlirOperation op, MlirType type, bool is_carried) {
  if (!splits(type) || cute_op_is_conversion(op) || (!forwards(op) && !cute_type_is_ours(type)))
    return false;
  const Value *value = cute_type_value(b->g, type);
  MlirStringRef name = cute_op_name(op);
  if (!forwards(op))
    cute_fail(b->g, "'%.*s' op has a value of type %s, which cannot be lowered here%s",
              (int)name.length, name.data, cute_type_text(b->g, value),
              cute_op_row_of(op) ? "; run the earlier stages first" : "");
  if (is_carried && cute_value_holds_registers(b->g, value))
    cute_fail(b->g,
              "'%.*s' op cannot carry registers (%s); copy into a fragment that is made outside "
              "it, or use cute.for, cute.while or cute.if",
              (int)name.length, name.data, cute_type_text(b->g, value));
  return !b->g->error;
}

// ---- Definitions

static void split_arguments(Builder *b, MlirOperation owner, MlirBlock block, bool is_carried) {
  for (intptr_t i = mlirBlockGetNumArguments(block) - 1; i >= 0; i--) {
    MlirValue old = mlirBlockGetArgument(block, i);
    if (!may_split(b, owner, mlirValueGetType(old), is_carried))
      continue;
    MlirType *types;
    int count = cute_leaf_types(b, mlirValueGetType(old), &types);
    MlirValue *leaves = CUTE_NEW(b->g->arena, MlirValue, count);
    for (int j = 0; j < count; j++)
      leaves[j] = mlirBlockInsertArgument(block, i + 1 + j, types[j], mlirValueGetLocation(old));
    b->position = (Position){block, mlirBlockGetFirstOperation(block)};
    stand_in(b, old, count, leaves);
    mlirBlockEraseArgument(block, (unsigned)i);
  }
}

static MlirAttribute leaf_attributes(Builder *b, MlirOperation function, Slot slot,
                                     MlirAttribute written) {
  enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_ALIGNMENT = 64 };
  if (slot.kind == KIND_TENSOR_MAP && cute_op_is(function, "gpu.func")) {
    MlirType bytes = mlirLLVMArrayTypeGet(cute_int_type(b, 8), TENSOR_MAP_BYTES);
    MlirNamedAttribute by_value[] = {cute_named_type(b, "llvm.byval", bytes),
                                     cute_named_int(b, "llvm.align", TENSOR_MAP_ALIGNMENT, 64)};
    return mlirDictionaryAttrGet(b->context, 2, by_value);
  }
  return slot.kind == KIND_POINTER ? written : mlirDictionaryAttrGet(b->context, 0, NULL);
}

// Two addresses in one parameter may be of the same memory, even if it overlaps no other.
static bool has_one_address(const Slot *slots, int count) {
  int addresses = 0;
  for (int i = 0; i < count; i++)
    addresses += slots[i].kind == KIND_POINTER || slots[i].kind == KIND_TENSOR_MAP;
  return addresses == 1;
}

static MlirAttribute without_noalias(Builder *b, MlirAttribute attributes) {
  MlirNamedAttribute *kept = NULL;
  int count = 0;
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(attributes); i++) {
    MlirNamedAttribute entry = mlirDictionaryAttrGetElement(attributes, i);
    if (!mlirStringRefEqual(mlirIdentifierStr(entry.name), cute_ref("llvm.noalias")))
      CUTE_PUSH(b->g->arena, kept, count, entry);
  }
  return mlirDictionaryAttrGet(b->context, count, kept);
}

// The attributes of a split parameter go to its pointers.
static void split_signature(Builder *b, MlirOperation function) {
  MlirType type = mlirTypeAttrGetValue(cute_op_attribute(function, "function_type"));
  MlirAttribute old = cute_op_attribute(function, "arg_attrs");
  Types inputs = {0};
  Types results = {0};
  MlirAttribute *attributes = NULL;
  int attribute_count = 0;
  bool any_attribute = false;
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(type); i++) {
    MlirType input = mlirFunctionTypeGetInput(type, i);
    MlirAttribute written =
        old.ptr ? mlirArrayAttrGetElement(old, i) : mlirDictionaryAttrGet(b->context, 0, NULL);
    const Slot *slots = cute_value_slots(b->g, cute_type_value(b->g, input));
    int count = append_leaves(b, &inputs, input);
    if (cute_type_is_ours(input) && !has_one_address(slots, count))
      written = without_noalias(b, written);
    for (int j = 0; j < count; j++) {
      MlirAttribute kept =
          cute_type_is_ours(input) ? leaf_attributes(b, function, slots[j], written) : written;
      any_attribute |= mlirDictionaryAttrGetNumElements(kept) > 0;
      CUTE_PUSH(b->g->arena, attributes, attribute_count, kept);
    }
  }
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); i++)
    if (append_leaves(b, &results, mlirFunctionTypeGetResult(type, i)) != 1)
      mlirOperationRemoveAttributeByName(function, cute_ref("res_attrs"));
  type = mlirFunctionTypeGet(b->context, inputs.count, inputs.items, results.count, results.items);
  mlirOperationSetAttributeByName(function, cute_ref("function_type"), mlirTypeAttrGet(type));
  if (any_attribute)
    mlirOperationSetAttributeByName(function, cute_ref("arg_attrs"),
                                    mlirArrayAttrGet(b->context, attribute_count, attributes));
  else
    mlirOperationRemoveAttributeByName(function, cute_ref("arg_attrs"));
}

static MlirValue *select_leaves(Builder *b, MlirOperation op, Types types) {
  MlirOperation sides[2];
  for (int i = 0; i < 2 && types.count; i++) {
    MlirValue side = mlirOperationGetOperand(op, 1 + i);
    sides[i] = cute_build_conversion(b, 1, &side, types.count, types.items);
  }
  MlirValue *leaves = CUTE_NEW(b->g->arena, MlirValue, types.count);
  for (int i = 0; i < types.count; i++)
    leaves[i] = cute_build_select(b, mlirOperationGetOperand(op, 0), cute_build_result(sides[0], i),
                                  cute_build_result(sides[1], i));
  return leaves;
}

static MlirValue *with_results(Builder *b, MlirOperation op, Types types) {
  Arena *arena = b->g->arena;
  OpSpec spec = {cute_arena_string(arena, cute_op_name(op).data, cute_op_name(op).length),
                 .operand_count = (int)mlirOperationGetNumOperands(op),
                 .attribute_count = (int)mlirOperationGetNumAttributes(op),
                 .region_count = (int)mlirOperationGetNumRegions(op),
                 .result_count = types.count,
                 .results = types.items};
  MlirValue *operands = CUTE_NEW(arena, MlirValue, spec.operand_count);
  for (int i = 0; i < spec.operand_count; i++)
    operands[i] = mlirOperationGetOperand(op, i);
  MlirNamedAttribute *attributes = CUTE_NEW(arena, MlirNamedAttribute, spec.attribute_count);
  for (int i = 0; i < spec.attribute_count; i++)
    attributes[i] = mlirOperationGetAttribute(op, i);
  spec.operands = operands;
  spec.attributes = attributes;
  MlirOperation twin = cute_build_op(b, spec);
  for (int i = 0; i < spec.region_count; i++)
    mlirRegionTakeBody(mlirOperationGetRegion(twin, i), mlirOperationGetRegion(op, i));
  MlirValue *leaves = CUTE_NEW(arena, MlirValue, types.count);
  for (int i = 0; i < types.count; i++)
    leaves[i] = mlirOperationGetResult(twin, i);
  return leaves;
}

static void split_results(Builder *b, MlirOperation op) {
  intptr_t count = mlirOperationGetNumResults(op);
  bool any = false;
  for (intptr_t i = 0; i < count; i++)
    any |= may_split(b, op, mlirValueGetType(mlirOperationGetResult(op, i)), true);
  if (!any || b->g->error)
    return;
  Types types = {0};
  int *sizes = CUTE_NEW(b->g->arena, int, count);
  for (intptr_t i = 0; i < count; i++)
    sizes[i] = append_leaves(b, &types, mlirValueGetType(mlirOperationGetResult(op, i)));
  cute_build_move_before(b, op);
  MlirValue *leaves =
      cute_op_is(op, "arith.select") ? select_leaves(b, op, types) : with_results(b, op, types);
  for (intptr_t i = 0; i < count; leaves += sizes[i++])
    stand_in(b, mlirOperationGetResult(op, i), sizes[i], leaves);
  mlirOperationDestroy(op);
}

static void split_definitions(Builder *b, MlirOperation op) {
  b->location = mlirOperationGetLocation(op);
  bool is_function = cute_op_is(op, "func.func") || cute_op_is(op, "gpu.func");
  if (cute_op_row_of(op))
    cute_fail(b->g, "'cute.%s' op is left; run the earlier stages first", cute_op_row_of(op)->name);
  if (is_function)
    split_signature(b, op);
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
    EACH_BLOCK (block, mlirOperationGetRegion(op, i))
      split_arguments(b, op, block, !is_function || block.ptr != cute_op_body(op, 0).ptr);
  split_results(b, op);
}

// ---- Uses

// The conversion that `value` is made by, if its inputs are the value's leaves.
static MlirOperation leaves_of(Builder *b, MlirValue value) {
  MlirOperation op = cute_defining_op(value);
  if (!cute_op_is_conversion(op) || mlirOperationGetNumResults(op) != 1)
    return (MlirOperation){0};
  MlirType *types;
  int count = cute_leaf_types(b, mlirValueGetType(value), &types);
  bool fits = count == mlirOperationGetNumOperands(op);
  for (int i = 0; i < count && fits; i++)
    fits = mlirTypeEqual(types[i], mlirValueGetType(mlirOperationGetOperand(op, i)));
  return fits ? op : (MlirOperation){0};
}

// Recounts a list of segment sizes that starts at operand `first`.
static void resize_segments(Builder *b, MlirOperation op, const char *name, int first,
                            const int *sizes) {
  MlirAttribute old = cute_op_attribute(op, name);
  if (!old.ptr)
    return;
  intptr_t count = mlirDenseArrayGetNumElements(old);
  int32_t *segments = CUTE_NEW(b->g->arena, int32_t, count);
  for (intptr_t i = 0; i < count; i++)
    for (int left = mlirDenseI32ArrayGetElement(old, i); left > 0; left--)
      segments[i] += sizes[first++];
  mlirOperationSetAttributeByName(op, cute_ref(name),
                                  mlirDenseI32ArrayGet(b->context, count, segments));
}

static void split_operands(Builder *b, MlirOperation op) {
  intptr_t count = mlirOperationGetNumOperands(op);
  bool any = false;
  for (intptr_t i = 0; i < count; i++)
    any |= may_split(b, op, mlirValueGetType(mlirOperationGetOperand(op, i)), false);
  if (!any)
    return;
  Arena *arena = b->g->arena;
  int *sizes = CUTE_NEW(arena, int, count);
  MlirValue *operands = NULL;
  int used = 0;
  for (intptr_t i = 0; i < count && !b->g->error; i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    MlirOperation whole = leaves_of(b, operand);
    Types types = {0};
    sizes[i] = append_leaves(b, &types, mlirValueGetType(operand));
    MlirOperation parts = {0};
    if (splits(mlirValueGetType(operand)) && !whole.ptr && sizes[i])
      parts = cute_build_conversion(b, 1, &operand, types.count, types.items);
    for (int j = 0; j < sizes[i]; j++) {
      MlirValue leaf = whole.ptr ? mlirOperationGetOperand(whole, j) : operand;
      CUTE_PUSH(arena, operands, used, parts.ptr ? mlirOperationGetResult(parts, j) : leaf);
    }
  }
  if (cute_op_is(op, "cf.switch")) {
    int defaults = mlirDenseI32ArrayGetElement(cute_op_attribute(op, "operandSegmentSizes"), 1);
    resize_segments(b, op, "case_operand_segments", 1 + defaults, sizes);
  }
  resize_segments(b, op, "operandSegmentSizes", 0, sizes);
  mlirOperationSetOperands(op, used, operands);
}

static void cancel_conversion(Builder *b, MlirOperation op) {
  intptr_t count = mlirOperationGetNumResults(op);
  if (mlirOperationGetNumOperands(op) != 1)
    return;
  MlirOperation whole = leaves_of(b, mlirOperationGetOperand(op, 0));
  if (!whole.ptr || count != mlirOperationGetNumOperands(whole))
    return;
  for (intptr_t i = 0; i < count; i++) {
    MlirValue part = mlirOperationGetResult(op, i);
    MlirValue leaf = mlirOperationGetOperand(whole, i);
    if (mlirTypeEqual(mlirValueGetType(part), mlirValueGetType(leaf)))
      mlirValueReplaceAllUsesOfWith(part, leaf);
  }
}

// Erases the unused conversions among `ops`. Returns whether there were any.
static bool erase_unused(Ops ops) {
  bool any = false;
  for (int i = ops.count - 1; i >= 0; i--) {
    MlirOperation op = ops.items[i];
    bool unused = cute_op_is_conversion(op);
    for (intptr_t j = 0; unused && j < mlirOperationGetNumResults(op); j++)
      unused = !cute_has_uses(mlirOperationGetResult(op, j));
    if (unused) {
      mlirOperationDestroy(op);
      ops.items[i] = (MlirOperation){0};
      any = true;
    }
  }
  return any;
}

static void to_base(Builder *b, MlirOperation module, const void *options) {
  (void)options;
  Ops ops = cute_ops_inside(b->g->arena, module);
  for (int i = 0; i < ops.count && !b->g->error; i++)
    split_definitions(b, ops.items[i]);
  ops = cute_ops_inside(b->g->arena, module);
  for (int i = 0; i < ops.count && !b->g->error; i++) {
    cute_build_move_before(b, ops.items[i]);
    if (cute_op_is_conversion(ops.items[i]))
      cancel_conversion(b, ops.items[i]);
    else
      split_operands(b, ops.items[i]);
  }
  while (!b->g->error && erase_unused(ops)) {
  }
}

bool cute_pass_to_base(MlirOperation module) { return cute_pass_run(module, to_base, NULL); }
