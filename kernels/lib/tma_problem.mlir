// In host code: fits a problem of @run_operator to the main loop of tma_mainloop.mlir.
cute.import "operator.mlir"
cute.import "tma_mainloop.mlir"

// Returns the problem, the tile and the cluster as the MMAs see them, with operands that TMA can
// read. An MMA has 64 rows, but any multiple of 8 columns. For a tile of which only the columns are
// a multiple of 64, which suits a d of few rows, they are therefore those of the transposed
// product. So they are if that makes A of an operand that @needs_registers.
cute.func @fit_to_wgmma(%given, %tile, %cluster) {
  %is_turned = cute.call @needs_registers(%given[a])
  %turns = cute.or(and(ne(rem(%tile[0], 64), 0), eq(rem(%tile[1], 64), 0)), %is_turned,
                   @needs_registers(%given[b]))
  %problem = cute.where(and(%turns, not(%is_turned)), @transposed(%given), %given)
  cute.return update_struct(
                  %problem, a = @describable(@with_aligned_lines(%problem[a], "a"), %problem[d]),
                  b = @describable(@with_aligned_lines(%problem[b], "b"), %problem[d])),
              permute(%tile, where(%turns, (1, 0, 2), (0, 1, 2))),
              permute(%cluster, where(%turns, (1, 0), (0, 1)))
}

// A tensor map cannot be empty. For a K of 0 this gives one element near `other`, which is never
// read: the only step then starts past the end, where TMA gives zeros.
cute.func private @describable(%t, %other) {
  %empty = cute.eq(size<[1]>(%t), 0)
  %address = cute.where(%empty, ptr_to_int(get_iterator(%other)) / 16 * 16,
                        ptr_to_int(get_iterator(%t)))
  cute.return make_tensor(int_to_ptr(%address, element_type(%t), space(%t), 16),
                          ((size<[0]>(%t), max(1, size<[1]>(%t)), size<[2]>(%t)):get_stride(%t)))
}

// How many steps a tile's first one lies from the start of K: see @describable.
cute.func @skipped_steps(%given) {
  cute.return convert(eq(size<[1]>(%given[a]), 0), i32)
}

// An order for `tiles`, each the `span` of a `cluster`, whose waves are about square, so that they
// read the least from memory. Clusters that start together follow the operand that they do not
// multicast, since only such loads merge. `band` is none, or how many blocks a band is wide. A
// block has as many tiles in a wave as it has `teams`.
cute.func @plan_order(%tiles, %span, %cluster, %band = none, %teams = 1) {
  %across = cute.if eq(%cluster[0], %cluster[1]) {
    cute.yield and(lt(%tiles[1], %tiles[0]), le(%tiles[1], 8))
  } else {
    cute.yield gt(%cluster[0], %cluster[1])
  }
  %width = cute.if is_none(%band) {
    %extent = cute.where(%across, %tiles[1], %tiles[0])
    %side = cute.sqrt(convert(sm_count() / size(%cluster) * %teams * size(%span), f32))
    %bands = cute.let(convert(%extent * where(%across, %span[1], %span[0]), f32) / %side)
    cute.yield ceil_div(%extent, max(1, convert(%bands + 0.5, i32)))
  } else {
    cute.yield ceil_div(%band, where(%across, %cluster[1], %cluster[0]))
  }
  cute.return @make_tile_order(%tiles, %width, %across, snakes = true)
}

// TMA is several times slower on rows past the end than on real ones. So the last tile moves back,
// by whole pieces of `unit`, and leaves those pieces for its neighbour to store.
cute.func @last_start(%extent, %tile, %unit) {
  cute.return ceil_div(max(0, %extent - %tile), %unit) * %unit
}

// In the kernel: where a tile really starts. The plan's `last` holds @last_start along M and N.
cute.func @moved_back(%plan, %own) {
  cute.return (min(%own[0], %plan[last][0]), min(%own[1], %plan[last][1]), %own[2])
}

// What to tell L2, for a `span` of d that a cluster covers, in as many `parts` of K:
//
//   streams  whether weights meet so few rows that memory sets the pace
//   ahead    for @prefetch_steps. It keeps memory busy between two kernels, and for no longer, as
//            the first loads wait behind it.
//   lead     for @release_step
//   once     for @load_steps, by operand. Weights that one cluster reads would push out all that is
//            worth keeping, and with it results that must then be written to memory.
//   pairs    for @make_tile_load, by operand. The stages of a small tile cover little of memory's
//            latency, so a miss also fetches the line of the next step.
cute.func @plan_caching(%problem, %tile, %span, %parts = 1) {
  %a = cute.call @cache_operand(%problem[a], %problem[d], %tile, %span, 0, %parts)
  %b = cute.call @cache_operand(%problem[b], %problem[d], %tile, %span, 1, %parts)
  %streams = cute.or(%a[streams], %b[streams])
  %line = cute.let(%tile[2] * bit_width(%problem[a]) / 8)
  %most = cute.ceil_div(98304, max(%tile[0], %tile[1]) * %line)
  %bytes = cute.where(%streams, 4500000, 1200000)
  %ahead = cute.min(%most, ceil_div(%bytes, max(1, %a[rows] + %b[rows]) * %line))
  cute.return make_struct(streams = %streams, ahead = @narrow(%ahead), lead = %most / 2,
                          once = make_struct(a = %a[once], b = %b[once]),
                          pairs = make_struct(a = %a[pairs], b = %b[pairs]))
}

// For the operand along that `side` of d. Its `rows` are about those that the first wave reads.
cute.func private @cache_operand(%t, %d, %tile, %span, %side, %parts) {
  %tiles = cute.call @count_tiles(%d, %span)
  %is_own = cute.or(eq(size<[2]>(%t), 1), ne(get_stride(%t)[2], 0))
  %has_one_reader = cute.and(%is_own, eq(%tiles[1 - %side], 1))
  %may_stream = cute.le(%span[1 - %side], 128)
  %streams = cute.if %may_stream {
    cute.yield %has_one_reader
  } else {
    cute.yield false
  }
  %area = cute.let(%tile[0] * %tile[1])
  %wave = cute.let(sm_count() / (size(%span) / %area))
  %clusters = cute.min(%tiles[%side] * %tiles[2] * %parts,
                       max(8, %wave / max(1, %tiles[1 - %side])))
  cute.return make_struct(
      streams = %streams, rows = %clusters * %span[%side],
      once = or(%streams, and(%has_one_reader, ge(size<[0]>(%t), 4 * get_shape(%d)[1 - %side]))),
      pairs = and(lt(%area, 16384), le(%span[%side], 128), le(%tile[2] * bit_width(%t), 1024),
                  not(or(%may_stream, @is_column_major(%t)))))
}

// For @load_steps, in a block's last tile. If weights stream, the next kernel starts only so early
// that its prefetch fills the gap between the two, and else at once: this is then -1.
cute.func @release_step(%caching, %steps) {
  cute.return where(%caching[streams], @narrow(max(0, %steps - 1 - %caching[lead])), -1)
}
