// Reading the IR. These recurse in C, so that an arena's guard never unwinds through MLIR.
#include "passes/walk.h"

#include "dialect/builder.h"

#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

static bool is_function(MlirOperation op) {
  return cute_op_is(op, "func.func") || cute_op_is(op, "gpu.func");
}

static void collect(Arena *arena, MlirOperation root, bool only_functions, Ops *ops) {
  for (intptr_t i = 0, count = mlirOperationGetNumRegions(root); i < count; i++)
    EACH_BLOCK (block, mlirOperationGetRegion(root, i))
      EACH_OP (op, block) {
        bool found = only_functions && is_function(op);
        if (!only_functions || (found && cute_op_body(op, 0).ptr))
          CUTE_PUSH(arena, ops->items, ops->count, op);
        if (!found)
          collect(arena, op, only_functions, ops);
      }
}

Ops cute_ops_inside(Arena *arena, MlirOperation root) {
  Ops ops = {0};
  collect(arena, root, false, &ops);
  return ops;
}

static void collect_values(Arena *arena, MlirOperation root, Values *values) {
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(root); i++)
    EACH_BLOCK (block, mlirOperationGetRegion(root, i)) {
      for (intptr_t j = 0; j < mlirBlockGetNumArguments(block); j++)
        CUTE_PUSH(arena, values->items, values->count, mlirBlockGetArgument(block, j));
      EACH_OP (op, block) {
        for (intptr_t j = 0; j < mlirOperationGetNumResults(op); j++)
          CUTE_PUSH(arena, values->items, values->count, mlirOperationGetResult(op, j));
        collect_values(arena, op, values);
      }
    }
}

Values cute_values_inside(Arena *arena, MlirOperation root) {
  Values values = {0};
  collect_values(arena, root, &values);
  return values;
}

Ops cute_functions_inside(Arena *arena, MlirOperation root) {
  Ops ops = {0};
  collect(arena, root, true, &ops);
  return ops;
}

MlirBlock cute_op_body(MlirOperation op, int region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}

MlirStringRef cute_op_name(MlirOperation op) { return mlirIdentifierStr(mlirOperationGetName(op)); }

bool cute_op_is(MlirOperation op, const char *name) {
  return op.ptr && mlirStringRefEqual(cute_op_name(op), cute_ref(name));
}

bool cute_op_has_prefix(MlirOperation op, const char *prefix) {
  MlirStringRef name = cute_op_name(op);
  return name.length >= strlen(prefix) && memcmp(name.data, prefix, strlen(prefix)) == 0;
}

MlirAttribute cute_op_attribute(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, cute_ref(name));
}

const char *cute_op_string(Arena *arena, MlirOperation op, const char *name) {
  MlirAttribute attribute = cute_op_attribute(op, name);
  MlirStringRef text;
  if (attribute.ptr && mlirAttributeIsAString(attribute))
    text = mlirStringAttrGetValue(attribute);
  else if (attribute.ptr && mlirAttributeIsAFlatSymbolRef(attribute))
    text = mlirFlatSymbolRefAttrGetValue(attribute);
  else
    return NULL;
  return cute_arena_string(arena, text.data, text.length);
}

MlirOperation cute_defining_op(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : (MlirOperation){0};
}

bool cute_has_uses(MlirValue value) { return !mlirOpOperandIsNull(mlirValueGetFirstUse(value)); }
