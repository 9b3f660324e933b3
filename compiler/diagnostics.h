// Hands a context's diagnostics to the caller of a compile, as a compiler prints them.
#ifndef CUTE_COMPILER_DIAGNOSTICS_H
#define CUTE_COMPILER_DIAGNOSTICS_H

#include "compiler/request.h"

#include <mlir-c/Diagnostics.h>

// Each diagnostic goes to the request's on_diagnostic, with its source line, a caret, and the calls
// that led there. The request must outlive the handler.
MlirDiagnosticHandlerID cute_diagnostics_attach(MlirContext context, const CompileRequest *request);

#endif
