// The state of a lowering run, and the symbols that it adds to a module.
#include "passes/rewrite.h"

#include "dialect/dialect.h"

typedef struct RewriteJob {
  Rewrite *r;
  void (*work)(Rewrite *r, void *data);
  void *data;
} RewriteJob;

static void do_job(void *data) {
  RewriteJob *job = data;
  job->work(job->r, job->data);
}

static void drop_included(Rewrite *r) {
  if (r->included.ptr)
    mlirModuleDestroy(r->included);
}

bool cute_rewrite_run(MlirOperation module, void (*work)(Rewrite *r, void *data), void *data) {
  Arena arena = {0};
  Algebra g = {.arena = &arena};
  Builder b;
  cute_build_init(&b, &g, mlirOperationGetContext(module));
  mlirContextGetOrLoadDialect(b.context, cute_ref("llvm"));
  b.location = mlirOperationGetLocation(module);
  Rewrite r = {.arena = &arena, .g = &g, .b = &b, .module = module};
  if (!cute_arena_guard(&arena, do_job, &(RewriteJob){&r, work, data}))
    g.error = "out of memory";
  if (g.error && !r.reported)
    cute_diagnose(b.location, SEVERITY_ERROR, g.error, NULL);
  bool succeeded = !g.error;
  drop_included(&r);
  cute_arena_release(&arena);
  return succeeded;
}

void cute_rewrite_run_upstream(Rewrite *r, MlirOperation op, int count, const PassFactory *passes) {
  if (r->g->error)
    return;
  MlirPassManager manager = mlirPassManagerCreateOnOperation(r->b->context, cute_op_name(op));
  // Between these passes a launch and its kernel disagree on types.
  mlirPassManagerEnableVerifier(manager, false);
  for (int i = 0; i < count; i++)
    mlirPassManagerAddOwnedPass(manager, passes[i]());
  r->reported = mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(manager, op));
  mlirPassManagerDestroy(manager);
  if (r->reported)
    cute_fail(r->g, "an upstream pass failed");
  // The passes have replaced ops that these remember.
  r->scope = r->b->function = (MlirOperation){0};
}

static void remember_symbol(Rewrite *r, MlirOperation op) {
  MlirAttribute name = cute_op_attribute(op, "sym_name");
  if (name.ptr)
    cute_map_set(r->arena, &r->symbols, KEY(name.ptr), op.ptr);
}

static bool is_function(MlirOperation op) {
  return cute_op_is(op, "llvm.func") || cute_op_is(op, "func.func") || cute_op_is(op, "gpu.func");
}

bool cute_rewrite_at(Rewrite *r, MlirOperation op) {
  if (r->g->error)
    return false;
  cute_build_move_before(r->b, op);
  MlirOperation function = op;
  while (function.ptr && !is_function(function))
    function = mlirOperationGetParentOperation(function);
  if (!function.ptr) {
    MlirStringRef name = cute_op_name(op);
    cute_fail(r->g, "'%.*s' must stand in a function", (int)name.length, name.data);
    return false;
  }
  if (function.ptr != r->b->function.ptr)
    cute_build_enter(r->b, function);
  MlirOperation scope = mlirOperationGetParentOperation(function);
  if (scope.ptr != r->scope.ptr) {
    r->scope = scope;
    r->symbols = r->strings = (Map){0};
    EACH_OP (symbol, cute_op_body(scope, 0))
      remember_symbol(r, symbol);
  }
  return true;
}

void cute_rewrite_erase(Rewrite *r, MlirOperation op) {
  if (!r->g->error)
    mlirOperationDestroy(op);
}

void cute_rewrite_replace(Rewrite *r, MlirOperation op, MlirValue value) {
  if (!r->g->error && value.ptr)
    mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, 0), value);
  cute_rewrite_erase(r, op);
}

MlirOperation cute_rewrite_lookup(Rewrite *r, const char *name) {
  MlirAttribute key = mlirStringAttrGet(r->b->context, cute_ref(name));
  return (MlirOperation){(void *)cute_map_get(&r->symbols, KEY(key.ptr))};
}

// Writes a symbol before the current function.
static MlirOperation add_symbol(Rewrite *r, OpSpec spec) {
  Builder *b = r->b;
  Position position = b->position;
  b->position = (Position){mlirOperationGetBlock(b->function), b->function};
  MlirOperation op = cute_build_op(b, spec);
  b->position = position;
  if (op.ptr)
    remember_symbol(r, op);
  return op;
}

static void declare(Rewrite *r, OpSpec spec) {
  Builder *b = r->b;
  MlirType *inputs = CUTE_NEW(r->arena, MlirType, spec.operand_count);
  for (int i = 0; i < spec.operand_count; i++)
    inputs[i] = cute_build_type_of(b, spec.operands[i]);
  MlirType result = spec.result_count ? spec.results[0] : mlirLLVMVoidTypeGet(b->context);
  MlirType type = mlirLLVMFunctionTypeGet(result, spec.operand_count, inputs, false);
  MlirOperation known = cute_rewrite_lookup(r, spec.name);
  if (!known.ptr)
    add_symbol(r, (OpSpec){"llvm.func", .region_count = 1,
                           ATTRIBUTES(cute_named_string(b, "sym_name", spec.name),
                                      cute_named_type(b, "function_type", type))});
  else if (cute_op_attribute(known, "function_type").ptr != mlirTypeAttrGet(type).ptr)
    cute_fail(r->g, "this needs the function '%s', but that name is taken; rename the other",
              spec.name);
}

MlirOperation cute_rewrite_call(Rewrite *r, OpSpec spec) {
  Builder *b = r->b;
  if (!r->g->error)
    declare(r, spec);
  MlirAttribute callee = mlirFlatSymbolRefAttrGet(b->context, cute_ref(spec.name));
  MlirAttribute no_bundles = mlirDenseI32ArrayGet(b->context, 0, NULL);
  return cute_build_op(
      b, (OpSpec){"llvm.call", .operands = spec.operands, .operand_count = spec.operand_count,
                  .results = spec.results, .result_count = spec.result_count,
                  ATTRIBUTES(cute_named(b, "callee", callee),
                             cute_named_segments(b, 2, (int32_t[]){spec.operand_count, 0}),
                             cute_named(b, "op_bundle_sizes", no_bundles))});
}

void cute_rewrite_mark_noreturn(Rewrite *r, const char *name) {
  MlirOperation function = cute_rewrite_lookup(r, name);
  MlirAttribute word = mlirStringAttrGet(r->b->context, cute_ref("noreturn"));
  if (function.ptr)
    cute_op_set(function, "passthrough", mlirArrayAttrGet(r->b->context, 1, &word));
}

static const char *add_string(Rewrite *r, MlirAttribute bytes, size_t size) {
  Builder *b = r->b;
  const char *name = NULL;
  for (size_t n = r->symbols.count; !name || cute_rewrite_lookup(r, name).ptr; n++)
    name = cute_arena_format(r->arena, "cute_text_%zu", n);
  MlirType type = mlirLLVMArrayTypeGet(cute_int_type(b, 8), (unsigned)size);
  MlirAttribute linkage = mlirLLVMLinkageAttrGet(b->context, MlirLLVMLinkageInternal);
  add_symbol(r,
             (OpSpec){"llvm.mlir.global", .region_count = 1,
                      ATTRIBUTES(cute_named_string(b, "sym_name", name),
                                 cute_named_type(b, "global_type", type),
                                 cute_named(b, "linkage", linkage), cute_named_unit(b, "constant"),
                                 cute_named(b, "value", bytes))});
  cute_map_set(r->arena, &r->strings, KEY(bytes.ptr), name);
  return name;
}

MlirValue cute_rewrite_string(Rewrite *r, const char *text, size_t length) {
  Builder *b = r->b;
  const char *ended = cute_arena_string(r->arena, text, length);
  MlirAttribute bytes = mlirStringAttrGet(b->context, mlirStringRefCreate(ended, length + 1));
  const char *name = cute_map_get(&r->strings, KEY(bytes.ptr));
  if (!name)
    name = add_string(r, bytes, length + 1);
  MlirAttribute symbol = mlirFlatSymbolRefAttrGet(b->context, cute_ref(name));
  return cute_build_value(b, (OpSpec){"llvm.mlir.addressof",
                                      RESULTS(cute_pointer_type(b, SPACE_GENERIC)),
                                      ATTRIBUTES(cute_named(b, "global_name", symbol))});
}

void cute_rewrite_include(Rewrite *r, const char *text) {
  drop_included(r);
  MlirModule parsed = r->included = mlirModuleCreateParse(r->b->context, cute_ref(text));
  if (mlirModuleIsNull(parsed)) {
    cute_fail(r->g, "the context lacks a dialect that the compiler needs");
    return;
  }
  Ops ops = cute_ops_inside(r->arena, mlirModuleGetOperation(parsed));
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    mlirOperationSetLocation(op, r->b->location);
    if (mlirOperationGetBlock(op).ptr != mlirModuleGetBody(parsed).ptr ||
        cute_rewrite_lookup(r, cute_op_string(r->arena, op, "sym_name")).ptr)
      continue;
    mlirOperationMoveBefore(op, r->b->function);
    remember_symbol(r, op);
  }
}

MlirValue cute_rewrite_int(Rewrite *r, int64_t value, int width) {
  return cute_build_int(r->b, value, cute_int_type(r->b, width));
}

MlirValue cute_rewrite_offset(Rewrite *r, MlirValue pointer, int64_t bytes) {
  return cute_build_offset(r->b, pointer, cute_int_type(r->b, 8), cute_int(bytes));
}

MlirOperation cute_find_symbol(MlirOperation parent, MlirStringRef name) {
  EACH_OP (op, cute_op_body(parent, 0)) {
    MlirAttribute own = cute_op_attribute(op, "sym_name");
    if (own.ptr && mlirStringRefEqual(mlirStringAttrGetValue(own), name))
      return op;
  }
  return (MlirOperation){0};
}

MlirOperation cute_kernel_of(Rewrite *r, MlirOperation op) {
  MlirAttribute symbol = cute_op_attribute(op, "kernel");
  if (!symbol.ptr || !mlirAttributeIsASymbolRef(symbol))
    return (MlirOperation){0};
  bool nested = mlirSymbolRefAttrGetNumNestedReferences(symbol) > 0;
  EACH_OP (scope, cute_op_body(r->module, 0)) {
    if (!cute_op_is(scope, "gpu.module") ||
        (nested && !mlirStringRefEqual(mlirStringAttrGetValue(cute_op_attribute(scope, "sym_name")),
                                       mlirSymbolRefAttrGetRootReference(symbol))))
      continue;
    MlirOperation found = cute_find_symbol(scope, mlirSymbolRefAttrGetLeafReference(symbol));
    if (found.ptr && cute_op_is_kernel(found))
      return found;
  }
  return (MlirOperation){0};
}
