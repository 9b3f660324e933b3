// The kernel library lies at a fixed place relative to the binary that holds this code.
#include "compiler/kernel_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char prefix[PATH_MAX], directory[PATH_MAX];

// Runs at load time, since the loader's name for this binary may be relative to a working
// directory that the program changes later.
__attribute__((constructor)) static void find_directory(void) {
  Dl_info symbol;
  struct link_map *object = NULL;
  if (!dladdr1(directory, &symbol, (void **)&object, RTLD_DL_LINKMAP))
    return;
  char binary[PATH_MAX], relative[2 * PATH_MAX];
  if (!realpath(*object->l_name ? object->l_name : "/proc/self/exe", binary))
    return;
  *strrchr(binary, '/') = '\0';
  snprintf(relative, sizeof relative, "%s/..", binary);
  if (!realpath(relative, prefix))
    *prefix = '\0';
  snprintf(relative, sizeof relative, "%s/share/cute-mlir/kernels", prefix);
  if (!realpath(relative, directory))
    *directory = '\0';
}

// Defined in each program that links cute::mlir.
extern const char *cute_hosted_library __attribute__((weak));

const char *cute_library_directory(void) {
  if (*directory)
    return directory;
  return &cute_hosted_library ? cute_hosted_library : NULL;
}
const char *cute_install_prefix(void) { return prefix; }
