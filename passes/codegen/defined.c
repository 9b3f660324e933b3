// LLVM deletes a path on which it finds undefined behaviour, with the stores and barriers that lie
// on it, and each of its pipelines finds other ones. So a mistake that nothing checks is made to
// give some number instead. docs/backend.md lists the cases.
#include "passes/codegen/defined.h"

#include "dialect/map.h"

#include <string.h>

typedef struct Definer {
  Unit *unit;
  LLVMModuleRef module;
  LLVMBuilderRef b;
  // The values on which a branch, an address or a divisor depends.
  Map seen;
  int count;
  LLVMValueRef *steering;
  Map zeroed; // local variables, to themselves if they are
} Definer;

static LLVMValueRef call_intrinsic(Definer *d, const char *name, LLVMTypeRef *types, size_t count,
                                   LLVMValueRef *operands) {
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  LLVMValueRef callee = LLVMGetIntrinsicDeclaration(d->module, id, types, count);
  return LLVMBuildCall2(d->b, LLVMGlobalGetValueType(callee), callee, operands,
                        LLVMCountParams(callee), "");
}

// An integer, or a vector of them.
static LLVMValueRef splat(Definer *d, LLVMTypeRef type, unsigned number) {
  if (LLVMGetTypeKind(type) != LLVMVectorTypeKind)
    return LLVMConstInt(type, number, false);
  unsigned count = LLVMGetVectorSize(type);
  LLVMValueRef *lanes = CUTE_NEW(d->unit->g->arena, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++)
    lanes[i] = LLVMConstInt(LLVMGetElementType(type), number, false);
  return LLVMConstVector(lanes, count);
}

// ---- Parameters

// To LLVM, `noalias` says that nothing but this thread changes the memory, not even at a barrier.
// Once the pointer has escaped, all that is left is that it overlaps no other parameter.
static void share_with_other_threads(Definer *d, LLVMValueRef pointer) {
  LLVMTypeRef input = LLVMTypeOf(pointer);
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(d->unit->context), &input, 1, false);
  LLVMValueRef nothing =
      LLVMGetInlineAsm(type, "", 0, "X", 1, true, false, LLVMInlineAsmDialectATT, false);
  LLVMBuildCall2(d->b, type, nothing, &pointer, 1, "");
}

static void define_parameters(Definer *d, LLVMValueRef function) {
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          cute_unit_attribute(d->unit, "null_pointer_is_valid"));
  LLVMPositionBuilderBefore(d->b, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
  for (unsigned i = 0; i < LLVMCountParams(function); i++)
    if (LLVMGetEnumAttributeAtIndex(function, i + 1, cute_llvm_attribute_kind("noalias")))
      share_with_other_threads(d, LLVMGetParam(function, i));
}

// ---- Arithmetic

// As in PTX, a shift by the width or more moves all bits out.
static void define_shift(Definer *d, LLVMValueRef shift) {
  LLVMValueRef amount = LLVMGetOperand(shift, 1);
  LLVMTypeRef type = LLVMTypeOf(shift);
  bool is_vector = LLVMGetTypeKind(type) == LLVMVectorTypeKind;
  unsigned width = LLVMGetIntTypeWidth(is_vector ? LLVMGetElementType(type) : type);
  LLVMValueRef most = splat(d, type, width - 1);
  LLVMValueRef fits = LLVMBuildICmp(d->b, LLVMIntULE, amount, most, "");
  if (LLVMIsAConstantInt(fits) && !LLVMIsNull(fits))
    return;
  if (LLVMGetInstructionOpcode(shift) == LLVMAShr) {
    LLVMSetOperand(shift, 1, LLVMBuildSelect(d->b, fits, amount, most, ""));
    return;
  }
  LLVMPositionBuilderBefore(d->b, LLVMGetNextInstruction(shift));
  LLVMValueRef copy = LLVMInstructionClone(shift);
  LLVMInsertIntoBuilder(d->b, copy);
  LLVMReplaceAllUsesWith(shift, LLVMBuildSelect(d->b, fits, copy, LLVMConstNull(type), ""));
}

static void define_division(Definer *d, LLVMValueRef division) {
  LLVMValueRef divisor = LLVMGetOperand(division, 1);
  LLVMTypeRef type = LLVMTypeOf(divisor);
  if (LLVMIsAConstantInt(divisor) && !LLVMIsNull(divisor))
    return;
  LLVMValueRef operands[] = {divisor, splat(d, type, 1)};
  LLVMSetOperand(division, 1, call_intrinsic(d, "llvm.umax", &type, 1, operands));
}

static void saturate(Definer *d, LLVMValueRef conversion, const char *name) {
  LLVMValueRef number = LLVMGetOperand(conversion, 0);
  LLVMTypeRef types[] = {LLVMTypeOf(conversion), LLVMTypeOf(number)};
  LLVMReplaceAllUsesWith(conversion, call_intrinsic(d, name, types, 2, &number));
}

static void drop_promises(LLVMValueRef instruction) {
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMAdd:
  case LLVMSub:
  case LLVMMul:
  case LLVMShl:
  case LLVMTrunc:
    LLVMSetNSW(instruction, false);
    LLVMSetNUW(instruction, false);
    break;
  case LLVMSDiv:
  case LLVMUDiv:
  case LLVMLShr:
  case LLVMAShr: LLVMSetExact(instruction, false); break;
  case LLVMOr: LLVMSetIsDisjoint(instruction, false); break;
  case LLVMZExt:
  case LLVMUIToFP: LLVMSetNNeg(instruction, false); break;
  case LLVMGetElementPtr: LLVMGEPSetNoWrapFlags(instruction, 0); break;
  default: break;
  }
}

static void define_arithmetic(Definer *d, LLVMValueRef instruction) {
  drop_promises(instruction);
  LLVMPositionBuilderBefore(d->b, instruction);
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMShl:
  case LLVMLShr:
  case LLVMAShr: define_shift(d, instruction); break;
  case LLVMSDiv:
  case LLVMUDiv:
  case LLVMSRem:
  case LLVMURem: define_division(d, instruction); break;
  case LLVMFPToSI: saturate(d, instruction, "llvm.fptosi.sat"); break;
  case LLVMFPToUI: saturate(d, instruction, "llvm.fptoui.sat"); break;
  default: break;
  }
}

// ---- Unwritten values
//
// Computing with one is harmless, and saves instructions. Only where one could steer the code is
// it given a number.

// The local variable that a load reads, or NULL. The search is short, so that its cost is linear.
static LLVMValueRef variable_of(LLVMValueRef load, bool *is_indexed) {
  enum { MOST_OFFSETS = 16 };
  LLVMValueRef address = LLVMGetOperand(load, 0);
  *is_indexed = false;
  for (int steps = 0; steps < MOST_OFFSETS && LLVMIsAGetElementPtrInst(address);
       steps++, address = LLVMGetOperand(address, 0))
    for (int i = 1; i < LLVMGetNumOperands(address); i++)
      *is_indexed |= !LLVMIsAConstantInt(LLVMGetOperand(address, (unsigned)i));
  bool is_one = LLVMIsAAllocaInst(address) && LLVMIsAConstantInt(LLVMGetOperand(address, 0)) &&
                LLVMConstIntGetZExtValue(LLVMGetOperand(address, 0)) == 1;
  return is_one ? address : NULL;
}

static void add_steering(Definer *d, LLVMValueRef value) {
  if (!LLVMIsAInstruction(value) || cute_map_get(&d->seen, KEY(value)))
    return;
  cute_map_set(d->unit->g->arena, &d->seen, KEY(value), value);
  CUTE_PUSH(d->unit->g->arena, d->steering, d->count, value);
}

static void steer_by(Definer *d, LLVMValueRef user, int index) {
  LLVMValueRef value = LLVMGetOperand(user, (unsigned)index);
  if (LLVMIsUndef(value))
    LLVMSetOperand(user, (unsigned)index, LLVMConstNull(LLVMTypeOf(value)));
  add_steering(d, value);
}

static void steer_by_operands(Definer *d, LLVMValueRef user) {
  for (int i = 0; i < LLVMGetNumOperands(user); i++)
    steer_by(d, user, i);
}

static bool has_body(LLVMValueRef callee) {
  return LLVMIsAFunction(callee) && !LLVMIsDeclaration(callee);
}

static void find_steering(Definer *d, LLVMValueRef instruction) {
  bool is_indexed = false;
  // Once a loop is unrolled, an index may turn out to be outside.
  if (LLVMIsALoadInst(instruction) && variable_of(instruction, &is_indexed) && is_indexed)
    add_steering(d, instruction);
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMLoad:
  case LLVMAtomicRMW:
  case LLVMAtomicCmpXchg: steer_by(d, instruction, 0); break;
  case LLVMStore:
  case LLVMSDiv:
  case LLVMUDiv:
  case LLVMSRem:
  case LLVMURem: steer_by(d, instruction, 1); break;
  case LLVMBr:
  case LLVMSwitch:
  case LLVMRet: steer_by_operands(d, instruction); break;
  case LLVMCall:
    if (has_body(LLVMGetCalledValue(instruction)))
      steer_by_operands(d, instruction);
    break;
  default: break;
  }
}

// Whether LLVM may find the result undefined although no operand is.
static bool may_lack_value(LLVMValueRef instruction) {
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMLoad:
  case LLVMShuffleVector: return true;
  case LLVMExtractElement: return !LLVMIsConstant(LLVMGetOperand(instruction, 1));
  case LLVMInsertElement: return !LLVMIsConstant(LLVMGetOperand(instruction, 2));
  case LLVMSDiv: { // of the least integer by -1
    LLVMValueRef divisor = LLVMGetOperand(instruction, 1);
    return !LLVMIsAConstantInt(divisor) || divisor == LLVMConstAllOnes(LLVMTypeOf(divisor));
  }
  default: return LLVMCanValueUseFastMathFlags(instruction) && LLVMGetFastMathFlags(instruction);
  }
}

static void freeze(Definer *d, LLVMValueRef value) {
  LLVMPositionBuilderBefore(d->b, LLVMGetNextInstruction(value));
  LLVMValueRef frozen = LLVMBuildFreeze(d->b, value, "");
  LLVMReplaceAllUsesWith(value, frozen);
  LLVMSetOperand(frozen, 0, value);
}

// False if the memory may also be written in some other way.
static bool steer_by_stores(Definer *d, LLVMValueRef address) {
  bool is_all = true;
  for (LLVMUseRef use = LLVMGetFirstUse(address); use && is_all; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) != address)
      steer_by(d, user, 0);
    else
      is_all =
          LLVMIsALoadInst(user) || (LLVMIsAGetElementPtrInst(user) && steer_by_stores(d, user));
  }
  return is_all;
}

// A freeze would hide from LLVM what a predicate in a fragment says. Zeros cost nothing where the
// fragment is written before it is read. False if they do not suffice.
static bool zero_predicate(Definer *d, LLVMValueRef load) {
  bool is_indexed = false;
  LLVMValueRef variable = variable_of(load, &is_indexed);
  LLVMTypeRef byte = LLVMInt8TypeInContext(d->unit->context);
  if (!variable || is_indexed || LLVMTypeOf(load) != byte)
    return false;
  const void *known = cute_map_get(&d->zeroed, KEY(variable));
  if (known)
    return known == variable;
  bool suffices = steer_by_stores(d, variable);
  cute_map_set(d->unit->g->arena, &d->zeroed, KEY(variable), suffices ? (void *)variable : d);
  if (!suffices)
    return false;
  uint64_t bytes = LLVMABISizeOfType(d->unit->layout, LLVMGetAllocatedType(variable));
  LLVMPositionBuilderBefore(d->b, LLVMGetNextInstruction(variable));
  LLVMBuildMemSet(d->b, variable, LLVMConstNull(byte),
                  LLVMConstInt(LLVMInt64TypeInContext(d->unit->context), bytes, false),
                  LLVMGetAlignment(variable));
  return true;
}

static void define_steering(Definer *d) {
  for (int i = 0; i < d->count; i++) {
    LLVMValueRef value = d->steering[i];
    if (LLVMIsALoadInst(value) && zero_predicate(d, value))
      continue;
    if (!LLVMIsAPHINode(value) && may_lack_value(value))
      freeze(d, value);
    else if (!LLVMIsACallInst(value) || !LLVMIsAInlineAsm(LLVMGetCalledValue(value)))
      steer_by_operands(d, value);
  }
}

// ---- The module

static void visit(Definer *d, LLVMValueRef function, void (*step)(Definer *, LLVMValueRef)) {
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
    for (LLVMValueRef i = LLVMGetFirstInstruction(b), next; i; i = next) {
      next = LLVMGetNextInstruction(i);
      step(d, i);
    }
}

static void define_module(void *data) {
  Definer *d = data;
  for (LLVMValueRef f = LLVMGetFirstFunction(d->module); f; f = LLVMGetNextFunction(f)) {
    if (!has_body(f))
      continue;
    define_parameters(d, f);
    visit(d, f, define_arithmetic);
    visit(d, f, find_steering);
  }
  define_steering(d);
}

void cute_define_behaviour(Unit *unit, LLVMModuleRef module) {
  Definer d = {unit, module, .b = LLVMCreateBuilderInContext(unit->context)};
  if (!cute_arena_guard(unit->g->arena, define_module, &d))
    unit->g->error = "out of memory";
  LLVMDisposeBuilder(d.b);
}
