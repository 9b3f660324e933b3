// The host: its dialect has one op, "toy.show_size"(%layout), and its pass lowers that to cute's.
#ifndef CUTE_TEST_HOSTED_TOY_H
#define CUTE_TEST_HOSTED_TOY_H

#include <cute-c/Passes.h>

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Toy, toy);

// toy-lower
extern const CutePass toy_lowering;

// Tries the headers of cute-c/, and returns an exit status.
int test_api(MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif

#endif
