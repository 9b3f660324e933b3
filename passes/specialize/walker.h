// The walker drives the specializer from source: it visits generic code with the terms of its
// values, inlines its calls, and unrolls what is static.
#ifndef CUTE_PASSES_SPECIALIZE_WALKER_H
#define CUTE_PASSES_SPECIALIZE_WALKER_H

#include "passes/specialize/specializer.h"

// ---- walk_body.c

void cute_frame_bind(Specializer *s, MlirValue source, Term term);
// The terms of the op's SSA operands.
const Term *cute_frame_operands(Specializer *s, MlirOperation op);
// The value of each item of the op's expression.
Terms cute_frame_evaluate_items(Specializer *s, MlirOperation op, const Expr *expression);
// The results of an op of the dialect whose operands are bound, or a terminator's values.
Terms cute_specialize_op(Specializer *s, MlirOperation op);
// Evaluates a block whose arguments are bound, and gives the values of its cute.yield or
// cute.return.
Terms cute_specialize_block(Specializer *s, MlirBlock block);
// Writes a copy of a func.func or gpu.func, with its expressions and calls resolved, at the end of
// `destination`.
MlirOperation cute_specialize_typed(Specializer *s, MlirOperation function, MlirBlock destination);
// Resolves the expressions and calls of each func.func and gpu.func of the module, in place.
void cute_specialize_typed_functions(Specializer *s);

// ---- walk_control.c

Terms cute_specialize_if(Specializer *s, MlirOperation op, const Expr *expression);
Terms cute_specialize_for(Specializer *s, MlirOperation op, const Expr *expression);
Terms cute_specialize_static_for(Specializer *s, MlirOperation op, const Expr *expression);
Terms cute_specialize_while(Specializer *s, MlirOperation op, const Expr *expression);

// ---- arguments.c

typedef struct Argument {
  const char *name; // NULL for the next parameter
  Term term;
} Argument;

// For each parameter, the index of its argument or -1. Named arguments go first.
const int *cute_match_arguments(Specializer *s, const char *function, int parameter_count,
                                const Parameter *parameters, int count, const Argument *arguments);
// The same for the items of a call or launch, which must leave no parameter without a value. NULL
// for a func.func, which takes its arguments in order.
const int *cute_match_call(Specializer *s, MlirOperation function, const Expr *call);
// The values of those items, in their order.
Terms cute_evaluate_arguments(Specializer *s, const Expr *call, const Term *operands);
// A term for each parameter of a generic function, from those items.
const Term *cute_bind_call(Specializer *s, MlirOperation function, const Expr *call,
                           const Term *operands);
// The same for a client's kernel, followed by what that captures.
Terms cute_bind_client_kernel(Specializer *s, const ClientFunction *kernel, const Expr *launch,
                              const Term *operands);
// The default of a parameter that got no argument.
Term cute_parameter_default(Specializer *s, MlirOperation function, const Parameter *parameter);
// Casts the term to the parameter's type, if it has one.
Term cute_parameter_accept(Specializer *s, MlirOperation function, int index, Term term);

// ---- calls.c

// The function of the source that a term names.
MlirOperation cute_symbol_resolve(Specializer *s, Term callee);
// The same, if it is of a kind that can be launched, or else called.
MlirOperation cute_callee_resolve(Specializer *s, Term callee, bool is_launch);
// Writes a cute.func or cute.kernel, for these parameters, as a func.func or gpu.func.
MlirOperation cute_specialize_generic(Specializer *s, MlirOperation function, const Term *terms,
                                      const char *name);

#endif
