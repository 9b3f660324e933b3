// Keeps the blocks of a kernel within a few rounds of each other, if all have equal shares of work.
//
// When memory is saturated, some multiprocessors get twice the bandwidth of others. They would
// finish early, and leave too few to keep memory busy. So a block does not begin a round until all
// have begun the one `lead` before. This orders no accesses, and a block that waits in vain, as
// for one that has no multiprocessor yet, stops waiting for good.

// `counters` is a vector of global scratch memory, with `lead` elements of 32 bits and any
// contents. In each of the `members`, the first `lead` lanes of one warp `take_part`, during so
// many `rounds`.
cute.func @open_pace(%counters, %lead, %members, %rounds, %take_part) {
  %pace = cute.make_struct(
      counters = %counters, lead = %lead, members = convert(%members, i32),
      rounds = where(%take_part, %rounds, 0), due = broadcast(convert(0, i32), 1),
      seen = broadcast(convert(0, i32), 1))
  cute.if gt(%pace[rounds], 0) {
    cute.fill(%pace[due], @read_counter(%pace))
  }
  cute.return %pace
}

// Begins a round, counted from 0. The block's other threads are held up by its next barrier.
//
// Each lane has a counter, and they take turns. No lane arrives before it has waited, so early
// arrivals cannot stand in for late ones. None arrives in round 0, while others may still read what
// the counters start from. A counter is read a round ahead, so the slowest block never waits for
// it, unless it soon uses an earlier load that ptxas tracks with the same scoreboard.
cute.func @keep_pace(%pace, %round) {
  cute.if and(gt(%round, 0), lt(%round, %pace[rounds])) {
    cute.if eq(lane_idx(), rem(%round, %pace[lead])) {
      cute.if and(gt(%round, %pace[lead]), lt(%pace[seen][0] - %pace[due][0], 0)) {
        cute.call @wait_until_due(%pace)
      }
      cute.ptx("red.relaxed.gpu.global.add.u32 [$0], 1;", @own_counter(%pace))
      cute.fill(%pace[due], %pace[due][0] + %pace[members])
    }
    cute.fill(%pace[seen], @read_counter(%pace))
  }
}

cute.func private @wait_until_due(%pace) {
  %patience = cute.let(32)
  %tries = cute.while carry(%so_far = convert(0, i32)) {
    cute.yield and(lt(%so_far, %patience), lt(@read_counter(%pace) - %pace[due][0], 0))
  } do {
    cute.yield %so_far + 1
  }
  cute.if eq(%tries, %patience) {
    cute.fill(%pace[due], %pace[due][0] - shl(1, 30))
  }
}

cute.func private @read_counter(%pace) {
  cute.return atomic_load(@own_counter(%pace), order = relaxed)
}

cute.func private @own_counter(%pace) {
  cute.return recast(get_iterator(domain_offset(%pace[counters], lane_idx())), i32)
}
