// The entry points by which stock mlir-opt loads the dialect and the stages.
#include "dialect/glue/bridge.hpp"

extern "C" {
#include "compiler/named_passes.h"
}

#include <mlir/Tools/Plugins/DialectPlugin.h>
#include <mlir/Tools/Plugins/PassPlugin.h>

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "cute", CUTE_VERSION,
          [](mlir::DialectRegistry *registry) { cute::insertDialects(*registry); }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "cute", CUTE_VERSION, cute_register_passes};
}
