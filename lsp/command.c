// The command line of cute-lsp-server: MLIR's language server, which also knows the errors and
// types of generic code.
#include "lsp/document.h"
#include "lsp/glue.h"
#include "lsp/hover.h"

#include <cute/tools.h>
#include <stdio.h>
#include <string.h>

static const char USAGE[] =
    "usage: cute-lsp-server [-I DIR]... [--log=error|info|verbose]\n"
    "\n"
    "Serves an editor over the Language Server Protocol, on standard input and output.\n"
    "\n"
    "  -I DIR       a folder to search for imports\n"
    "  --log=LEVEL  what to log on standard error; by default errors\n"
    "  --help, --version\n";

enum { MOST_DIRECTORIES = 64 };

static const char *directories[MOST_DIRECTORIES];
static int directory_count;

static bool read_document(const Document *document) {
  return cute_editor_read(document, directory_count, directories);
}

static bool is_log_option(const char *word) {
  return strcmp(word, "--log=error") == 0 || strcmp(word, "--log=info") == 0 ||
         strcmp(word, "--log=verbose") == 0;
}

int cute_main_lsp_server(int argc, char **argv) {
  char *arguments[] = {argv[0], "--log=error", NULL};
  for (int i = 1; i < argc; i++) {
    if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
      return fputs(USAGE, stdout) < 0;
    if (strcmp(argv[i], "--version") == 0)
      return puts("cute-lsp-server " CUTE_VERSION) < 0;
    if (is_log_option(argv[i])) {
      arguments[1] = argv[i];
    } else if (strncmp(argv[i], "-I", 2) == 0 && (argv[i][2] || i + 1 < argc) &&
               directory_count < MOST_DIRECTORIES) {
      directories[directory_count++] = argv[i][2] ? argv[i] + 2 : argv[++i];
    } else if (strcmp(argv[i], "--stdio") != 0) { // editors add that one unasked
      fprintf(stderr, "cute-lsp-server: error: cannot use the option '%s'\n%s", argv[i], USAGE);
      return 2;
    }
  }
  return cute_lsp_main(2, arguments, &(ServerHooks){read_document, cute_editor_hide_types});
}
