// MLIR's language server, which has no C API.
#ifndef CUTE_LSP_GLUE_H
#define CUTE_LSP_GLUE_H

#include <mlir-c/IR.h>

// A text that the language server is about to parse: a file, or a part between `// -----` lines.
typedef struct Document {
  MlirContext context;
  MlirStringRef path;
  char *text; // ends with a NUL, and may be changed before it is parsed
  size_t size;
  MlirBlock block;             // the server answers from the ops in here
  bool (*parse)(void *parser); // parses and verifies the text into the block
  void *parser;
} Document;

typedef struct ServerHooks {
  // Returns whether it called `parse` with success. The server shows the diagnostics of the
  // meantime.
  bool (*read)(const Document *document);
  // May change the copy of a document that the server is about to write as bytecode.
  void (*before_writing)(MlirOperation copy);
} ServerHooks;

// mlir-lsp-server's main. Returns the exit status.
int cute_lsp_main(int argc, char **argv, const ServerHooks *hooks);

#endif
