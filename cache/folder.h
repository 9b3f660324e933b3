// The disk cache's folder: where it is, that it is private, and that it stays small.
#ifndef CUTE_CACHE_FOLDER_H
#define CUTE_CACHE_FOLDER_H

#include "layout/arena.h"

#define CACHE_SUFFIX ".cute-entry"

// Creates the folder, or the default one for NULL. Entries are run as code, so this gives NULL for
// a folder that anyone else could write to; and also where CUTE_CACHE_SIZE is 0.
const char *cute_cache_folder_open(Arena *arena, const char *directory);

// Removes the entries that were used longest ago until the rest fit CUTE_CACHE_SIZE, and what
// killed processes left behind. Touches no other file.
void cute_cache_folder_trim(const char *directory);

#endif
