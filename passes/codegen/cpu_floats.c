// IEEE 754 fixes every number that the basic operations give, so those stay the CPU's instructions.
// It leaves open the bits of a NaN, what is fused, and the other functions.
#include "passes/codegen/cpu_floats.h"

#include "layout/floats.h"
#include "layout/nearest.h"
#include "passes/rewrite.h"

#include <string.h>

static const char *name_of(LLVMValueRef value) {
  size_t length = 0;
  return LLVMGetValueName2(value, &length);
}

static LLVMValueRef declare(Unit *unit, const char *name, LLVMTypeRef type) {
  LLVMValueRef known = LLVMGetNamedFunction(unit->module, name);
  if (known)
    return known;
  LLVMValueRef function = LLVMAddFunction(unit->module, name, type);
  static const char *const PURE[] = {"memory" /* none */, "nounwind", "willreturn"};
  for (int i = 0; i < COUNT_OF(PURE); i++)
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            cute_unit_attribute(unit, PURE[i]));
  return function;
}

// ---- libm

static void call_nearest(Unit *unit, const char *spelling, const char *name, const char *suffix) {
  Arena *arena = unit->g->arena;
  LLVMValueRef old = LLVMGetNamedFunction(unit->module, spelling);
  if (!old || !LLVMIsDeclaration(old))
    return;
  const char *own = cute_arena_format(arena, "cute_nearest_%s%s", name, suffix);
  LLVMReplaceAllUsesWith(old, declare(unit, own, LLVMGlobalGetValueType(old)));
}

void cute_unit_call_nearest_functions(Unit *unit) {
#define SPELLINGS(name) {#name, #name "f", "llvm." #name ".f64", "llvm." #name ".f32"},
  static const char *const FUNCTIONS[][4] = {CUTE_NEAREST_FUNCTIONS(SPELLINGS, SPELLINGS)};
  for (int i = 0; i < COUNT_OF(FUNCTIONS) && !unit->g->error; i++)
    for (int k = 0; k < COUNT_OF(FUNCTIONS[i]); k++)
      call_nearest(unit, FUNCTIONS[i][k], FUNCTIONS[i][0], k % 2 ? "f" : "");
}

// ---- Scalars and vectors alike

static unsigned lane_count(LLVMTypeRef type) {
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 0;
}

static LLVMTypeRef lane_type(LLVMTypeRef type) {
  return lane_count(type) ? LLVMGetElementType(type) : type;
}

// 0 for what holds no floats of a GPU.
static unsigned float_bits(LLVMValueRef value) {
  switch (LLVMGetTypeKind(lane_type(LLVMTypeOf(value)))) {
  case LLVMHalfTypeKind:
  case LLVMBFloatTypeKind: return 16;
  case LLVMFloatTypeKind: return 32;
  case LLVMDoubleTypeKind: return 64;
  default: return 0;
  }
}

typedef struct FloatRewriter {
  Unit *unit;
  LLVMBuilderRef b;
} FloatRewriter;

static LLVMValueRef call(FloatRewriter *r, LLVMValueRef callee, LLVMValueRef *operands) {
  return LLVMBuildCall2(r->b, LLVMGlobalGetValueType(callee), callee, operands,
                        LLVMCountParams(callee), "");
}

static bool calls(LLVMValueRef instruction, const char *prefix) {
  return LLVMIsACallInst(instruction) &&
         strncmp(name_of(LLVMGetCalledValue(instruction)), prefix, strlen(prefix)) == 0;
}

// One whose operands and result all have the same type.
static LLVMValueRef call_intrinsic(FloatRewriter *r, const char *name, LLVMValueRef *operands) {
  LLVMTypeRef type = LLVMTypeOf(operands[0]);
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  return call(r, LLVMGetIntrinsicDeclaration(r->unit->module, id, &type, 1), operands);
}

// ---- Fused multiply-adds

// LLVM would round the result in a wider type first.
static LLVMValueRef fuse_halves(FloatRewriter *r, const LLVMValueRef x[3]) {
  LLVMTypeRef f64 = LLVMDoubleTypeInContext(r->unit->context);
  LLVMTypeRef type = LLVMFunctionType(f64, (LLVMTypeRef[]){f64, f64, f64}, 3, false);
  LLVMValueRef wide[3];
  for (int i = 0; i < 3; i++)
    wide[i] = LLVMBuildFPExt(r->b, x[i], f64, "");
  LLVMValueRef odd = call(r, declare(r->unit, "cute_float_fma_to_odd", type), wide);
  return LLVMBuildFPTrunc(r->b, odd, LLVMTypeOf(x[0]), "");
}

static LLVMValueRef fuse(FloatRewriter *r, LLVMValueRef x[3]) {
  LLVMTypeRef type = LLVMTypeOf(x[0]);
  if (float_bits(x[0]) > 16)
    return call_intrinsic(r, "llvm.fma", x);
  if (!lane_count(type))
    return fuse_halves(r, x);
  LLVMValueRef vector = LLVMGetPoison(type);
  for (unsigned lane = 0; lane < lane_count(type); lane++) {
    LLVMValueRef index = LLVMConstInt(LLVMInt32TypeInContext(r->unit->context), lane, false);
    LLVMValueRef lanes[3];
    for (int i = 0; i < 3; i++)
      lanes[i] = LLVMBuildExtractElement(r->b, x[i], index, "");
    vector = LLVMBuildInsertElement(r->b, vector, fuse_halves(r, lanes), index, "");
  }
  return vector;
}

static bool may_contract(LLVMValueRef value, LLVMOpcode opcode) {
  return LLVMIsAInstruction(value) && LLVMGetInstructionOpcode(value) == opcode &&
         LLVMGetFastMathFlags(value) & LLVMFastMathAllowContract;
}

// Finds the operands of the multiply-add that a GPU makes of the instruction, if it makes one.
static bool find_fused(FloatRewriter *r, LLVMValueRef instruction, LLVMValueRef x[3]) {
  if (calls(instruction, "llvm.fmuladd.") ||
      (calls(instruction, "llvm.fma.") && float_bits(instruction) == 16)) {
    for (unsigned i = 0; i < 3; i++)
      x[i] = LLVMGetOperand(instruction, i);
    return true;
  }
  bool subtracts = may_contract(instruction, LLVMFSub);
  for (unsigned side = 0; side < 2 && (subtracts || may_contract(instruction, LLVMFAdd)); side++) {
    LLVMValueRef product = LLVMGetOperand(instruction, side);
    if (!may_contract(product, LLVMFMul))
      continue;
    x[0] = LLVMGetOperand(product, 0);
    x[1] = LLVMGetOperand(product, 1);
    x[2] = LLVMGetOperand(instruction, 1 - side);
    if (subtracts)
      x[side ? 0 : 2] = LLVMBuildFNeg(r->b, x[side ? 0 : 2], "");
    return true;
  }
  return false;
}

// ---- NaNs

// Whether the instruction computes a float from floats. Moves keep all bits, and so does copysign
// where a GPU has an instruction for it.
static bool computes(LLVMValueRef instruction) {
  if (!float_bits(instruction))
    return false;
  switch (LLVMGetInstructionOpcode(instruction)) {
  case LLVMFNeg:
  case LLVMFAdd:
  case LLVMFSub:
  case LLVMFMul:
  case LLVMFDiv:
  case LLVMFRem: return true;
  // A GPU converts from and to f64 as a CPU does, and widens a bf16 by a shift.
  case LLVMFPTrunc: return float_bits(LLVMGetOperand(instruction, 0)) == 32;
  case LLVMFPExt:
    return float_bits(instruction) == 32 &&
           LLVMGetTypeKind(lane_type(LLVMTypeOf(LLVMGetOperand(instruction, 0)))) ==
               LLVMHalfTypeKind;
  case LLVMCall:
    return LLVMIsAFunction(LLVMGetCalledValue(instruction)) &&
           LLVMIsDeclaration(LLVMGetCalledValue(instruction)) &&
           float_bits(LLVMGetOperand(instruction, 0)) &&
           (!calls(instruction, "llvm.copysign.") || float_bits(instruction) == 16);
  default: return false;
  }
}

// Whether some user could tell one NaN from another.
static bool shows_nan(LLVMValueRef value) {
  for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (!LLVMIsAFCmpInst(user) && !(computes(user) && float_bits(user) < 64))
      return true;
  }
  return false;
}

// Integers in the shape of a float or a vector of them, each with these bits.
static LLVMValueRef bits_like(FloatRewriter *r, LLVMValueRef like, uint64_t bits) {
  LLVMValueRef lane =
      LLVMConstInt(LLVMIntTypeInContext(r->unit->context, float_bits(like)), bits, false);
  unsigned count = lane_count(LLVMTypeOf(like));
  LLVMValueRef *lanes = CUTE_NEW(r->unit->g->arena, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++)
    lanes[i] = lane;
  return count ? LLVMConstVector(lanes, count) : lane;
}

static LLVMValueRef float_like(FloatRewriter *r, LLVMValueRef like, uint64_t bits) {
  return LLVMConstBitCast(bits_like(r, like, bits), LLVMTypeOf(like));
}

static LLVMValueRef if_nan(FloatRewriter *r, LLVMValueRef x, LLVMValueRef then,
                           LLVMValueRef otherwise) {
  return LLVMBuildSelect(r->b, LLVMBuildFCmp(r->b, LLVMRealUNO, x, x, ""), then, otherwise, "");
}

// The NaN that a GPU gives for the instruction.
static LLVMValueRef gpu_nan(FloatRewriter *r, LLVMValueRef instruction) {
  if (float_bits(instruction) < 64)
    return float_like(r, instruction, UINT64_MAX >> (65 - float_bits(instruction)));
  if (calls(instruction, "llvm.minimum.") || calls(instruction, "llvm.maximum."))
    return float_like(r, instruction, F64_QUIET_NAN);
  LLVMTypeRef type = LLVMTypeOf(instruction);
  LLVMValueRef nan = float_like(r, instruction, F64_INVALID);
  bool divides = LLVMGetInstructionOpcode(instruction) == LLVMFDiv;
  for (int rank = 0; rank < 3; rank++) {
    int index = f64_nan_operand(rank, divides);
    if (index >= LLVMGetNumOperands(instruction))
      continue;
    LLVMValueRef operand = LLVMGetOperand(instruction, (unsigned)index);
    if (LLVMTypeOf(operand) == type)
      nan = if_nan(r, operand, operand, nan);
  }
  LLVMValueRef quiet = bits_like(r, nan, F64_QUIET_NAN);
  nan = LLVMBuildOr(r->b, LLVMBuildBitCast(r->b, nan, LLVMTypeOf(quiet), ""), quiet, "");
  return LLVMBuildBitCast(r->b, nan, type, "");
}

// ---- Each instruction

// LLVM lets these give either zero for +0 and -0, and anything for a signalling NaN.
static LLVMValueRef extreme_number(FloatRewriter *r, LLVMValueRef instruction, const char *name) {
  LLVMValueRef x[] = {LLVMGetOperand(instruction, 0), LLVMGetOperand(instruction, 1)};
  return if_nan(r, x[0], x[1], if_nan(r, x[1], x[0], call_intrinsic(r, name, x)));
}

// What has the GPU's result unless that is a NaN; NULL if the instruction itself does.
static LLVMValueRef exact_form(FloatRewriter *r, LLVMValueRef instruction) {
  if (calls(instruction, "llvm.minnum."))
    return extreme_number(r, instruction, "llvm.minimum");
  if (calls(instruction, "llvm.maxnum."))
    return extreme_number(r, instruction, "llvm.maximum");
  LLVMValueRef x[3];
  return find_fused(r, instruction, x) ? fuse(r, x) : NULL;
}

static void rewrite(FloatRewriter *r, LLVMValueRef instruction, bool shown) {
  LLVMPositionBuilderBefore(r->b, instruction);
  LLVMValueRef value = exact_form(r, instruction);
  // Such flags would allow estimates, which differ between the makers of CPUs.
  if (LLVMCanValueUseFastMathFlags(instruction))
    LLVMSetFastMathFlags(instruction, LLVMFastMathNone);
  if (!value && !shown)
    return;
  if (!value) {
    value = LLVMInstructionClone(instruction);
    LLVMInsertIntoBuilder(r->b, value);
  }
  LLVMReplaceAllUsesWith(instruction,
                         shown ? if_nan(r, value, gpu_nan(r, instruction), value) : value);
  LLVMInstructionEraseFromParent(instruction);
}

typedef struct FloatInstruction {
  LLVMValueRef instruction;
  bool shows_nan;
} FloatInstruction;

static void rewrite_module(void *data) {
  FloatRewriter *r = data;
  FloatInstruction *found = NULL;
  int count = 0;
  for (LLVMValueRef f = LLVMGetFirstFunction(r->unit->module); f; f = LLVMGetNextFunction(f))
    EACH_BASIC_BLOCK (block, f)
      EACH_INSTRUCTION (i, block)
        if (computes(i))
          CUTE_PUSH(r->unit->g->arena, found, count, ((FloatInstruction){i, shows_nan(i)}));
  // Backwards, so that a sum still finds the product that it is fused with.
  while (count--)
    rewrite(r, found[count].instruction, found[count].shows_nan);
}

void cute_unit_compute_as_gpu(Unit *unit) {
  if (unit->g->error)
    return;
  FloatRewriter r = {unit, LLVMCreateBuilderInContext(unit->context)};
  if (!cute_arena_guard(unit->g->arena, rewrite_module, &r))
    unit->g->error = "out of memory";
  LLVMDisposeBuilder(r.b);
}
