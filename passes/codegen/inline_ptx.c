// Questions about the inline PTX in kernels.
#include "passes/codegen/inline_ptx.h"

#include "passes/codegen/unit.h"

#include <mlir-c/BuiltinAttributes.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The next use of an opcode outside comments, or NULL.
static const char *find_opcode(const char *text, const char *opcode) {
  while (text && *text && !starts_with(text, opcode)) {
    if (starts_with(text, "//"))
      text = strchr(text, '\n');
    else
      text = starts_with(text, "/*") ? strstr(text + 2, "*/") : text + 1;
  }
  return text && *text ? text : NULL;
}

// Whether the instruction is inline PTX with the opcode, or a call of the intrinsic of that name.
static bool has_opcode(LLVMValueRef instruction, const char *opcode) {
  static const char INTRINSIC[] = "llvm.nvvm.";
  if (!LLVMIsACallInst(instruction))
    return false;
  LLVMValueRef callee = LLVMGetCalledValue(instruction);
  size_t length = 0;
  if (LLVMIsAInlineAsm(callee))
    return find_opcode(LLVMGetInlineAsmAsmString(callee, &length), opcode);
  const char *name = LLVMGetValueName2(callee, &length);
  return starts_with(name, INTRINSIC) && strcmp(name + strlen(INTRINSIC), opcode) == 0;
}

static bool uses_opcode(LLVMValueRef function, const char *opcode) {
  EACH_BASIC_BLOCK (b, function)
    EACH_INSTRUCTION (i, b)
      if (has_opcode(i, opcode))
        return true;
  return false;
}

bool cute_kernel_waits_for_grids(LLVMValueRef kernel) {
  return uses_opcode(kernel, "griddepcontrol.wait");
}

bool cute_module_has_wgmma(LLVMModuleRef module) {
  EACH_FUNCTION (f, module)
    if (uses_opcode(f, "wgmma.mma_async"))
      return true;
  return false;
}

static const char *text_of(Arena *arena, MlirOperation op) {
  return cute_op_is(op, "llvm.inline_asm") ? cute_op_string(arena, op, "asm_string") : NULL;
}

// 0 unless the op is a setmaxnreg.
static int64_t registers_set_by(Arena *arena, MlirOperation op) {
  if (cute_op_is(op, "nvvm.setmaxregister"))
    return mlirIntegerAttrGetValueInt(cute_op_attribute(op, "regCount"));
  const char *use = find_opcode(text_of(arena, op), "setmaxnreg.");
  return use ? strtol(use + strcspn(use, " \t\n"), NULL, 0) : 0;
}

const char *cute_kernel_role_registers(Arena *arena, MlirOperation kernel) {
  enum { MOST_REGISTERS = 256 };
  bool is_set[MOST_REGISTERS + 1] = {0};
  Ops ops = cute_ops_inside(arena, kernel);
  for (int i = 0; i < ops.count; i++) {
    int64_t count = registers_set_by(arena, ops.items[i]);
    is_set[count > 0 && count <= MOST_REGISTERS ? count : 0] = true;
  }
  const char *list = NULL, *separator = " and ";
  for (int count = MOST_REGISTERS; count > 0; count--) {
    if (!is_set[count])
      continue;
    const char *rest = list ? cute_arena_format(arena, "%s%s", separator, list) : "";
    separator = list ? ", " : separator;
    list = cute_arena_format(arena, "%d%s", count, rest);
  }
  return list;
}

#define NUMBERED "// inline PTX number "

Ops cute_inline_ptx_number(Arena *arena, MlirOperation module) {
  Ops all = cute_ops_inside(arena, module), pieces = {0};
  for (int i = 0; i < all.count; i++) {
    MlirOperation op = all.items[i];
    const char *text = text_of(arena, op);
    if (!text)
      continue;
    // A missing semicolon is noticed only at the next statement, so the piece gets one more.
    text = cute_arena_format(arena, NUMBERED "%d\n%s\n{ }", pieces.count, text);
    mlirOperationSetAttributeByName(
        op, mlirStringRefCreateFromCString("asm_string"),
        mlirStringAttrGet(mlirOperationGetContext(op), mlirStringRefCreateFromCString(text)));
    CUTE_PUSH(arena, pieces.items, pieces.count, op);
  }
  return pieces;
}

int cute_inline_ptx_blame(const char *ptx, int line) {
  int piece = -1;
  for (; *ptx && line > 1; line--) {
    ptx += strspn(ptx, " \t");
    if (starts_with(ptx, NUMBERED))
      piece = (int)strtol(ptx + strlen(NUMBERED), NULL, 10);
    else if (starts_with(ptx, "// end inline asm"))
      piece = -1;
    ptx += strcspn(ptx, "\n");
    ptx += *ptx == '\n';
  }
  return piece;
}
