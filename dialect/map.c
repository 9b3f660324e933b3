// Open addressing with linear probing.
#include "dialect/map.h"

#include <stdint.h>
#include <string.h>

typedef struct MapEntry {
  Key key;
  const void *value;
} MapEntry;

// The entry of `key`, or the free one where it belongs.
static MapEntry *find(const Map *map, Key key) {
  uint64_t hash = 0;
  for (size_t i = 0; i < sizeof key.parts / sizeof *key.parts; i++) {
    hash = (hash ^ (uintptr_t)key.parts[i]) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 32;
  }
  for (;; hash++) {
    MapEntry *entry = &map->entries[hash & (map->capacity - 1)];
    if (!entry->key.parts[0] || memcmp(&entry->key, &key, sizeof key) == 0)
      return entry;
  }
}

const void *cute_map_get(const Map *map, Key key) {
  return map->count ? find(map, key)->value : NULL;
}

void cute_map_set(Arena *arena, Map *map, Key key, const void *value) {
  if (2 * map->count >= map->capacity) {
    Map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->entries = CUTE_NEW(arena, MapEntry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
      if (old.entries[i].key.parts[0])
        *find(map, old.entries[i].key) = old.entries[i];
  }
  MapEntry *entry = find(map, key);
  map->count += !entry->key.parts[0];
  *entry = (MapEntry){key, value};
}
