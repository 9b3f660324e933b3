// Gives kernels the debug information that becomes .loc lines in PTX.
#include "passes/codegen/codegen.h"
#include "passes/walk.h"

#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Pass.h>
#include <pthread.h>

static void ignore(MlirStringRef text, void *data) {
  (void)text;
  (void)data;
}

// The pass crashes on the location of a call that lies outside any function, as in a global.
static MlirWalkResult forget_location(MlirOperation op, void *data) {
  (void)data;
  if (cute_op_is(op, "llvm.func"))
    return MlirWalkResultSkip;
  mlirOperationSetLocation(op, mlirLocationUnknownGet(mlirOperationGetContext(op)));
  return MlirWalkResultAdvance;
}

bool cute_attach_line_info(MlirOperation module) {
  // Only a pass that is made from its name takes options.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, mlirRegisterLLVMDIScopeForLLVMFuncOpPass);
  // Any fuller kind would mark the PTX as debug code, which ptxas does not optimise.
  MlirStringRef pipeline = mlirStringRefCreateFromCString(
      "ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}");

  // The pass wants a builtin.module, and host code must stay as it is.
  MlirOperation kernels = {0};
  EACH_OP (op, cute_op_body(module, 0))
    kernels = cute_op_is(op, "gpu.module") ? op : kernels;
  if (!kernels.ptr)
    return true;
  EACH_OP (op, cute_op_body(kernels, 0))
    mlirOperationWalk(op, forget_location, NULL, MlirWalkPreOrder);
  MlirModule holder = mlirModuleCreateEmpty(mlirOperationGetLocation(module));
  mlirOperationRemoveFromParent(kernels);
  mlirBlockAppendOwnedOperation(mlirModuleGetBody(holder), kernels);

  MlirPassManager manager = mlirPassManagerCreate(mlirOperationGetContext(module));
  mlirPassManagerEnableVerifier(manager, false);
  bool attached =
      mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
          mlirPassManagerGetAsOpPassManager(manager), pipeline, ignore, NULL)) &&
      mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, mlirModuleGetOperation(holder)));
  mlirPassManagerDestroy(manager);

  mlirOperationRemoveFromParent(kernels);
  mlirBlockAppendOwnedOperation(cute_op_body(module, 0), kernels);
  mlirModuleDestroy(holder);
  return attached;
}
