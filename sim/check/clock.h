// Vector clocks over every agent of a launch.
//
// An agent is a thread, or a stream of asynchronous work. Its accesses are numbered by epochs, and
// a clock says up to which epoch each agent's accesses have happened before. A clock is a trie
// whose nodes are shared and counted, so the threads that leave a barrier hold one clock between
// them, and a join costs only what differs. NULL is the clock that knows nothing.
#ifndef CUTE_SIM_CHECK_CLOCK_H
#define CUTE_SIM_CHECK_CLOCK_H

#include "sim/pool.h"

#include <stdbool.h>
#include <string.h>

typedef enum AgentKind {
  AGENT_THREAD,
  AGENT_COPY,      // a thread's cp.async
  AGENT_BULK_READ, // the two halves of a thread's bulk stores
  AGENT_BULK_WRITE,
  AGENT_DELIVERY, // what completes on one mbarrier
  AGENT_WGMMA,    // of one warpgroup
  AGENT_TENSOR,   // tcgen05 work of one warp, in one TensorRole
  AGENT_STREAM,   // the earlier launches
} AgentKind;

enum { AGENT_INDEX_BITS = 10, AGENT_BLOCK_SHIFT = 13 };

typedef uint64_t Agent;

static inline Agent make_agent(uint64_t block_serial, AgentKind kind, uint32_t index) {
  return block_serial << AGENT_BLOCK_SHIFT | (uint64_t)kind << AGENT_INDEX_BITS |
         index % (1U << AGENT_INDEX_BITS);
}

static inline uint64_t agent_block(Agent agent) { return agent >> AGENT_BLOCK_SHIFT; }
static inline AgentKind agent_kind(Agent agent) {
  return (AgentKind)(agent >> AGENT_INDEX_BITS & 7);
}

typedef struct Clock Clock;

// The ordinary writes that a proxy fence can cover: to the writer's own shared memory, to that of
// another block, and to global memory.
typedef enum FencedSpace { FENCED_SHARED, FENCED_REMOTE, FENCED_GLOBAL, FENCED_COUNT } FencedSpace;

enum { KNOWLEDGE_CLOCKS = 3 + FENCED_COUNT };

// What has happened before some point.
typedef union Knowledge {
  struct {
    Clock *seen;
    Clock *unscoped; // learnt through an mbarrier of too narrow a scope, which shows no writes
    Clock *tensor;   // what a tcgen05.fence::before_thread_sync has since covered
    Clock *fenced[FENCED_COUNT]; // what a proxy fence has since covered
  };
  Clock *clocks[KNOWLEDGE_CLOCKS];
} Knowledge;

static inline bool same_knowledge(const Knowledge *a, const Knowledge *b) {
  return memcmp(a, b, sizeof *a) == 0;
}

// The last step of some kind, since many threads in a row take the same one.
typedef struct ClockMemo {
  Clock *from, *result, *other;
  Agent agent;
  uint32_t epoch;
} ClockMemo;

enum { CLOCK_MEMOS = 8 };

typedef struct Clocks {
  Pool *pool;
  int height; // levels above the leaves
  ClockMemo joins[CLOCK_MEMOS], raise;
  unsigned next_join;
} Clocks;

void cute_clocks_init(Clocks *clocks, Pool *pool, uint64_t block_count);

uint32_t cute_clock_get(const Clocks *clocks, const Clock *clock, Agent agent);
// Each of these replaces the reference in `*clock`.
void cute_clock_assign(Clocks *clocks, Clock **clock, Clock *value);
void cute_clock_raise(Clocks *clocks, Clock **clock, Agent agent, uint32_t epoch);
void cute_clock_join(Clocks *clocks, Clock **clock, Clock *other);
void cute_clock_drop_block(Clocks *clocks, Clock **clock, uint64_t block_serial);
// The same, for a step that other holders of this clock are about to take too.
void cute_clock_raise_alike(Clocks *clocks, Clock **clock, Agent agent, uint32_t epoch);
void cute_clock_join_alike(Clocks *clocks, Clock **clock, Clock *other);

#endif
