// What the stages of passes/lower.h share: the state of a run, and the symbols that it adds.
#ifndef CUTE_PASSES_REWRITE_H
#define CUTE_PASSES_REWRITE_H

#include "dialect/builder.h"
#include "passes/walk.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Pass.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

enum { GENERIC_SPACE = 0, SHARED_SPACE = 3, CLUSTER_SPACE = 7 };

typedef struct Rewrite {
  Arena *arena;
  Algebra *g;
  Builder *b;
  MlirOperation module;
  bool reported; // an upstream pass failed, and has said why
  // Of the module that holds the current function.
  MlirOperation scope;
  Map symbols, strings;
  MlirModule included; // the last of cute_rewrite_include, which the arena could abandon
} Rewrite;

// Runs a stage's work. Its first failure is reported where the builder then stands.
bool cute_rewrite_run(MlirOperation module, void (*work)(Rewrite *r, void *data), void *data);

typedef MlirPass (*PassFactory)(void);
void cute_rewrite_run_upstream(Rewrite *r, MlirOperation op, int count, const PassFactory *passes);

// Moves the builder before `op`, inside whichever function holds it. Ops of one function must come
// in program order. False after a failure.
bool cute_rewrite_at(Rewrite *r, MlirOperation op);
// Gives the uses of the op's one result to `value`, and erases it. Does nothing after a failure.
void cute_rewrite_replace(Rewrite *r, MlirOperation op, MlirValue value);
void cute_rewrite_erase(Rewrite *r, MlirOperation op);

// An llvm.call of the function `spec.name`, which this declares if need be.
MlirOperation cute_rewrite_call(Rewrite *r, OpSpec spec);
// Marks the function as one that does not return.
void cute_rewrite_mark_noreturn(Rewrite *r, const char *name);
// The address of a constant with these bytes and a NUL.
MlirValue cute_rewrite_string(Rewrite *r, const char *text, size_t length);
// The symbol of that name beside the current function; null if there is none.
MlirOperation cute_rewrite_lookup(Rewrite *r, const char *name);
// Among the ops directly in a module; null if there is none.
MlirOperation cute_find_symbol(MlirOperation parent, MlirStringRef name);
// The kernel that a launch, or a question about occupancy, names; null if there is none.
MlirOperation cute_kernel_of(Rewrite *r, MlirOperation op);
// Adds the symbols of a module's text beside the current function, but for those that are there.
void cute_rewrite_include(Rewrite *r, const char *text);

MlirValue cute_rewrite_int(Rewrite *r, int64_t value, int width);
// `pointer`, moved by a number of bytes.
MlirValue cute_rewrite_offset(Rewrite *r, MlirValue pointer, int64_t bytes);

// ---- Reading

// "file:line:column", then a line of that form for each call that led there, inner first.
const char *cute_location_text(Arena *arena, MlirLocation location);
const char *cute_attribute_text(Arena *arena, MlirAttribute attribute);
// Whether `value` is an integer constant, perhaps behind casts that keep it.
bool cute_value_is_constant(MlirValue value, int64_t *number);
// -1 if it is no pointer.
int cute_address_space(MlirValue value);
// The value that an address is computed from by offsets and casts.
MlirValue cute_address_root(MlirValue address);
// Whether `op` is a func.call or an llvm.call of that function.
bool cute_op_calls(MlirOperation op, const char *name);
bool cute_op_is_kernel(MlirOperation op);
void cute_op_set(MlirOperation op, const char *name, MlirAttribute attribute);
void cute_op_unset(MlirOperation op, const char *name);
// The ops of that name in the first block of `parent`.
Ops cute_ops_named(Arena *arena, MlirOperation parent, const char *name);

// How many scalars the op gives: several come as a struct.
int cute_op_scalar_results(MlirOperation op);

// The length of the mention of an operand ($1 or ${1}) that starts at `text`, or 0 if none does.
int cute_asm_mention(const char *text, int *operand);

#endif
