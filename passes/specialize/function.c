// Writes functions and kernels, and what marks the entry and its module as specialized.
#include "dialect/dialect.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"
#include "passes/specialize/specializer.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

OpenFunction cute_specializer_begin_function(Specializer *s, const char *name, bool is_kernel) {
  Builder *b = &s->builder;
  OpenFunction function = {.outer = *b, .is_kernel = is_kernel, .outer_in_kernel = s->in_kernel};
  cute_build_move_to_end(b, is_kernel ? cute_gpu_module_body(s) : cute_op_body(s->module, 0));
  function.op = cute_build_op(b, (OpSpec){is_kernel ? "gpu.func" : "func.func",
                                          ATTRIBUTES(cute_named_string(b, "sym_name", name)),
                                          .region_count = 1});
  cute_build_enter(b, function.op);
  cute_build_move_to_end(b, cute_build_block(b, function.op, 0, 0, NULL));
  s->in_kernel = is_kernel;
  return function;
}

Term cute_specializer_add_parameter(Specializer *s, OpenFunction *function, Term like,
                                    bool unaliased) {
  if (cute_term_is_static(like))
    return (Term){.type = like.type};
  MlirType type = cute_type_get(&s->g, s->builder.context, like.type);
  CUTE_PUSH(s->g.arena, function->unaliased, function->count, unaliased);
  return (Term){like.type, mlirBlockAddArgument(cute_op_body(function->op, 0), type,
                                                mlirOperationGetLocation(function->op))};
}

static void write_argument_attributes(Specializer *s, const OpenFunction *function) {
  Builder *b = &s->builder;
  MlirNamedAttribute noalias = cute_named_unit(b, "llvm.noalias");
  MlirAttribute *attributes = CUTE_NEW(s->g.arena, MlirAttribute, function->count);
  bool any = false;
  for (int i = 0; i < function->count; i++) {
    attributes[i] = mlirDictionaryAttrGet(b->context, function->unaliased[i], &noalias);
    any |= function->unaliased[i];
  }
  if (any)
    mlirOperationSetAttributeByName(function->op, cute_ref("arg_attrs"),
                                    mlirArrayAttrGet(b->context, function->count, attributes));
}

void cute_specializer_end_function(Specializer *s, OpenFunction *function, Terms results) {
  Builder *b = &s->builder;
  if (function->is_kernel && results.count)
    cute_fail(&s->g, "a kernel cannot return values");
  MlirValue *values = CUTE_NEW(s->g.arena, MlirValue, results.count);
  MlirType *outputs = CUTE_NEW(s->g.arena, MlirType, results.count);
  for (int i = 0; i < results.count; i++) {
    if (cute_value_holds_registers(&s->g, results.items[i].type))
      cute_fail(&s->g, "an entry cannot return a fragment, which ends with it");
    values[i] = cute_term_ssa(&s->e, results.items[i]);
    outputs[i] = cute_build_type_of(b, values[i]);
  }
  cute_build_op(b, (OpSpec){function->is_kernel ? "gpu.return" : "func.return", .operands = values,
                            .operand_count = results.count});
  MlirType *inputs = CUTE_NEW(s->g.arena, MlirType, function->count);
  for (int i = 0; i < function->count; i++)
    inputs[i] = mlirValueGetType(mlirBlockGetArgument(cute_op_body(function->op, 0), i));
  MlirType type = mlirFunctionTypeGet(b->context, function->count, inputs, results.count, outputs);
  mlirOperationSetAttributeByName(function->op, cute_ref("function_type"), mlirTypeAttrGet(type));
  write_argument_attributes(s, function);
  *b = function->outer;
  s->in_kernel = function->outer_in_kernel;
}

// ---- The entry

const Value *cute_type_at_run_time(Algebra *g, const Value *type) {
  if (cute_value_is_leaf(type) && cute_int_is_static(type->tuple->leaf))
    return cute_value_of_int(g, (Int){1, 64, NULL});
  if (type->kind == KIND_FLOAT)
    return cute_value_of_scalar(g, ELEMENT_F64, NULL);
  return type->kind == KIND_BOOL ? cute_value_of_scalar(g, ELEMENT_BOOL, NULL) : type;
}

MlirAttribute cute_entry_describe(Specializer *s, const char *name, Term term, bool is_constant) {
  Builder *b = &s->builder;
  MlirNamedAttribute fields[] = {cute_named_string(b, "name", name),
                                 cute_named_string(b, "type", cute_type_text(&s->g, term.type)),
                                 cute_named_unit(b, "constant")};
  return mlirDictionaryAttrGet(b->context, is_constant && cute_term_is_static(term) ? 3 : 2,
                               fields);
}

void cute_entry_mark(Specializer *s, MlirOperation function, int count,
                     const MlirAttribute *parameters) {
  mlirOperationSetAttributeByName(function, cute_ref("cute_entry"),
                                  mlirArrayAttrGet(s->builder.context, count, parameters));
}

void cute_specializer_finish_module(Specializer *s) {
  MlirAttribute target = mlirStringAttrGet(s->builder.context, cute_ref(s->e.target->name));
  MlirOperation next;
  for (MlirOperation op = mlirBlockGetFirstOperation(cute_op_body(s->module, 0)); op.ptr;
       op = next) {
    next = mlirOperationGetNextInBlock(op);
    if (cute_op_row_of(op))
      mlirOperationDestroy(op);
    else if (cute_op_is(op, "gpu.module") || cute_op_attribute(op, "cute_entry").ptr)
      mlirOperationSetAttributeByName(op, cute_ref("cute_target"), target);
  }
}
