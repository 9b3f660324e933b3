// cute-opt: mlir-opt with the cute dialect and its passes.
#include "compiler/named_passes.h"

int main(int argc, char **argv) { return cute_opt_run(argc, argv, (MlirDialectRegistry){0}); }
