// Happens-before: how barriers, waits, fences and atomics hand knowledge from thread to thread.
//
// A release and an acquire meet only if each one's scope includes the other's thread. So an address
// keeps what was released to it three times: for the releaser's block, its cluster and the device.
#include "sim/check/check.h"

static Clocks *clocks_of(const Thread *thread) { return &thread->machine->checker->clocks; }

static void join(Clocks *clocks, Knowledge *into, const Knowledge *from) {
  for (int i = 0; i < KNOWLEDGE_CLOCKS; i++)
    if (from->clocks[i])
      cute_clock_join(clocks, &into->clocks[i], from->clocks[i]);
}

static void assign(Clocks *clocks, Knowledge *into, const Knowledge *from) {
  for (int i = 0; i < KNOWLEDGE_CLOCKS; i++)
    if (into->clocks[i] != from->clocks[i])
      cute_clock_assign(clocks, &into->clocks[i], from->clocks[i]);
}

void cute_order_forget(Machine *machine, Knowledge *knowledge) {
  assign(&machine->checker->clocks, knowledge, &(Knowledge){0});
}

void cute_order_acquire(Thread *thread, const Knowledge *from) {
  for (int i = 0; i < KNOWLEDGE_CLOCKS; i++)
    if (from->clocks[i])
      cute_clock_join_alike(clocks_of(thread), &thread->order->known.clocks[i], from->clocks[i]);
}

// The same clocks, with no new references, as they pass a scope that is too narrow. Its own
// `unscoped` is left out, for the caller to join.
static Knowledge narrowed(Knowledge knowledge) {
  knowledge.unscoped = knowledge.seen;
  knowledge.seen = NULL;
  return knowledge;
}

static void note_signal(Thread *thread) {
  thread->warp->last_signal = ++thread->machine->checker->time;
}
static void note_poll(Thread *thread) {
  thread->order->last_poll = ++thread->machine->checker->time;
}

// What the thread does from here on belongs to a new epoch.
static void close_epoch(Thread *thread, Clock **into) {
  cute_clock_raise(clocks_of(thread), into, agent_of(thread, AGENT_THREAD), thread->order->epoch++);
}

static void release(Thread *thread, Knowledge *into) {
  join(clocks_of(thread), into, &thread->order->known);
  close_epoch(thread, &into->seen);
}

void cute_order_release_lanes(Thread *lanes, uint32_t mask, Knowledge *into) {
  const Knowledge *before = NULL;
  FOR_EACH_BIT (lane, mask) {
    const Knowledge *known = &lanes[lane].order->known;
    if (!before || !same_knowledge(before, known))
      join(clocks_of(lanes), into, known);
    before = known;
  }
  FOR_EACH_BIT (lane, mask)
    close_epoch(&lanes[lane], &into->seen);
}

void cute_order_meet(Thread *lanes, uint32_t mask) {
  Knowledge all = {0};
  cute_order_release_lanes(lanes, mask, &all);
  FOR_EACH_BIT (lane, mask)
    assign(clocks_of(lanes), &lanes[lane].order->known, &all);
  cute_order_forget(lanes->machine, &all);
}

void cute_order_arrive(Thread *thread, bool releases, AccessScope scope, AccessScope needed,
                       Knowledge *into) {
  Clocks *clocks = clocks_of(thread);
  const ThreadOrder *order = thread->order;
  if (releases && scope >= needed) {
    release(thread, into);
    return;
  }
  join(clocks, into, &order->fenced[needed]);
  Knowledge narrow = narrowed(releases ? order->known : order->fenced[SCOPE_BLOCK]);
  join(clocks, into, &narrow);
  if (releases) {
    cute_clock_join(clocks, &into->unscoped, order->known.unscoped);
    close_epoch(thread, &into->unscoped);
  } else {
    note_signal(thread);
  }
}

void cute_order_precede(Thread *thread, Knowledge *into) { close_epoch(thread, &into->unscoped); }

void cute_order_observe(Thread *thread, bool acquires, AccessScope scope, AccessScope needed,
                        const Knowledge *from) {
  note_poll(thread);
  if (acquires && scope >= needed) {
    cute_order_acquire(thread, from);
    return;
  }
  Clocks *clocks = clocks_of(thread);
  ThreadOrder *order = thread->order;
  for (int i = 0; i < KNOWLEDGE_CLOCKS; i++)
    cute_clock_join_alike(clocks, &order->brought[needed].clocks[i], from->clocks[i]);
  Knowledge narrow = narrowed(*from);
  if (acquires) {
    cute_order_acquire(thread, &narrow);
    cute_clock_join_alike(clocks, &order->known.unscoped, from->unscoped);
  }
}

void cute_order_publish(Machine *machine, Knowledge *released, Knowledge *completed) {
  join(&machine->checker->clocks, completed, released);
  cute_order_forget(machine, released);
}

void cute_order_learn(Thread *thread, Agent agent, uint32_t epoch) {
  cute_clock_raise_alike(clocks_of(thread), &thread->order->known.seen, agent, epoch);
}

void cute_order_fence(Thread *thread, AccessOrder order, AccessScope scope) {
  ThreadOrder *state = thread->order;
  int widest = scope ? (int)scope : SCOPE_DEVICE;
  for (int level = SCOPE_BLOCK; level <= widest && (order & ORDER_ACQUIRE) == ORDER_ACQUIRE;
       level++)
    cute_order_acquire(thread, &state->brought[level]);
  if ((order & ORDER_RELEASE) != ORDER_RELEASE)
    return;
  Knowledge now = {0};
  release(thread, &now);
  for (int level = SCOPE_BLOCK; level <= widest; level++)
    assign(clocks_of(thread), &state->fenced[level], &now);
  cute_order_forget(thread->machine, &now);
}

// A fence for the block's own shared memory covers what other blocks have written to that.
void cute_order_proxy_fence(Thread *thread, Window window) {
  Clocks *clocks = clocks_of(thread);
  Knowledge *known = &thread->order->known;
  bool has_peers = thread->machine->cluster_blocks > 1;
  const bool covers[FENCED_COUNT] = {
      [FENCED_SHARED] = window != WINDOW_GLOBAL,
      [FENCED_REMOTE] = has_peers && (window == WINDOW_GENERIC || window == WINDOW_CLUSTER),
      [FENCED_GLOBAL] = window == WINDOW_GENERIC || window == WINDOW_GLOBAL};
  for (int space = 0; space < FENCED_COUNT; space++) {
    if (!covers[space])
      continue;
    cute_clock_join_alike(clocks, &known->fenced[space], known->seen);
    cute_clock_raise(clocks, &known->fenced[space], agent_of(thread, AGENT_THREAD),
                     thread->order->epoch);
  }
  thread->order->epoch++;
  if (has_peers && window == WINDOW_SHARED) {
    Clock *others = NULL;
    cute_clock_assign(clocks, &others, known->seen);
    cute_clock_drop_block(clocks, &others, thread->block->serial);
    cute_clock_join(clocks, &known->fenced[FENCED_REMOTE], others);
    cute_clock_assign(clocks, &others, NULL);
  }
}

void cute_order_fence_before_sync(Thread *thread) {
  Clocks *clocks = clocks_of(thread);
  ThreadOrder *order = thread->order;
  Clock **covered = &order->known.tensor;
  cute_clock_join_alike(clocks, covered, order->known.seen);
  cute_clock_join_alike(clocks, covered, order->known.unscoped);
  cute_clock_join_alike(clocks, covered, order->tensor);
  if (thread->async && thread->async->tensor_issued)
    cute_clock_raise(clocks, covered, tensor_agent(thread, TENSOR_CORE_ISSUED),
                     thread->async->tensor_issued);
  for (int level = SCOPE_BLOCK; level < SCOPE_COUNT; level++)
    cute_clock_assign(clocks, &order->fenced[level].tensor, *covered);
}

void cute_order_fence_after_sync(Thread *thread) {
  Clocks *clocks = clocks_of(thread);
  ThreadOrder *order = thread->order;
  cute_clock_join_alike(clocks, &order->tensor, order->known.tensor);
  for (const Knowledge *from = &order->brought[SCOPE_BLOCK]; from < order->brought + SCOPE_COUNT;
       from++) {
    cute_clock_join_alike(clocks, &order->tensor, from->seen);
    cute_clock_join_alike(clocks, &order->tensor, from->unscoped);
    cute_clock_join_alike(clocks, &order->tensor, from->tensor);
  }
}

// What was released to an address within one block, one cluster or the device.
typedef struct Released {
  Knowledge knowledge;
  uint64_t stores; // a store that is no read-modify-write ends the sequence of releases
} Released;

// Shared windows are reused, so their addresses are told apart by their blocks.
static Released *find_released(Thread *thread, HostByte place, int level, bool create) {
  uint64_t key = place.block ? ~(place.block->serial * SIM_SHARED_END + shared_address(place))
                             : (uintptr_t)place.host;
  uint64_t group = level == SCOPE_BLOCK     ? thread->block->serial
                   : level == SCOPE_CLUSTER ? thread->block->cluster->serial
                                            : 0;
  Machine *machine = thread->machine;
  return cute_pool_find(&machine->pool, &machine->checker->releases, key,
                        group * SCOPE_COUNT + (uint64_t)level, create ? sizeof(Released) : 0);
}

void cute_order_read(Thread *thread, HostByte place, AccessOrder order, AccessScope scope) {
  note_poll(thread);
  const Released *device = find_released(thread, place, SCOPE_DEVICE, false);
  for (int level = SCOPE_BLOCK; device && level <= (int)scope; level++) {
    const Released *released = find_released(thread, place, level, false);
    if (!released || released->stores != device->stores)
      continue;
    if ((order & ORDER_ACQUIRE) == ORDER_ACQUIRE)
      cute_order_acquire(thread, &released->knowledge);
    else
      join(clocks_of(thread), &thread->order->brought[level], &released->knowledge);
  }
}

void cute_order_write(Thread *thread, HostByte place, AccessKind kind, AccessOrder order,
                      AccessScope scope) {
  Knowledge now = {0};
  if ((order & ORDER_RELEASE) == ORDER_RELEASE)
    release(thread, &now);
  note_signal(thread);
  bool has_news = now.seen || thread->order->fenced[SCOPE_BLOCK].seen ||
                  thread->order->fenced[SCOPE_BLOCK].tensor;
  Released *device = find_released(thread, place, SCOPE_DEVICE, has_news);
  if (device && kind == ACCESS_STORE) {
    device->stores++;
    cute_order_forget(thread->machine, &device->knowledge);
  }
  for (int level = SCOPE_BLOCK; has_news && level <= (int)scope; level++) {
    Released *released = find_released(thread, place, level, true);
    if (released->stores != device->stores)
      cute_order_forget(thread->machine, &released->knowledge);
    released->stores = device->stores;
    join(clocks_of(thread), &released->knowledge, now.seen ? &now : &thread->order->fenced[level]);
  }
  cute_order_forget(thread->machine, &now);
}
