// Holds a document's diagnostics back, and hands them to the language server at places that the
// document has. The server looks for every place in the document, and crashes if it is not there.
#ifndef CUTE_LSP_REPORT_H
#define CUTE_LSP_REPORT_H

#include "layout/arena.h"
#include "lsp/glue.h"

#include <mlir-c/Diagnostics.h>

typedef struct Report {
  const Document *document;
  Arena arena;
  MlirDiagnosticHandlerID handler;
  int count;
  struct Held *held;
} Report;

// The report must stay at its address until it ends.
void cute_report_begin(Report *report, const Document *document);
// Drops all but the first of the diagnostics that it holds.
void cute_report_keep_first(Report *report);
// Hands on what it holds. A place outside the document becomes text, and the diagnostic shows at
// the innermost call inside it, or else at `fallback`, or else at the start.
void cute_report_flush(Report *report, MlirLocation fallback);
// Flushes too.
void cute_report_end(Report *report);

#endif
