// Evaluates the ops of a block in order: ours are interpreted, and upstream's are copied.
#include "dialect/dialect.h"
#include "passes/specialize/walker.h"

#include <mlir-c/Rewrite.h>
#include <string.h>

void cute_frame_bind(Specializer *s, MlirValue source, Term term) {
  Term *kept = CUTE_NEW(s->g.arena, Term, 1);
  *kept = term;
  cute_map_set(s->g.arena, &s->frame->terms, KEY(source.ptr), kept);
  if (s->observer)
    s->observer->on_bind(s, source, term);
}

const Term *cute_frame_operands(Specializer *s, MlirOperation op) {
  intptr_t count = mlirOperationGetNumOperands(op);
  Term *terms = CUTE_NEW(s->g.arena, Term, count);
  for (intptr_t i = 0; i < count; i++) {
    const Term *term = cute_map_get(&s->frame->terms, KEY(mlirOperationGetOperand(op, i).ptr));
    if (!term)
      cute_fail(&s->g, "operand %d is used before its definition", (int)i);
    terms[i] = term ? *term : cute_term_int(&s->e, 1);
  }
  return terms;
}

// The type of a value of the source, or NULL for the placeholder.
static const Value *written_type(Specializer *s, MlirValue source) {
  const Value *type = cute_type_value(&s->g, mlirValueGetType(source));
  return type->kind == KIND_ANY ? NULL : type;
}

// Each is cast to its written type, if it has one.
static void bind_results(Specializer *s, MlirOperation op, Terms results) {
  int count = (int)mlirOperationGetNumResults(op);
  if (count && count != results.count)
    cute_fail(&s->g, "%d result%s named, but this gives %d", count, count == 1 ? " is" : "s are",
              results.count);
  for (int i = 0; i < count && !s->g.error; i++) {
    MlirValue result = mlirOperationGetResult(op, i);
    Term term = results.items[i];
    const Value *type = written_type(s, result);
    if (type) {
      if (!cute_type_admits(type, term.type))
        cute_fail(&s->g, "result %d is written as %s, but is %s", i, cute_type_text(&s->g, type),
                  cute_type_text(&s->g, term.type));
      term = cute_term_cast(&s->e, term, type);
    }
    cute_frame_bind(s, result, term);
  }
}

// Under the current chain of calls.
static MlirLocation location_of(const Specializer *s, MlirOperation op) {
  MlirLocation location = mlirOperationGetLocation(op);
  return s->frame->caller.ptr ? mlirLocationCallSiteGet(location, s->frame->caller) : location;
}

// ---- Upstream's ops

static MlirBlock copy_of_block(Specializer *s, MlirBlock source) {
  return (MlirBlock){(void *)cute_map_get(&s->frame->blocks, KEY(source.ptr))};
}

// The blocks that `entry` reaches, each after all that it is the first to reach. Read backwards,
// definitions come before their uses.
static MlirBlock *post_order(Specializer *s, MlirBlock entry, int *count) {
  typedef struct Visit {
    MlirBlock block;
    intptr_t successors_left;
  } Visit;
  Arena *arena = s->g.arena;
  size_t capacity = 0;
  EACH_BLOCK (block, mlirBlockGetParentRegion(entry))
    capacity++;
  MlirBlock *order = CUTE_NEW(arena, MlirBlock, capacity);
  Visit *stack = CUTE_NEW(arena, Visit, capacity);
  Map seen = {0};
  int depth = 0;
  stack[depth++] = (Visit){entry, mlirBlockGetNumSuccessors(entry)};
  while (depth) {
    Visit *top = &stack[depth - 1];
    if (!top->successors_left) {
      order[(*count)++] = stack[--depth].block;
      continue;
    }
    MlirBlock next = mlirBlockGetSuccessor(top->block, --top->successors_left);
    if (!cute_map_get(&seen, KEY(next.ptr))) {
      cute_map_set(arena, &seen, KEY(next.ptr), next.ptr);
      stack[depth++] = (Visit){next, mlirBlockGetNumSuccessors(next)};
    }
  }
  return order;
}

static void copy_region(Specializer *s, MlirOperation source, MlirOperation copy, int region) {
  if (!cute_op_body(source, region).ptr)
    return;
  int count = 0;
  MlirBlock *order = post_order(s, cute_op_body(source, region), &count);
  for (int i = count - 1; i >= 0; i--) {
    MlirBlock block = cute_build_block(&s->builder, copy, region, 0, NULL);
    cute_map_set(s->g.arena, &s->frame->blocks, KEY(order[i].ptr), block.ptr);
    for (intptr_t j = 0; j < mlirBlockGetNumArguments(order[i]); j++) {
      MlirValue argument = mlirBlockGetArgument(order[i], j);
      MlirValue twin =
          mlirBlockAddArgument(block, mlirValueGetType(argument), mlirValueGetLocation(argument));
      cute_frame_bind(s, argument, cute_term_of(&s->e, twin));
    }
  }
  Position position = s->builder.position;
  for (int i = count - 1; i >= 0; i--) {
    cute_build_move_to_end(&s->builder, copy_of_block(s, order[i]));
    cute_specialize_block(s, order[i]);
  }
  s->builder.position = position;
}

static MlirOperation copy_without_regions(Specializer *s, MlirOperation op, MlirBlock destination) {
  MlirRewriterBase rewriter = mlirIRRewriterCreate(s->builder.context);
  mlirRewriterBaseSetInsertionPointToEnd(rewriter, destination);
  MlirOperation copy = mlirRewriterBaseCloneWithoutRegions(rewriter, op);
  mlirIRRewriterDestroy(rewriter);
  return copy;
}

static void copy_upstream(Specializer *s, MlirOperation op) {
  const Term *terms = cute_frame_operands(s, op);
  intptr_t count = mlirOperationGetNumOperands(op);
  MlirValue *operands = CUTE_NEW(s->g.arena, MlirValue, count);
  for (intptr_t i = 0; i < count; i++) {
    if (!written_type(s, mlirOperationGetOperand(op, i)))
      cute_fail(&s->g, "operand %d is generic; give it a type with `cute.cast %%x : TYPE`", (int)i);
    operands[i] = cute_term_ssa(&s->e, terms[i]);
  }
  const char *symbol = cute_op_string(s->g.arena, op, "callee");
  symbol = symbol ? symbol : cute_op_string(s->g.arena, op, "global_name");
  if (symbol && s->in_kernel)
    cute_kernel_needs(s, symbol);
  if (s->g.error)
    return;

  MlirOperation copy = copy_without_regions(s, op, s->builder.position.block);
  mlirOperationSetLocation(copy, s->builder.location);
  mlirOperationSetOperands(copy, count, operands);
  for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(op); i++)
    mlirOperationSetSuccessor(copy, i, copy_of_block(s, mlirOperationGetSuccessor(op, i)));
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++)
    copy_region(s, op, copy, i);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    cute_frame_bind(s, mlirOperationGetResult(op, i),
                    cute_term_of(&s->e, mlirOperationGetResult(copy, i)));
}

MlirOperation cute_specialize_typed(Specializer *s, MlirOperation function, MlirBlock destination) {
  Builder outer_builder = s->builder;
  Frame *outer_frame = s->frame;
  MlirOperation copy = copy_without_regions(s, function, destination);
  MlirAttribute names = s->e.names;
  s->e.names = cute_op_attribute(function, "cute_names");
  s->frame = CUTE_NEW(s->g.arena, Frame, 1);
  cute_build_enter(&s->builder, copy);
  copy_region(s, function, copy, 0);
  s->builder = outer_builder;
  s->frame = outer_frame;
  s->e.names = names;
  return copy;
}

static bool needs_specializing(Specializer *s, MlirOperation function) {
  Ops ops = cute_ops_inside(s->g.arena, function);
  for (int i = 0; i < ops.count; i++) {
    const OpRow *row = cute_op_row_of(ops.items[i]);
    if (row && (row->stage == STAGE_SPECIALIZE || cute_op_has_expressions(ops.items[i])))
      return true;
  }
  return false;
}

void cute_specialize_typed_functions(Specializer *s) {
  Ops functions = cute_functions_inside(s->g.arena, s->module);
  for (int i = 0; i < functions.count && !s->g.error; i++) {
    MlirOperation function = functions.items[i];
    if (!needs_specializing(s, function))
      continue;
    s->in_kernel = cute_op_is(mlirOperationGetParentOperation(function), "gpu.module");
    MlirOperation copy = cute_specialize_typed(s, function, mlirOperationGetBlock(function));
    s->in_kernel = false;
    if (!s->g.error)
      mlirRegionTakeBody(mlirOperationGetRegion(function, 0), mlirOperationGetRegion(copy, 0));
    mlirOperationDestroy(copy);
    s->expressions = (Map){0}; // new ops may get the addresses of those that are gone
  }
}

// ---- Our ops

Terms cute_frame_evaluate_items(Specializer *s, MlirOperation op, const Expr *expression) {
  const Term *operands = cute_frame_operands(s, op);
  Term *terms = CUTE_NEW(s->g.arena, Term, expression->count);
  for (int i = 0; i < expression->count; i++)
    terms[i] = cute_evaluate(&s->e, &expression->items[i], operands);
  return (Terms){expression->count, terms};
}

// A function or a loop's body is evaluated many times, but decoded once.
static const Expr *expression_of(Specializer *s, MlirOperation op) {
  const Expr *expression = cute_map_get(&s->expressions, KEY(op.ptr));
  if (!expression)
    expression = cute_op_expression(&s->g, op);
  if (!s->g.error)
    cute_map_set(s->g.arena, &s->expressions, KEY(op.ptr), expression);
  return expression;
}

Terms cute_specialize_op(Specializer *s, MlirOperation op) {
  const OpRow *row = cute_op_row_of(op);
  const Expr *expression = expression_of(s, op);
  if (s->g.error)
    return (Terms){0};
  switch (row->syntax) {
  case SYNTAX_TERMINATOR: return cute_frame_evaluate_items(s, op, expression);
  case SYNTAX_CALL: return cute_specialize_call(&s->e, expression, cute_frame_operands(s, op));
  case SYNTAX_IF: return cute_specialize_if(s, op, expression);
  case SYNTAX_WHILE: return cute_specialize_while(s, op, expression);
  case SYNTAX_FOR:
    return strcmp(row->name, "for") == 0 ? cute_specialize_for(s, op, expression)
                                         : cute_specialize_static_for(s, op, expression);
  case SYNTAX_LAUNCH: return cute_specialize_launch(s, expression, cute_frame_operands(s, op));
  default: break;
  }
  const Value *written = NULL;
  if (mlirOperationGetNumResults(op))
    written = written_type(s, mlirOperationGetResult(op, 0));
  return cute_evaluate_op(&s->e, expression, cute_frame_operands(s, op), written);
}

Terms cute_specialize_block(Specializer *s, MlirBlock block) {
  MlirLocation outer = s->builder.location;
  Terms yielded = {0};
  cute_evaluator_descend(&s->e);
  for (MlirOperation op = mlirBlockGetFirstOperation(block); op.ptr && !s->g.error;
       op = mlirOperationGetNextInBlock(op)) {
    MlirLocation location = s->builder.location = location_of(s, op);
    const OpRow *row = cute_op_row_of(op);
    cute_evaluator_check_size(&s->e);
    if (++s->steps > LIMIT_STEPS)
      cute_fail(&s->g,
                "gave up after evaluating %d ops: is a cute.static_for or a recursion "
                "far too long?",
                LIMIT_STEPS);
    else if (!row)
      copy_upstream(s, op);
    else if (row->syntax == SYNTAX_TERMINATOR)
      yielded = cute_specialize_op(s, op);
    else
      bind_results(s, op, cute_specialize_op(s, op));
    if (s->g.error && !s->error_location.ptr)
      s->error_location = location;
  }
  s->e.nesting--;
  s->builder.location = outer;
  return s->g.error ? (Terms){0} : yielded;
}
