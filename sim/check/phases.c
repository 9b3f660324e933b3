// Finds barriers whose phases could go otherwise than they did in this run.
//
// A wait for an mbarrier names its phase by one bit, so the next phase must not be able to end
// before the wait has. A named barrier takes whichever warps come first, so each arrival must come
// after all those of the round before. Both are questions of order in time, not of what a thread
// sees, and the lanes of a warp count as moving together.
#include "sim/check/check.h"

// Where some lanes of a warp stood at one point.
typedef struct WarpMoment {
  uint32_t lanes; // a mask; 0 if there is no such point
  uint32_t epochs[WARP_SIZE];
  uint32_t wgmma_group; // the next one, which its whole warpgroup must issue
  int site;
  bool waited;
  uint64_t time;
} WarpMoment;

static void mark(WarpMoment *moment, const Thread *thread) {
  moment->lanes |= 1U << lane_of(thread);
  moment->epochs[lane_of(thread)] = thread->order->epoch;
  moment->wgmma_group = (thread->async ? thread->async->wgmma_groups : 0) + 1;
  moment->site = thread->site;
  moment->time = thread->machine->checker->time;
}

// Relaxed accesses hand on no knowledge, but they can hold a thread back. So a warp that has
// signalled since is taken to come before a thread that has polled since.
static bool precedes(const WarpMoment *moment, const Warp *warp, const Clock *clock,
                     uint64_t last_poll) {
  const Thread *lanes = warp->lanes;
  const Clocks *clocks = &lanes->machine->checker->clocks;
  if (warp->last_signal > moment->time && last_poll > moment->time)
    return true;
  FOR_EACH_BIT (lane, moment->lanes)
    if (cute_clock_get(clocks, clock, agent_of(&lanes[lane], AGENT_THREAD)) >= moment->epochs[lane])
      return true;
  return cute_clock_get(clocks, clock, warpgroup_agent(lanes)) >= moment->wgmma_group;
}

static WarpMoment *take_moments(Machine *machine, WarpMoment **moments) {
  if (!*moments)
    *moments = TAKE(machine, WarpMoment, machine->block_warps);
  return *moments;
}

static void give_moments(Machine *machine, WarpMoment **moments) {
  cute_pool_give(&machine->pool, *moments, machine->block_warps * sizeof **moments);
  *moments = NULL;
}

static const Thread *first_lane(const Warp *warp, const WarpMoment *moment) {
  return &warp->lanes[__builtin_ctz(moment->lanes)];
}

// ---- mbarriers

void cute_phase_wait(PhaseOrder *phase, Thread *thread) {
  mark(&take_moments(thread->machine, &phase->waits)[thread->index / WARP_SIZE], thread);
}

void cute_phase_contribute(PhaseOrder *phase, Thread *thread) {
  Clocks *clocks = &thread->machine->checker->clocks;
  const ThreadOrder *order = thread->order;
  cute_clock_join(clocks, &phase->causes, order->known.seen);
  cute_clock_join(clocks, &phase->causes, order->known.unscoped);
  cute_clock_raise(clocks, &phase->causes, agent_of(thread, AGENT_THREAD), order->epoch);
  phase->last_poll = order->last_poll > phase->last_poll ? order->last_poll : phase->last_poll;
  phase->site = thread->site;
  phase->contributor = thread;
}

void cute_phase_forget(PhaseOrder *phase, Machine *machine) {
  give_moments(machine, &phase->waits);
  cute_clock_assign(&machine->checker->clocks, &phase->causes, NULL);
  *phase = (PhaseOrder){0};
}

void cute_phase_complete(PhaseOrder *phase, Block *block, uint32_t address) {
  Machine *machine = block->machine;
  for (uint32_t index = 0; phase->waits && index < machine->block_warps; index++) {
    const WarpMoment *wait = &phase->waits[index];
    const Warp *warp = &block->warps[index];
    if (!wait->lanes || precedes(wait, warp, phase->causes, phase->last_poll) ||
        !cute_report_is_new(machine, "lapped", wait->site, phase->site))
      continue;
    cute_report_error(
        machine, wait->site,
        "deadlock: the mbarrier at shared address %u can be lapped: nothing keeps its "
        "next phase from ending before %s has waited here, and the parity then "
        "names a phase yet to come",
        address, cute_name_thread(first_lane(warp, wait)).text);
    cute_report_note(machine, phase->site, "%s ends the next phase here",
                     cute_name_thread(phase->contributor).text);
  }
  cute_phase_forget(phase, machine);
}

// ---- Named barriers

static bool warp_follows(const Thread *lanes, uint32_t mask, const WarpMoment *moment,
                         const Warp *other) {
  const ThreadOrder *before = NULL;
  FOR_EACH_BIT (lane, mask) {
    const ThreadOrder *order = lanes[lane].order;
    if (before && same_knowledge(&before->known, &order->known) &&
        before->last_poll >= order->last_poll)
      continue;
    if (precedes(moment, other, order->known.seen, order->last_poll) ||
        precedes(moment, other, order->known.unscoped, 0))
      return true;
    before = order;
  }
  return false;
}

static void report_pairing(const Thread *thread, uint32_t id, const Warp *other,
                           const WarpMoment *moment) {
  Machine *machine = thread->machine;
  if (!cute_report_is_new(machine, "pairing", thread->site, moment->site))
    return;
  cute_report_error(machine, thread->site,
                    "race: the arrivals at barrier %u can pair up differently: nothing keeps %s "
                    "from arriving here before the barrier's last round is complete",
                    id, cute_name_thread(thread).text);
  cute_report_note(machine, moment->site, "%s arrives here in that round",
                   cute_name_thread(first_lane(other, moment)).text);
}

void cute_round_arrive(BarrierRounds *rounds, Thread *lanes, uint32_t mask, bool waits) {
  Block *block = lanes->block;
  uint32_t own = lanes->index / WARP_SIZE, count = lanes->machine->block_warps;
  for (uint32_t other = 0; rounds->last && !rounds->last[own].waited && other < count; other++) {
    const WarpMoment *moment = &rounds->last[other];
    if (other != own && moment->lanes && !warp_follows(lanes, mask, moment, &block->warps[other])) {
      report_pairing(&lanes[__builtin_ctz(mask)], (uint32_t)(rounds - block->rounds),
                     &block->warps[other], moment);
      break;
    }
  }
  WarpMoment *moment = &take_moments(lanes->machine, &rounds->current)[own];
  moment->waited = waits;
  FOR_EACH_BIT (lane, mask)
    mark(moment, &lanes[lane]);
}

void cute_round_complete(BarrierRounds *rounds, Machine *machine) {
  give_moments(machine, &rounds->last);
  *rounds = (BarrierRounds){.last = rounds->current};
}

void cute_round_forget(BarrierRounds *rounds, Machine *machine) {
  give_moments(machine, &rounds->last);
  give_moments(machine, &rounds->current);
}
