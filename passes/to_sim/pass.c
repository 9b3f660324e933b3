// cute-to-sim: from the code that would go to the GPU to code for the CPU that calls the simulator.
#include "passes/lower.h"
#include "passes/to_sim/steps.h"

#include <string.h>

static bool is_for_gpu(MlirNamedAttribute attribute) {
  MlirStringRef name = mlirIdentifierStr(attribute.name);
  return name.length > strlen("nvvm.") && memcmp(name.data, "nvvm.", strlen("nvvm.")) == 0;
}

static void drop_gpu_attributes(Rewrite *r, MlirOperation function) {
  if (cute_op_is_kernel(function))
    cute_op_set(function, "gpu.kernel", mlirUnitAttrGet(r->b->context));
  for (intptr_t i = mlirOperationGetNumDiscardableAttributes(function) - 1; i >= 0; i--) {
    MlirNamedAttribute attribute = mlirOperationGetDiscardableAttribute(function, i);
    if (is_for_gpu(attribute))
      mlirOperationRemoveDiscardableAttributeByName(function, mlirIdentifierStr(attribute.name));
  }
  MlirAttribute given = cute_op_attribute(function, "arg_attrs");
  if (!given.ptr)
    return;
  intptr_t count = mlirArrayAttrGetNumElements(given);
  MlirAttribute *all = CUTE_NEW(r->arena, MlirAttribute, count);
  for (intptr_t i = 0; i < count; i++) {
    MlirAttribute own = mlirArrayAttrGetElement(given, i);
    MlirNamedAttribute *kept = NULL;
    int kept_count = 0;
    for (intptr_t k = 0; k < mlirDictionaryAttrGetNumElements(own); k++)
      if (!is_for_gpu(mlirDictionaryAttrGetElement(own, k)))
        CUTE_PUSH(r->arena, kept, kept_count, mlirDictionaryAttrGetElement(own, k));
    all[i] = mlirDictionaryAttrGet(r->b->context, kept_count, kept);
  }
  cute_op_set(function, "arg_attrs", mlirArrayAttrGet(r->b->context, count, all));
}

// Each step starts at the top again, so the builder must forget the ops that it could reuse.
static void show_to_simulator(Simulation *s, MlirOperation function) {
  static void (*const checks[])(Simulation *, const Body *) = {
      cute_show_origins, cute_show_accumulators, cute_show_tensor_loads, cute_show_unwritten};
  Body body = cute_body_read(s, function);
  for (int i = 0; s->check_accesses && i < COUNT_OF(checks); i++) {
    checks[i](s, &body);
    cute_build_enter(s->r->b, function);
  }
  cute_show_loops(s, &body);
  cute_build_enter(s->r->b, function);
}

static void simulate_function(Simulation *s, MlirOperation function) {
  Rewrite *r = s->r;
  s->operand_row = s->shared_base = (MlirValue){0};
  cute_simulation_describe_launch(s, function);
  drop_gpu_attributes(r, function);
  cute_simulation_merge_reads(s, function);
  if (cute_op_body(function, 0).ptr)
    show_to_simulator(s, function);
  Ops ops = cute_ops_inside(r->arena, function);
  for (int i = 0; i < ops.count && cute_rewrite_at(r, ops.items[i]); i++)
    if (!cute_simulate_memory(s, ops.items[i]) && !cute_simulate_instruction(s, ops.items[i]))
      cute_simulate_call(s, ops.items[i]);
}

// The simulator has its own way to record a failure.
static void drop_failure_record(Rewrite *r, MlirOperation gpu_module) {
  Ops found = {0};
  EACH_OP (op, cute_op_body(gpu_module, 0)) {
    const char *name = cute_op_string(r->arena, op, "sym_name");
    if (name && (strcmp(name, "cute_failure") == 0 || strcmp(name, "cute_kernel_fail") == 0))
      CUTE_PUSH(r->arena, found.items, found.count, op);
  }
  for (int i = 0; i < found.count; i++)
    mlirOperationDestroy(found.items[i]);
}

static void to_sim(Rewrite *r, void *data) {
  Simulation *s = data;
  s->r = r;
  MlirContext context = r->b->context;
  const char *stage = cute_op_string(r->arena, r->module, CUTE_STAGE_ATTRIBUTE);
  if (!stage)
    cute_fail(r->g, "cute-to-nvvm must run before cute-to-sim");
  if (!stage || strcmp(stage, "cute-to-sim") == 0)
    return;
  cute_op_set(r->module, CUTE_STAGE_ATTRIBUTE, mlirStringAttrGet(context, cute_ref("cute-to-sim")));
  Ops modules = cute_ops_named(r->arena, r->module, "gpu.module");
  if (modules.count == 0)
    return;

  MlirOperation gpu_module = modules.items[0];
  drop_failure_record(r, gpu_module);
  cute_simulation_place_shared(s, gpu_module);
  Ops functions = cute_ops_named(r->arena, gpu_module, "llvm.func");
  for (int i = 0; i < functions.count; i++)
    simulate_function(s, functions.items[i]);
  cute_op_set(gpu_module, "cute_sites", mlirArrayAttrGet(context, s->site_count, s->sites));
  if (s->check_accesses)
    cute_op_set(gpu_module, "cute_checked", mlirUnitAttrGet(context));
}

bool cute_pass_to_sim(MlirOperation module, bool check_accesses) {
  Simulation s = {.check_accesses = check_accesses};
  bool succeeded = cute_rewrite_run(module, to_sim, &s);
  if (s.llvm) {
    mlirTypeToLLVMIRTranslatorDestroy(s.types);
    LLVMContextDispose(s.llvm);
  }
  return succeeded;
}
