// Stream-K: clusters share the tiles that would leave a last wave partly empty, by dividing K.
//
// Those tiles come first, and the others follow in whole waves. Each shared tile has `parts`
// clusters of its own, whose spans of K are the same in every tile: they then read the same lines
// at the same time, as L2 needs. The clusters that are left over are helpers. They divide the
// tails of all the shared tiles evenly among them.
//
//              K ->
//     tile 0   | cluster 2   | cluster 5, the owner | helper 0 |
//     tile 1   | cluster 3   | cluster 6, the owner | 0  |  1  |
//     tile 2   | cluster 4   | cluster 7, the owner | helper 1 |
//
// All but the owner leave their sums in a slot of the workspace, and raise a flag. The owner adds
// them in a fixed order, so each run gives the same bits. It waits only for clusters that come
// before it in the grid, and those wait for none, so all need not be running at once.
cute.import "division.mlir"
cute.import "schedulers.mlir"

// In host code: a schedule as schedulers.mlir describes it, for tiles of `steps` steps along K and
// clusters of `blocks`. Its walk starts with @start_stream.
// `room` is (1, blocks, words) of i32: a slot for each block, with a word for each of the `sums` of
// its tile, and then 32 for flags.
cute.func @stream_k_schedule(%tiles, %resident, %room, %steps, %blocks, %sums) {
  cute.assert(not(is_none(%room)), "stream-K needs room in the workspace")
  cute.assert(and(ge(size<[1]>(%room), %blocks), ge(size<[2]>(%room), %sums + 32)),
              "stream-K needs at least {} slots of {} words, but its room has the shape {}", %blocks,
              %sums + 32, get_shape(%room))
  // In steps, how long a block takes to hand over its sums.
  %handover = cute.let(6)
  %wave = cute.min(%resident, size<[1]>(%room) / %blocks)
  %shared = cute.rem(%tiles, %wave)
  %count = cute.max(1, %shared)
  // An owner takes about two steps to add a part.
  %most = cute.convert(sqrt(convert(%steps, f32) / 2 + 0.25) + 0.5, i64)
  %parts = cute.min(%wave / %count, %most)
  %spare = cute.where(lt(%parts, %most), %wave - %parts * %count, 0)
  // Owners take more steps than the others, by the time that those need to hand over their sums.
  %even = cute.ceil_div(%steps * %count, %parts * %count + %spare)
  %left = cute.let(%steps - %handover - %parts * %even)
  %tail = cute.where(ge(%left, %handover), %left, 0)
  %length = cute.where(gt(%tail, 0), %even, ceil_div(max(1, %steps - %handover), %parts))
  %reach = cute.max(1, ceil_div(%shared * %tail, max(1, %spare)))
  %helpers = cute.ceil_div(%shared * %tail, %reach)
  %busy = cute.let(%helpers + %parts * %shared)
  cute.if gt(%busy, %shared) {
    cute.launch @lower_flags(%room) grid(1) block(256)
  }
  cute.return make_struct(
      tiles = %tiles, clusters = @narrow(where(lt(%tiles, %wave), %busy, %wave)), next = @next_of,
      shared = false, room = %room, steps = @narrow(%steps), sharing = @narrow(%shared),
      parts = @narrow(%parts), length = @narrow(%length), tail = @narrow(%tail),
      reach = @narrow(%reach), helpers = @narrow(%helpers), by_tiles = @make_divisor(%count),
      by_tail = @make_divisor(max(1, %tail)), by_reach = @make_divisor(%reach))
}

cute.kernel @lower_flags(%room) {
  cute.grid_release
  cute.grid_wait
  cute.for %slot = thread_idx() / 16 to size<[1]>(%room) step 16 {
    cute.store(%room, (0, %slot, size<[2]>(%room) - 32 + rem(thread_idx(), 16)), 0)
  }
}

// The walk that @start_walk gave, at this cluster's first tile.
cute.func @start_stream(%walk) {
  cute.return update_struct(%walk, tile = @narrow(@tile_of(%walk[schedule], %walk, 0)))
}

cute.func private @next_of(%s, %walk) {
  cute.return @tile_of(%s, %walk, %walk[round] + 1)
}

cute.func private @tile_of(%s, %walk, %round) {
  %job = cute.call @job_of(%s, %walk)
  cute.return where(lt(%round, %job[count]), %job[tile] + %round,
                    %s[sharing] + %job[cluster] + (%round - %job[count]) * %s[clusters])
}

// This cluster works on `count` shared tiles from `tile` on. A helper has the steps `from` to `to`
// of all tails in a row, and any other has one `part`.
cute.func private @job_of(%s, %walk) {
  %cluster = cute.let(@narrow(block_idx()) / %walk[blocks])
  %helps = cute.lt(%cluster, %s[helpers])
  %part, %own = cute.call @divmod(max(0, %cluster - %s[helpers]), %s[by_tiles])
  %from = cute.let(where(%helps, %cluster, 0) * %s[reach])
  %to = cute.min(%from + %s[reach], %s[sharing] * %s[tail])
  %first = cute.call @quotient(%from, %s[by_tail])
  %last = cute.call @quotient(max(0, %to - 1), %s[by_tail])
  %has_part = cute.lt(%cluster, %s[helpers] + %s[parts] * %s[sharing])
  cute.return make_struct(cluster = %cluster, helps = %helps, part = @narrow(%part), from = %from,
                          to = %to, tile = where(%helps, %first, @narrow(%own)),
                          count = where(%helps, %last - %first + 1, where(%has_part, 1, 0)))
}

cute.func private @quotient(%number, %by) {
  %quotient, %remainder = cute.call @divmod(%number, %by)
  cute.return @narrow(%quotient)
}

// What this cluster computes of the walk's tile: `steps` steps from `first`. If it `owns` the tile,
// it calls @gather_sums and stores the result; and else it calls @hand_over_sums.
cute.func @stream_span(%walk) {
  %s = cute.let(%walk[schedule])
  %job = cute.call @job_of(%s, %walk)
  %is_whole = cute.ge(%walk[tile], %s[sharing])
  %tail_start = cute.let(%s[steps] - %s[tail])
  %before = cute.let(min(%walk[tile], %s[sharing]) * %s[tail])
  %is_last = cute.and(not(%job[helps]), eq(%job[part], %s[parts] - 1))
  %first = cute.where(%job[helps], %tail_start + max(0, %job[from] - %before),
                      %job[part] * %s[length])
  %end = cute.where(%job[helps], %tail_start + min(%s[tail], %job[to] - %before),
                    where(%is_last, %tail_start, %first + %s[length]))
  cute.return make_struct(first = where(%is_whole, 0, %first),
                          steps = where(%is_whole, %s[steps], %end - %first),
                          owns = or(%is_whole, %is_last))
}

// ---- Sums, which each warp hands over or gathers for itself

// Leaves the sums of warp number `warp` for the owner of the walk's tile.
cute.func @hand_over_sums(%walk, %sums, %warp) {
  %job = cute.call @job_of(%walk[schedule], %walk)
  %source = cute.where(%job[helps], %walk[schedule][parts] - 1 + %job[cluster], %job[part])
  %values, %flag = cute.call @slot_of(%walk, %source, %sums, %warp)
  cute.copy(%sums, %values)
  cute.sync_warp
  cute.if eq(lane_idx(), 0) {
    cute.atomic_store(%flag, 0, 1)
  }
}

// For the owner: waits for the other parts of the walk's tile, if it has any, and adds them.
cute.func @gather_sums(%walk, %sums, %warp) {
  %s = cute.let(%walk[schedule])
  cute.if lt(%walk[tile], %s[sharing]) {
    %before = cute.let(%walk[tile] * %s[tail])
    %first_helper = cute.call @quotient(%before, %s[by_reach])
    %last_helper = cute.call @quotient(max(0, %before + %s[tail] - 1), %s[by_reach])
    %helpers = cute.where(gt(%s[tail], 0), %last_helper - %first_helper + 1, 0)
    cute.for %i = 0 to %s[parts] - 1 + %helpers {
      %values, %flag = cute.call @slot_of(
          %walk, where(lt(%i, %s[parts] - 1), %i, %i + %first_helper), %sums, %warp)
      cute.while {
        cute.yield ne(atomic_load(%flag), 1)
      } do {
      }
      %part = cute.make_fragment_like(%sums)
      cute.copy(%values, %part)
      cute.copy(%sums + %part, %sums)
    } {no_unroll}
  }
}

// A thread's sums in a slot, and its warp's flag. The sources are the parts but the last, and then
// the helpers. Each next tail is that of another tile or another helper, so their sum numbers it.
cute.func private @slot_of(%walk, %source, %sums, %warp) {
  %s = cute.let(%walk[schedule])
  %part = cute.min(%source, %s[parts] - 1)
  %index = cute.let(%part * %s[sharing] + %source - %part + %walk[tile])
  %slot = cute.let(%s[room][0, %index * %walk[blocks] + rem(block_idx(), %walk[blocks]), _])
  %words = cute.let(get_iterator(%slot) + (%warp * size(%sums) * 32 + lane_idx() * 4))
  cute.return recast(make_tensor(%words, ((4, size(%sums) / 4):(1, 128))), element_type(%sums)),
              get_iterator(%slot) + (size(%slot) - 32 + %warp)
}
