// cute-to-nvvm: host code and kernels to the LLVM dialect.
#include "passes/lower.h"
#include "passes/to_nvvm/steps.h"

#include <mlir-c/Conversion.h>

static void convert_host(void *data) {
  Rewrite *r = data;
  static const PassFactory PASSES[] = {mlirCreateConversionSCFToControlFlowPass,
                                       mlirCreateConversionConvertToLLVMPass};
  cute_rewrite_run_upstream(r, r->module, COUNT_OF(PASSES), PASSES);

  // Math for which LLVM has no intrinsic, such as erf.
  static const PassFactory LIBM_PASSES[] = {mlirCreateConversionConvertMathToLibmPass,
                                            mlirCreateConversionConvertToLLVMPass};
  Ops ops = cute_ops_inside(r->arena, r->module);
  bool has_math = false;
  for (int i = 0; i < ops.count; i++)
    has_math |= cute_op_has_prefix(ops.items[i], "math.");
  if (has_math)
    cute_rewrite_run_upstream(r, r->module, COUNT_OF(LIBM_PASSES), LIBM_PASSES);
}

static void lower_host(Rewrite *r, Ops gpu_modules) {
  if (r->g->error)
    return;
  // The passes would visit the kernels again.
  for (int i = 0; i < gpu_modules.count; i++)
    mlirOperationRemoveFromParent(gpu_modules.items[i]);
  if (!cute_arena_guard(r->arena, convert_host, r)) // so that they always come back
    r->g->error = "out of memory";
  for (int i = 0; i < gpu_modules.count; i++)
    mlirBlockAppendOwnedOperation(cute_op_body(r->module, 0), gpu_modules.items[i]);
}

// A cast is left only beside another op that is, which is the one to blame.
static void refuse_leftovers(Rewrite *r, MlirOperation parent, bool in_kernel, bool casts) {
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(parent); i++)
    EACH_BLOCK (block, mlirOperationGetRegion(parent, i))
      EACH_OP (op, block) {
        bool is_module = cute_op_is(op, "gpu.module");
        bool allowed = cute_op_has_prefix(op, "llvm.") || is_module ||
                       (in_kernel && cute_op_has_prefix(op, "nvvm.")) ||
                       (!casts && cute_op_is(op, "builtin.unrealized_conversion_cast"));
        if (r->g->error)
          return;
        if (allowed) {
          refuse_leftovers(r, op, in_kernel || is_module, casts);
          continue;
        }
        MlirStringRef name = cute_op_name(op);
        r->b->location = mlirOperationGetLocation(op);
        cute_fail(r->g, "'%.*s' cannot be compiled %s", (int)name.length, name.data,
                  in_kernel ? "in a kernel" : "in host code");
      }
}

// Upstream would write these with exp and log, which loses all accuracy near 0.
static void call_libm(Rewrite *r, MlirOperation op) {
  MlirValue x = mlirOperationGetOperand(op, 0);
  MlirType type = mlirValueGetType(x);
  if (r->b->in_kernel || !(mlirTypeIsAF32(type) || mlirTypeIsAF64(type)))
    return;
  const char *name =
      cute_arena_format(r->arena, "%s%s", cute_op_is(op, "math.expm1") ? "expm1" : "log1p",
                        mlirTypeIsAF32(type) ? "f" : "");
  MlirOperation call = cute_rewrite_call(r, (OpSpec){name, OPERANDS(x), RESULTS(type)});
  cute_rewrite_replace(r, op, cute_build_result(call, 0));
}

static void follow_arguments(Rewrite *r) {
  Ops functions = cute_ops_named(r->arena, r->module, "llvm.func");
  for (int i = 0; i < functions.count && !r->g->error; i++) {
    MlirAttribute parameters = cute_op_attribute(functions.items[i], "cute_entry");
    if (!cute_op_body(functions.items[i], 0).ptr || !parameters.ptr ||
        !mlirAttributeIsAArray(parameters))
      continue;
    cute_mark_written(r, functions.items[i]);
    cute_trace_provenance(r, functions.items[i]);
  }
}

static void to_nvvm(Rewrite *r, void *unused) {
  (void)unused;
  mlirContextGetOrLoadDialect(r->b->context, cute_ref("arith"));
  Ops ops = cute_expand_memref_views(r);
  for (int i = 0; i < ops.count && !r->g->error; i++) {
    MlirOperation op = ops.items[i];
    if (cute_op_is(op, "gpu.printf") && cute_rewrite_at(r, op)) {
      cute_lower_printf(r, op);
    } else if ((cute_op_is(op, "math.expm1") || cute_op_is(op, "math.log1p")) &&
               cute_rewrite_at(r, op)) {
      call_libm(r, op);
    } else if (cute_op_calls(op, "cute_check") || cute_op_is(op, "cf.assert")) {
      cute_build_move_before(r->b, op);
      cute_fail(r->g, "cute-lower-checks must run before cute-to-nvvm");
    }
  }

  cute_split_long_blocks(r);
  Ops gpu_modules = cute_ops_named(r->arena, r->module, "gpu.module");
  for (int i = 0; i < gpu_modules.count && !r->g->error; i++)
    cute_lower_kernels(r, gpu_modules.items[i]);
  lower_host(r, gpu_modules);
  follow_arguments(r);
  if (!r->g->error)
    cute_lower_launches(r);
  static const PassFactory RECONCILE = mlirCreateConversionReconcileUnrealizedCastsPass;
  cute_rewrite_run_upstream(r, r->module, 1, &RECONCILE);
  refuse_leftovers(r, r->module, false, false);
  refuse_leftovers(r, r->module, false, true);
  cute_op_set(r->module, CUTE_STAGE_ATTRIBUTE,
              mlirStringAttrGet(r->b->context, cute_ref("cute-to-nvvm")));
}

bool cute_pass_to_nvvm(MlirOperation module) {
  return cute_op_attribute(module, CUTE_STAGE_ATTRIBUTE).ptr ||
         cute_rewrite_run(module, to_nvvm, NULL);
}
