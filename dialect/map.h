// A hash map in an arena, keyed by a few pointers: MLIR's values, blocks and attributes.
#ifndef CUTE_DIALECT_MAP_H
#define CUTE_DIALECT_MAP_H

#include "layout/arena.h"

typedef struct Key {
  const void *parts[4]; // the first is never NULL
} Key;

#define KEY(...) ((Key){{__VA_ARGS__}})

// A zeroed Map is empty.
typedef struct Map {
  struct MapEntry **buckets;
  size_t count, capacity;
} Map;

// NULL if the key is absent.
const void *cute_map_get(const Map *map, Key key);
void cute_map_set(Arena *arena, Map *map, Key key, const void *value);

#endif
