// MLIR's language server, over this project's dialects.
#include "dialect/glue/bridge.hpp"

#include <llvm/Support/LogicalResult.h>
#include <mlir/Tools/mlir-lsp-server/MlirLspServerMain.h>

int cute_lsp_main(int argc, char **argv, void (*on_function)(MlirOperation)) {
  mlir::DialectRegistry registry;
  cute_register_dialects(wrap(&registry));
  cute::onVerifiedFunction = on_function;
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
