// The cute dialect in an MLIR context: its types as values, and its ops as rows.
#ifndef CUTE_DIALECT_DIALECT_H
#define CUTE_DIALECT_DIALECT_H

#include "dialect/op.h"

#include <mlir-c/IR.h>

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Cute, cute);

// The tree of any MLIR type. That of a cute type or a scalar lives as long as the context.
const Value *cute_type_value(Algebra *g, MlirType type);
// The MLIR type of any value.
MlirType cute_type_get(Algebra *g, MlirContext context, const Value *value);
bool cute_type_is_ours(MlirType type);

// The row of an op of this dialect, in constant time; NULL for any other op.
const OpRow *cute_op_row_of(MlirOperation op);
// Reads the op's parameters into `call`.
void cute_op_read_parameters(MlirOperation op, Call *call);
// Creates the detached op that `call` describes, with these operands and result types.
MlirOperation cute_op_create(const Call *call, MlirLocation location, const MlirValue *operands,
                             const MlirType *result_types);

// Whether the op lies inside a cute.func or cute.kernel.
bool cute_op_is_in_generic_code(MlirOperation op);

typedef enum Severity { SEVERITY_ERROR, SEVERITY_WARNING } Severity;

// Emits a diagnostic with an optional note. A call-site location adds a note for each call.
void cute_diagnose(MlirLocation location, Severity severity, const char *message, const char *note);

#endif
