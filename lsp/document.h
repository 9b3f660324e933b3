// What the language server adds to MLIR's: errors and types in generic code.
#ifndef CUTE_LSP_DOCUMENT_H
#define CUTE_LSP_DOCUMENT_H

#include "lsp/glue.h"

// Parses a document, and returns whether that succeeded. On a copy, it then resolves the imports
// and the names, and specializes each public function whose parameters all have a type or a
// default. It reports through diagnostics, and gives the document's values their inferred types.
bool cute_editor_read(const Document *document, int directory_count,
                      const char *const *directories);

#endif
