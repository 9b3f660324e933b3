// The Emitter of layout/int.h over a Builder.
#include "dialect/emitter.h"

#include "dialect/builder.h"

#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>

static Builder *builder(Emitter *self) { return (Builder *)self; }

static Handle emit_constant(Emitter *self, int64_t value, int width) {
  Builder *b = builder(self);
  return cute_build_int(b, value, cute_int_type(b, width)).ptr;
}

static Handle fits(Builder *b, const char *name, MlirValue x, MlirValue y) {
  MlirType truth = cute_int_type(b, 1);
  MlirType members[] = {cute_build_type_of(b, x), truth};
  MlirType pair = mlirLLVMStructTypeLiteralGet(b->context, 2, members, false);
  MlirValue result = cute_build_value(b, (OpSpec){name, OPERANDS(x, y), RESULTS(pair)});
  MlirValue overflow = cute_build_member(b, result, 1, truth);
  return cute_build_binary(b, "arith.xori", overflow, cute_build_int(b, 1, truth)).ptr;
}

static Handle emit_binary(Emitter *self, IntOp op, Handle left, Handle right) {
  static const char *const names[] = {
      [INT_ADD] = "arith.addi",
      [INT_SUB] = "arith.subi",
      [INT_MUL] = "arith.muli",
      [INT_DIV] = "arith.divsi",
      [INT_REM] = "arith.remsi",
      [INT_UDIV] = "arith.divui",
      [INT_UREM] = "arith.remui",
      [INT_MIN] = "arith.minsi",
      [INT_MAX] = "arith.maxsi",
      [INT_AND] = "arith.andi",
      [INT_OR] = "arith.ori",
      [INT_XOR] = "arith.xori",
      [INT_SHL] = "arith.shli",
      [INT_SHR] = "arith.shrsi",
      [INT_ADD_FITS] = "llvm.intr.sadd.with.overflow",
      [INT_SUB_FITS] = "llvm.intr.ssub.with.overflow",
      [INT_MUL_FITS] = "llvm.intr.smul.with.overflow",
  };
  Builder *b = builder(self);
  MlirValue x = cute_ssa(left);
  MlirValue y = cute_ssa(right);
  switch (op) {
  case INT_EQ: return cute_build_compare(b, "arith.cmpi", CMPI_EQ, x, y).ptr;
  case INT_NE: return cute_build_compare(b, "arith.cmpi", CMPI_NE, x, y).ptr;
  case INT_LT: return cute_build_compare(b, "arith.cmpi", CMPI_SLT, x, y).ptr;
  case INT_LE: return cute_build_compare(b, "arith.cmpi", CMPI_SLE, x, y).ptr;
  case INT_ADD_FITS:
  case INT_SUB_FITS:
  case INT_MUL_FITS: return fits(b, names[op], x, y);
  default: return cute_build_binary(b, names[op], x, y).ptr;
  }
}

static Handle emit_select(Emitter *self, Handle condition, Handle x, Handle y) {
  return cute_build_select(builder(self), cute_ssa(condition), cute_ssa(x), cute_ssa(y)).ptr;
}

static Handle emit_resize(Emitter *self, Handle x, int width) {
  Builder *b = builder(self);
  int from = (int)mlirIntegerTypeGetWidth(cute_build_type_of(b, cute_ssa(x)));
  if (from == width)
    return x;
  const char *extend = from == 1 ? "arith.extui" : "arith.extsi";
  const char *name = from > width ? "arith.trunci" : extend;
  return cute_build_unary(b, name, cute_ssa(x), cute_int_type(b, width)).ptr;
}

void cute_emit_check(Emitter *self, Handle ok, const char *message, int count,
                     const Handle *numbers) {
  Builder *b = builder(self);
  // The block has passed this very condition before.
  Key key = KEY(&cute_arith_emitter, b->position.block.ptr, ok);
  if (b->function.ptr && cute_map_get(&b->known, key))
    return;
  cute_map_set(b->g->arena, &b->known, key, ok);
  MlirValue operands[1 + CHECK_NUMBERS] = {cute_ssa(ok)};
  for (int i = 0; i < CHECK_NUMBERS; i++)
    operands[1 + i] = cute_ssa(i < count ? numbers[i] : emit_constant(self, 0, 64));
  cute_build_runtime_call(b, (OpSpec){"cute_check", .operands = operands,
                                      .operand_count = 1 + CHECK_NUMBERS,
                                      ATTRIBUTES(cute_named_string(b, "message", message))});
}

const Emitter cute_arith_emitter = {
    .constant = emit_constant, .binary = emit_binary, .select = emit_select, .resize = emit_resize};
