// The upstream dialects that may stand beside ours, and the reading of a whole file.
#include "dialect/glue/bridge.hpp"

#include <llvm/Support/SourceMgr.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Parser/Parser.h>

#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/ControlFlow.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/GPU.h>
#include <mlir-c/Dialect/Index.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/MemRef.h>
#include <mlir-c/Dialect/NVVM.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/UB.h>
#include <mlir-c/Dialect/Vector.h>

#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/GPUCommon/GPUToLLVM.h>
#include <mlir/Conversion/GPUToNVVM/GPUToNVVM.h>
#include <mlir/Conversion/IndexToLLVM/IndexToLLVM.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h>
#include <mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Func/Extensions/InlinerExtension.h>
#include <mlir/Dialect/LLVMIR/Transforms/InlinerInterfaceImpl.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>

void cute::insertDialects(mlir::DialectRegistry &registry) {
  for (MlirDialectHandle handle :
       {mlirGetDialectHandle__cute__(), mlirGetDialectHandle__arith__(),
        mlirGetDialectHandle__cf__(), mlirGetDialectHandle__func__(), mlirGetDialectHandle__gpu__(),
        mlirGetDialectHandle__index__(), mlirGetDialectHandle__llvm__(),
        mlirGetDialectHandle__math__(), mlirGetDialectHandle__memref__(),
        mlirGetDialectHandle__nvvm__(), mlirGetDialectHandle__scf__(), mlirGetDialectHandle__ub__(),
        mlirGetDialectHandle__vector__()})
    mlirDialectHandleInsertDialect(handle, wrap(&registry));
  registry.insert<mlir::affine::AffineDialect>(); // it has no handle
}

void cute_register_dialects(MlirDialectRegistry handle) {
  mlir::DialectRegistry &registry = *unwrap(handle);
  cute::insertDialects(registry);

  mlir::arith::registerConvertArithToLLVMInterface(registry);
  mlir::cf::registerConvertControlFlowToLLVMInterface(registry);
  mlir::gpu::registerConvertGpuToLLVMInterface(registry);
  mlir::index::registerConvertIndexToLLVMInterface(registry);
  mlir::NVVM::registerConvertGpuToNVVMInterface(registry);
  mlir::registerConvertFuncToLLVMInterface(registry);
  mlir::registerConvertMathToLLVMInterface(registry);
  mlir::registerConvertMemRefToLLVMInterface(registry);
  mlir::registerConvertNVVMToLLVMInterface(registry);
  mlir::ub::registerConvertUBToLLVMInterface(registry);
  mlir::vector::registerConvertVectorToLLVMInterface(registry);

  mlir::func::registerInlinerExtension(registry);
  mlir::LLVM::registerInlinerInterface(registry);
  mlir::NVVM::registerInlinerInterface(registry);

  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerGPUDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  mlir::registerNVVMDialectTranslation(registry);
}

MlirModule cute_module_parse(MlirContext context, MlirStringRef source, MlirStringRef name) {
  // The dialect verifies cute.version, also in bytecode that has none of its ops.
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__cute__(), context);
  if (!cute_source_check_nesting(context, source, name))
    return {};
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(cute::skipByteOrderMark(unwrap(source)), unwrap(name)),
      llvm::SMLoc());
  return wrap(mlir::parseSourceFile<mlir::ModuleOp>(sources, unwrap(context)).release());
}
