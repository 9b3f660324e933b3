// Keeps a granule's records few.
#include "sim/check/granule.h"

#include <stdlib.h>

enum { SORTED_FROM = 32 }; // records

// What a granule holds besides plain writes.
enum {
  HAS_PLAIN_READ = 1,
  HAS_STRONG_READ = 2,
  HAS_STRONG_WRITE = 4,
  HAS_NARROW_SCOPE = 8,
  HAS_REPEAT = 16
};

static bool is_plain_write(const AccessRecord *record) {
  return record->kind == ACCESS_STORE && !record->scope && !record->is_repeat;
}

static int holding_of(const AccessRecord *record) {
  if (!record->scope)
    return record->kind == ACCESS_LOAD ? HAS_PLAIN_READ : record->is_repeat ? HAS_REPEAT : 0;
  return (record->kind == ACCESS_LOAD ? HAS_STRONG_READ : HAS_STRONG_WRITE) |
         (record->scope < SCOPE_DEVICE ? HAS_NARROW_SCOPE : 0);
}

bool cute_granule_may_conflict(const Granule *granule, const AccessRecord *record) {
  bool writes = record->kind != ACCESS_LOAD;
  int holds = granule->holds;
  if (record->is_repeat)
    return holds & ~HAS_REPEAT;
  if (!record->scope || (holds | holding_of(record)) & HAS_NARROW_SCOPE)
    return writes || holds & (HAS_STRONG_WRITE | HAS_REPEAT);
  return holds & HAS_REPEAT || (writes && holds & HAS_PLAIN_READ);
}

static void drop_empty(Granule *granule) {
  uint32_t kept = 0;
  granule->plain_writes = granule->holds = 0;
  for (uint32_t i = 0; i < granule->count; i++) {
    const AccessRecord *record = &granule->records[i];
    if (!record->bytes)
      continue;
    granule->plain_writes += is_plain_write(record);
    granule->holds |= (uint8_t)holding_of(record);
    granule->records[kept++] = *record;
  }
  granule->count = kept;
}

static bool are_alike(const AccessRecord *a, const AccessRecord *b) {
  return a->kind == b->kind && a->scope == b->scope && a->is_repeat == b->is_repeat;
}

static int compare_records(const void *left, const void *right) {
  const AccessRecord *a = left, *b = right;
  uint64_t x[] = {a->agent, a->kind, a->scope, a->bytes, a->epoch, (uint32_t)a->site};
  uint64_t y[] = {b->agent, b->kind, b->scope, b->bytes, b->epoch, (uint32_t)b->site};
  for (size_t i = 0; i < sizeof x / sizeof *x; i++)
    if (x[i] != y[i])
      return x[i] < y[i] ? -1 : 1;
  return 0;
}

// Whatever races with a read also races with a like one that comes after it.
static void prune(const GranuleAccess *visit) {
  Granule *granule = visit->granule;
  AccessRecord *records = granule->records + granule->plain_writes;
  uint32_t count = granule->count - granule->plain_writes;
  for (uint32_t i = 0; i < count; i++)
    if (are_alike(&records[i], &visit->record) && records[i].bytes & visit->record.bytes &&
        happened_before(&records[i], visit->thread))
      records[i].bytes &= (uint16_t)~visit->record.bytes;
  if (count >= SORTED_FROM)
    qsort(records, count, sizeof *records, compare_records);
  for (uint32_t i = 0; i + 1 < count; i++)
    if (records[i].agent == records[i + 1].agent && are_alike(&records[i], &records[i + 1]) &&
        records[i].epoch <= records[i + 1].epoch)
      records[i].bytes &= (uint16_t)~records[i + 1].bytes;
  drop_empty(granule);
}

static void grow(Pool *pool, Granule *granule) {
  uint32_t capacity = granule->capacity ? 2 * granule->capacity : 1;
  granule->records =
      cute_pool_resize(pool, granule->records, granule->capacity * sizeof(AccessRecord),
                       capacity * sizeof(AccessRecord));
  granule->capacity = capacity;
}

static void make_room(const GranuleAccess *visit) {
  Granule *granule = visit->granule;
  if (granule->count < granule->capacity)
    return;
  if (granule->count > granule->plain_writes)
    prune(visit);
  if (granule->count == granule->capacity || 2 * granule->count > granule->capacity + 1)
    grow(&visit->thread->machine->pool, granule);
}

// One record can stand for a run of accesses that an agent makes from one place.
static bool merges(const Machine *machine, AccessRecord *last, const AccessRecord *record) {
  if (last->agent != record->agent || !are_alike(last, record))
    return false;
  const DecodedSite *sites = machine->launch->program->sites;
  if (last->epoch == record->epoch && sites[last->site].place == sites[record->site].place)
    last->bytes |= record->bytes;
  else if (last->epoch <= record->epoch && !(last->bytes & ~record->bytes))
    *last = *record;
  else
    return false;
  return true;
}

static void drop_bytes(Granule *granule, uint16_t bytes) {
  for (uint32_t i = 0; i < granule->count; i++)
    granule->records[i].bytes &= (uint16_t)~bytes;
  drop_empty(granule);
}

static void keep_replaced(Machine *machine, Granule *granule, uint16_t bytes) {
  if (granule->replaced)
    drop_bytes(granule->replaced, bytes);
  for (uint32_t i = 0; i < granule->count; i++) {
    AccessRecord record = granule->records[i];
    record.bytes &= bytes;
    if (!record.bytes)
      continue;
    if (!granule->replaced)
      granule->replaced = TAKE(machine, Granule, 1);
    if (granule->replaced->count == granule->replaced->capacity)
      grow(&machine->pool, granule->replaced);
    granule->replaced->records[granule->replaced->count++] = record;
  }
}

void cute_granule_remember(const GranuleAccess *visit) {
  Granule *granule = visit->granule;
  const AccessRecord *record = &visit->record;
  bool first_part = is_plain_write(record);
  if (first_part && agent_kind(record->agent) == AGENT_THREAD)
    keep_replaced(visit->thread->machine, granule, record->bytes);
  if (first_part)
    drop_bytes(granule, record->bytes);
  uint32_t end = first_part ? granule->plain_writes : granule->count;
  if (end && merges(visit->thread->machine, &granule->records[end - 1], record))
    return;
  make_room(visit);
  end = first_part ? granule->plain_writes++ : granule->count;
  if (end < granule->count)
    granule->records[granule->count] = granule->records[end];
  granule->records[end] = *record;
  granule->count++;
  granule->holds |= (uint8_t)holding_of(record);
}

void cute_granule_release(Pool *pool, Granule *granule) {
  cute_pool_give(pool, granule->records, granule->capacity * sizeof(AccessRecord));
  if (granule->replaced)
    cute_granule_release(pool, granule->replaced);
  cute_pool_give(pool, granule->replaced, sizeof(Granule));
}
