// The host's own cute-opt. `toy --test-api` runs the tests of the C API instead.
#include "test/hosted/toy.h"

#include <string.h>

int main(int argc, char **argv) {
  if (mlirLogicalResultIsFailure(cuteRegisterPass(&toy_lowering)))
    return 1;
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirDialectHandleInsertDialect(mlirGetDialectHandle__toy__(), registry);
  bool testing = argc == 2 && strcmp(argv[1], "--test-api") == 0;
  int status = testing ? test_api(registry) : cuteOptMain(argc, argv, registry);
  mlirDialectRegistryDestroy(registry);
  return status;
}
