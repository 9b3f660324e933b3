// What is behind a CuteBuilder: a specializer, and what it takes to distrust its client. Values are
// numbers that are checked at each use, regions are a stack, and a call that fails is rolled back.
#ifndef CUTE_CAPI_BUILDER_HANDLE_H
#define CUTE_CAPI_BUILDER_HANDLE_H

#include "compiler/request.h"
#include "passes/import.h"
#include "passes/specialize/specializer.h"
#include "runtime/describe.h"

#include <cute/builder.h>

// Where run-time values are defined: a function's body, a branch, or one try of a loop's region.
typedef struct Scope {
  bool open;
  const char *what; // "a loop"
  MlirOperation function;
} Scope;

// A position to roll back to. MLIR's C API cannot find a block's last op, so an op marks it.
typedef struct Checkpoint {
  MlirOperation marker;
  Mark mark;
} Checkpoint;

typedef enum RegionKind {
  REGION_FUNCTION,
  REGION_KERNEL,
  REGION_IF,
  REGION_FOR,
  REGION_WHILE, // its condition
  REGION_DO,
  REGION_HOOK,
} RegionKind;

typedef struct ClientRegion {
  RegionKind kind;
  struct ClientRegion *outer;
  Checkpoint start; // but for a hook, whose op has one
  Scope *scope;     // the open one
  int kernel_count;
  ClientFunction **kernels; // that were built in it
  union {
    struct {
      OpenIf open;
      Scope *scopes[2]; // by their truth
    } branch;
    OpenLoop loop;
    struct {
      OpenFunction open;
      ClientFunction *kernel;
      Term *captures;
      Map parameters; // a captured SSA value, to the Term that stands for it
    } function;
  };
} ClientRegion;

typedef struct BuiltValue {
  Term term;
  const Scope *scope; // NULL if it is static
} BuiltValue;

typedef struct BuiltEntry {
  const char *name;
  int count;
  const CuteArgument *names;
  const Description *arguments;
  int parameter_count;
  MlirAttribute *parameters;
  bool is_for_kernels;
  Map taken; // the keys of their names
} BuiltEntry;

struct CuteBuilder {
  Specializer s; // first, so that a hook finds the rest
  Arena arena;
  const CuteCompiler *compiler;
  MlirContext context;
  MlirModule module, scratch; // ops go to `scratch` while no function is open
  CompileRequest messages;    // only for the diagnostics
  MlirOperation spare_marker; // of the last checkpoint, for the next; may be null
  ImportOptions import_options;
  Importer *importer;

  uint32_t serial; // the upper half of its values and locations
  int value_count, location_count;
  BuiltValue *values;
  MlirLocation *locations, location;
  Map types; // each CuteType, by the key of its text

  ClientRegion *region, *kernel; // the innermost one, and the kernel's; or NULL
  BuiltEntry *entry;             // NULL until the function begins
  bool finished;

  bool has_hooks;
  struct Coroutine *paused, *running; // see hooks.c

  // Of the present call.
  CuteStatus status;
  bool reported;
  // The first failure since the client has recovered.
  char *failure;
  CuteStatus failure_status;
  bool out_of_memory; // the specializer was abandoned in some state, so nothing more works
};

// ---- handle.c

// One call of the client's. Runs `work` under the arena's guard, and reports the error it leaves.
CuteStatus cute_handle_run(CuteBuilder *b, void (*work)(CuteBuilder *b, void *data), void *data);
// Fails the call as a misuse of the API, not as an error in the program. Returns false.
bool cute_handle_refuse(CuteBuilder *b, const char *format, ...) CUTE_PRINTF(2, 3);
// Fails the call with the first failure from which the client has not recovered, if there is one.
bool cute_handle_require_no_failure(CuteBuilder *b);
// The client's text in the arena; refuses NULL and "".
const char *cute_handle_name(CuteBuilder *b, const char *text, const char *what);
CuteLocation cute_handle_add_location(CuteBuilder *b, MlirLocation location);

// Not to be taken after a failure.
Checkpoint cute_checkpoint_take(CuteBuilder *b);
void cute_checkpoint_commit(CuteBuilder *b, Checkpoint checkpoint);
// Erases what has been written since, and moves back there.
void cute_checkpoint_roll_back(CuteBuilder *b, Checkpoint checkpoint);

// ---- values.c

// Gives a term a number, in the open scope. 0 after a failure.
CuteValue cute_handle_add(CuteBuilder *b, Term term);
void cute_handle_add_all(CuteBuilder *b, Terms terms, CuteValue *values);
// NULL on failure. `what` says which value it is.
BuiltValue *cute_handle_find(CuteBuilder *b, CuteValue value, const char *what);
// The term of a value that can be used here; a kernel captures one of host code.
Term cute_handle_use(CuteBuilder *b, CuteValue value, const char *what);
// `what` is said of each: "operand".
Terms cute_handle_use_all(CuteBuilder *b, CuteValues values, const char *what);
// Their names in the arena, or NULL if they have none.
const char *const *cute_handle_names(CuteBuilder *b, CuteValues values);
// Refuses the placeholder of generic code, also as a field.
void cute_handle_require_concrete(CuteBuilder *b, const Value *type);
// What an array of results holds after a failure.
void cute_values_clear(CuteValue *values, int count);

// ---- regions.c

// Whether one more region is within the limit.
bool cute_region_may_nest(CuteBuilder *b);
// The same, and whether a function is open.
bool cute_region_may_begin(CuteBuilder *b, const char *call);
// Opens a region, with a scope in the function that is being written.
void cute_region_push(CuteBuilder *b, ClientRegion *region);
// The innermost region, if it is of one of the kinds, which are bits. NULL on failure.
ClientRegion *cute_region_expect(CuteBuilder *b, unsigned kinds, const char *call);
// Closes the innermost region.
void cute_region_pop(CuteBuilder *b);
// The same, and erases all that it wrote.
void cute_region_discard(CuteBuilder *b);

// ---- functions.c

// Erases the function or kernel of a region that has been closed.
void cute_function_region_erase(CuteBuilder *b, ClientRegion *region);

// ---- ops.c

// An op between the checks of its operands and those of its results.
typedef struct ClientOp {
  Expr op;
  const Term *operands;
  const Value *type; // NULL unless it is written
  MlirLocation location;
  Checkpoint start;
  Terms results;
} ClientOp;

void cute_client_op_evaluate(CuteBuilder *b, ClientOp *application);
// Keeps or rolls back what it wrote. `results` may be NULL.
void cute_client_op_finish(CuteBuilder *b, ClientOp *application, CuteResults *results);
// The terms as values, in the arena.
CuteValues cute_handle_results(CuteBuilder *b, Terms terms);

// ---- hooks.c

// Evaluates and finishes the op, unless it stops at a hook.
void cute_hooks_apply(CuteBuilder *b, const ClientOp *application, CuteResults *results);
// Ends the innermost op that waits in a hook, and rolls it back. Keeps the present error.
void cute_hooks_cancel(CuteBuilder *b);
// Ends all of them, for a builder in any state.
void cute_hooks_release(CuteBuilder *b);

#endif
