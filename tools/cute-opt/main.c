// cute-opt: mlir-opt with the cute dialect and its passes.
#include "dialect/glue.h"

int main(int argc, char **argv) { return cute_opt_main(argc, argv); }
