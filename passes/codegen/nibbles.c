// Rewrites what loads, carries or takes apart a vector of i4, to work on words.
#include "passes/codegen/nibbles.h"

enum { NIBBLE_BITS = 4, WORD_NIBBLES = 8 };

// The type with the same bits: an i32, or a vector of them. NULL unless `value` is such a vector.
static LLVMTypeRef words_of(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  if (LLVMGetTypeKind(type) != LLVMVectorTypeKind || LLVMGetVectorSize(type) % WORD_NIBBLES)
    return NULL;
  LLVMContextRef context = LLVMGetTypeContext(type);
  if (LLVMGetElementType(type) != LLVMIntTypeInContext(context, NIBBLE_BITS))
    return NULL;
  unsigned count = LLVMGetVectorSize(type) / WORD_NIBBLES;
  LLVMTypeRef word = LLVMInt32TypeInContext(context);
  return count == 1 ? word : LLVMVectorType(word, count);
}

static LLVMValueRef load_words(LLVMBuilderRef b, LLVMValueRef load) {
  LLVMValueRef words = LLVMBuildLoad2(b, words_of(load), LLVMGetOperand(load, 0), "");
  LLVMSetAlignment(words, LLVMGetAlignment(load));
  LLVMSetVolatile(words, LLVMGetVolatile(load));
  return LLVMBuildBitCast(b, words, LLVMTypeOf(load), "");
}

static LLVMValueRef carry_words(LLVMBuilderRef b, LLVMValueRef phi) {
  LLVMValueRef words = LLVMBuildPhi(b, words_of(phi), "");
  for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
    LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
    // Several edges from one block must bring the very same value.
    unsigned first = 0;
    while (LLVMGetIncomingBlock(phi, first) != from)
      first++;
    LLVMPositionBuilderBefore(b, LLVMGetBasicBlockTerminator(from));
    LLVMValueRef value = first < i
                             ? LLVMGetIncomingValue(words, first)
                             : LLVMBuildBitCast(b, LLVMGetIncomingValue(phi, i), words_of(phi), "");
    LLVMAddIncoming(words, &value, &from, 1);
  }
  LLVMValueRef body = phi;
  while (LLVMIsAPHINode(body))
    body = LLVMGetNextInstruction(body);
  LLVMPositionBuilderBefore(b, body);
  return LLVMBuildBitCast(b, words, LLVMTypeOf(phi), "");
}

static LLVMValueRef extract_from_words(LLVMBuilderRef b, LLVMValueRef extract) {
  LLVMValueRef vector = LLVMGetOperand(extract, 0);
  uint64_t lane = LLVMConstIntGetZExtValue(LLVMGetOperand(extract, 1));
  LLVMTypeRef word = LLVMInt32TypeInContext(LLVMGetTypeContext(LLVMTypeOf(vector)));
  LLVMValueRef bits = LLVMBuildBitCast(b, vector, words_of(vector), "");
  if (words_of(vector) != word)
    bits = LLVMBuildExtractElement(b, bits, LLVMConstInt(word, lane / WORD_NIBBLES, false), "");
  bits = LLVMBuildLShr(b, bits, LLVMConstInt(word, lane % WORD_NIBBLES * NIBBLE_BITS, false), "");
  return LLVMBuildTrunc(b, bits, LLVMTypeOf(extract), "");
}

// Whether it is that op, on a word and a constant whose two halves are the same.
static bool acts_on_halves(LLVMValueRef value, LLVMOpcode opcode) {
  if (!LLVMIsAInstruction(value) || LLVMGetInstructionOpcode(value) != opcode ||
      LLVMTypeOf(value) != LLVMInt32TypeInContext(LLVMGetValueContext(value)) ||
      !LLVMIsAConstantInt(LLVMGetOperand(value, 1)))
    return false;
  uint64_t bits = LLVMConstIntGetZExtValue(LLVMGetOperand(value, 1));
  return bits >> 16 == (bits & 0xffff);
}

// (x & mask) | base widens two codes at once. For its two constants, ptxas would take two steps.
static LLVMValueRef mask_and_set(LLVMBuilderRef b, LLVMValueRef set) {
  static const char TEXT[] = "lop3.b32 $0, $1, $2, $3, 0xea;", CONSTRAINTS[] = "=r,r,n,n";
  LLVMValueRef masked = LLVMGetOperand(set, 0);
  LLVMValueRef operands[] = {LLVMGetOperand(masked, 0), LLVMGetOperand(masked, 1),
                             LLVMGetOperand(set, 1)};
  LLVMTypeRef word = LLVMTypeOf(set);
  LLVMTypeRef type = LLVMFunctionType(word, (LLVMTypeRef[]){word, word, word}, 3, false);
  LLVMValueRef lop3 =
      LLVMGetInlineAsm(type, TEXT, sizeof TEXT - 1, CONSTRAINTS, sizeof CONSTRAINTS - 1, false,
                       false, LLVMInlineAsmDialectATT, false);
  return LLVMBuildCall2(b, type, lop3, operands, 3, "");
}

// Returns whether the instruction had to do with 4-bit elements, and is gone.
static bool rewrite(LLVMBuilderRef b, LLVMValueRef i) {
  LLVMValueRef (*replacement)(LLVMBuilderRef, LLVMValueRef) = NULL;
  if (LLVMIsALoadInst(i) && words_of(i))
    replacement = load_words;
  else if (LLVMIsAPHINode(i) && words_of(i))
    replacement = carry_words;
  else if (LLVMIsAExtractElementInst(i) && words_of(LLVMGetOperand(i, 0)) &&
           LLVMIsAConstantInt(LLVMGetOperand(i, 1)))
    replacement = extract_from_words;
  else if (acts_on_halves(i, LLVMOr) && acts_on_halves(LLVMGetOperand(i, 0), LLVMAnd))
    replacement = mask_and_set;
  else
    return false;
  LLVMPositionBuilderBefore(b, i);
  LLVMReplaceAllUsesWith(i, replacement(b, i));
  LLVMInstructionEraseFromParent(i);
  return true;
}

void cute_unit_pack_nibbles(Unit *unit) {
  if (unit->g->error)
    return;
  LLVMBuilderRef b = LLVMCreateBuilderInContext(unit->context);
  bool changed = false;
  EACH_FUNCTION (f, unit->module)
    EACH_BASIC_BLOCK (block, f)
      for (LLVMValueRef i = LLVMGetFirstInstruction(block), next; i; i = next) {
        next = LLVMGetNextInstruction(i);
        changed |= rewrite(b, i);
      }
  LLVMDisposeBuilder(b);
  // That leaves casts to vectors of i4 and straight back.
  if (changed)
    cute_unit_optimize(unit, "function(early-cse,adce)");
}
