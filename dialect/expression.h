// Operands written as expressions: cute.local_tile(%a, (128, 64), (%block * 2 + 1, _)).
//
// An op keeps its expressions in an attribute, whose leaves refer to its SSA operands.
// cute-specialize turns them into one op each, so no later stage sees them.
#ifndef CUTE_DIALECT_EXPRESSION_H
#define CUTE_DIALECT_EXPRESSION_H

#include "dialect/op.h"

#include <mlir-c/IR.h>

typedef enum ExprKind {
  EXPR_OPERAND,  // %a
  EXPR_CONSTANT, // 4, -1.5, inf, _, true, none, f32, gmem (a string), @function
  EXPR_QUOTED,   // "text": a literal such as "(4,8):(1,4)", or a string; its use decides
  EXPR_OP,       // size<[0]>(%a); and the sugar (a, b) for tuple, a:b for make_layout,
                 // a[i, j] for at(a, (i, j)), -a for neg, and + - * / for add, sub, mul and div
  EXPR_CALL,     // @function(%a), %function(%a): items[0] is the callee
  EXPR_CLAUSE,   // grid(%x, %y), after the arguments of a launch
} ExprKind;

typedef struct Expr Expr;
struct Expr {
  ExprKind kind;
  const char *name;   // of a named argument (`name = ...`, or `if ...`) or a clause; else NULL
  int operand;        // EXPR_OPERAND: its index among the op's SSA operands
  const Value *value; // EXPR_CONSTANT; EXPR_QUOTED, as a string
  const OpRow *row;   // EXPR_OP, with the parameters of a Call
  bool has_parameters;
  int parameter_count;
  const int64_t *parameters;
  int count;
  const Expr *items;
};

// Whether any operand is more than an unnamed SSA value.
bool cute_op_has_expressions(MlirOperation op);

// Any op of the dialect as an EXPR_OP. The items of the ops that cute-specialize interprets:
//   call: callee, arguments          launch: callee, arguments, clauses
//   if: condition                    for, static_for: from, to, step, initial values
//   while: initial values            yield, return: values
//   import: an EXPR_QUOTED path
const Expr *cute_op_expression(Algebra *g, MlirOperation op);

// A parameter of a cute.func or cute.kernel. Its type is that of the body's argument.
typedef struct Parameter {
  const char *name;     // without the %
  const Expr *fallback; // the default, which refers to no operand; or NULL
  bool unaliased;       // written `restrict %a`
} Parameter;

// One for each argument of the body.
const Parameter *cute_function_parameters(Algebra *g, MlirOperation function);

// Fails unless the items of `op`, an EXPR_OP, fit its row in number and name.
void cute_expression_check_operands(Algebra *g, const Expr *op);

// Evaluates the expressions of an op outside generic code for their types, then applies its rule:
// `call` gets the results. It comes with g, row, parameters and written set, and with the
// number of `operands` as its count.
bool cute_expression_infer(const Expr *op, const Value *const *operands, Call *call);

#endif
