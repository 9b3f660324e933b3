// The specializer is a partial evaluator that a client drives. It runs what is known at compile
// time, and writes the rest as typed ops into new functions.
//
// Its clients are the walker of source (walker.h) and the public builder (capi/builder/). Both
// apply ops through `e` (dialect/evaluate.h), and make regions with the begin and end calls here.
// Failure sticks, and an end call restores the position in any case.
#ifndef CUTE_PASSES_SPECIALIZE_SPECIALIZER_H
#define CUTE_PASSES_SPECIALIZE_SPECIALIZER_H

#include "dialect/evaluate.h"
#include "dialect/target.h"
#include "passes/walk.h"

// Bounds that turn runaway compile-time code into an error.
enum { LIMIT_CALL_DEPTH = 100, LIMIT_STEPS = 400000, LIMIT_UNROLL = 1024 };

typedef struct Specializer Specializer;

// One activation of a function of the source.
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

// Is told each term that a value of the source gets.
typedef struct Observer {
  void (*on_bind)(Specializer *s, MlirValue source, Term term);
  int count; // of its records; a rewind lowers it
} Observer;

// A function that is not in the source, but that source can name through a value.
typedef struct ClientFunction ClientFunction;
struct ClientFunction {
  const char *name; // for messages and PTX; its symbol is unique
  // A hook: writes its body where the specializer stands. NULL for a kernel.
  Terms (*call)(Specializer *s, const ClientFunction *hook, Terms arguments,
                const char *const *names);
  // A kernel: a gpu.func, of which each instance is a copy. Null once it cannot be launched.
  MlirOperation kernel;
  int parameter_count;
  const Parameter *parameters;
  const Term *types;
  Terms captures; // the values of host code that follow its arguments
};

struct Specializer {
  Evaluator e; // first, so that a callback finds the rest
  Algebra g;
  Builder builder; // in the function that is being written
  Frame outermost, *frame;
  MlirLocation error_location; // null for the builder's
  bool cancelled;              // the client wants the error, so nothing is tried again
  int steps;

  MlirOperation module;
  Map symbols;            // the module's, by their name attribute
  Map client_functions;   // likewise
  Map expressions;        // of the source's ops
  const char *entry_name; // of a client's function, which is no symbol that source can name
  MlirOperation gpu_module;
  bool in_kernel;
  int instance_count;
  Instance **instances;
  Map instance_keys, instance_names; // by the cute_text_key of each
  Map last_suffixes;                 // a kernel's name, to the number that its last instance added
  Observer *observer;                // may be NULL
};

// ---- specializer.c

// `s` must not move afterwards. It owns nothing but what it puts in the arena and the module.
void cute_specializer_init(Specializer *s, Arena *arena, MlirOperation module);
// Learns the symbols of the module, from the op `first` on.
void cute_specializer_read_symbols(Specializer *s, MlirOperation first);
// Runs `work` with a specializer that knows the module's symbols. Reports the error that it leaves,
// and returns whether there is none.
bool cute_specializer_run(MlirOperation module, void (*work)(Specializer *s, void *data),
                          void *data);
// Emits the error as a diagnostic.
void cute_specializer_report(const Specializer *s, const char *error);
// Moves the builder into a new function of `module`, for ops that nobody wants.
MlirOperation cute_specializer_enter_scratch(Specializer *s, MlirOperation module);

// Equal texts have one key, which is their string attribute.
Key cute_text_key(const Specializer *s, const char *text);
// Null if there is none.
MlirOperation cute_symbol_find(Specializer *s, const char *name);
// The value that names `function`, which must outlive the specializer.
Term cute_client_function_add(Specializer *s, const ClientFunction *function);
// NULL unless the term names one.
const ClientFunction *cute_client_function_find(Specializer *s, Term callee);

typedef struct Mark {
  int instances, observations;
  int64_t elements;
} Mark;

Mark cute_specializer_mark(const Specializer *s);
// Removes the instances and the observer's records since the mark, and counts their elements no
// more.
void cute_specializer_rewind(Specializer *s, Mark mark);

// ---- carry.c

// The values that an op carries, as MLIR's iter_args do.
typedef struct Carried {
  int count;
  Term *variables;          // each is static, a fragment, or a type without an SSA value
  const char *const *names; // for messages; NULL, or one each, which may be NULL
} Carried;

Carried cute_carried_like(Specializer *s, Terms terms, const char *const *names);
// Widens the types to hold `next` too. Returns whether any changed.
bool cute_carried_join(Specializer *s, Carried carried, Terms next);
// Makes the static integers and truth values dynamic. Returns whether there were any.
bool cute_carried_forget_numbers(Specializer *s, Carried carried);
// Gives numbers, tuples and pointers the widest types of their structure.
void cute_carried_widen(Specializer *s, Carried carried);
// Gives each fragment new registers of its own.
void cute_carried_allocate(Specializer *s, Carried carried);
// Copies fragments into those registers. `values` gets the SSA values of the rest, and the result
// is their number.
int cute_carried_depart(Specializer *s, Carried carried, Terms terms, MlirValue *values);
// Departs through an scf.yield.
void cute_carried_yield(Specializer *s, Carried carried, Terms terms);
// The carried values where the travelling ones are the results of `op`, or else the arguments of
// `block` from `first` on.
Terms cute_carried_arrive(Specializer *s, Carried carried, MlirOperation op, MlirBlock block,
                          int first);

// ---- branch.c

// A truth value or a leaf, as a static bool or an i1.
Term cute_specializer_condition(Specializer *s, Term term);
// The same, always as an i1.
MlirValue cute_specializer_truth(Specializer *s, Term condition);

typedef struct OpenIf {
  MlirOperation draft; // an scf.if without results, since their types follow from the branches
  Position after;
} OpenIf;

// Starts in the branch for true. Opens nothing if it fails.
OpenIf cute_specializer_begin_if(Specializer *s, Term condition);
void cute_specializer_enter_branch(Specializer *s, OpenIf branch, bool truth);
Terms cute_specializer_end_if(Specializer *s, OpenIf branch, Terms if_true, Terms if_false,
                              const char *const *names);

// ---- loop.c

// A loop is prepared once. It is then entered and ended until its types reach a fixed point.
typedef struct OpenLoop {
  int unroll;               // set by the client: 0 to leave it open, or how many rounds at a time
  const char *const *names; // set by the client, as those of a Carried
  Terms initial;
  Carried carried;
  int bound_count; // three for scf.for, none for scf.while
  MlirValue bounds[3];
  const Value *counter_type;
  Term counter; // in the body of an scf.for
  MlirOperation op;
  MlirLocation location;
  Position after;
  Mark mark;
} OpenLoop;

extern const char *const cute_loop_bound_names[3];

void cute_specializer_require_step(Specializer *s, Term step);
// `bounds` are the start, the end and the step; NULL for a while loop.
void cute_specializer_prepare_loop(Specializer *s, OpenLoop *loop, const Term *bounds,
                                   Terms initial);
// Writes the loop for the present types, and enters its first region. Gives the variables there.
Terms cute_specializer_begin_loop(Specializer *s, OpenLoop *loop);
// Ends the first region of a while loop, and enters the body. Gives the variables there.
Terms cute_specializer_begin_do(Specializer *s, OpenLoop *loop, Term condition);
// Returns whether the loop stands, and then sets `results`. Otherwise it has been erased: it has
// failed, or its types have widened and it must be begun again.
bool cute_specializer_end_loop(Specializer *s, OpenLoop *loop, Terms next, Terms *results);

// ---- function.c

typedef struct OpenFunction {
  MlirOperation op;
  Builder outer;
  bool is_kernel, outer_in_kernel;
  int count; // of the dynamic parameters, which alone remain
  bool *unaliased;
} OpenFunction;

// A gpu.func in the gpu.module, or else a func.func. Not to be called after a failure.
OpenFunction cute_specializer_begin_function(Specializer *s, const char *name, bool is_kernel);
// A parameter of the type of `like`. It may be added at any time before the end.
Term cute_specializer_add_parameter(Specializer *s, OpenFunction *function, Term like,
                                    bool unaliased);
void cute_specializer_end_function(Specializer *s, OpenFunction *function, Terms results);

// The type that an argument of the entry has if it is not a constant.
const Value *cute_type_at_run_time(Algebra *g, const Value *type);
// One item of the attribute cute_entry; see passes/passes.h.
MlirAttribute cute_entry_describe(Specializer *s, const char *name, Term term, bool is_constant);
void cute_entry_mark(Specializer *s, MlirOperation function, int count,
                     const MlirAttribute *parameters);
// Removes generic code, and records the target.
void cute_specializer_finish_module(Specializer *s);

// ---- calls.c

// A call, whose first item is the callee: a hook, or a function of the source, which is inlined.
Terms cute_specialize_call(Evaluator *e, const Expr *call, const Term *operands);

// ---- launch.c

// The index of the clause of that name; negative after a failure.
int cute_launch_clause(Specializer *s, const char *name);
// Fails if the term cannot be passed to a kernel.
void cute_kernel_check_argument(Specializer *s, const char *kernel, const char *parameter,
                                Term argument);
// A cute.launch or a cute.occupancy.
Terms cute_specialize_launch(Specializer *s, const Expr *launch, const Term *operands);

// ---- instances.c

// The body of the gpu.module, which is made at the first use. Null after a failure.
MlirBlock cute_gpu_module_body(Specializer *s);
// NULL if there is none.
const Instance *cute_instance_find(Specializer *s, const char *key);
Instance *cute_instance_add(Specializer *s, Instance instance);
// A name like `name` that PTX allows, and that no instance has.
const char *cute_instance_name(Specializer *s, const char *name);
// Copies a function or global that a kernel names into the gpu.module, once.
void cute_kernel_needs(Specializer *s, const char *symbol);
// Removes the instances from `count` on.
void cute_instances_truncate(Specializer *s, int count);

#endif
