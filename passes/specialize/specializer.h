// cute-specialize is a partial evaluator. It walks generic code with the types of its arguments,
// runs what is known at compile time, and writes the rest as typed ops into new functions.
#ifndef CUTE_PASSES_SPECIALIZE_SPECIALIZER_H
#define CUTE_PASSES_SPECIALIZE_SPECIALIZER_H

#include "dialect/evaluate.h"
#include "dialect/target.h"
#include "passes/walk.h"

// Bounds that turn runaway compile-time code into an error.
enum { LIMIT_CALL_DEPTH = 100, LIMIT_STEPS = 400000 };

// One activation of a function.
typedef struct Frame {
  Map terms;           // the source's values, to their Term
  Map blocks;          // the source's blocks, to their copies
  MlirLocation caller; // the chain of calls; null in the outermost function
  int depth;
} Frame;

// A function in the gpu.module: a kernel for certain argument types, or a func.func it calls.
typedef struct Instance {
  const char *key, *name;
  MlirOperation function;
} Instance;

// A type that a value of the source has had.
typedef struct Sighting {
  MlirValue source;
  const Value *type;
  MlirType foreign; // if the type is of that kind
} Sighting;

typedef struct Sightings {
  int count;
  Sighting *items;
} Sightings;

typedef struct Specializer {
  Evaluator e; // first, so that a callback finds the rest
  Algebra g;
  Builder builder; // in the function that is being written
  Frame *frame;
  MlirLocation error_location;
  int steps;

  MlirOperation module;
  Map symbols; // the module's, by their name attribute
  MlirOperation gpu_module;
  bool in_kernel;
  int instance_count;
  Instance *instances;
  Sightings *sightings; // NULL unless this is a survey
} Specializer;

// ---- specializer.c

// Runs `work` with a specializer that knows the module's symbols. Reports the error that it leaves,
// and returns whether there is none.
bool cute_specializer_run(MlirOperation module, void (*work)(Specializer *s, void *data),
                          void *data);
// Moves the builder into a new function, for ops that nobody wants.
MlirOperation cute_specializer_enter_scratch(Specializer *s);

typedef struct Mark {
  int instances, sightings;
} Mark;

Mark cute_specializer_mark(const Specializer *s);
// Removes the instances and sightings since the mark.
void cute_specializer_rewind(Specializer *s, Mark mark);

// ---- body.c

void cute_frame_bind(Specializer *s, MlirValue source, Term term);
// The terms of the op's SSA operands.
const Term *cute_frame_operands(Specializer *s, MlirOperation op);
// The value of each item of the op's expression.
Terms cute_frame_evaluate_items(Specializer *s, MlirOperation op, const Expr *expression);
// Binds the results of `op`, each cast to its written type if it has one.
void cute_frame_bind_results(Specializer *s, MlirOperation op, Terms results);
// The results of an op of the dialect whose operands are bound, or a terminator's values.
Terms cute_specialize_op(Specializer *s, MlirOperation op);
// Evaluates a block whose arguments are bound, and gives the values of its cute.yield or
// cute.return.
Terms cute_specialize_block(Specializer *s, MlirBlock block);
// Writes a copy of a func.func or gpu.func, with its expressions and calls resolved, at the end of
// `destination`.
MlirOperation cute_specialize_typed(Specializer *s, MlirOperation function, MlirBlock destination);
// The location of `op` under the current chain of calls.
MlirLocation cute_frame_location(const Specializer *s, MlirOperation op);

// ---- carry.c

// The values that an op carries. A home is static, a fragment, or a type without an SSA value.
typedef struct Carried {
  int count;
  Term *homes;
} Carried;

Carried cute_carried_like(Specializer *s, Terms terms);
// Widens the types to hold `next` too. Returns whether any changed.
bool cute_carried_join(Specializer *s, Carried carried, Terms next);
// Gives each fragment new registers as its home.
void cute_carried_allocate(Specializer *s, Carried carried);
// Moves fragments into their homes. `values` gets the SSA values of the rest, and the result is
// their number.
int cute_carried_depart(Specializer *s, Carried carried, Terms terms, MlirValue *values);
// Departs through an scf.yield.
void cute_carried_yield(Specializer *s, Carried carried, Terms terms);
// The carried values where the travelling ones are the results of `op`, or else the arguments of
// `block` from `first` on.
Terms cute_carried_arrive(Specializer *s, Carried carried, MlirOperation op, MlirBlock block,
                          int first);

// ---- control.c

Terms cute_specialize_if(Specializer *s, MlirOperation op, const Expr *expression);
Terms cute_specialize_for(Specializer *s, MlirOperation op, const Expr *expression);
Terms cute_specialize_static_for(Specializer *s, MlirOperation op, const Expr *expression);
Terms cute_specialize_while(Specializer *s, MlirOperation op, const Expr *expression);

// ---- calls.c

// Null if there is none.
MlirOperation cute_symbol_find(Specializer *s, const char *name);
// The function that a term names.
MlirOperation cute_symbol_resolve(Specializer *s, Term callee);
// The same, if it is of a kind that can be launched, or else called.
MlirOperation cute_callee_resolve(Specializer *s, Term callee, bool is_launch);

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
// A term for each parameter of a generic function, from the items of a call or launch.
const Term *cute_bind_call(Specializer *s, MlirOperation function, const Expr *call,
                           const Term *operands);
// The default of a parameter that got no argument.
Term cute_parameter_default(Specializer *s, MlirOperation function, const Parameter *parameter);
// Casts the term to the parameter's type, if it has one.
Term cute_parameter_accept(Specializer *s, MlirOperation function, int index, Term term);
Terms cute_specialize_call(Evaluator *e, const Expr *call, const Term *operands);
// Writes a generic function, for these parameters, as a func.func or gpu.func (`kind`) at the end
// of `destination`. Only the dynamic parameters remain.
MlirOperation cute_specialize_generic(Specializer *s, MlirOperation function, const Term *terms,
                                      const char *kind, const char *name, MlirBlock destination);

// ---- launch.c

// The index of the clause of that name; negative after a failure.
int cute_launch_clause(Specializer *s, const char *name);
// A cute.launch or a cute.occupancy.
Terms cute_specialize_launch(Specializer *s, const Expr *launch, const Term *operands);

// ---- instances.c

// NULL if there is none.
const Instance *cute_instance_find(Specializer *s, const char *key);
// Writes a cute.kernel for these parameters, under a name of its own.
Instance cute_instance_of_kernel(Specializer *s, MlirOperation kernel, const Term *terms,
                                 const char *key);
// Copies a function or global that a kernel names into the gpu.module, once.
void cute_kernel_needs(Specializer *s, const char *symbol);
// Removes the instances from `count` on.
void cute_instances_truncate(Specializer *s, int count);

// ---- sightings.c

void cute_sightings_add(Specializer *s, MlirValue source, Term term);
// Whether a parameter of the function has been bound.
bool cute_sightings_include(const Sightings *sightings, MlirOperation function);
// Gives each placeholder inside the definitions the type on which all its sightings agree.
void cute_sightings_apply(Specializer *s, Ops definitions);

#endif
