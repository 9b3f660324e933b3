// Evaluates expressions: each op in them is inferred, and written as a typed op unless its
// results are known at compile time.
#ifndef CUTE_DIALECT_EVALUATE_H
#define CUTE_DIALECT_EVALUATE_H

#include "dialect/builder.h"
#include "dialect/expression.h"

// What an expression stands for. A static term needs no SSA value.
typedef struct Term {
  const Value *type;
  MlirValue ssa;
} Term;

typedef struct Terms {
  int count;
  const Term *items;
} Terms;

typedef struct Evaluator Evaluator;
struct Evaluator {
  Algebra *g;
  Builder *ir; // NULL to compute types alone
  const Target *target;
  // Evaluates a call, whose first item is the callee. NULL outside generic code.
  Terms (*call)(Evaluator *e, const Expr *call, const Term *operands);
  MlirAttribute names; // the cute_names of the function that is being read, or null
  int nesting;         // of expressions and regions, through all calls
  // What the limits on the size of a program count: the elements of the ops that were written, and
  // an estimate of the bytes that MLIR took for them.
  int64_t elements, ir_bytes;
  Map types; // that `ir_bytes` includes
};

// Fails if the program has grown past those limits.
void cute_evaluator_check_size(Evaluator *e);

// Counts one more level, which the caller takes back. Fails before the stack runs out.
void cute_evaluator_descend(Evaluator *e);

// `operands` are the terms of the SSA operands that the expression refers to. After a failure the
// result is `none`.
Term cute_evaluate(Evaluator *e, const Expr *expression, const Term *operands);
// All results of an EXPR_OP. `written` is its first result's type, or NULL if that is open.
Terms cute_evaluate_op(Evaluator *e, const Expr *op, const Term *operands, const Value *written);
// The one result, or `none` if there is none, of the op of that name.
Term cute_term_apply(Evaluator *e, const char *name, int count, const Term *operands);
#define APPLY(e, name, ...)                                                                        \
  cute_term_apply(e, name, sizeof((Term[]){__VA_ARGS__}) / sizeof(Term), (Term[]){__VA_ARGS__})

Term cute_term_static(Evaluator *e, Value value);
Term cute_term_int(Evaluator *e, int64_t value);
Term cute_term_of(Evaluator *e, MlirValue ssa);
bool cute_term_is_static(Term term);
// Whether the term is a static integer, and which.
bool cute_term_as_int(Term term, int64_t *value);
// Writes a cute.static for a term that has no SSA value.
MlirValue cute_term_ssa(Evaluator *e, Term term);
// As cute.cast does.
Term cute_term_cast(Evaluator *e, Term term, const Value *type);

#endif
