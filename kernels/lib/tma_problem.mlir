// In host code: fits a problem of @run_operator to the main loop of tma_mainloop.mlir.
cute.import "operator.mlir"
cute.import "tma_mainloop.mlir"

// Returns the problem, the tile and the cluster as the MMAs see them, with operands that TMA can
// read. An MMA has 64 rows, but any multiple of 8 columns. For a tile whose rows are no multiple of
// 64, which suits a d of few rows, they are therefore those of the transposed product. So
// they are if that makes A of an operand that @needs_registers.
cute.func @fit_to_wgmma(%given, %tile, %cluster) {
  %is_turned = cute.call @needs_registers(%given[a])
  %turns = cute.or(ne(rem(%tile[0], 64), 0), %is_turned, @needs_registers(%given[b]))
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
// multicast, since only such loads merge. `band` is none, or how many blocks a band is wide.
cute.func @plan_order(%tiles, %span, %cluster, %band = none) {
  %across = cute.if eq(%cluster[0], %cluster[1]) {
    cute.yield and(lt(%tiles[1], %tiles[0]), le(%tiles[1], 8))
  } else {
    cute.yield gt(%cluster[0], %cluster[1])
  }
  %width = cute.if is_none(%band) {
    %extent = cute.where(%across, %tiles[1], %tiles[0])
    %side = cute.sqrt(convert(sm_count() / size(%cluster) * size(%span), f32))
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

// What to tell L2, for a `span` of d that a cluster covers. Each field is a struct for `a` and `b`:
//
//   once   for @load_steps. Weights that meet few rows stream through, and would push out all that
//          is worth keeping.
//   ahead  for @prefetch_steps. Asking for such weights early keeps memory busy between two
//          kernels. A prefetch takes TMA as long as a load, so for an operand that many blocks
//          read it only pays for one short step.
//   pairs  for @make_tile_load. Memory is faster with runs of two lines, and the next step needs
//          the second, unless L2 has dropped it by then.
cute.func @plan_caching(%problem, %tile, %span) {
  %a = cute.call @cache_operand(%problem[a], %tile[0], %tile[2], size<[1]>(%problem[d]), %span[1])
  %b = cute.call @cache_operand(%problem[b], %tile[1], %tile[2], size<[0]>(%problem[d]), %span[0])
  cute.return make_struct(once = make_struct(a = %a[once], b = %b[once]),
                          ahead = make_struct(a = %a[ahead], b = %b[ahead]),
                          pairs = make_struct(a = %a[pairs], b = %b[pairs]))
}

// `across` and `span` are along the other side of d.
cute.func private @cache_operand(%t, %rows, %columns, %across, %span) {
  %line = cute.let(%columns * bit_width(%t) / 8)
  %may_stream = cute.le(%span, 128)
  %once = cute.if %may_stream {
    cute.yield and(le(%across, %span), or(eq(size<[2]>(%t), 1), ne(get_stride(%t)[2], 0)))
  } else {
    cute.yield false
  }
  cute.return make_struct(
      once = %once,
      ahead = where(%once, ceil_div(49152, %rows * %line), where(le(%line, 128), 1, 0)),
      pairs = and(le(%line, 128), not(or(%may_stream, @is_column_major(%t)))))
}
