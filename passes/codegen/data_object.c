#include "passes/codegen/data_object.h"

#include <string.h>

static void add_forwarder(Unit *unit, const DataObject *object, LLVMValueRef data) {
  LLVMTypeRef pointer = LLVMPointerTypeInContext(unit->context, 0);
  LLVMTypeRef integer = LLVMInt32TypeInContext(unit->context);
  LLVMTypeRef type =
      LLVMFunctionType(integer, (LLVMTypeRef[]){pointer, pointer, integer, pointer}, 4, false);
  LLVMValueRef function = LLVMAddFunction(unit->module, object->function, type), arguments[4];
  LLVMValueRef callee = LLVMAddFunction(unit->module, object->callee, type);
  LLVMGetParams(function, arguments);
  arguments[0] = data;
  LLVMBuilderRef b = LLVMCreateBuilderInContext(unit->context);
  LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(unit->context, function, ""));
  LLVMBuildRet(b, LLVMBuildCall2(b, type, callee, arguments, 4, ""));
  LLVMDisposeBuilder(b);
}

Bytes cute_codegen_data_object(Algebra *g, Unit *unit, const DataObject *object) {
  char *message = LLVMGetDefaultTargetTriple();
  const char *triple = strdupa(message);
  LLVMDisposeMessage(message);
  cute_unit_open(unit, g, cute_arena_format(g->arena, "%s", triple), "", "", LLVMCodeGenLevelNone);
  if (g->error)
    return (Bytes){0};
  unit->module = LLVMModuleCreateWithNameInContext(object->symbol, unit->context);
  LLVMSetTarget(unit->module, triple);
  LLVMSetModuleDataLayout(unit->module, unit->layout);
  LLVMValueRef bytes =
      LLVMConstStringInContext2(unit->context, object->data.data, object->data.size, true);
  LLVMValueRef data = LLVMAddGlobal(unit->module, LLVMTypeOf(bytes), object->symbol);
  LLVMSetInitializer(data, bytes);
  LLVMSetAlignment(data, 16);
  if (object->function)
    add_forwarder(unit, object, data);
  return cute_unit_emit(unit, LLVMObjectFile);
}
