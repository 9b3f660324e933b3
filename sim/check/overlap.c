// Finds races between launches. A kernel with griddepcontrol.wait starts early, and what a thread
// does before it knows of such a wait overlaps the launches that may still be running.
//
// Those of the same call are known by their footprints. What ran before the call is not known, but
// it may be the same launch: so a write conflicts with it, and so does a read of what is written.
// A kernel that starts early and has no wait at all is trusted not to depend on it.
#include "sim/check/granule.h"
#include "sim/stream.h"

enum { PAGE_GRANULES = 64, PAGE_BYTES = PAGE_GRANULES * GRANULE_BYTES };

// A touch is a set of the first two, or the third.
enum { WRITES = 1, ATOMIC = 2, EARLY_READ = 4, TOUCH_COUNT };

typedef struct TouchedGranule {
  uint16_t bytes[TOUCH_COUNT]; // masks
  int32_t sites[TOUCH_COUNT];
} TouchedGranule;

typedef struct TouchedPage {
  struct TouchedPage *next;
  uint64_t number; // plus one
  TouchedGranule granules[PAGE_GRANULES];
} TouchedPage;

// The global memory that launches have touched.
typedef struct TouchedMemory {
  Pool *pool;
  PoolTable table;
  TouchedPage *pages;
} TouchedMemory;

static TouchedMemory *make_footprint(Pool *pool) {
  TouchedMemory *footprint = cute_pool_take(pool, sizeof *footprint);
  footprint->pool = pool;
  return footprint;
}

static TouchedPage *find_page(TouchedMemory *footprint, uint64_t number, bool create) {
  TouchedPage *page =
      cute_pool_find(footprint->pool, &footprint->table, number, 0, create ? sizeof *page : 0);
  if (page && !page->number) {
    page->number = number + 1;
    page->next = footprint->pages;
    footprint->pages = page;
  }
  return page;
}

static TouchedGranule *find_touched(TouchedMemory *footprint, uintptr_t address, bool create) {
  TouchedPage *page = footprint ? find_page(footprint, address / PAGE_BYTES, create) : NULL;
  return page ? &page->granules[address / GRANULE_BYTES % PAGE_GRANULES] : NULL;
}

static void add_touch(TouchedGranule *granule, int touch, uint16_t bytes, int site) {
  if (bytes & ~granule->bytes[touch])
    granule->sites[touch] = site;
  granule->bytes[touch] |= bytes;
}

void cute_overlap_start(Machine *machine) {
  if (machine->launch->stream)
    machine->checker->footprint = make_footprint(&machine->pool);
}

static const Agent EARLIER_LAUNCHES = (Agent)AGENT_STREAM << AGENT_INDEX_BITS;

static bool is_early(const Thread *thread) {
  return thread->machine->launch->starts_early &&
         !cute_clock_get(&thread->machine->checker->clocks, thread->order->known.seen,
                         EARLIER_LAUNCHES);
}

// A store needs only to come later in time, since it has no writes of those launches to see.
static bool is_early_access(const MemoryAccess *access) {
  const Thread *thread = access->actor.thread;
  return is_early(thread) && (access->kind != ACCESS_STORE ||
                              !cute_clock_get(&thread->machine->checker->clocks,
                                              thread->order->known.unscoped, EARLIER_LAUNCHES));
}

static bool follows_unknown(const Machine *machine) {
  return !machine->launch->stream->is_whole && !machine->launch->is_independent;
}

void cute_overlap_wait(Thread *thread) {
  cute_order_learn(thread, EARLIER_LAUNCHES, 1);
  thread->block->has_waited = true;
}

void cute_overlap_release(Thread *thread) { thread->block->releases_early |= is_early(thread); }

static const char *verb_of(int touch) { return touch & WRITES ? "writes" : "reads"; }

// False if it was reported before.
static bool report(Thread *thread, HostByte place, int touch, int other_site, const char *other) {
  if (!cute_report_is_new(thread->machine, "launch-race", thread->site, other_site))
    return false;
  cute_report_error(thread->machine, thread->site,
                    "race: %s %s %s before any grid_wait, while %s may still be running",
                    cute_name_thread(thread).text, verb_of(touch),
                    cute_bounds_name(thread, place).text, other);
  return true;
}

static HostByte first_of(uintptr_t granule, uint32_t bytes) {
  return (HostByte){(char *)granule + __builtin_ctz(bytes), NULL};
}

// A thread that reads a flag of an earlier launch waits for it in its own way, and is trusted.
static void check_early(Thread *thread, uintptr_t granule, uint16_t bytes, int touch) {
  SimStream *stream = thread->machine->launch->stream;
  const TouchedGranule *earlier = find_touched(stream->running, granule, false);
  for (int other = 0; earlier && other < EARLY_READ; other++) {
    uint32_t common = bytes & earlier->bytes[other];
    if (common && touch == ATOMIC && other == (ATOMIC | WRITES))
      cute_order_learn(thread, EARLIER_LAUNCHES, 1);
    else if (common && (touch | other) & WRITES && !(touch & other & ATOMIC) &&
             report(thread, first_of(granule, common), touch, earlier->sites[other],
                    "an earlier launch"))
      cute_report_note(thread->machine, earlier->sites[other], "that launch %s it here",
                       verb_of(other));
  }
  if (follows_unknown(thread->machine) && touch & WRITES &&
      report(thread, first_of(granule, bytes), touch, NO_SITE, "the stream's previous kernel"))
    cute_report_note(thread->machine, NO_SITE,
                     "this launch starts early, and its kernel has a grid_wait");
}

static void check_read_early(Thread *thread, uintptr_t granule, uint16_t bytes,
                             const TouchedGranule *own) {
  Machine *machine = thread->machine;
  int site = own->sites[EARLY_READ];
  bytes &= own->bytes[EARLY_READ];
  if (!bytes || !cute_report_is_new(machine, "launch-race", site, thread->site))
    return;
  cute_report_error(machine, site,
                    "race: this reads %s before any grid_wait, while an earlier launch of the same "
                    "kernel may still be running",
                    cute_bounds_name(thread, first_of(granule, bytes)).text);
  cute_report_note(machine, thread->site, "%s writes it here", cute_name_thread(thread).text);
}

void cute_overlap_access(const MemoryAccess *access, HostByte place, uint32_t bytes) {
  Thread *thread = access->actor.thread;
  Machine *machine = thread->machine;
  int touch = (access->kind != ACCESS_LOAD) * WRITES | (access->scope == SCOPE_DEVICE) * ATOMIC;
  bool early = is_early_access(access);
  for (uintptr_t at = (uintptr_t)place.host, end = at + bytes, granule; at < end;
       at = granule + GRANULE_BYTES) {
    granule = at - at % GRANULE_BYTES;
    uintptr_t last = end - granule < GRANULE_BYTES ? end - granule : GRANULE_BYTES;
    uint16_t mask = (uint16_t)((1U << last) - (1U << (at - granule)));
    TouchedGranule *own = find_touched(machine->checker->footprint, granule, true);
    if (early)
      check_early(thread, granule, mask, touch);
    else if (touch & WRITES)
      check_read_early(thread, granule, mask, own);
    if (early && !touch && follows_unknown(machine))
      add_touch(own, EARLY_READ, mask, thread->site);
    add_touch(own, touch, mask, thread->site);
  }
}

void cute_overlap_block_end(Block *block) {
  block->machine->checker->outlasts_earlier |= block->has_waited && !block->releases_early;
}

// The next launch starts once each block of this one has released it or exited.
void cute_overlap_end(Machine *machine) {
  SimStream *stream = machine->launch->stream;
  if (!stream)
    return;
  if (!machine->launch->starts_early || machine->checker->outlasts_earlier) {
    cute_pool_release(&stream->pool);
    *stream = (SimStream){.is_whole = true};
  }
  stream->pool.on_exhaustion = machine->pool.on_exhaustion;
  if (!stream->running)
    stream->running = make_footprint(&stream->pool);
  for (const TouchedPage *page = machine->checker->footprint->pages; page; page = page->next) {
    TouchedPage *kept = find_page(stream->running, page->number - 1, true);
    for (int i = 0; i < PAGE_GRANULES; i++)
      for (int touch = 0; touch < EARLY_READ; touch++)
        add_touch(&kept->granules[i], touch, page->granules[i].bytes[touch],
                  page->granules[i].sites[touch]);
  }
}
