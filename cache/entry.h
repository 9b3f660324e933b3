// The disk cache of compiled artifacts.
//
// An entry is one file, named for the hash of all that the compile was given. It lists the files
// that the compile looked at, with their hashes, and ends up in place by a rename. So processes
// need no lock, and whatever is wrong with an entry makes it a miss.
#ifndef CUTE_CACHE_ENTRY_H
#define CUTE_CACHE_ENTRY_H

#include "compiler/request.h"

#include <time.h>

enum { DIGEST_SIZE = 32 };

typedef struct Digest {
  uint8_t bytes[DIGEST_SIZE];
} Digest;

typedef struct CacheSlot {
  const char *directory, *path;
  Digest key;
  struct timespec opened;
} CacheSlot;

// The caller guards each arena. `directory` may be NULL for the default. False if there is no
// directory that is safe to use.
bool cute_cache_open(Arena *arena, const char *directory, const CompileRequest *request,
                     CacheSlot *slot);

// Fills a zeroed artifact, or leaves it so but for its arena. `warnings` are those of the compile,
// each followed by a NUL.
bool cute_cache_read(const CacheSlot *slot, Artifact *artifact, Bytes *warnings);
// The cache is only an aid, so this has no failure to report.
void cute_cache_write(Arena *arena, const CacheSlot *slot, const Artifact *artifact,
                      Bytes warnings);

#endif
