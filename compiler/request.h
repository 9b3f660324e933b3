// The compiler behind the public API: source to artifact, and artifact to native code.
#ifndef CUTE_COMPILER_REQUEST_H
#define CUTE_COMPILER_REQUEST_H

#include "runtime/abi.h"
#include "runtime/artifact.h"

typedef struct CompileArgument {
  const char *name, *type; // as a Binding of passes/passes.h
} CompileArgument;

typedef enum Product {
  PRODUCT_PTX,      // the image's PTX, and no host code
  PRODUCT_CUBIN,    // also its cubin; an error without ptxas
  PRODUCT_CALLABLE, // host code too, and a cubin if there is a ptxas
} Product;

typedef struct CompileRequest {
  const char *path; // names the source in messages and anchors its imports; may be NULL
  Bytes source;     // text or bytecode, at any stage
  const char *entry;
  const char *target;         // "sm_90a" or "90a"; NULL for the source's own, or else the default
  const char *default_target; // NULL for sm_90a
  const char *code_symbol;    // what the host object exports; NULL for "cute_code"
  int argument_count;
  const CompileArgument *arguments;
  int directory_count;
  const char *const *directories; // for imports; the installed library is searched last
  Product product;
  bool simulate, check, line_info;
  // Gets each diagnostic whole, as "file:line:column: error: ..." with its notes.
  void (*on_diagnostic)(void *data, bool is_error, const char *text);
  // Gets the IR after each stage; may be NULL.
  void (*on_stage)(void *data, const char *stage, Bytes text);
  void *data;
} CompileRequest;

// Fills a zeroed artifact, whose arena the caller releases in any case. Keeps no state, so
// threads may compile at once.
bool cute_compile_artifact(const CompileRequest *request, Artifact *artifact);

// An artifact's host object, linked into this process.
typedef struct LinkedCode LinkedCode;

// NULL on failure, with the reason in `error`. `*code` lives until cute_code_unlink.
LinkedCode *cute_code_link(const Artifact *artifact, const Code **code, char *error, size_t size);
void cute_code_unlink(LinkedCode *linked);

#endif
