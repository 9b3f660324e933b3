// The host's pass, written in C.
#include "test/hosted/toy.h"

#include <cute-c/Ops.h>

// Writes cute.NAME(operand) before `op`, and gives its result if it has one.
static bool build(MlirOperation op, const char *name, MlirValue *operand) {
  MlirOperation made = cuteOpCreate(&(CuteOpState){.location = mlirOperationGetLocation(op),
                                                   .name = mlirStringRefCreateFromCString(name),
                                                   .nOperands = 1,
                                                   .operands = operand});
  if (mlirOperationIsNull(made))
    return false;
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(op), op, made);
  if (mlirOperationGetNumResults(made) > 0)
    *operand = mlirOperationGetResult(made, 0);
  return true;
}

typedef struct Lowering {
  const char *measure;
  bool failed;
} Lowering;

static MlirWalkResult lower_op(MlirOperation op, void *data) {
  Lowering *lowering = data;
  if (!mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)),
                          mlirStringRefCreateFromCString("toy.show_size")))
    return MlirWalkResultAdvance;
  MlirValue value = mlirOperationGetOperand(op, 0);
  lowering->failed |= !build(op, lowering->measure, &value) || !build(op, "cute.print", &value);
  mlirOperationDestroy(op);
  return MlirWalkResultAdvance;
}

static MlirLogicalResult lower(MlirOperation module, const char *const *values, void *userData) {
  Lowering lowering = {.measure = values[0] ? values[0] : userData};
  mlirOperationWalk(module, lower_op, &lowering, MlirWalkPostOrder);
  return lowering.failed ? mlirLogicalResultFailure() : mlirLogicalResultSuccess();
}

static const CutePassOption MEASURE = {"measure", "The op that measures a layout"};

const CutePass toy_lowering = {"toy-lower", "Lower the toy dialect", 1, &MEASURE, lower, "size"};
