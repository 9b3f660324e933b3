// The stages from source to upstream's dialects. Each takes a builtin.module, reports through
// MLIR's diagnostics, and returns whether it succeeded.
#ifndef CUTE_PASSES_PASSES_H
#define CUTE_PASSES_PASSES_H

#include "dialect/target.h"
#include "passes/walk.h"

#include <mlir-c/IR.h>

// An argument of the entry, as far as it is known at compile time.
typedef struct Binding {
  const char *name; // NULL to take the next parameter
  // As cute_type_parse reads it. A number comes as a constant (int_tuple<"3">, const<1.5>); it
  // stays one only if its parameter has a default, and otherwise becomes a run-time argument.
  const char *type;
} Binding;

typedef struct SpecializeOptions {
  const char *entry;  // NULL for main, or the only public function
  const char *target; // "sm_90a"
  int binding_count;
  const Binding *bindings;
  bool entry_optional; // with no clear entry, specialize every public function instead of failing
} SpecializeOptions;

typedef struct ImportOptions {
  int directory_count;
  const char *const *directories; // searched after the importing file's own, in order
  // Told each path that is tried, also where there is no file; may be NULL.
  void (*on_import)(void *data, const char *path);
  void *data;
} ImportOptions;

// cute-import: replaces each cute.import with the file's functions, as private ones. A file's
// own definitions hide those that it imports. Where names clash the imported function is renamed,
// and the functions that mean it get a dictionary cute_names = {written = "actual"}; the actual
// name is empty if two imports define it. After a failure, the first cute.import that is left in
// the module is the one that led to it.
bool cute_pass_import(MlirOperation module, const ImportOptions *options);

// cute-specialize: leaves only typed ops in func.func, and in gpu.func inside a gpu.module,
// launched by gpu.launch_func. It does nothing to a module that it has specialized before.
// The entry gets the attributes
//   cute_entry = [{name = "a", type = "tensor<...>"}, {name = "tile", type = "...", constant}]
//   cute_target = "sm_90a"
// and each gpu.module gets cute_target. Once lowered, the entry takes the dynamic leaves of
// those parameters.
bool cute_pass_specialize(MlirOperation module, const SpecializeOptions *options);

// Marks a gpu.module in which a loop asks to be unrolled, which takes LLVM one more pass.
#define ATTRIBUTE_UNROLLS "cute_unrolls"

// cute-allocate-smem: places shared allocations, and sizes the launches that give no size.
bool cute_pass_allocate_smem(MlirOperation module);

// The next two take `kernel_checks`: whether kernels keep their run-time checks, as host code
// always does. A check is
//   func.call @cute_check(%ok, %a, %b, %c, %d) {message = "{} is no multiple of {}"}
//       : (i1, i64, i64, i64, i64) -> ()

// cute-expand-copies: turns copies and MMAs into instructions.
bool cute_pass_expand_copies(MlirOperation module, bool kernel_checks);

// cute-fold-static: replaces each pure op whose result is static with cute.static.
bool cute_pass_fold_static(MlirOperation module);

// cute-expand-ops: runs every remaining op's rule, which leaves upstream's ops on dynamic leaves.
bool cute_pass_expand_ops(MlirOperation module, bool kernel_checks);

// cute-to-base: splits cute values into their leaves in signatures, loops, branches and launches.
// What remains is func, gpu, arith, math, scf, cf, llvm and nvvm.
bool cute_pass_to_base(MlirOperation module);

#endif
