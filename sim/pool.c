// Free lists by size over large chunks, and a hash table in them.
#include "sim/pool.h"

#include <stdlib.h>
#include <string.h>

enum { GRAIN = 16, FINE_CLASSES = 32, CHUNK_BYTES = 256 * 1024 };

typedef struct PoolChunk {
  _Alignas(GRAIN) struct PoolChunk *next;
} PoolChunk;

typedef struct PoolEntry {
  uint64_t major, minor;
  void *record;
} PoolEntry;

// Small sizes are rounded to a grain, and large ones to a power of two.
static int size_class(size_t *size) {
  size_t grains = *size ? (*size + GRAIN - 1) / GRAIN : 1;
  if (grains <= FINE_CLASSES) {
    *size = grains * GRAIN;
    return (int)grains - 1;
  }
  int power = 64 - __builtin_clzll(*size - 1);
  *size = (size_t)1 << power;
  return FINE_CLASSES + power;
}

static char *add_chunk(Pool *pool, size_t size) {
  PoolChunk *chunk = malloc(sizeof *chunk + size);
  if (!chunk) {
    pool->on_exhaustion();
    __builtin_unreachable();
  }
  chunk->next = pool->chunks;
  pool->chunks = chunk;
  return (char *)(chunk + 1);
}

void *cute_pool_take(Pool *pool, size_t size) {
  size_t rounded = size;
  void **unused = &pool->unused[size_class(&rounded)];
  void *piece = *unused;
  if (piece) {
    *unused = *(void **)piece;
  } else if (rounded > CHUNK_BYTES / 8) {
    piece = add_chunk(pool, rounded);
  } else {
    if (!pool->next || (size_t)(pool->end - pool->next) < rounded) {
      pool->next = add_chunk(pool, CHUNK_BYTES);
      pool->end = pool->next + CHUNK_BYTES;
    }
    piece = pool->next;
    pool->next += rounded;
  }
  return memset(piece, 0, size);
}

void cute_pool_give(Pool *pool, void *piece, size_t size) {
  if (!piece)
    return;
  void **unused = &pool->unused[size_class(&size)];
  *(void **)piece = *unused;
  *unused = piece;
}

void *cute_pool_resize(Pool *pool, void *piece, size_t size, size_t new_size) {
  void *resized = cute_pool_take(pool, new_size);
  if (piece)
    memcpy(resized, piece, size < new_size ? size : new_size);
  cute_pool_give(pool, piece, size);
  return resized;
}

void cute_pool_release(Pool *pool) {
  while (pool->chunks) {
    PoolChunk *chunk = pool->chunks;
    pool->chunks = chunk->next;
    free(chunk);
  }
  *pool = (Pool){.on_exhaustion = pool->on_exhaustion};
}

static PoolEntry *probe(const PoolTable *table, uint64_t major, uint64_t minor) {
  uint64_t hash = (major * 0x9e3779b97f4a7c15U + minor) * 0xbf58476d1ce4e5b9U;
  for (size_t i = hash >> 32;; i++) {
    PoolEntry *entry = &table->entries[i & (table->capacity - 1)];
    if (!entry->record || (entry->major == major && entry->minor == minor))
      return entry;
  }
}

static void grow(Pool *pool, PoolTable *table) {
  PoolTable old = *table;
  table->capacity = old.capacity ? 2 * old.capacity : 64;
  table->entries = cute_pool_take(pool, table->capacity * sizeof(PoolEntry));
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].record)
      *probe(table, old.entries[i].major, old.entries[i].minor) = old.entries[i];
  cute_pool_give(pool, old.entries, old.capacity * sizeof(PoolEntry));
}

void *cute_pool_find(Pool *pool, PoolTable *table, uint64_t major, uint64_t minor, size_t size) {
  if (2 * table->count >= table->capacity)
    grow(pool, table);
  PoolEntry *entry = probe(table, major, minor);
  if (!entry->record && size) {
    *entry = (PoolEntry){major, minor, cute_pool_take(pool, size)};
    table->count++;
  }
  return entry->record;
}
