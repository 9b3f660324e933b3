// How an op of the dialect is stored, for its parser, printer and verifier.
#ifndef CUTE_DIALECT_OPERATION_H
#define CUTE_DIALECT_OPERATION_H

#include "dialect/dialect.h"
#include "dialect/expression.h"

// The attributes that hold an op's expressions, and a function's parameters.
#define ATTRIBUTE_EXPRESSIONS "args"
#define ATTRIBUTE_PARAMETERS "params"

enum { LIMIT_EXPRESSION_DEPTH = 256 };

MlirType cute_type_any(MlirContext context);

static inline bool cute_row_is_language(const OpRow *row) { return row->syntax >= SYNTAX_IMPORT; }

// Null if the op has no such attribute.
MlirAttribute cute_stored_attribute(MlirOperation op, const char *name);
bool cute_attribute_is_i32(MlirAttribute attribute);
void cute_state_add_attribute(MlirOperationState *state, const char *name, MlirAttribute value);
// Adds the parameters of `op`, an EXPR_OP.
void cute_state_add_parameters(Algebra *g, MlirOperationState *state, const Expr *op);
// Adds the items of `op`, unless they are just its SSA operands.
void cute_state_add_expressions(Algebra *g, MlirOperationState *state, const Expr *op);
void cute_state_add_function_parameters(Algebra *g, MlirOperationState *state, int count,
                                        const Parameter *parameters);

// Whether the items of `op` are its SSA operands, unnamed and in order.
bool cute_expression_is_plain(const Expr *op);
// Whether the first item of `call` is a function's name or an SSA value.
bool cute_expression_has_callee(const Expr *call);
// Whether an operand or a result has the placeholder type.
bool cute_op_has_placeholder(MlirOperation op);

// Applies the rule of `op`, an EXPR_OP, to the types of `operands`. `written` may be null.
Call cute_expression_results(Algebra *g, const Expr *op, int count, const MlirValue *operands,
                             MlirType written);
// The same for an op that exists.
Call cute_op_results(Algebra *g, MlirOperation op);

// The type of a result that SYNTAX_OPERANDS leaves unwritten. NVIDIA's dialect knows no divisors,
// so the result states none unless one of the operands does.
const Value *cute_implied_result(Algebra *g, const Call *call, int index);

// Runs `work` with an Algebra of its own, which is gone afterwards. Returns whether there was no
// error; with `report`, an error is emitted at the op.
bool cute_op_examine(MlirOperation op, bool report,
                     void (*work)(Algebra *g, MlirOperation op, void *data), void *data);

#endif
