// The accesses that 16 bytes of memory keep, since a later one may conflict with them: the last
// plain write to each byte, and the reads and atomics since. Those that another access stands for
// are dropped, and nothing else is, so no race is missed for want of room.
//
// A plain store of the value that another has put there is a repeat. It races with everything but
// the stores of that value, so it is kept like a read, and also meets what the first one replaced.
#ifndef CUTE_SIM_CHECK_GRANULE_H
#define CUTE_SIM_CHECK_GRANULE_H

#include "sim/check/check.h"

enum { GRANULE_BYTES = 16 };

typedef struct AccessRecord {
  Agent agent;
  uint32_t epoch;
  int32_t site;
  uint16_t bytes;  // a mask
  uint16_t issuer; // rank * MAX_BLOCK_THREADS + thread
  uint8_t kind, scope;
  bool is_repeat;
} AccessRecord;

typedef struct Granule {
  AccessRecord *records;    // the plain writes come first
  struct Granule *replaced; // by the last plain store of a thread to each byte
  uint32_t count, capacity;
  uint16_t written; // a mask
  uint8_t plain_writes, holds;
} Granule;

// One access to one granule.
typedef struct GranuleAccess {
  const MemoryAccess *access;
  Thread *thread;
  HostByte start; // of the granule
  Granule *granule;
  AccessRecord record;
} GranuleAccess;

// One of no bytes yet.
static inline AccessRecord record_of(const Actor *actor, AccessKind kind) {
  const Thread *thread = actor->thread;
  return (AccessRecord){.agent = actor->agent,
                        .epoch = actor->epoch,
                        .site = thread->site,
                        .issuer =
                            (uint16_t)(thread->block->rank * MAX_BLOCK_THREADS + thread->index),
                        .kind = (uint8_t)kind};
}

static inline bool holds_record(const Thread *thread, const Clock *clock,
                                const AccessRecord *record) {
  return cute_clock_get(&thread->machine->checker->clocks, clock, record->agent) >= record->epoch;
}

static inline bool is_visible(const AccessRecord *record, const Thread *thread) {
  return record->agent == agent_of(thread, AGENT_THREAD) ||
         holds_record(thread, thread->order->known.seen, record);
}

static inline bool happened_before(const AccessRecord *record, const Thread *thread) {
  return is_visible(record, thread) || holds_record(thread, thread->order->known.unscoped, record);
}

// shadow.c: "a wgmma of ", or "" for a thread; and "a wgmma of thread ... reads".
const char *cute_agent_work(Agent agent);
Phrase cute_record_describe(const Machine *machine, const AccessRecord *record);

// Whether a record other than a plain write can conflict. If none can, any number of reads, or of
// atomics, cost nothing to pass.
bool cute_granule_may_conflict(const Granule *granule, const AccessRecord *record);
void cute_granule_remember(const GranuleAccess *visit);
void cute_granule_release(Pool *pool, Granule *granule);

#endif
