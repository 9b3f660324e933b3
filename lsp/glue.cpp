// MLIR's language server, over this project's dialects.
//
// The server shows its documents to nobody. So the linker sends two of its calls here, those that
// read and write one: see cute_wrap_language_server in cmake/Mlir.cmake.
#include "dialect/glue/bridge.hpp"

extern "C" {
#include "lsp/glue.h"
}

#include <llvm/Support/SourceMgr.h>
#include <mlir/AsmParser/AsmParser.h>
#include <mlir/Bytecode/BytecodeWriter.h>
#include <mlir/IR/OwningOpRef.h>
#include <mlir/Tools/mlir-lsp-server/MlirLspServerMain.h>

decltype(mlir::parseAsmSourceFile) realParse asm("__real_" CUTE_PARSE_SYMBOL), wrapParse
    asm("__wrap_" CUTE_PARSE_SYMBOL);
decltype(mlir::writeBytecodeToFile) realWrite asm("__real_" CUTE_WRITE_SYMBOL), wrapWrite
    asm("__wrap_" CUTE_WRITE_SYMBOL);

static const ServerHooks *hooks; // null in any other program

llvm::LogicalResult wrapParse(const llvm::SourceMgr &sources, mlir::Block *block,
                              const mlir::ParserConfig &config, mlir::AsmParserState *state,
                              mlir::AsmParserCodeCompleteContext *completion) {
  auto parse = [&] { return realParse(sources, block, config, state, completion); };
  // Imports and bytecode are read without a state.
  if (!hooks || !state || completion)
    return parse();
  const llvm::MemoryBuffer *buffer = sources.getMemoryBuffer(sources.getMainFileID());
  Document document = {
      wrap(config.getContext()),
      wrap(buffer->getBufferIdentifier()),
      const_cast<char *>(buffer->getBufferStart()), // the server's own copy
      buffer->getBufferSize(),
      wrap(block),
      [](void *parser) { return succeeded((*static_cast<decltype(parse) *>(parser))()); },
      &parse};
  return llvm::success(hooks->read(&document));
}

llvm::LogicalResult wrapWrite(mlir::Operation *op, llvm::raw_ostream &out,
                              const mlir::BytecodeWriterConfig &config) {
  if (!hooks)
    return realWrite(op, out, config);
  mlir::OwningOpRef<mlir::Operation *> copy = op->clone();
  hooks->before_writing(wrap(*copy));
  return realWrite(*copy, out, config);
}

int cute_lsp_main(int argc, char **argv, const ServerHooks *given) {
  mlir::DialectRegistry registry;
  cute_register_dialects(wrap(&registry));
  hooks = given;
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
