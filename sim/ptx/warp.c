// Instructions in which the lanes of a warp exchange values.
#include "sim/check/check.h"
#include "sim/ptx/operand.h"
#include "sim/ptx/sync.h"

static bool same_kind(const PtxInstruction *a, const PtxInstruction *b) {
  return a == b || strcmp(a->name, b->name) == 0;
}

// Runs the instruction that `thread` stands at, if all its lanes are there, and wakes those.
static bool try_complete(Thread *thread) {
  Warp *warp = thread->warp;
  uint32_t mask = thread->awaited & ~warp->exited;
  if (mask & ~warp->gathering)
    return false;
  FOR_EACH_BIT (lane, mask) {
    const Thread *other = &warp->lanes[lane];
    if (other->awaited != thread->awaited || !same_kind(other->instruction, thread->instruction))
      return false;
  }
  warp->gathering &= ~mask;
  thread->collective(warp->lanes, mask, thread->instruction);
  FOR_EACH_BIT (lane, mask)
    cute_thread_wake(&warp->lanes[lane]);
  return true;
}

// The last lane to come queues up too, so that lanes keep their order.
void cute_warp_gather(Thread *thread, uint32_t mask, Collective *collective) {
  if (!(mask >> lane_of(thread) & 1))
    cute_thread_fail(thread, "missing-lanes: lane %u executes '%s' but is not in its mask 0x%08x",
                     lane_of(thread), thread->instruction->name, mask);
  thread->awaited = mask;
  thread->collective = collective;
  thread->warp->gathering |= 1U << lane_of(thread);
  cute_thread_suspend(thread, try_complete(thread) ? WAIT_NONE : WAIT_WARP, mask);
}

void cute_warp_after_exit(Warp *warp) {
  FOR_EACH_BIT (lane, warp->gathering)
    if (warp->gathering >> lane & 1)
      try_complete(&warp->lanes[lane]);
}

void cute_warp_need_all(Thread *lanes, uint32_t mask) {
  Thread *first = &lanes[__builtin_ctz(mask)];
  if (mask != UINT32_MAX)
    cute_thread_fail(
        first, "missing-lanes: '%s' needs all 32 lanes of a warp, but only 0x%08x are running",
        first->instruction->name, mask);
  for (int lane = 1; lane < WARP_SIZE; lane++)
    if (lanes[lane].instruction != first->instruction)
      cute_thread_fail(&lanes[lane],
                       "deadlock: all lanes must execute the same '%s', but lane 0 "
                       "is at another",
                       first->instruction->name);
}

void cute_warp_check_present(const Thread *lanes, uint32_t mask, uint32_t wanted) {
  const Thread *first = &lanes[__builtin_ctz(mask)];
  uint32_t count = lanes->machine->block_threads - lanes->index;
  uint32_t missing = wanted & ~mask & (count < WARP_SIZE ? (1U << count) - 1 : UINT32_MAX);
  if (missing && cute_report_is_new(first->machine, "missing-lanes", first->site, NO_SITE))
    cute_report_error(first->machine, first->site,
                      "missing-lanes: %s executes '%s', which the lanes 0x%08x of its warp must "
                      "execute too, but they have exited",
                      cute_name_thread(first).text, first->instruction->name, missing);
}

static void check_aligned(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_check_present(lanes, mask, UINT32_MAX);
  FOR_EACH_BIT (lane, mask)
    if (lanes[lane].instruction != instruction &&
        cute_report_is_new(lanes->machine, "missing-lanes", lanes[lane].site, NO_SITE))
      cute_report_error(lanes->machine, lanes[lane].site,
                        "missing-lanes: %s executes this '%s', and others of its warp another",
                        cute_name_thread(&lanes[lane]).text, instruction->name);
}

void cute_warp_check_aligned(Thread *thread) {
  if (thread->order && thread->instruction->modifiers[MODIFIER_ALIGNED])
    cute_warp_gather(thread, UINT32_MAX, check_aligned);
}

bool cute_warp_resolve_activemask(Cluster *cluster) {
  for (Thread *thread = cluster->at_activemask.first; thread; thread = thread->next)
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
      const Thread *other = &thread->warp->lanes[lane];
      thread->awaited |= (uint32_t)(other->wait == WAIT_ACTIVE && other->site == thread->site)
                         << lane;
    }
  bool any = cluster->at_activemask.first != NULL;
  for (Thread *thread; (thread = pop_thread(&cluster->at_activemask));)
    cute_thread_wake(thread);
  return any;
}

static void run_activemask(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  push_thread(&thread->block->cluster->at_activemask, thread);
  cute_thread_suspend(thread, WAIT_ACTIVE, 0);
  set(thread, 0, thread->awaited);
}

// clang-format off
typedef enum WarpVariant {
  SYNC, SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX, VOTE_ALL, VOTE_ANY, VOTE_UNIFORM,
  VOTE_BALLOT, MATCH_ANY, MATCH_ALL, REDUCE, ELECT,
} WarpVariant;
// clang-format on

// The lane that a shuffle reads; -1 if that lies outside the reader's segment.
static int shuffle_source(const Thread *thread, WarpVariant variant) {
  int lane = (int)lane_of(thread), b = (int)(get(thread, 2) & 31);
  int clamp = (int)(get(thread, 3) & 31), segment = (int)(get(thread, 3) >> 8 & 31);
  int bound = (lane & segment) | (clamp & ~segment);
  if (variant == SHUFFLE_UP)
    return lane - b >= bound ? lane - b : -1;
  int source = variant == SHUFFLE_DOWN        ? lane + b
               : variant == SHUFFLE_BUTTERFLY ? lane ^ b
                                              : (lane & segment) | (b & ~segment);
  return source <= bound ? source : -1;
}

static uint32_t lanes_with(const uint64_t *values, uint32_t mask, uint64_t value) {
  uint32_t lanes = 0;
  FOR_EACH_BIT (lane, mask)
    lanes |= (uint32_t)(values[lane] == value) << lane;
  return lanes;
}

static uint64_t reduce(const PtxInstruction *instruction, const uint64_t *values, uint32_t mask) {
  enum { F32_INFINITY = 0x7f800000 };
  uint64_t kept = instruction->modifiers[MODIFIER_ABS] ? INT32_MAX : UINT64_MAX;
  uint64_t result = values[__builtin_ctz(mask)] & kept;
  FOR_EACH_BIT (lane, mask & (mask - 1))
    result = cute_ptx_combine(instruction->modifiers[MODIFIER_COMBINE], instruction->types[0],
                              result, values[lane] & kept, false);
  FOR_EACH_BIT (lane, instruction->modifiers[MODIFIER_NAN] ? mask : 0)
    result = (values[lane] & INT32_MAX) > F32_INFINITY ? INT32_MAX : result;
  return result;
}

static uint64_t common_result(const PtxInstruction *instruction, const uint64_t *values,
                              uint32_t mask) {
  switch ((WarpVariant)instruction->opcode->variant) {
  case VOTE_ALL: return !lanes_with(values, mask, 0);
  case VOTE_ANY: return lanes_with(values, mask, 0) != mask;
  case VOTE_UNIFORM: return lanes_with(values, mask, values[__builtin_ctz(mask)]) == mask;
  case VOTE_BALLOT: return mask & ~lanes_with(values, mask, 0);
  case MATCH_ALL: return lanes_with(values, mask, values[__builtin_ctz(mask)]) == mask ? mask : 0;
  case REDUCE: return reduce(instruction, values, mask);
  case ELECT: return (uint64_t)__builtin_ctz(mask);
  default: return 0;
  }
}

static void exchange(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  WarpVariant variant = (WarpVariant)instruction->opcode->variant;
  bool shuffles = variant >= SHUFFLE_UP && variant <= SHUFFLE_INDEX;
  int bits = instruction->types[0] ? instruction->types[0]->bits : 0;
  // What a lane reads from one that takes no part is undefined.
  uint64_t values[WARP_SIZE];
  memset(values, 0xff, sizeof values);
  FOR_EACH_BIT (lane, mask)
    values[lane] = low_bits(get(&lanes[lane], 1), bits);
  uint64_t common = common_result(instruction, values, mask);
  uint32_t sources[WARP_SIZE];
  FOR_EACH_BIT (lane, mask) {
    uint64_t result = common;
    bool predicate = variant == ELECT ? lane == common : common != 0;
    if (shuffles) {
      int source = shuffle_source(&lanes[lane], variant);
      predicate = source >= 0;
      sources[lane] = predicate ? (uint32_t)source : lane;
      result = (uint32_t)values[sources[lane]];
    } else if (variant == MATCH_ANY) {
      result = lanes_with(values, mask, values[lane]);
    }
    set_item(&lanes[lane], 0, 0, result);
    set_item(&lanes[lane], 0, 1, predicate);
  }
  // The other instructions are defined on the lanes that have not exited.
  if (lanes->order && shuffles)
    cute_registers_shuffle(lanes, mask, sources);
  else if (lanes->order && variant == ELECT)
    cute_warp_check_present(lanes, mask, lanes[__builtin_ctz(mask)].awaited);
}

// Unlike an exchange, this orders memory.
static void synchronize(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  (void)instruction;
  if (lanes->order)
    cute_order_meet(lanes, mask);
}

static void run(Thread *thread, const PtxInstruction *instruction) {
  cute_warp_gather(thread, get32(thread, instruction->operand_count - 1),
                   instruction->opcode->variant == SYNC ? synchronize : exchange);
}

const Opcode cute_ptx_warp[] = {
    {"bar.warp.sync", "", "", "s", run, SYNC},
    {"shfl.sync.up", "", "i", "dssss", run, SHUFFLE_UP},
    {"shfl.sync.down", "", "i", "dssss", run, SHUFFLE_DOWN},
    {"shfl.sync.bfly", "", "i", "dssss", run, SHUFFLE_BUTTERFLY},
    {"shfl.sync.idx", "", "i", "dssss", run, SHUFFLE_INDEX},
    {"vote.all", "sync", "i", "dss", run, VOTE_ALL},
    {"vote.any", "sync", "i", "dss", run, VOTE_ANY},
    {"vote.uni", "sync", "i", "dss", run, VOTE_UNIFORM},
    {"vote.ballot", "sync", "i", "dss", run, VOTE_BALLOT},
    {"match.any", "sync", "i", "dss", run, MATCH_ANY},
    {"match.all", "sync", "i", "dss", run, MATCH_ALL},
    {"redux.sync", "add min max and or xor abs NaN", "*", "dss", run, REDUCE},
    {"elect.sync", "", "", "ds", run, ELECT},
    {"activemask", "", "i", "d", run_activemask, 0},
    {0},
};
