// The trie of a vector clock. A node with one reference is changed in place; others are copied.
#include "sim/check/clock.h"

#include <string.h>

enum { LEAF_BITS = 5, LEAF_SIZE = 1 << LEAF_BITS, FAN_BITS = 4, FAN = 1 << FAN_BITS };

struct Clock {
  size_t references;
  union {
    uint32_t epochs[LEAF_SIZE];
    Clock *children[FAN];
  };
};

void cute_clocks_init(Clocks *clocks, Pool *pool, uint64_t block_count) {
  *clocks = (Clocks){.pool = pool};
  uint64_t last = (block_count << AGENT_BLOCK_SHIFT) - 1;
  for (last >>= LEAF_BITS; last; last >>= FAN_BITS)
    clocks->height++;
}

static size_t branch(Agent agent, int height) {
  return agent >> (LEAF_BITS + (height - 1) * FAN_BITS) & (FAN - 1);
}

uint32_t cute_clock_get(const Clocks *clocks, const Clock *clock, Agent agent) {
  for (int height = clocks->height; clock && height > 0; height--)
    clock = clock->children[branch(agent, height)];
  return clock ? clock->epochs[agent % LEAF_SIZE] : 0;
}

static Clock *retain(Clock *node) {
  if (node)
    node->references++;
  return node;
}

static void release(Clocks *clocks, Clock *node, int height) {
  if (!node || --node->references)
    return;
  for (int i = 0; height > 0 && i < FAN; i++)
    if (node->children[i])
      release(clocks, node->children[i], height - 1);
  cute_pool_give(clocks->pool, node, sizeof *node);
}

void cute_clock_assign(Clocks *clocks, Clock **clock, Clock *value) {
  Clock *old = *clock;
  *clock = retain(value);
  release(clocks, old, clocks->height);
}

static Clock *make_own(Clocks *clocks, Clock **node, int height) {
  Clock *old = *node;
  if (old && old->references == 1)
    return old;
  Clock *copy = cute_pool_take(clocks->pool, sizeof *copy);
  if (old) {
    old->references--;
    *copy = *old;
    for (int i = 0; height > 0 && i < FAN; i++)
      retain(copy->children[i]);
  }
  copy->references = 1;
  return *node = copy;
}

void cute_clock_raise(Clocks *clocks, Clock **clock, Agent agent, uint32_t epoch) {
  if (cute_clock_get(clocks, *clock, agent) >= epoch)
    return;
  for (int height = clocks->height; height > 0; height--)
    clock = &make_own(clocks, clock, height)->children[branch(agent, height)];
  make_own(clocks, clock, 0)->epochs[agent % LEAF_SIZE] = epoch;
}

void cute_clock_drop_block(Clocks *clocks, Clock **clock, uint64_t block_serial) {
  enum { BLOCK_HEIGHT = (AGENT_BLOCK_SHIFT - LEAF_BITS) / FAN_BITS };
  _Static_assert(LEAF_BITS + BLOCK_HEIGHT * FAN_BITS == AGENT_BLOCK_SHIFT, "a block is a subtree");
  for (int height = clocks->height; *clock && height > BLOCK_HEIGHT; height--)
    clock = &make_own(clocks, clock, height)
                 ->children[branch(block_serial << AGENT_BLOCK_SHIFT, height)];
  release(clocks, *clock, BLOCK_HEIGHT);
  *clock = NULL;
}

// A new reference to the join, which is `b` or `a` itself where it can be.
static Clock *joined(Clocks *clocks, Clock *a, Clock *b, int height) {
  if (!a || !b || a == b)
    return retain(a ? a : b);
  Clock result = {.references = 1};
  if (height == 0)
    for (int i = 0; i < LEAF_SIZE; i++)
      result.epochs[i] = a->epochs[i] > b->epochs[i] ? a->epochs[i] : b->epochs[i];
  else
    for (int i = 0; i < FAN; i++)
      if (a->children[i] || b->children[i])
        result.children[i] = joined(clocks, a->children[i], b->children[i], height - 1);
  Clock *same = memcmp(result.epochs, b->epochs, sizeof result.epochs) == 0   ? b
                : memcmp(result.epochs, a->epochs, sizeof result.epochs) == 0 ? a
                                                                              : NULL;
  if (!same)
    return memcpy(cute_pool_take(clocks->pool, sizeof result), &result, sizeof result);
  for (int i = 0; height > 0 && i < FAN; i++)
    if (result.children[i])
      result.children[i]->references--;
  return retain(same);
}

void cute_clock_join(Clocks *clocks, Clock **clock, Clock *other) {
  if (!other || other == *clock)
    return;
  Clock *old = *clock;
  *clock = joined(clocks, old, other, clocks->height);
  release(clocks, old, clocks->height);
}

void cute_clock_raise_alike(Clocks *clocks, Clock **clock, Agent agent, uint32_t epoch) {
  ClockMemo *memo = &clocks->raise;
  if (memo->from != *clock || memo->agent != agent || memo->epoch != epoch) {
    cute_clock_assign(clocks, &memo->from, *clock);
    cute_clock_assign(clocks, &memo->result, *clock);
    cute_clock_raise(clocks, &memo->result, agent, epoch);
    memo->agent = agent;
    memo->epoch = epoch;
  }
  cute_clock_assign(clocks, clock, memo->result);
}

void cute_clock_join_alike(Clocks *clocks, Clock **clock, Clock *other) {
  if (!other || other == *clock)
    return;
  ClockMemo *memo = clocks->joins;
  while (memo < clocks->joins + CLOCK_MEMOS && (memo->from != *clock || memo->other != other))
    memo++;
  if (memo == clocks->joins + CLOCK_MEMOS) {
    memo = &clocks->joins[clocks->next_join++ % CLOCK_MEMOS];
    cute_clock_assign(clocks, &memo->from, *clock);
    cute_clock_assign(clocks, &memo->other, other);
    cute_clock_assign(clocks, &memo->result, *clock);
    cute_clock_join(clocks, &memo->result, other);
  }
  cute_clock_assign(clocks, clock, memo->result);
}
