// In host code: fits a problem of @run_operator to the main loop of tma_mainloop.mlir.
cute.import "operator.mlir"

// Returns the problem, the tile and the cluster as the MMAs see them, with operands that TMA can
// read. An MMA has 64 rows, but any multiple of 8 columns. For a tile whose rows are no multiple of
// 64, which suits a d of few rows, they are therefore those of the transposed product.
cute.func @fit_to_wgmma(%given, %tile, %cluster) {
  %turns = cute.ne(rem(%tile[0], 64), 0)
  %problem = cute.where(%turns, @transposed(%given), %given)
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

// Blocks that start together lie close, and there loads of the same lines merge. That gains most
// for the operand that few blocks read.
cute.func @short_side_first(%tiles, %band) {
  cute.return @make_tile_order(%tiles, %band,
                               across = and(lt(%tiles[1], %tiles[0]), le(%tiles[1], 8)))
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

// What to tell L2, for a `span` of d that a cluster covers: the operands that are read only `once`,
// for @load_steps, and how many steps to ask for `ahead`, for @prefetch_steps.
//
// Weights that meet few rows stream through, and would push out all that is worth keeping. Asking
// for them early keeps memory busy between two kernels. A prefetch takes TMA as long as a load, so
// for operands that many blocks read it only pays for one short step.
cute.func @plan_caching(%problem, %tile, %span, %ahead) {
  %once = cute.make_struct(a = @is_read_once(%problem[a], size<[1]>(%problem[d]), %span[1]),
                           b = @is_read_once(%problem[b], size<[0]>(%problem[d]), %span[0]))
  %line = cute.let(%tile[2] * bit_width(%problem[a]) / 8)
  %least = cute.where(le(%line, 128), 1, 0)
  cute.return make_struct(once = %once, ahead = make_struct(
      a = where(%once[a], ceil_div(%ahead, %tile[0] * %line), %least),
      b = where(%once[b], ceil_div(%ahead, %tile[1] * %line), %least)))
}

cute.func private @is_read_once(%t, %across, %span) {
  %once = cute.if gt(%span, 128) {
    cute.yield false
  } else {
    cute.yield and(le(%across, %span), or(eq(size<[2]>(%t), 1), ne(get_stride(%t)[2], 0)))
  }
  cute.return %once
}
