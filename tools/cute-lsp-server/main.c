// cute-lsp-server: the language server.
#include <cute/tools.h>

int main(int argc, char **argv) { return cute_main_lsp_server(argc, argv); }
