// cute-lower-checks. Upstream's lowering of cf.assert aborts the process, so we do our own.
#include "passes/checks/steps.h"
#include "passes/lower.h"

#include <string.h>

// Fills in the KernelFailure of runtime/abi.h, unless another thread has, and ends this thread.
static const char KERNEL_FAIL[] =
    "llvm.mlir.global external @cute_failure(dense<0> : tensor<6xi64>)"
    "    {addr_space = 1 : i32, alignment = 8} : !llvm.array<6 x i64>\n"
    "llvm.func @cute_kernel_fail(%text: !llvm.ptr, %bytes: i32,"
    "                            %a: i64, %b: i64, %c: i64, %d: i64) {\n"
    "  %failure = llvm.mlir.addressof @cute_failure : !llvm.ptr<1>\n"
    "  %one = llvm.mlir.constant(1 : i32) : i32\n"
    "  %before = llvm.atomicrmw xchg %failure, %one monotonic : !llvm.ptr<1>, i32\n"
    "  %is_first = llvm.icmp \"ne\" %before, %one : i32\n"
    "  llvm.cond_br %is_first, ^record, ^leave\n"
    "^record:\n"
#define STORE(name, type, offset)                                                                  \
  "  %at_" name " = llvm.getelementptr %failure[" #offset                                          \
  "] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8\n"                                                       \
  "  llvm.store %" name ", %at_" name " : " type ", !llvm.ptr<1>\n"
    // clang-format off
    STORE("text", "!llvm.ptr", 8)
    STORE("a", "i64", 16) STORE("b", "i64", 24) STORE("c", "i64", 32) STORE("d", "i64", 40)
    // clang-format on
    "  %at_bytes = llvm.getelementptr %failure[4] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8\n"
    "  llvm.store %bytes, %at_bytes atomic release {alignment = 4} : i32, !llvm.ptr<1>\n"
    "  llvm.br ^leave\n"
    "^leave:\n"
    "  nvvm.exit\n"
    "  llvm.unreachable\n"
    "}\n";

static void fail_in_kernel(Rewrite *r, const char *location, const char *message,
                           const MlirValue *n) {
  if (!cute_rewrite_lookup(r, "cute_kernel_fail").ptr)
    cute_rewrite_include(r, KERNEL_FAIL);
  size_t length = strlen(location) + 1 + strlen(message);
  char *both = cute_arena_format(r->arena, "%s %s", location, message);
  both[strlen(location)] = 0;
  MlirValue text = cute_rewrite_string(r, both, length);
  MlirValue bytes = cute_rewrite_int(r, (int64_t)length + 1, 32);
  MlirOperation call = cute_rewrite_call(
      r, (OpSpec){"cute_kernel_fail", OPERANDS(text, bytes, n[0], n[1], n[2], n[3])});
  if (call.ptr)
    cute_op_set(call, "message", mlirStringAttrGet(r->b->context, cute_ref(message)));
}

static void fail_on_host(Rewrite *r, const char *location, const char *message,
                         const MlirValue *n) {
  MlirValue where = cute_rewrite_string(r, location, strlen(location));
  MlirValue what = cute_rewrite_string(r, message, strlen(message));
  cute_rewrite_call(r, (OpSpec){"cute_host_fail", OPERANDS(where, what, n[0], n[1], n[2], n[3])});
  cute_rewrite_mark_noreturn(r, "cute_host_fail");
}

static bool is_well_formed(Rewrite *r, MlirOperation call) {
  bool fits = mlirOperationGetNumOperands(call) == 1 + CHECK_NUMBERS &&
              mlirOperationGetNumResults(call) == 0;
  for (int i = 0; fits && i <= CHECK_NUMBERS; i++)
    fits = mlirTypeEqual(mlirValueGetType(mlirOperationGetOperand(call, i)),
                         cute_int_type(r->b, i ? 64 : 1));
  return fits;
}

static void lower_check(Rewrite *r, MlirOperation op) {
  Builder *b = r->b;
  bool is_assert = cute_op_is(op, "cf.assert");
  const char *message = cute_op_string(r->arena, op, is_assert ? "msg" : "message");
  if (!message || (!is_assert && !is_well_formed(r, op))) {
    cute_fail(r->g, "a call of cute_check needs an i1, four i64 and a 'message'");
    return;
  }
  MlirValue numbers[CHECK_NUMBERS];
  for (int i = 0; i < CHECK_NUMBERS; i++)
    numbers[i] = is_assert ? cute_rewrite_int(r, 0, 64) : mlirOperationGetOperand(op, 1 + i);
  MlirValue failed =
      cute_build_binary(b, "arith.xori", mlirOperationGetOperand(op, 0), cute_rewrite_int(r, 1, 1));
  Branch branch = cute_build_if(b, failed, (MlirType){0});
  const char *location = cute_location_text(r->arena, b->location);
  if (b->in_kernel)
    fail_in_kernel(r, location, message, numbers);
  else
    fail_on_host(r, location, message, numbers);
  cute_build_end(b, branch, (MlirValue){0});
}

static bool declares_check(MlirOperation op) {
  return cute_op_is(op, "func.func") && !cute_op_body(op, 0).ptr &&
         mlirStringRefEqual(mlirStringAttrGetValue(cute_op_attribute(op, "sym_name")),
                            cute_ref("cute_check"));
}

static void lower_checks(Rewrite *r, void *data) {
  bool kernel_checks = *(bool *)data;
  mlirContextGetOrLoadDialect(r->b->context, cute_ref("arith"));
  mlirContextGetOrLoadDialect(r->b->context, cute_ref("scf"));
  Ops ops = cute_ops_inside(r->arena, r->module);
  for (int i = 0; i < ops.count; i++) {
    cute_check_upstream(r, ops.items[i], kernel_checks);
    cute_check_pairs(r, ops.items[i]);
  }
  // Each step starts at the top again, so the builder must forget the ops that it could reuse.
  r->b->function = (MlirOperation){0};
  cute_check_fragments(r, ops, kernel_checks);
  r->b->function = (MlirOperation){0};
  ops = cute_ops_inside(r->arena, r->module);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (declares_check(op)) {
      cute_rewrite_erase(r, op);
    } else if ((cute_op_calls(op, "cute_check") || cute_op_is(op, "cf.assert")) &&
               cute_rewrite_at(r, op)) {
      if (kernel_checks || !r->b->in_kernel)
        lower_check(r, op);
      cute_rewrite_erase(r, op);
    }
  }
}

bool cute_pass_lower_checks(MlirOperation module, bool kernel_checks) {
  return cute_rewrite_run(module, lower_checks, &kernel_checks);
}
