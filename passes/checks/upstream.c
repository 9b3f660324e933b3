// The preconditions of upstream's ops: a CPU traps on a division that a GPU answers with some
// number, and LLVM believes what it is told to assume.
#include "dialect/emitter.h"
#include "passes/checks/steps.h"

static const struct Division {
  const char *op;
  bool is_signed;
} DIVISIONS[] = {
    {"arith.divsi", true},      {"arith.remsi", true},     {"arith.ceildivsi", true},
    {"arith.floordivsi", true}, {"arith.divui", false},    {"arith.remui", false},
    {"arith.ceildivui", false}, {"index.divs", true},      {"index.rems", true},
    {"index.ceildivs", true},   {"index.floordivs", true}, {"index.divu", false},
    {"index.remu", false},      {"index.ceildivu", false}, {"llvm.sdiv", true},
    {"llvm.srem", true},        {"llvm.udiv", false},      {"llvm.urem", false},
};

static void require(Builder *b, MlirValue ok, const char *message) {
  cute_emit_check(&b->emitter, ok.ptr, message, 0, NULL);
}

static MlirValue differs(Builder *b, MlirValue x, int64_t number) {
  MlirValue constant = cute_build_int(b, number, mlirValueGetType(x));
  return cute_build_compare(b, "arith.cmpi", CMPI_NE, x, constant);
}

// The layout algebra divides by max(extent, 1).
static bool is_harmless(MlirValue divisor) {
  int64_t number = 0;
  MlirOperation op = cute_defining_op(divisor);
  if (cute_op_is(op, "arith.maxsi"))
    return cute_value_is_constant(mlirOperationGetOperand(op, 1), &number) && number > 0;
  return cute_value_is_constant(divisor, &number) && number != 0 && number != -1;
}

static void check_division(Builder *b, MlirOperation op, bool is_signed) {
  MlirValue divisor = mlirOperationGetOperand(op, 1);
  MlirType type = mlirValueGetType(divisor);
  if (!(mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type)) || is_harmless(divisor))
    return;
  require(b, differs(b, divisor, 0), "division by zero");
  unsigned width = mlirTypeIsAIndex(type) ? 64 : mlirIntegerTypeGetWidth(type);
  if (!is_signed || width > 64)
    return;
  MlirValue not_least = differs(b, mlirOperationGetOperand(op, 0), INT64_MIN >> (64 - width));
  require(b, cute_build_binary(b, "arith.ori", not_least, differs(b, divisor, -1)),
          "overflow: the least integer cannot be divided by -1");
}

static bool enter(Rewrite *r, MlirOperation op, bool kernel_checks) {
  return cute_rewrite_at(r, op) && (kernel_checks || !r->b->in_kernel);
}

void cute_check_upstream(Rewrite *r, MlirOperation op, bool kernel_checks) {
  if (cute_op_is(op, "llvm.intr.assume") && enter(r, op, kernel_checks))
    require(r->b, mlirOperationGetOperand(op, 0), "what is assumed here does not hold");
  // The function that reports a failed check ends in one too.
  if (cute_op_is(op, "llvm.unreachable") && enter(r, op, kernel_checks) &&
      r->b->function.ptr != cute_rewrite_lookup(r, "cute_kernel_fail").ptr)
    require(r->b, cute_rewrite_int(r, false, 1),
            "this place is marked unreachable, but is reached");
  if (mlirOperationGetNumOperands(op) != 2 || mlirOperationGetNumResults(op) != 1)
    return;
  for (const struct Division *row = DIVISIONS; row < DIVISIONS + COUNT_OF(DIVISIONS); row++)
    if (cute_op_is(op, row->op) && enter(r, op, kernel_checks))
      check_division(r->b, op, row->is_signed);
}
