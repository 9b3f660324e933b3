// cute-opt: mlir-opt with the cute dialect and its passes.
#include <cute/tools.h>

int main(int argc, char **argv) { return cute_main_opt(argc, argv); }
