// Chained hashing. Entries never move, so growing leaves only the old buckets in the arena.
#include "dialect/map.h"

#include <stdint.h>
#include <string.h>

typedef struct MapEntry {
  Key key;
  const void *value;
  struct MapEntry *next;
} MapEntry;

static MapEntry **bucket(const Map *map, Key key) {
  uint64_t hash = 0;
  for (size_t i = 0; i < sizeof key.parts / sizeof *key.parts; i++) {
    hash = (hash ^ (uintptr_t)key.parts[i]) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 32;
  }
  return &map->buckets[hash & (map->capacity - 1)];
}

static MapEntry *find(const Map *map, Key key) {
  MapEntry *entry = map->count ? *bucket(map, key) : NULL;
  while (entry && memcmp(&entry->key, &key, sizeof key) != 0)
    entry = entry->next;
  return entry;
}

static void insert(Map *map, MapEntry *entry) {
  MapEntry **first = bucket(map, entry->key);
  entry->next = *first;
  *first = entry;
}

static void grow(Arena *arena, Map *map) {
  Map old = *map;
  size_t capacity = old.capacity ? 2 * old.capacity : 16;
  map->buckets = CUTE_NEW(arena, MapEntry *, capacity);
  map->capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++) {
    for (MapEntry *entry = old.buckets[i], *next; entry; entry = next) {
      next = entry->next;
      insert(map, entry);
    }
  }
}

const void *cute_map_get(const Map *map, Key key) {
  const MapEntry *entry = find(map, key);
  return entry ? entry->value : NULL;
}

void cute_map_set(Arena *arena, Map *map, Key key, const void *value) {
  MapEntry *entry = find(map, key);
  if (!entry) {
    if (map->count == map->capacity)
      grow(arena, map);
    entry = CUTE_NEW(arena, MapEntry, 1);
    entry->key = key;
    insert(map, entry);
    map->count++;
  }
  entry->value = value;
}
