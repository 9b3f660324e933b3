// cute-opt: mlir-opt with the cute dialect and its passes.
#include "capi/named_passes.h"
#include "dialect/glue.h"

int main(int argc, char **argv) {
  cute_register_passes();
  return cute_opt_main(argc, argv, (MlirDialectRegistry){0});
}
