// mlir-opt's main, with import directories and this project's exit statuses.
#include "dialect/glue/bridge.hpp"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir/Support/FileUtilities.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

#include <mlir-c/Conversion.h>
#include <mlir-c/Transforms.h>

namespace cl = llvm::cl;

static std::vector<const char *> &directories() {
  static std::vector<const char *> list;
  return list;
}

const char *const *cute_opt_directories(int *count) {
  *count = static_cast<int>(directories().size());
  return directories().data();
}

static const char *outputPath = "-";

const char *cute_opt_output() { return outputPath; }

static void registerUpstreamPasses() {
  mlirRegisterTransformsPasses();
  mlirRegisterConversionArithToLLVMConversionPass();
  mlirRegisterConversionConvertControlFlowToLLVMPass();
  mlirRegisterConversionConvertFuncToLLVMPass();
  mlirRegisterConversionConvertGpuOpsToNVVMOps();
  mlirRegisterConversionConvertIndexToLLVMPass();
  mlirRegisterConversionConvertMathToLLVMPass();
  mlirRegisterConversionConvertNVVMToLLVMPass();
  mlirRegisterConversionConvertToLLVMPass();
  mlirRegisterConversionFinalizeMemRefToLLVMConversionPass();
  mlirRegisterConversionReconcileUnrealizedCastsPass();
  mlirRegisterConversionSCFToControlFlowPass();
  mlirRegisterConversionUBToLLVMConversionPass();
}

static int fail(const llvm::Twine &message) {
  llvm::errs() << "cute-opt: error: " << message << "\n";
  return 1;
}

static int finishStandardOutput() {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  return error ? fail("cannot write '<stdout>': " + error.message()) : 0;
}

static bool checkNesting(const llvm::MemoryBuffer &source, const mlir::DialectRegistry &registry) {
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source.getMemBufferRef()), {});
  mlir::SourceMgrDiagnosticHandler handler(sources, &context);
  return cute_source_check_nesting(wrap(&context), wrap(source.getBuffer()),
                                   wrap(source.getBufferIdentifier()));
}

int cute_opt_main(int argc, char **argv, MlirDialectRegistry more_dialects, OptSaver *save) {
  llvm::InitLLVM process(argc, argv);
  mlir::DialectRegistry registry;
  cute_register_dialects(wrap(&registry));
  if (more_dialects.ptr)
    unwrap(more_dialects)->appendTo(registry);
  registerUpstreamPasses();

  static cl::opt<std::string> input(cl::Positional, cl::desc("<input file>"), cl::init("-"));
  static cl::opt<std::string> output("o", cl::desc("Output file"), cl::value_desc("FILE"),
                                     cl::init("-"));
  static cl::list<std::string> includes("I", cl::desc("Also look for imports in DIR"),
                                        cl::value_desc("DIR"), cl::Prefix);
  cl::AddExtraVersionPrinter([](llvm::raw_ostream &out) { out << "cute-opt " CUTE_VERSION "\n"; });
  std::string header = mlir::registerCLIOptions("cute-opt: runs passes on CuTe IR\n", registry);
  if (!cl::ParseCommandLineOptions(argc, argv, header, &llvm::errs()))
    return 2;
  outputPath = output.c_str();
  for (const std::string &directory : includes)
    directories().push_back(directory.c_str());

  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  std::string error, result;
  auto file = config.shouldShowDialects() || config.shouldListPasses()
                  ? llvm::MemoryBuffer::getMemBuffer("")
                  : mlir::openInputFile(input, &error);
  if (!file)
    return fail(error);
  auto source = llvm::MemoryBuffer::getMemBuffer(cute::skipByteOrderMark(file->getBuffer()),
                                                 file->getBufferIdentifier());
  if (!checkNesting(*source, registry))
    return 1;
  llvm::raw_string_ostream buffered(result);
  llvm::raw_ostream &stream =
      output == "-" ? llvm::outs() : static_cast<llvm::raw_ostream &>(buffered);
  if (mlir::failed(mlir::MlirOptMain(stream, std::move(source), registry, config)))
    return 1;
  if (output == "-")
    return finishStandardOutput();
  const char *failure = save(input.c_str(), output.c_str(), result.data(), result.size());
  return failure ? fail(failure) : 0;
}
