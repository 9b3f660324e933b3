// Replaces the functions that a kernel takes from the driver and from libdevice.
#include "passes/lower.h"
#include "passes/to_sim/steps.h"

#include <string.h>

// libdevice has these under the prefix __nv_ or __nv_fast_, and like libm with or without an f.
static const char *const LIBM[] = {
    "acos",   "acosh",     "asin",      "asinh",  "atan",      "atan2",  "atanh", "cbrt",
    "ceil",   "copysign",  "cos",       "cosh",   "erf",       "erfc",   "exp",   "exp10",
    "exp2",   "expm1",     "fabs",      "fdim",   "floor",     "fma",    "fmax",  "fmin",
    "fmod",   "hypot",     "ldexp",     "lgamma", "log",       "log10",  "log1p", "log2",
    "logb",   "nearbyint", "nextafter", "pow",    "remainder", "rint",   "round", "sin",
    "sincos", "sinh",      "sqrt",      "tan",    "tanh",      "tgamma", "trunc",
};

// Whether `name` is `base` or its float version.
static bool is_version_of(const char *name, const char *base) {
  size_t length = strlen(base);
  return strncmp(name, base, length) == 0 && (!name[length] || strcmp(name + length, "f") == 0);
}

// The call's own operands and results, for another function.
static OpSpec like_call(Rewrite *r, MlirOperation call, const char *name) {
  int count = (int)mlirOperationGetNumOperands(call);
  MlirValue *operands = CUTE_NEW(r->arena, MlirValue, count);
  for (int i = 0; i < count; i++)
    operands[i] = mlirOperationGetOperand(call, i);
  MlirType *result = CUTE_NEW(r->arena, MlirType, 1);
  int result_count = (int)mlirOperationGetNumResults(call);
  if (result_count)
    *result = mlirValueGetType(mlirOperationGetResult(call, 0));
  return (OpSpec){name, .operands = operands, .operand_count = count, .results = result,
                  .result_count = result_count};
}

static void redirect(Rewrite *r, MlirOperation call, OpSpec spec) {
  MlirOperation replacement = cute_rewrite_call(r, spec);
  cute_rewrite_replace(r, call,
                       spec.result_count ? cute_build_result(replacement, 0) : (MlirValue){0});
}

// What libm lacks, but upstream's lowering of the math dialect calls. Null for any other function.
static MlirValue compute(Rewrite *r, const char *name, OpSpec call) {
  Builder *b = r->b;
  if (!call.result_count || !call.operand_count || !mlirTypeIsAFloat(call.results[0]))
    return (MlirValue){0};
  MlirType type = call.results[0];
  MlirValue x = call.operands[0], y = call.operands[call.operand_count - 1];
  if (is_version_of(name, "rsqrt")) {
    MlirValue root = cute_build_unary(b, "llvm.intr.sqrt", x, type);
    return cute_build_binary(b, "llvm.fdiv", cute_build_float(b, 1, type), root);
  }
  if (is_version_of(name, "fdivide"))
    return cute_build_binary(b, "llvm.fdiv", x, y);
  if (is_version_of(name, "powi"))
    return cute_build_binary(b, "llvm.intr.pow", x, cute_build_unary(b, "llvm.sitofp", y, type));
  return (MlirValue){0};
}

static void simulate_libdevice(Simulation *s, MlirOperation call, const char *callee) {
  Rewrite *r = s->r;
  const char *name = callee + strlen("__nv_");
  if (strncmp(name, "fast_", strlen("fast_")) == 0)
    name += strlen("fast_");
  OpSpec spec = like_call(r, call, name);
  for (int i = 0; i < COUNT_OF(LIBM); i++)
    if (is_version_of(name, LIBM[i])) {
      MlirOperation namesake = cute_rewrite_lookup(r, name);
      if (namesake.ptr && cute_op_body(namesake, 0).ptr)
        spec.name = cute_arena_format(r->arena, CUTE_LIBM_PREFIX "%s", name);
      redirect(r, call, spec);
      return;
    }
  MlirValue result = compute(r, name, spec);
  if (result.ptr)
    cute_rewrite_replace(r, call, result);
  else
    cute_simulation_execute(s, call, callee);
}

static void simulate_failure(Simulation *s, MlirOperation call) {
  Rewrite *r = s->r;
  const char *message = cute_op_string(r->arena, call, "message");
  OpSpec spec = like_call(r, call, "cute_sim_fail");
  if (!message || spec.operand_count != 2 + CHECK_NUMBERS) {
    cute_fail(r->g, "only cute-lower-checks may call cute_kernel_fail");
    return;
  }
  MlirValue site = cute_simulation_site(s, "");
  MlirValue text = cute_rewrite_string(r, message, strlen(message));
  const MlirValue *n = spec.operands + 2;
  redirect(r, call, (OpSpec){spec.name, OPERANDS(site, text, n[0], n[1], n[2], n[3])});
  cute_rewrite_mark_noreturn(r, spec.name);
}

bool cute_simulate_call(Simulation *s, MlirOperation op) {
  Rewrite *r = s->r;
  const char *callee = cute_op_is(op, "llvm.call") ? cute_op_string(r->arena, op, "callee") : NULL;
  if (!callee)
    return false;
  if (strcmp(callee, "cute_kernel_fail") == 0)
    simulate_failure(s, op);
  else if (strcmp(callee, "vprintf") == 0)
    redirect(r, op, like_call(r, op, "cute_sim_print"));
  else if (strncmp(callee, "__nv_", strlen("__nv_")) == 0)
    simulate_libdevice(s, op, callee);
  else
    return false;
  return true;
}
