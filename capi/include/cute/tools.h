// The tools that work on IR or on the dialect's rules, and so lie in libcute.so beside its MLIR.
//
// Each is a program's whole main: it reads a command line, uses the standard streams, returns the
// exit status, and may exit. A process calls one of them, once. cute::mlir has cuteOptMain instead.
#ifndef CUTE_TOOLS_H
#define CUTE_TOOLS_H

#include <cute/status.h>

CUTE_API int cute_main_opt(int argc, char **argv);
CUTE_API int cute_main_layout(int argc, char **argv);
CUTE_API int cute_main_lsp_server(int argc, char **argv);

#endif
