// The disk cache's folder: where it is, that it is private, and that it stays small.
#include "cache/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_LIMIT = 128 << 20, ABANDONED_AFTER_SECONDS = 600 };

static const char *setting(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}

// In bytes, or with a K, M or G.
static int64_t size_limit(void) {
  static const char units[] = "KMG";
  const char *text = setting("CUTE_CACHE_SIZE");
  if (!text)
    return DEFAULT_LIMIT;
  char *end;
  int64_t limit = strtoll(text, &end, 10);
  const char *unit = *end ? strchr(units, *end) : NULL;
  if (end == text || limit < 0 || end[unit != NULL])
    return DEFAULT_LIMIT;
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  return limit > INT64_MAX >> shift ? INT64_MAX : limit << shift;
}

static char *choose_folder(Arena *arena, const char *directory) {
  const char *chosen = directory ? directory : setting("CUTE_CACHE_DIR");
  const char *caches = setting("XDG_CACHE_HOME"), *home = setting("HOME");
  if (chosen)
    return cute_arena_string(arena, chosen, strlen(chosen));
  if (caches && caches[0] == '/')
    return cute_arena_format(arena, "%s/cute-mlir", caches);
  return home ? cute_arena_format(arena, "%s/.cache/cute-mlir", home) : NULL;
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
  mkdir(path, S_IRWXU);
}

const char *cute_cache_folder_open(Arena *arena, const char *directory) {
  char *path = choose_folder(arena, directory);
  if (!path || !*path || size_limit() == 0)
    return NULL;
  if (access(path, F_OK) != 0)
    make_folders(path);
  struct stat status;
  bool private = stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
                 status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
  return private ? path : NULL;
}

typedef struct CacheFile {
  const char *name;
  int64_t size;
  double used;
} CacheFile;

static int compare_use(const void *a, const void *b) {
  double left = ((const CacheFile *)a)->used, right = ((const CacheFile *)b)->used;
  return (left > right) - (left < right);
}

static bool is_entry_name(const char *name) {
  enum { KEY_DIGITS = 64 };
  return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
         strcmp(name + KEY_DIGITS, CACHE_SUFFIX) == 0;
}

typedef struct Trim {
  Arena arena;
  DIR *folder;
} Trim;

static void trim(void *data) {
  Trim *state = data;
  int folder = dirfd(state->folder);
  CacheFile *entries = NULL;
  size_t count = 0;
  int64_t excess = -size_limit();
  for (const struct dirent *file; (file = readdir(state->folder));) {
    bool is_entry = is_entry_name(file->d_name);
    struct stat status;
    if ((!is_entry && fnmatch(".cute-[0-9]*-[0-9]*.tmp", file->d_name, 0) != 0) ||
        fstatat(folder, file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    if (is_entry) {
      CacheFile entry = {cute_arena_string(&state->arena, file->d_name, strlen(file->d_name)),
                         status.st_size,
                         (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec};
      CUTE_PUSH(&state->arena, entries, count, entry);
      excess += entry.size;
    } else if (time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS) {
      unlinkat(folder, file->d_name, 0);
    }
  }
  if (excess <= 0 || !entries)
    return;
  qsort(entries, count, sizeof *entries, compare_use);
  for (size_t i = 0; i < count && excess > 0; i++) {
    unlinkat(folder, entries[i].name, 0);
    excess -= entries[i].size;
  }
}

void cute_cache_folder_trim(const char *directory) {
  Trim state = {.folder = opendir(directory)};
  if (!state.folder)
    return;
  cute_arena_guard(&state.arena, trim, &state);
  cute_arena_release(&state.arena);
  closedir(state.folder);
}
