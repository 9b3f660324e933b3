// Named operands, implicit conversions and compile-time folding of the short form.
#include "dialect/evaluate.h"

#include "dialect/dialect.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/print.h"

#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

enum { LIMIT_ELEMENTS = 400000, LIMIT_MEBIBYTES = 384 };
// About what MLIR takes for an op, for a new type, and for each leaf or field of that.
enum { OP_BYTES = 256, TYPE_BYTES = 512, PART_BYTES = 96 };

void cute_evaluator_check_size(Evaluator *e) {
  if (e->elements > LIMIT_ELEMENTS)
    cute_fail(e->g,
              "the program's ops unroll to more elements than the limit, %d: a cute.for would "
              "repeat them at run time",
              LIMIT_ELEMENTS);
  if (((int64_t)e->g->arena->size + e->ir_bytes) >> 20 >= LIMIT_MEBIBYTES)
    cute_fail(e->g,
              "the program's compile-time values need more memory than the limit, %d MiB: is a "
              "cute.static_for or a recursion far too long?",
              LIMIT_MEBIBYTES);
}

static MlirType type_of(Evaluator *e, const Value *value) {
  MlirType type = cute_type_get(e->g, e->ir->context, value);
  if (!cute_map_get(&e->types, KEY(type.ptr))) {
    cute_map_set(e->g->arena, &e->types, KEY(type.ptr), type.ptr);
    e->ir_bytes += TYPE_BYTES + (int64_t)PART_BYTES * value->parts;
  }
  return type;
}

Term cute_term_static(Evaluator *e, Value value) { return (Term){.type = cute_value(e->g, value)}; }

static Term none(Evaluator *e) { return cute_term_static(e, (Value){.kind = KIND_NONE}); }

Term cute_term_int(Evaluator *e, int64_t value) {
  return (Term){.type = cute_value_of_int(e->g, cute_int(value))};
}

Term cute_term_of(Evaluator *e, MlirValue ssa) {
  return ssa.ptr ? (Term){cute_type_value(e->g, mlirValueGetType(ssa)), ssa} : none(e);
}

bool cute_term_is_static(Term term) { return cute_value_slot_count(term.type) == 0; }

bool cute_term_as_int(Term term, int64_t *value) {
  if (!cute_value_is_leaf(term.type) || !cute_int_is_static(term.type->tuple->leaf))
    return false;
  *value = term.type->tuple->leaf.value;
  return true;
}

MlirValue cute_term_ssa(Evaluator *e, Term term) {
  if (term.ssa.ptr || e->g->error)
    return term.ssa;
  MlirType type = type_of(e, term.type);
  MlirValue known = {cute_map_get(&e->ir->known, KEY(type.ptr))};
  if (!known.ptr) {
    known = cute_build_hoisted(e->ir, (OpSpec){"cute.static", RESULTS(type)});
    cute_map_set(e->g->arena, &e->ir->known, KEY(type.ptr), known.ptr);
  }
  return known;
}

// ---- One op

static const OpRow *row_named(const char *name) { return cute_op_row(name, strlen(name)); }

static bool is_compile_time(const Call *call, bool has_preconditions) {
  if (call->row->effect > EFFECT_FRAGMENTS || has_preconditions)
    return false;
  for (int i = 0; i < call->result_count; i++)
    if (cute_value_slot_count(call->results[i]))
      return false;
  return true;
}

static void write_op(Evaluator *e, Call *call, const Term *operands, Term *results) {
  MlirValue *values = CUTE_NEW(e->g->arena, MlirValue, call->count);
  for (int i = 0; i < call->count; i++)
    values[i] = cute_term_ssa(e, operands[i]);
  MlirType *types = CUTE_NEW(e->g->arena, MlirType, call->result_count);
  for (int i = 0; i < call->result_count; i++)
    types[i] = type_of(e, call->results[i]);
  if (e->g->error)
    return;
  MlirOperation op = cute_op_create(call, e->ir->location, values, types);
  cute_build_insert(e->ir, op);
  e->elements += e->g->unrolled;
  e->ir_bytes += OP_BYTES;
  for (int i = 0; i < call->result_count; i++)
    results[i].ssa = mlirOperationGetResult(op, i);
}

// `call` comes with its row, parameters, operand count and written type.
static Terms apply(Evaluator *e, Call call, const Term *operands) {
  Algebra *g = e->g;
  if (g->error)
    return (Terms){0};
  const Value **types = CUTE_NEW(g->arena, const Value *, call.count);
  for (int i = 0; i < call.count; i++)
    types[i] = operands[i].type;
  call.g = g;
  call.target = e->target;
  call.operands = types;
  int preconditions = g->preconditions;
  g->unrolled = 0;
  if (!cute_call_apply(&call)) {
    // An assertion's message is the user's own.
    if (call.row != row_named("assert"))
      g->error = cute_arena_format(g->arena, "'cute.%s' op %s", call.row->name, g->error);
    return (Terms){0};
  }
  Term *results = CUTE_NEW(g->arena, Term, call.result_count);
  for (int i = 0; i < call.result_count; i++)
    results[i].type = call.results[i];
  if (e->ir && !is_compile_time(&call, g->preconditions != preconditions))
    write_op(e, &call, operands, results);
  cute_evaluator_check_size(e);
  return (Terms){call.result_count, results};
}

static Term first(Evaluator *e, Terms terms) { return terms.count ? terms.items[0] : none(e); }

Term cute_term_cast(Evaluator *e, Term term, const Value *type) {
  if (e->g->error || cute_type_equal(term.type, type))
    return term;
  Call call = {.row = row_named("cast"), .count = 1, .written = type};
  return first(e, apply(e, call, &term));
}

// The four tuple kinds and integer scalars stand in for each other, and a tuple for a tile.
static Term coerce(Evaluator *e, Term term, Kinds wanted) {
  if (wanted & KINDS(term.type->kind))
    return term;
  const Tuple *tuple = cute_value_as_tuple(e->g, term.type);
  if (!tuple)
    return term;
  Kinds possible = KINDS(KIND_INT_TUPLE) | KINDS(KIND_SHAPE) | KINDS(KIND_STRIDE);
  if (tuple->has_basis)
    possible = KINDS(KIND_STRIDE);
  else if (tuple->has_underscore)
    possible = KINDS(KIND_COORD) | KINDS(KIND_TILE);
  else
    possible |= KINDS(KIND_COORD) | KINDS(KIND_TILE);
  for (Kind kind = KIND_INT_TUPLE; kind <= KIND_TILE; kind++)
    if (wanted & possible & KINDS(kind))
      return cute_term_cast(e, term, cute_value_of_tuple(e->g, kind, tuple));
  return term;
}

// make_shape of one shape, and its kin. They have no typed form.
static bool is_identity(const Call *call, const Term *operands) {
  if (call->count != 1 || call->written || !cute_kind_is_tuple(operands[0].type->kind))
    return false;
  const char *kind = cute_kind_name(operands[0].type->kind);
  return strncmp(call->row->name, "make_", 5) == 0 && strcmp(call->row->name + 5, kind) == 0;
}

static Terms coerce_and_apply(Evaluator *e, Call call, const Term *operands) {
  if (is_identity(&call, operands))
    return (Terms){1, memcpy(CUTE_NEW(e->g->arena, Term, 1), operands, sizeof(Term))};
  Term *coerced = CUTE_NEW(e->g->arena, Term, call.count);
  for (int i = 0; i < call.count; i++) {
    const OperandRow *operand = cute_op_operand_row(call.row, i);
    coerced[i] = operand ? coerce(e, operands[i], operand->kinds) : operands[i];
  }
  return apply(e, call, coerced);
}

Term cute_term_apply(Evaluator *e, const char *name, int count, const Term *operands) {
  Call call = {.row = row_named(name), .count = count};
  return first(e, coerce_and_apply(e, call, operands));
}

// ---- Expressions

// Whether the text is meant as a literal, perhaps a faulty one: it starts like one, and has no word
// that none has.
static bool looks_like_literal(const char *text) {
  static const char *const WORDS[] = {"S", "Sw", "SW", "Swizzle", "o", "i", "div", "None"};
  static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  text += strspn(text, " ");
  if (!*text || !(strchr("0123456789-_?([", *text) || strncmp(text, "S<", 2) == 0 ||
                  strncmp(text, "Sw<", 3) == 0))
    return false;
  while (*(text += strcspn(text, LETTERS))) {
    size_t length = strspn(text, LETTERS), i = 0;
    while (i < sizeof WORDS / sizeof *WORDS &&
           (strlen(WORDS[i]) != length || memcmp(text, WORDS[i], length) != 0))
      i++;
    if (i == sizeof WORDS / sizeof *WORDS)
      return false;
    text += length;
  }
  return true;
}

static Term quoted(Evaluator *e, const Value *string) {
  if (!looks_like_literal(string->text))
    return (Term){.type = string};
  const Value *literal = cute_literal_parse(e->g, string->text, strlen(string->text));
  if (literal && cute_value_slot_count(literal))
    cute_fail(e->g, "the literal \"%s\" has a dynamic leaf; build it from values, as in (%%n, 4)",
              string->text);
  return e->g->error ? none(e) : (Term){.type = literal};
}

static Term constant(Evaluator *e, const Value *value) {
  MlirAttribute renamed = {0};
  if (value->kind == KIND_FUNCTION && e->names.ptr && mlirAttributeIsADictionary(e->names))
    renamed = mlirDictionaryAttrGetElementByName(e->names, cute_ref(value->text));
  if (renamed.ptr && mlirAttributeIsAUnit(renamed))
    cute_fail(e->g, "@%s is private to the file that defines it", value->text);
  if (!renamed.ptr || !mlirAttributeIsAString(renamed))
    return (Term){.type = value};
  MlirStringRef name = mlirStringAttrGetValue(renamed);
  if (!name.length)
    cute_fail(e->g, "@%s is ambiguous: two imported files define it", value->text);
  const char *text = cute_arena_string(e->g->arena, name.data, name.length);
  return cute_term_static(e, (Value){.kind = KIND_FUNCTION, .text = text});
}

static int operand_index(Evaluator *e, const OpRow *row, const char *name) {
  const char *names = "";
  for (int i = 0; i < row->operand_count; i++) {
    if (row->operands[i].arity != ARITY_VARIADIC && strcmp(row->operands[i].name, name) == 0)
      return i;
    names = cute_arena_format(e->g->arena, "%s%s%s", names, i ? ", " : "", row->operands[i].name);
  }
  cute_fail(e->g, "'cute.%s' op has no operand '%s'; it takes (%s)", row->name, name, names);
  return 0;
}

// An op whose operands are "fields" takes each `name = value` as two: the name, then the value.
static bool takes_fields(const OpRow *row) {
  return row->operand_count && strcmp(row->operands[row->operand_count - 1].name, "fields") == 0;
}

// Whether operand `index`, written in quotes, is a string although it may look like a literal.
static bool stays_text(Evaluator *e, const OpRow *row, const Term *earlier, int index,
                       const char *text) {
  const OperandRow *operand = cute_op_operand_row(row, index);
  if (operand && operand->kinds == KINDS(KIND_STRING))
    return true;
  bool prints = strcmp(row->name, "printf") == 0;
  if (!prints && strcmp(row->name, "assert") != 0)
    return false;
  const Value *format = earlier[0].type;
  const Value *literal = cute_literal_parse(&(Algebra){.arena = e->g->arena}, text, strlen(text));
  return !literal || cute_value_slot_count(literal) ||
         (prints && format && format->kind == KIND_STRING &&
          cute_format_takes_string(format->text, index));
}

static Terms arrange_operands(Evaluator *e, const Expr *op, const Term *operands) {
  const OpRow *row = op->row;
  Term *terms = CUTE_NEW(e->g->arena, Term, 2 * op->count + row->operand_count + 1);
  int count = 0;
  int next = 0;
  for (const Expr *item = op->items; item < op->items + op->count; item++) {
    if (item->name && takes_fields(row))
      terms[next++] = cute_term_static(e, (Value){.kind = KIND_STRING, .text = item->name});
    int index = item->name && !takes_fields(row) ? operand_index(e, row, item->name) : next++;
    const OperandRow *operand = cute_op_operand_row(row, index);
    if (operand && terms[index].type)
      cute_fail(e->g, "'cute.%s' op got operand '%s' twice", row->name, operand->name);
    bool is_text = item->kind == EXPR_QUOTED && stays_text(e, row, terms, index, item->value->text);
    terms[index] = is_text ? (Term){.type = item->value} : cute_evaluate(e, item, operands);
    count = index < count ? count : index + 1;
  }
  for (int i = 0; i < count; i++) {
    if (terms[i].type)
      continue;
    if (row->operands[i].arity == ARITY_ONE)
      cute_fail(e->g, "'cute.%s' op operand '%s' is missing", row->name, row->operands[i].name);
    terms[i] = none(e);
  }
  return (Terms){count, terms};
}

Terms cute_evaluate_op(Evaluator *e, const Expr *op, const Term *operands, const Value *written) {
  Terms arranged = arrange_operands(e, op, operands);
  Call call = {.row = op->row,
               .count = arranged.count,
               .has_parameters = op->has_parameters,
               .parameter_count = op->parameter_count,
               .parameters = op->parameters,
               .written = written};
  return coerce_and_apply(e, call, arranged.items);
}

void cute_evaluator_descend(Evaluator *e) {
  enum { LIMIT_NESTING_IN_ALL = 1000 };
  if (++e->nesting > LIMIT_NESTING_IN_ALL)
    cute_fail(e->g, "expressions and regions nest more than %d deep along this chain of calls",
              LIMIT_NESTING_IN_ALL);
}

static Terms evaluate_nested(Evaluator *e, const Expr *expression, const Term *operands) {
  Terms results = {0};
  cute_evaluator_descend(e);
  if (expression->kind != EXPR_OP && !e->call)
    cute_fail(e->g, "a call inside an expression is legal only in cute.func and cute.kernel");
  else if (!e->g->error)
    results = expression->kind == EXPR_OP ? cute_evaluate_op(e, expression, operands, NULL)
                                          : e->call(e, expression, operands);
  e->nesting--;
  return results;
}

Term cute_evaluate(Evaluator *e, const Expr *expression, const Term *operands) {
  switch (expression->kind) {
  case EXPR_OPERAND: return operands[expression->operand];
  case EXPR_CONSTANT: return constant(e, expression->value);
  case EXPR_QUOTED: return quoted(e, expression->value);
  default: break;
  }
  Terms results = evaluate_nested(e, expression, operands);
  if (results.count != 1)
    cute_fail(e->g, "an operand must be one value, but this %s gives %d",
              expression->kind == EXPR_OP ? expression->row->name : "call", results.count);
  return e->g->error ? none(e) : first(e, results);
}

void cute_expression_check_operands(Algebra *g, const Expr *op) {
  Evaluator e = {.g = g};
  Term any = cute_term_static(&e, (Value){.kind = KIND_ANY});
  Expr *items = CUTE_NEW(g->arena, Expr, op->count);
  for (int i = 0; i < op->count; i++)
    items[i] = (Expr){.kind = EXPR_OPERAND, .name = op->items[i].name};
  Terms arranged =
      arrange_operands(&e, &(Expr){.row = op->row, .count = op->count, .items = items}, &any);
  if (g->error)
    return;
  cute_call_check_operand_count(&(Call){.row = op->row, .g = g, .count = arranged.count});
  if (g->error)
    g->error = cute_arena_format(g->arena, "'cute.%s' op %s", op->row->name, g->error);
}

bool cute_expression_infer(const Expr *op, const Value *const *operands, Call *call) {
  Evaluator e = {.g = call->g, .target = call->target};
  Term *terms = CUTE_NEW(e.g->arena, Term, call->count);
  for (int i = 0; i < call->count; i++)
    terms[i].type = operands[i];
  Terms results = cute_evaluate_op(&e, op, terms, call->written);
  for (int i = 0; i < results.count; i++)
    cute_call_return(call, results.items[i].type);
  return !e.g->error;
}
