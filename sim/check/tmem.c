// Finds hazards in tensor memory. A granule here is 16 columns of 16 lanes.
//
// Two accesses are ordered if the first is known to be complete: through ordinary synchronization,
// or through relaxed synchronization between the two tcgen05 fences. The tensor core also takes its
// own work in order: that of one warp, and that which those fences have handed over.
#include "sim/tcgen05/tmem.h"

#include "sim/check/granule.h"

enum { GRANULE_COLUMNS = GRANULE_BYTES, STRIP_GRANULES = TMEM_COLUMNS / GRANULE_COLUMNS };

static bool knows(const Thread *thread, const AccessRecord *record) {
  return happened_before(record, thread) || holds_record(thread, thread->order->tensor, record);
}

// What one lane knows holds for an instruction of its whole warp.
static bool is_ordered(const AccessRecord *other, const Actor *actor) {
  const Thread *thread = actor->thread;
  if (agent_kind(actor->agent) == AGENT_THREAD || tensor_role(actor->agent) != TENSOR_CORE) {
    for (int lane = 0; lane < WARP_SIZE; lane++)
      if (knows(&thread[lane], other))
        return true;
    return false;
  }
  AccessRecord issued = *other;
  issued.agent += (Agent)(TENSOR_CORE_ISSUED - TENSOR_CORE) * MAX_WARPS;
  return other->agent == actor->agent || knows(thread, other) ||
         (tensor_role(other->agent) == TENSOR_CORE &&
          holds_record(thread, thread->order->tensor, &issued));
}

typedef struct TileAccess {
  const Actor *actor;
  TmemTile tile;
  const char *verb;
  AccessRecord last_ordered; // most granules of a tile hold the same
} TileAccess;

static Phrase describe_access(const TileAccess *access, uint32_t lane, uint32_t column) {
  const uint32_t *id = access->tile.block->id;
  Thread *thread = access->actor->thread;
  Phrase owner = access->tile.block == thread->block
                     ? (Phrase){""}
                     : cute_phrase(" in block (%u,%u,%u)", id[0], id[1], id[2]);
  return cute_phrase("%s%s %s column %u of lanes %u to %u of tensor memory%s",
                     cute_agent_work(access->actor->agent), cute_name_thread(thread).text,
                     access->verb, column, lane, lane + STRIP_LANES - 1, owner.text);
}

static const char *cure_for(const Thread *thread, const AccessRecord *other) {
  const ThreadOrder *order = thread->order;
  bool lacks_fence = holds_record(thread, order->known.tensor, other);
  for (int scope = SCOPE_BLOCK; scope < SCOPE_COUNT; scope++)
    lacks_fence |= holds_record(thread, order->brought[scope].seen, other) ||
                   holds_record(thread, order->brought[scope].tensor, other);
  if (lacks_fence)
    return "the synchronization between them is relaxed, and no "
           "tcgen05.fence::after_thread_sync follows it";
  switch (tensor_role(other->agent)) {
  case TENSOR_CORE: return "no wait for a tcgen05.commit of that work comes before";
  case TENSOR_STORES: return "no tcgen05.wait::st of that warp is ordered before";
  default: return "no tcgen05.wait::ld of that warp, or use of its registers, is ordered before";
  }
}

static void check_against(TileAccess *access, const AccessRecord *other, uint32_t lane,
                          uint32_t column) {
  if (other->agent == access->last_ordered.agent && other->epoch <= access->last_ordered.epoch)
    return;
  if (is_ordered(other, access->actor)) {
    access->last_ordered = *other;
    return;
  }
  const Thread *thread = access->actor->thread;
  Machine *machine = thread->machine;
  if (!cute_report_is_new(machine, "async-hazard", thread->site, other->site))
    return;
  cute_report_error(machine, thread->site, "async-hazard: %s, in a race with asynchronous work: %s",
                    describe_access(access, lane, column).text, cure_for(thread, other));
  cute_report_note(machine, other->site, "%s it here", cute_record_describe(machine, other).text);
}

// A read is only checked against writes, which come first in a granule.
static void visit_granule(TileAccess *access, Granule *granule, uint16_t columns, AccessKind kind,
                          uint32_t lane, uint32_t first) {
  Thread *thread = access->actor->thread;
  uint32_t unwritten = kind == ACCESS_STORE ? 0 : columns & ~(uint32_t)granule->written;
  if (unwritten && cute_report_is_new(thread->machine, "uninitialized", thread->site, NO_SITE))
    cute_report_error(
        thread->machine, thread->site,
        "uninitialized: %s, which nothing has written since it was allocated",
        describe_access(access, lane, first + (uint32_t)__builtin_ctz(unwritten)).text);
  for (uint32_t i = 0; i < (kind == ACCESS_LOAD ? granule->plain_writes : granule->count); i++) {
    uint32_t common = granule->records[i].bytes & columns;
    if (common)
      check_against(access, &granule->records[i], lane, first + (uint32_t)__builtin_ctz(common));
  }
  if (agent_kind(access->actor->agent) == AGENT_THREAD) {
    cute_granule_release(&thread->machine->pool, granule);
    *granule = (Granule){0};
    return;
  }
  GranuleAccess visit = {.thread = thread, .granule = granule};
  visit.record = record_of(access->actor, kind == ACCESS_LOAD ? ACCESS_LOAD : ACCESS_STORE);
  visit.record.bytes = columns;
  granule->written |= kind == ACCESS_LOAD ? 0 : columns;
  cute_granule_remember(&visit);
}

static void visit_tile(TileAccess *access, AccessKind kind) {
  TmemTile tile = access->tile;
  TensorMemory *tmem = tile.block->tmem;
  if (!tmem->shadow)
    tmem->shadow = TAKE(tile.block->machine, Granule, TMEM_LANES / STRIP_LANES * STRIP_GRANULES);
  uint32_t end = tile.column + tile.columns;
  for (uint32_t lane = tile.lane & -STRIP_LANES; lane < tile.lane + tile.lanes; lane += STRIP_LANES)
    for (uint32_t first = tile.column & -GRANULE_COLUMNS; first < end; first += GRANULE_COLUMNS) {
      uint64_t columns = low_bits(UINT16_MAX, (int)(end - first));
      columns &= UINT64_MAX << (tile.column > first ? tile.column - first : 0);
      visit_granule(access,
                    &tmem->shadow[lane / STRIP_LANES * STRIP_GRANULES + first / GRANULE_COLUMNS],
                    (uint16_t)columns, kind, lane, first);
    }
}

void cute_tmem_check_access(const Actor *actor, TmemTile tile, AccessKind kind) {
  static const char *const verbs[] = {"reads", "writes", "updates"};
  visit_tile(&(TileAccess){.actor = actor, .tile = tile, .verb = verbs[kind]}, kind);
}

void cute_tmem_finish_loads(Thread *thread) {
  if (thread->order->tensor_load)
    cute_order_learn(thread, tensor_agent(thread, TENSOR_LOADS), thread->order->tensor_load);
  thread->order->tensor_load = 0;
}

void cute_tmem_check_free(Thread *lanes, TmemTile tile) {
  Actor actor = {lanes, agent_of(lanes, AGENT_THREAD), 0};
  visit_tile(&(TileAccess){.actor = &actor, .tile = tile, .verb = "frees"}, ACCESS_STORE);
}
