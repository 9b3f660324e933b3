// Converts a gpu.module with upstream's passes, and mends what they do differently than we need.
#include "passes/lower/nvvm_steps.h"

#include <mlir-c/Conversion.h>
#include <string.h>

// Upstream sends these to libdevice, though the GPU has an exact instruction for each.
static const struct Intrinsic {
  const char *op, *intrinsic;
  const char *attribute, *value; // what the intrinsic needs to be told, if anything
} INTRINSICS[] = {
    {"arith.maxnumf", "llvm.intr.maxnum", NULL, NULL},
    {"arith.minnumf", "llvm.intr.minnum", NULL, NULL},
    {"math.absf", "llvm.intr.fabs", NULL, NULL},
    {"math.absi", "llvm.intr.abs", "is_int_min_poison", "false"},
    {"math.ceil", "llvm.intr.ceil", NULL, NULL},
    {"math.copysign", "llvm.intr.copysign", NULL, NULL},
    {"math.floor", "llvm.intr.floor", NULL, NULL},
    {"math.fma", "llvm.intr.fma", NULL, NULL},
    {"math.isfinite", "llvm.intr.is.fpclass", "bit", "504 : i32"},
    {"math.isinf", "llvm.intr.is.fpclass", "bit", "516 : i32"},
    {"math.isnan", "llvm.intr.is.fpclass", "bit", "3 : i32"},
    {"math.round", "llvm.intr.round", NULL, NULL},
    {"math.roundeven", "llvm.intr.roundeven", NULL, NULL},
    {"math.sqrt", "llvm.intr.sqrt", NULL, NULL},
    {"math.trunc", "llvm.intr.trunc", NULL, NULL},
};

static bool llvm_has_type(MlirType type) {
  if (mlirTypeIsAVector(type) && mlirShapedTypeGetRank(type) == 1)
    type = mlirShapedTypeGetElementType(type);
  return mlirTypeIsAInteger(type) || mlirTypeIsAF16(type) || mlirTypeIsABF16(type) ||
         mlirTypeIsAF32(type) || mlirTypeIsAF64(type);
}

static void use_intrinsic(Rewrite *r, MlirOperation op, const struct Intrinsic *row) {
  Builder *b = r->b;
  if (!llvm_has_type(mlirValueGetType(mlirOperationGetOperand(op, 0))) || !cute_rewrite_at(r, op))
    return;
  MlirValue operands[3];
  int count = (int)mlirOperationGetNumOperands(op);
  for (int i = 0; i < count; i++)
    operands[i] = mlirOperationGetOperand(op, i);
  const char *name = row->attribute, *value = row->value;
  if (!name) {
    const char *flags = cute_attribute_text(r->arena, cute_op_attribute(op, "fastmath"));
    name = "fastmathFlags";
    value = cute_arena_format(r->arena, "#llvm.fastmath%s", strchr(flags, '<'));
  }
  MlirAttribute attribute = mlirAttributeParseGet(b->context, cute_ref(value));
  MlirType type = mlirValueGetType(mlirOperationGetResult(op, 0));
  OpSpec spec = {row->intrinsic, .operands = operands, .operand_count = count, RESULTS(type),
                 ATTRIBUTES(cute_named(b, name, attribute))};
  cute_rewrite_replace(r, op, cute_build_value(b, spec));
}

// The attributes that a kernel's parameters must have. Upstream's conversion drops llvm.byval.
static MlirAttribute parameter_attributes(Rewrite *r, MlirOperation kernel) {
  Builder *b = r->b;
  MlirAttribute given = cute_op_attribute(kernel, "arg_attrs");
  if (!given.ptr)
    return given;
  intptr_t count = mlirArrayAttrGetNumElements(given);
  MlirAttribute *all = CUTE_NEW(r->arena, MlirAttribute, count);
  for (intptr_t i = 0; i < count; i++) {
    all[i] = mlirArrayAttrGetElement(given, i);
    if (!mlirDictionaryAttrGetElementByName(all[i], cute_ref("llvm.byval")).ptr)
      continue;
    // Without this, taking the parameter's address would copy it to local memory.
    intptr_t size = mlirDictionaryAttrGetNumElements(all[i]);
    MlirNamedAttribute *entries = CUTE_NEW(r->arena, MlirNamedAttribute, size + 1);
    for (intptr_t k = 0; k < size; k++)
      entries[k] = mlirDictionaryAttrGetElement(all[i], k);
    entries[size] = cute_named_unit(b, "nvvm.grid_constant");
    all[i] = mlirDictionaryAttrGet(b->context, size + 1, entries);
  }
  return mlirArrayAttrGet(b->context, count, all);
}

static void refuse_memrefs(Rewrite *r, MlirOperation kernel) {
  MlirType type = mlirTypeAttrGetValue(cute_op_attribute(kernel, "function_type"));
  for (intptr_t i = 0; !r->g->error && i < mlirFunctionTypeGetNumInputs(type); i++) {
    MlirType input = mlirFunctionTypeGetInput(type, i);
    if (!mlirTypeIsAMemRef(input) && !mlirTypeIsAUnrankedMemRef(input))
      continue;
    r->b->location = mlirOperationGetLocation(kernel);
    cute_fail(r->g, "parameter %d of this kernel is a memref; pass a tensor or a pointer",
              (int)i + 1);
  }
}

// Upstream wraps each function for callers in C, and gives a declared one a body that calls its
// wrapper.
static void remove_wrappers(Rewrite *r, MlirOperation gpu_module) {
  static const char PREFIX[] = "_mlir_ciface_";
  Ops functions = cute_ops_named(r->arena, gpu_module, "llvm.func");
  Map declared = {0};
  for (int i = 0; i < functions.count; i++) {
    const char *name = cute_op_string(r->arena, functions.items[i], "sym_name");
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
      continue;
    MlirAttribute wrapped = mlirStringAttrGet(r->b->context, cute_ref(name + strlen(PREFIX)));
    if (!cute_op_body(functions.items[i], 0).ptr)
      cute_map_set(r->arena, &declared, KEY(wrapped.ptr), name);
    mlirOperationDestroy(functions.items[i]);
  }
  EACH_OP (op, cute_op_body(gpu_module, 0)) {
    cute_op_unset(op, "llvm.emit_c_interface");
    if (!cute_op_is(op, "llvm.func") ||
        !cute_map_get(&declared, KEY(cute_op_attribute(op, "sym_name").ptr)))
      continue;
    MlirRegion body = mlirRegionCreate();
    mlirRegionTakeBody(body, mlirOperationGetRegion(op, 0));
    mlirRegionDestroy(body);
    cute_op_set(op, "linkage", mlirLLVMLinkageAttrGet(r->b->context, MlirLLVMLinkageExternal));
  }
}

// The code relies on a known block size, so the driver must refuse a smaller block too.
static void require_block_size(MlirOperation kernel) {
  MlirAttribute size = cute_op_attribute(kernel, "gpu.known_block_size");
  if (!size.ptr)
    return;
  cute_op_unset(kernel, "nvvm.maxntid");
  cute_op_set(kernel, "nvvm.reqntid", size);
}

void cute_lower_kernels(Rewrite *r, MlirOperation gpu_module) {
  Map parameters = {0};
  bool has_nvvm = false;
  Ops ops = cute_ops_inside(r->arena, gpu_module);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    has_nvvm |= cute_op_has_prefix(op, "nvvm.") && !cute_op_has_prefix(op, "nvvm.read.") &&
                !cute_op_is(op, "nvvm.barrier0");
    if (cute_op_is(op, "gpu.func") && cute_op_is_kernel(op)) {
      refuse_memrefs(r, op);
      cute_map_set(r->arena, &parameters, KEY(cute_op_attribute(op, "sym_name").ptr),
                   parameter_attributes(r, op).ptr);
    }
    for (int k = 0; k < COUNT_OF(INTRINSICS); k++)
      if (cute_op_is(op, INTRINSICS[k].op)) {
        use_intrinsic(r, op, &INTRINSICS[k]);
        break;
      }
  }

  static const PassFactory PASSES[] = {
      mlirCreateConversionSCFToControlFlowPass,
      mlirCreateConversionConvertGpuOpsToNVVMOps,
      mlirCreateConversionConvertNVVMToLLVMPass, // for ops that exist only as inline PTX
  };
  cute_rewrite_run_upstream(r, gpu_module, COUNT_OF(PASSES) - !has_nvvm, PASSES);
  if (r->g->error)
    return;
  remove_wrappers(r, gpu_module);
  EACH_OP (op, cute_op_body(gpu_module, 0)) {
    if (!cute_op_is_kernel(op))
      continue;
    MlirAttribute kept = {cute_map_get(&parameters, KEY(cute_op_attribute(op, "sym_name").ptr))};
    if (kept.ptr)
      cute_op_set(op, "arg_attrs", kept);
    require_block_size(op);
  }
}
