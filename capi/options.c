// A compiler's options.
#include "capi/options.h"

#include "cache/folder.h"
#include "runtime/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CuteCompiler *cute_compiler_create(void) {
  CuteCompiler *compiler = cute_allocate(1, sizeof *compiler);
  if (compiler)
    compiler->flags[CUTE_FLAG_CACHE] = true;
  return compiler;
}

void cute_compiler_destroy(CuteCompiler *compiler) {
  if (!compiler)
    return;
  for (int i = 0; i < compiler->directory_count; i++)
    free(compiler->directories[i]);
  free((void *)compiler->directories);
  free(compiler->target);
  free(compiler->cache_directory);
  free(compiler);
}

CuteStatus cute_compiler_set_device(CuteCompiler *compiler, DLDevice device) {
  if (device.device_type != kDLCPU && device.device_type != kDLCUDA)
    return cute_status(
        CUTE_REFUSE("DLPack's device type %d is neither kDLCPU nor kDLCUDA", device.device_type));
  compiler->has_device = true;
  compiler->device = device;
  return CUTE_OK;
}

static CuteStatus replace(char **option, const char *text) {
  char *copy = text ? cute_duplicate(text) : NULL;
  if (text && !copy)
    return cute_error_status();
  free(*option);
  *option = copy;
  return CUTE_OK;
}

CuteStatus cute_compiler_set_target(CuteCompiler *compiler, const char *target) {
  return replace(&compiler->target, target);
}

CuteStatus cute_compiler_set_cache_directory(CuteCompiler *compiler, const char *path) {
  return replace(&compiler->cache_directory, path);
}

typedef struct FolderSearch {
  Arena arena;
  const char *found;
} FolderSearch;

static bool open_default_folder(void *data) {
  FolderSearch *search = data;
  search->found = cute_cache_folder_open(&search->arena, NULL);
  return true;
}

CuteStatus cute_default_cache_directory(char *path, size_t size) {
  if (!path || !size)
    return cute_status(CUTE_REFUSE("there is no room for the path"));
  FolderSearch search = {0};
  bool ok = cute_guard(&search.arena, open_default_folder, &search);
  snprintf(path, size, "%s", search.found && strlen(search.found) < size ? search.found : "");
  cute_arena_release(&search.arena);
  return cute_status(ok);
}

CuteStatus cute_compiler_add_import_directory(CuteCompiler *compiler, const char *path) {
  if (!path)
    return cute_status(CUTE_REFUSE("the import directory is NULL"));
  char **larger = (char **)reallocarray((void *)compiler->directories,
                                        (size_t)compiler->directory_count + 1, sizeof *larger);
  if (!larger)
    return cute_status(CUTE_OUT_OF_MEMORY());
  compiler->directories = larger;
  larger[compiler->directory_count] = cute_duplicate(path);
  if (!larger[compiler->directory_count])
    return cute_error_status();
  compiler->directory_count++;
  return CUTE_OK;
}

CuteStatus cute_compiler_set_flag(CuteCompiler *compiler, CuteFlag flag, bool on) {
  if ((unsigned)flag >= FLAG_COUNT)
    return cute_status(CUTE_REFUSE("release %s has no flag %d", cute_version(), flag));
  compiler->flags[flag] = on;
  return CUTE_OK;
}

CuteStatus cute_compiler_set_product(CuteCompiler *compiler, CuteProduct product) {
  if ((unsigned)product > CUTE_PRODUCT_LIBRARY)
    return cute_status(CUTE_REFUSE("release %s has no product %d", cute_version(), product));
  compiler->product = product;
  return CUTE_OK;
}

void cute_compiler_on_diagnostic(CuteCompiler *compiler, CuteDiagnosticHandler *handler,
                                 void *data) {
  compiler->on_diagnostic = handler;
  compiler->diagnostic_data = data;
}

void cute_compiler_on_stage(CuteCompiler *compiler, CuteStageHandler *handler, void *data) {
  compiler->on_stage = handler;
  compiler->stage_data = data;
}
