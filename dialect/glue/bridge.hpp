// Gives the dialect's C headers to C++, and declares what the files of the glue share.
#ifndef CUTE_DIALECT_GLUE_BRIDGE_HPP
#define CUTE_DIALECT_GLUE_BRIDGE_HPP

#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>

#include <mlir-c/Pass.h>

extern "C" {
#include "dialect/glue.h"
#include "dialect/glue/hooks.h"

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Cute, cute);
}

namespace cute {

// Registers an op for each row of the table.
void registerOps(mlir::Dialect &dialect);

// The dialects of cute_register_dialects, without their extensions.
void insertDialects(mlir::DialectRegistry &registry);

inline llvm::StringRef skipByteOrderMark(llvm::StringRef source) {
  source.consume_front("\xEF\xBB\xBF");
  return source;
}

} // namespace cute

#endif
