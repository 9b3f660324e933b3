// The host's dialect, which only C++ can define.
#include "test/hosted/toy.h"

#include <mlir/CAPI/Registration.h>
#include <mlir/IR/Dialect.h>

namespace toy {

struct ToyDialect : mlir::Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ToyDialect)
  static llvm::StringRef getDialectNamespace() { return "toy"; }
  explicit ToyDialect(mlir::MLIRContext *context)
      : Dialect(getDialectNamespace(), context, mlir::TypeID::get<ToyDialect>()) {
    allowUnknownOperations();
  }
};

} // namespace toy

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Toy, toy, toy::ToyDialect)
