// Finds ptxas and libdevice.
#include "passes/codegen/toolkit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char LIBDEVICE[] = "nvvm/libdevice/libdevice.10.bc";

// Whether the variable decides the matter. If so `*path` is its value, or NULL for "none".
static bool is_chosen(const char *variable, const char **path) {
  const char *value = getenv(variable);
  *path = value && strcmp(value, "none") != 0 ? value : NULL;
  return value && *value;
}

static const char *find_in(Arena *arena, const char *folder, size_t length, const char *file,
                           int mode) {
  if (length == 0)
    return NULL;
  const char *path = cute_arena_format(arena, "%.*s/%s", (int)length, folder, file);
  return access(path, mode) == 0 ? path : NULL;
}

static const char *find_in_toolkits(Arena *arena, const char *file, int mode) {
  const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
  const char *path = NULL;
  for (size_t i = 0; !path && i < sizeof roots / sizeof *roots; i++)
    path = roots[i] ? find_in(arena, roots[i], strlen(roots[i]), file, mode) : NULL;
  return path;
}

const char *cute_toolkit_find_ptxas(Arena *arena) {
  const char *path = NULL;
  if (is_chosen("CUTE_PTXAS", &path))
    return path;
  for (const char *folders = getenv("PATH"); folders && *folders;) {
    size_t length = strcspn(folders, ":");
    path = find_in(arena, folders, length, "ptxas", X_OK);
    if (path)
      return path;
    folders += length + (folders[length] == ':');
  }
  return find_in_toolkits(arena, "bin/ptxas", X_OK);
}

const char *cute_toolkit_find_libdevice(Arena *arena) {
  const char *path = NULL;
  if (is_chosen("CUTE_LIBDEVICE", &path))
    return path;
  path = find_in_toolkits(arena, LIBDEVICE, R_OK);
  const char *ptxas = path ? NULL : cute_toolkit_find_ptxas(arena);
  const char *slash = ptxas ? strrchr(ptxas, '/') : NULL;
  if (slash) {
    const char *beside = cute_arena_format(arena, "../%s", LIBDEVICE);
    path = find_in(arena, ptxas, (size_t)(slash - ptxas), beside, R_OK);
  }
  return path;
}
