// Finds races, by checking each access against those that its memory keeps.
#include "sim/check/granule.h"
#include "sim/module/module.h"

enum {
  PAGE_GRANULES = 128,
  PAGE_BYTES = PAGE_GRANULES * GRANULE_BYTES,
  SHARED_PAGES = SIM_SHARED_END / PAGE_BYTES,
};

typedef struct SharedShadow {
  Granule *pages[SHARED_PAGES];
} SharedShadow;

static Granule *find_granule(Machine *machine, HostByte place) {
  size_t page_size = PAGE_GRANULES * sizeof(Granule);
  if (place.block) {
    if (!place.block->shadow)
      place.block->shadow = TAKE(machine, SharedShadow, 1);
    Granule **page = &place.block->shadow->pages[shared_address(place) / PAGE_BYTES];
    if (!*page)
      *page = cute_pool_take(&machine->pool, page_size);
    return &(*page)[shared_address(place) / GRANULE_BYTES % PAGE_GRANULES];
  }
  Checker *checker = machine->checker;
  uint64_t page = (uintptr_t)place.host / PAGE_BYTES;
  if (page != checker->last_page || !checker->last_granules) {
    checker->last_granules = cute_pool_find(&machine->pool, &checker->pages, page, 0, page_size);
    checker->last_page = page;
  }
  return &checker->last_granules[(uintptr_t)place.host / GRANULE_BYTES % PAGE_GRANULES];
}

// Two strong accesses do not race if the scope of each includes the other's thread.
static bool are_morally_strong(const Machine *machine, const AccessRecord *a,
                               const AccessRecord *b) {
  uint64_t x = agent_block(a->agent), y = agent_block(b->agent);
  int needed = x == y                                                       ? SCOPE_BLOCK
               : x / machine->cluster_blocks == y / machine->cluster_blocks ? SCOPE_CLUSTER
                                                                            : SCOPE_DEVICE;
  return a->scope >= needed && b->scope >= needed;
}

const char *cute_agent_work(Agent agent) {
  static const char *const tensor_works[] = {[TENSOR_CORE] = "a tcgen05 MMA or copy of ",
                                             [TENSOR_LOADS] = "a tcgen05.ld of ",
                                             [TENSOR_STORES] = "a tcgen05.st of "};
  static const char *const works[] = {
      [AGENT_THREAD] = "",
      [AGENT_COPY] = "a cp.async of ",
      [AGENT_BULK_READ] = "a TMA store of ",
      [AGENT_BULK_WRITE] = "a TMA store of ",
      [AGENT_DELIVERY] = "an asynchronous copy of ",
      [AGENT_WGMMA] = "a wgmma of ",
  };
  return agent_kind(agent) == AGENT_TENSOR ? tensor_works[tensor_role(agent)]
                                           : works[agent_kind(agent)];
}

Phrase cute_record_describe(const Machine *machine, const AccessRecord *record) {
  static const char *const verbs[] = {"reads", "writes", "atomically updates"};
  uint64_t block = agent_block(record->agent);
  block += (uint64_t)record->issuer / MAX_BLOCK_THREADS - block % machine->cluster_blocks;
  return cute_phrase("%s%s %s", cute_agent_work(record->agent),
                     cute_name_thread_of(machine, block, record->issuer % MAX_BLOCK_THREADS).text,
                     verbs[record->kind]);
}

static void report(const GranuleAccess *visit, const AccessRecord *other, const char *kind,
                   const char *problem, uint32_t bytes) {
  Machine *machine = visit->thread->machine;
  if (!cute_report_is_new(machine, kind, visit->record.site, other ? other->site : NO_SITE))
    return;
  HostByte place = place_after(visit->start, (size_t)__builtin_ctz(bytes));
  cute_report_error(machine, visit->record.site, "%s: %s %s, %s", kind,
                    cute_record_describe(machine, &visit->record).text,
                    cute_bounds_name(visit->thread, place).text, problem);
  if (other)
    cute_report_note(machine, other->site, "%s it here", cute_record_describe(machine, other).text);
  cute_bounds_note(visit->thread, place);
}

// The write comes before the access, but may need a wider scope or a proxy fence to be seen.
static void check_ordinary_write(const GranuleAccess *visit, const AccessRecord *write,
                                 uint32_t bytes) {
  static const char *const problems[] = {
      [FENCED_SHARED] = "but no proxy fence (fence.proxy.async) for shared memory follows the "
                        "ordinary write to it",
      [FENCED_REMOTE] = "but no proxy fence (fence.proxy.async) in its own block, or for "
                        "shared::cluster, follows the ordinary write to it",
      [FENCED_GLOBAL] = "but no proxy fence (fence.proxy.async) for global memory follows the "
                        "ordinary write to it"};
  const Thread *thread = visit->thread;
  const Block *owner = visit->start.block;
  FencedSpace space = !owner                                       ? FENCED_GLOBAL
                      : owner->serial == agent_block(write->agent) ? FENCED_SHARED
                                                                   : FENCED_REMOTE;
  bool by_proxy = visit->access->async_proxy;
  bool overwrites = by_proxy && visit->record.kind == ACCESS_STORE;
  // The tensor core of each block of a pair reads that block's own memory.
  bool stays_in_block = agent_kind(visit->record.agent) == AGENT_TENSOR && space == FENCED_SHARED;
  if (write->kind == ACCESS_STORE && !overwrites && !stays_in_block && !is_visible(write, thread))
    report(visit, write, "race",
           "but the mbarrier between the two has too narrow a scope: a write of another block "
           "needs the scope cluster on both the arrival and the wait",
           bytes);
  else if (by_proxy && !holds_record(thread, thread->order->known.fenced[space], write))
    report(visit, write, "async-hazard", problems[space], bytes);
}

static void check_against(const GranuleAccess *visit, const AccessRecord *other) {
  const AccessRecord *record = &visit->record;
  const Thread *thread = visit->thread;
  uint32_t bytes = record->bytes & other->bytes;
  if (!bytes || (record->kind == ACCESS_LOAD && other->kind == ACCESS_LOAD))
    return;
  bool strong = record->scope && other->scope;
  if (strong && are_morally_strong(thread->machine, record, other))
    return;
  AgentKind other_kind = agent_kind(other->agent);
  if (!happened_before(other, thread)) {
    if (other_kind != AGENT_THREAD)
      report(visit, other, "async-hazard",
             "in a race with asynchronous work: no wait for that work comes before", bytes);
    else
      report(visit, other, "race",
             strong ? "in a race with another access: their scopes are too narrow"
                    : "in a race with another access: nothing orders the two",
             bytes);
  } else if (other->kind != ACCESS_LOAD && other_kind <= AGENT_COPY) {
    check_ordinary_write(visit, other, bytes);
  }
}

// PTX has no atomics on one byte: they are how the compiler stores a 4-bit element. In a module
// that has become an `and` of the word around it, and then an `or`.
static bool needs_value(const GranuleAccess *visit) {
  const AccessRecord *record = &visit->record;
  const Thread *thread = visit->access->actor.thread;
  if (record->kind != ACCESS_ATOMIC)
    return record->kind == ACCESS_LOAD;
  return thread->activation ? thread->instruction->modifiers[MODIFIER_COMBINE] != COMBINE_AND
                            : __builtin_popcount(record->bytes) > 1;
}

static void report_unwritten(const GranuleAccess *visit, uint32_t bytes) {
  UnwrittenTrial *trial = visit->start.block->machine->launch->trial;
  if (trial)
    trial->was_read = true;
  else
    report(visit, NULL, "uninitialized", "which nothing has written", bytes);
}

static void visit_granule(const GranuleAccess *visit) {
  Granule *granule = visit->granule;
  const AccessRecord *record = &visit->record;
  uint32_t unwritten = record->bytes & ~(uint32_t)granule->written;
  if (unwritten && visit->start.block && needs_value(visit) &&
      !is_reserved_shared(visit->start.block->machine->launch->module,
                          shared_address(visit->start)))
    report_unwritten(visit, unwritten);
  if (record->kind != ACCESS_LOAD)
    granule->written |= record->bytes;
  uint32_t end =
      cute_granule_may_conflict(granule, record) ? granule->count : granule->plain_writes;
  for (uint32_t i = record->is_repeat ? granule->plain_writes : 0; i < end; i++)
    if (!record->is_repeat || !granule->records[i].is_repeat)
      check_against(visit, &granule->records[i]);
  for (uint32_t i = 0; record->is_repeat && granule->replaced && i < granule->replaced->count; i++)
    check_against(visit, &granule->replaced->records[i]);
  if (visit->access->leaves_record)
    cute_granule_remember(visit);
}

// The bytes in which a store repeats a thread's plain store. `stored` starts at the granule's byte
// `skipped`. Values that differ share no byte.
static uint16_t repeated_bytes(const GranuleAccess *visit, const char *stored, uint32_t skipped) {
  const Granule *granule = visit->granule;
  uint16_t repeated = 0;
  for (uint32_t i = 0; i < granule->plain_writes; i++) {
    uint16_t common = granule->records[i].bytes & visit->record.bytes;
    bool same = agent_kind(granule->records[i].agent) == AGENT_THREAD;
    FOR_EACH_BIT (byte, common)
      same = same && visit->start.host[byte] == stored[byte - skipped];
    repeated |= same ? common : 0;
  }
  return repeated;
}

// Only a cluster reaches a block's shared memory, so no scope is wider than that there.
static uint8_t effective_scope(const MemoryAccess *access, HostByte place) {
  bool covers_all =
      place.block && (access->scope >= SCOPE_CLUSTER || place.block == access->actor.thread->block);
  return (uint8_t)(access->scope && covers_all ? SCOPE_DEVICE : access->scope);
}

void cute_shadow_access(const MemoryAccess *access, HostByte place, uint32_t bytes) {
  Thread *thread = access->actor.thread;
  if (!place.block && access->kind == ACCESS_LOAD &&
      cute_bounds_is_constant(thread->machine, place))
    return;
  if (!place.block && thread->machine->checker->footprint)
    cute_overlap_access(access, place, bytes);
  const char *stored = access->stored;
  GranuleAccess visit = {.access = access, .thread = thread};
  visit.record = record_of(&access->actor, access->kind);
  visit.record.scope = effective_scope(access, place);
  while (bytes) {
    uint32_t skipped = (uint32_t)((uintptr_t)place.host % GRANULE_BYTES);
    uint32_t taken = bytes < GRANULE_BYTES - skipped ? bytes : GRANULE_BYTES - skipped;
    visit.start = (HostByte){place.host - skipped, place.block};
    visit.granule = find_granule(thread->machine, visit.start);
    visit.record.bytes = (uint16_t)(((1U << taken) - 1) << skipped);
    uint16_t repeated = stored ? repeated_bytes(&visit, stored, skipped) : 0;
    if (repeated) {
      GranuleAccess repeat = visit;
      repeat.record.bytes = repeated;
      repeat.record.is_repeat = true;
      visit_granule(&repeat);
      visit.record.bytes &= (uint16_t)~repeated;
    }
    if (visit.record.bytes)
      visit_granule(&visit);
    stored = stored ? stored + taken : NULL;
    place.host += taken;
    bytes -= taken;
  }
}

// A block may leave its own threads' accesses and their cp.async behind.
static void check_exit(Block *block, const AccessRecord *record, uint32_t address, Clock **known) {
  Machine *machine = block->machine;
  Clocks *clocks = &machine->checker->clocks;
  if (agent_block(record->agent) == block->serial && agent_kind(record->agent) <= AGENT_COPY)
    return;
  for (uint32_t index = *known ? UINT32_MAX : 0; index < machine->block_threads; index++) {
    cute_clock_join_alike(clocks, known, block->threads[index].order->known.seen);
    cute_clock_join_alike(clocks, known, block->threads[index].order->known.unscoped);
    cute_clock_join_alike(clocks, known, block->threads[index].order->tensor);
  }
  if (cute_clock_get(clocks, *known, record->agent) < record->epoch &&
      cute_report_is_new(machine, "exit", record->site, NO_SITE))
    cute_report_error(machine, record->site,
                      "async-hazard: %s shared address %u of block (%u,%u,%u), which may exit "
                      "first: it waits neither for this nor at a later cluster barrier",
                      cute_record_describe(machine, record).text, address, block->id[0],
                      block->id[1], block->id[2]);
}

void cute_shadow_block_end(Block *block) {
  Pool *pool = &block->machine->pool;
  Clock *known = NULL;
  for (uint32_t page = 0; block->shadow && page < SHARED_PAGES; page++) {
    Granule *granules = block->shadow->pages[page];
    for (uint32_t i = 0; granules && i < PAGE_GRANULES; i++) {
      for (uint32_t r = 0; r < granules[i].count; r++)
        check_exit(block, &granules[i].records[r],
                   page * PAGE_BYTES + i * GRANULE_BYTES +
                       (uint32_t)__builtin_ctz(granules[i].records[r].bytes),
                   &known);
      cute_granule_release(pool, &granules[i]);
    }
    cute_pool_give(pool, granules, PAGE_GRANULES * sizeof(Granule));
  }
  cute_clock_assign(&block->machine->checker->clocks, &known, NULL);
  cute_pool_give(pool, block->shadow, sizeof *block->shadow);
  block->shadow = NULL;
}
