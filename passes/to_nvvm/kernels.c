// Converts a gpu.module with upstream's passes, and mends what they do differently than we need.
#include "passes/to_nvvm/steps.h"

#include <ctype.h>
#include <mlir-c/Conversion.h>
#include <stdlib.h>
#include <string.h>

// Upstream sends these to libdevice, though the GPU has an exact instruction for each. It also
// refuses most as llvm.intr ops, so they become calls of the intrinsic by its name.
static const struct Intrinsic {
  const char *op, *name;
  int width, constant; // a further operand, if it has a width
} INTRINSICS[] = {
    {"arith.maxnumf", "maxnum", 0, 0},
    {"arith.minnumf", "minnum", 0, 0},
    {"math.absf", "fabs", 0, 0},
    {"math.absi", "abs", 1, false},
    {"math.ceil", "ceil", 0, 0},
    {"math.copysign", "copysign", 0, 0},
    {"math.floor", "floor", 0, 0},
    {"math.fma", "fma", 0, 0},
    {"math.isfinite", "is.fpclass", 32, 0x1f8},
    {"math.isinf", "is.fpclass", 32, 0x204},
    {"math.isnan", "is.fpclass", 32, 0x3},
    {"math.round", "round", 0, 0},
    {"math.roundeven", "roundeven", 0, 0},
    {"math.sqrt", "sqrt", 0, 0},
    {"math.trunc", "trunc", 0, 0},
};

static const struct Intrinsic *find_intrinsic(MlirOperation op) {
  static const char PREFIX[] = "llvm.intr.";
  bool is_llvm = cute_op_has_prefix(op, PREFIX);
  if (!is_llvm && !cute_op_has_prefix(op, "math.") && !cute_op_has_prefix(op, "arith.m"))
    return NULL;
  MlirStringRef name = cute_op_name(op);
  if (is_llvm)
    name = mlirStringRefCreate(name.data + strlen(PREFIX), name.length - strlen(PREFIX));
  for (const struct Intrinsic *row = INTRINSICS; row < INTRINSICS + COUNT_OF(INTRINSICS); row++)
    if (mlirStringRefEqual(name, cute_ref(is_llvm ? row->name : row->op)))
      return is_llvm && row->width ? NULL : row;
  return NULL;
}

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
  if (row->width)
    operands[count++] = cute_rewrite_int(r, row->constant, row->width);
  MlirValue result =
      cute_build_intrinsic(b, cute_arena_format(r->arena, "llvm.%s", row->name), count, operands,
                           mlirValueGetType(cute_build_result(op, 0)));
  MlirAttribute flags =
      cute_op_attribute(op, cute_op_has_prefix(op, "llvm.") ? "fastmathFlags" : "fastmath");
  if (flags.ptr && !row->width) {
    const char *list = strchr(cute_attribute_text(r->arena, flags), '<');
    const char *text = cute_arena_format(r->arena, "#llvm.fastmath%s", list);
    cute_op_set(cute_defining_op(result), "fastmathFlags",
                mlirAttributeParseGet(b->context, cute_ref(text)));
  }
  cute_rewrite_replace(r, op, result);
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

// LLVM trusts the constraints of inline assembly, and nothing upstream checks them.
static void check_constraints(Rewrite *r, MlirOperation assembly) {
  int outputs = 0, inputs = 0;
  long last_tie = -1;
  for (const char *c = cute_op_string(r->arena, assembly, "constraints"); *c; c += *c == ',') {
    outputs += *c == '=';
    inputs += *c != '=' && *c != '~';
    if (isdigit((unsigned char)*c) && strtol(c, NULL, 10) > last_tie)
      last_tie = strtol(c, NULL, 10);
    c += strcspn(c, ",");
  }
  int results = cute_op_scalar_results(assembly);
  int operands = (int)mlirOperationGetNumOperands(assembly);
  if (r->g->error || (outputs == results && inputs == operands && last_tie < outputs))
    return;
  r->b->location = mlirOperationGetLocation(assembly);
  if (last_tie >= outputs)
    cute_fail(r->g, "an operand is tied to result %ld, but the constraints have %d results",
              last_tie, outputs);
  cute_fail(
      r->g,
      "the constraints are for %d results and %d operands, but the inline assembly has %d and %d",
      outputs, inputs, results, operands);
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

// Upstream's conversion merges blocks that differ only in their operands, by passing those in. For
// two like chains of branches, each merge doubles the arguments of the next. A number on each
// branch keeps its block apart.
static void convert_kernels(Rewrite *r, MlirOperation gpu_module, bool has_nvvm) {
  static const char NUMBER[] = "cute.block";
  static const PassFactory TO_BRANCHES = mlirCreateConversionSCFToControlFlowPass;
  static const PassFactory TO_LLVM[] = {
      mlirCreateConversionConvertGpuOpsToNVVMOps,
      mlirCreateConversionConvertNVVMToLLVMPass, // for ops that exist only as inline PTX
  };
  cute_rewrite_run_upstream(r, gpu_module, 1, &TO_BRANCHES);
  Ops ops = cute_ops_inside(r->arena, gpu_module);
  for (int i = 0; i < ops.count; i++)
    if (mlirOperationGetNumSuccessors(ops.items[i]) > 0)
      cute_op_set(ops.items[i], NUMBER, mlirIntegerAttrGet(cute_int_type(r->b, 32), i));
  cute_rewrite_run_upstream(r, gpu_module, COUNT_OF(TO_LLVM) - !has_nvvm, TO_LLVM);
  ops = cute_ops_inside(r->arena, gpu_module);
  for (int i = 0; i < ops.count; i++)
    if (mlirOperationGetNumSuccessors(ops.items[i]) > 0)
      cute_op_unset(ops.items[i], NUMBER);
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
    if (cute_op_is(op, "llvm.inline_asm"))
      check_constraints(r, op);
    const struct Intrinsic *intrinsic = find_intrinsic(op);
    if (intrinsic)
      use_intrinsic(r, op, intrinsic);
  }

  convert_kernels(r, gpu_module, has_nvvm);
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
