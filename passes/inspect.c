// Questions about locations, values and ops that have left the cute dialect behind.
#include "passes/rewrite.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// NULL if the location says nothing.
static const char *describe(Arena *arena, MlirLocation location) {
  if (mlirLocationIsAFileLineColRange(location)) {
    MlirStringRef file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location));
    return cute_arena_format(arena, "%.*s:%d:%d", (int)file.length, file.data,
                             mlirLocationFileLineColRangeGetStartLine(location),
                             mlirLocationFileLineColRangeGetStartColumn(location));
  }
  if (mlirLocationIsACallSite(location)) {
    const char *callee = describe(arena, mlirLocationCallSiteGetCallee(location));
    const char *caller = describe(arena, mlirLocationCallSiteGetCaller(location));
    if (callee && caller)
      return cute_arena_format(arena, "%s\n%s", callee, caller);
    return callee ? callee : caller;
  }
  if (mlirLocationIsAName(location)) {
    const char *child = describe(arena, mlirLocationNameGetChildLoc(location));
    MlirStringRef name = mlirIdentifierStr(mlirLocationNameGetName(location));
    return child ? child : cute_arena_string(arena, name.data, name.length);
  }
  const char *text = NULL;
  if (mlirLocationIsAFused(location)) {
    unsigned count = mlirLocationFusedGetNumLocations(location);
    MlirLocation *parts = CUTE_NEW(arena, MlirLocation, count);
    mlirLocationFusedGetLocations(location, parts);
    for (unsigned i = 0; !text && i < count; i++)
      text = describe(arena, parts[i]);
  }
  return text;
}

const char *cute_location_text(Arena *arena, MlirLocation location) {
  const char *text = describe(arena, location);
  return text ? text : "<unknown>";
}

typedef struct Sink {
  char *text; // NULL to count
  size_t length;
} Sink;

static void append(MlirStringRef part, void *data) {
  Sink *sink = data;
  if (sink->text)
    memcpy(sink->text + sink->length, part.data, part.length);
  sink->length += part.length;
}

const char *cute_attribute_text(Arena *arena, MlirAttribute attribute) {
  // It prints twice, since the arena must not run out while MLIR is on the stack.
  Sink sink = {0};
  mlirAttributePrint(attribute, append, &sink);
  sink = (Sink){.text = CUTE_NEW(arena, char, sink.length + 1)};
  mlirAttributePrint(attribute, append, &sink);
  return sink.text;
}

bool cute_value_is_constant(MlirValue value, int64_t *number) {
  MlirOperation op = cute_defining_op(value);
  while (cute_op_is(op, "llvm.sext") ||
         (cute_op_is(op, "builtin.unrealized_conversion_cast") && mlirOperationGetNumOperands(op)))
    op = cute_defining_op(mlirOperationGetOperand(op, 0));
  if (!cute_op_is(op, "llvm.mlir.constant") && !cute_op_is(op, "arith.constant"))
    return false;
  MlirAttribute attribute = cute_op_attribute(op, "value");
  if (!mlirAttributeIsAInteger(attribute))
    return false;
  MlirType type = mlirAttributeGetType(attribute);
  if (mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) > 64)
    return false;
  *number = mlirAttributeIsABool(attribute) ? mlirBoolAttrGetValue(attribute)
                                            : mlirIntegerAttrGetValueInt(attribute);
  return true;
}

int cute_address_space(MlirValue value) {
  MlirType type = mlirValueGetType(value);
  return mlirTypeIsALLVMPointerType(type) ? (int)mlirLLVMPointerTypeGetAddressSpace(type) : -1;
}

MlirValue cute_address_root(MlirValue address) {
  for (;;) {
    MlirOperation op = cute_defining_op(address);
    if (!cute_op_is(op, "llvm.getelementptr") && !cute_op_is(op, "llvm.addrspacecast"))
      return address;
    address = mlirOperationGetOperand(op, 0);
  }
}

bool cute_op_calls(MlirOperation op, const char *name) {
  if (!cute_op_is(op, "func.call") && !cute_op_is(op, "llvm.call"))
    return false;
  MlirAttribute callee = cute_op_attribute(op, "callee");
  return callee.ptr && mlirStringRefEqual(mlirFlatSymbolRefAttrGetValue(callee), cute_ref(name));
}

bool cute_op_is_kernel(MlirOperation op) {
  return cute_op_attribute(op, "gpu.kernel").ptr || cute_op_attribute(op, "nvvm.kernel").ptr;
}

void cute_op_set(MlirOperation op, const char *name, MlirAttribute attribute) {
  mlirOperationSetAttributeByName(op, cute_ref(name), attribute);
}

void cute_op_unset(MlirOperation op, const char *name) {
  mlirOperationRemoveAttributeByName(op, cute_ref(name));
}

Ops cute_ops_named(Arena *arena, MlirOperation parent, const char *name) {
  Ops ops = {0};
  EACH_OP (op, cute_op_body(parent, 0))
    if (cute_op_is(op, name))
      CUTE_PUSH(arena, ops.items, ops.count, op);
  return ops;
}

int cute_asm_mention(const char *text, int *operand) {
  if (*text != '$')
    return 0;
  bool braced = text[1] == '{';
  if (!isdigit((unsigned char)text[1 + braced]))
    return 0;
  char *end = NULL;
  *operand = (int)strtol(text + 1 + braced, &end, 10);
  const char *close = braced ? strchr(end, '}') : NULL;
  return (int)((close ? close + 1 : end) - text);
}

int cute_op_scalar_results(MlirOperation op) {
  if (mlirOperationGetNumResults(op) == 0)
    return 0;
  MlirType type = mlirValueGetType(mlirOperationGetResult(op, 0));
  return mlirTypeIsALLVMStructType(type) ? (int)mlirLLVMStructTypeGetNumElementTypes(type) : 1;
}
