// The memory of one launch: pieces can be reused, and whatever is left goes at once.
#ifndef CUTE_SIM_POOL_H
#define CUTE_SIM_POOL_H

#include <stddef.h>
#include <stdint.h>

enum { POOL_CLASSES = 96 };

typedef struct Pool {
  void (*on_exhaustion)(void); // does not return
  struct PoolChunk *chunks;
  char *next, *end;
  void *unused[POOL_CLASSES];
} Pool;

// Zeroed memory, aligned to 16 bytes.
void *cute_pool_take(Pool *pool, size_t size);
// `size` is the one that was asked for. `piece` may be NULL.
void cute_pool_give(Pool *pool, void *piece, size_t size);
void *cute_pool_resize(Pool *pool, void *piece, size_t size, size_t new_size);
void cute_pool_release(Pool *pool);

// A hash table from two numbers to a record. A zeroed one is empty.
typedef struct PoolTable {
  struct PoolEntry *entries;
  size_t count, capacity;
} PoolTable;

// The record of a key. A missing one is made with `size` zeroed bytes, or is NULL if `size` is 0.
void *cute_pool_find(Pool *pool, PoolTable *table, uint64_t major, uint64_t minor, size_t size);

#endif
