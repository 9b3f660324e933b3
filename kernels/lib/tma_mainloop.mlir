// The two sides of a Hopper GEMM's loop along K: TMA fills a ring of stages, and wgmma empties it.
//
// A plan is a struct of `tile` (M, N, K), `stages`, `cluster` (M, N), `tiles` (those of a cluster,
// along M, N and the batch), their `order` (see @make_tile_order) and `steps` (tiles along K).
cute.import "matmul.mlir"
cute.import "pipeline.mlir"

// An operand's stages, and the atom that loads one of `parts` bands of a stage.
cute.func @make_tile_load(%t, %rows, %columns, %stages, %parts) {
  %layout = cute.call @staged_layout(element_type(%t), %rows, %columns, %stages,
                                     @is_column_major(%t), %parts)
  %part = cute.let((%rows / %parts, %columns))
  cute.return make_struct(atom = make_tma_atom(%t, %layout, %part), layout = %layout, part = %part)
}

// This block's place in its cluster.
cute.func private @place(%plan) {
  cute.return idx2crd(rem(block_idx(), size(%plan[cluster])), %plan[cluster])
}

// Where this block's part of the cluster's tile `index` starts in d.
cute.func @tile_origin(%plan, %index) {
  %tile = cute.call @tile_coordinate(%index, %plan[order])
  %place = cute.call @place(%plan)
  cute.return ((%tile[0] * %plan[cluster][0] + %place[0]) * %plan[tile][0],
               (%tile[1] * %plan[cluster][1] + %place[1]) * %plan[tile][1], %tile[2])
}

// Loads band `part` of a stage for the `count` blocks whose ranks go from `first` by `step`.
cute.func private @load_part(%load, %stage, %origin, %full, %part, %count, %first, %step) {
  %blocks = cute.static_for %i = 0 to %count carry(%mask = 0) {
    cute.yield or(%mask, shl(1, %first + %i * %step))
  }
  cute.tma_load(%load[atom], tuple_add(%origin, (%part * %load[part][0],)),
                local_tile(%stage, %load[part], (%part, 0)), %full,
                multicast = where(gt(%count, 1), %blocks, none))
}

// For one thread: loads the operands of the tile of d at `origin`, and returns the next stage.
cute.func @load_steps(%plan, %pipe, %start, %a, %sa, %b, %sb, %origin, %first_step = 0) {
  %cluster = cute.let(%plan[cluster])
  %place = cute.call @place(%plan)
  %bytes = cute.let(%a[atom][bytes] * %cluster[1] + %b[atom][bytes] * %cluster[0])
  %next = cute.for %step = 0 to @narrow(%plan[steps]) carry(%at = %start) {
    %k = cute.let((%first_step + %step) * %plan[tile][2])
    %full = cute.call @acquire(%pipe, %at, %bytes)
    cute.call @load_part(%a, %sa[_, _, %at[stage]], (%origin[0], %k, %origin[2]), %full,
                         %place[1], %cluster[1], %place[0], %cluster[0])
    cute.call @load_part(%b, %sb[_, _, %at[stage]], (%origin[1], %k, %origin[2]), %full,
                         %place[0], %cluster[0], %place[1] * %cluster[0], 1)
    cute.yield @advance(%pipe, %at)
  }
  cute.return %next
}

// For whole warpgroups: sets `sums` to a tile's product. It returns the next stage and the last
// one, which the caller releases once it has waited for the MMAs.
cute.func @multiply_steps(%plan, %pipe, %start, %mma, %ta, %tb, %sums) {
  // One group of MMAs stays in flight, so a stage is released one step late. There is always a
  // step, and saying so keeps ptxas from serialising the MMAs, as a peeled first step would.
  %next, %last = cute.for %step = 0 to max(1, @narrow(%plan[steps]))
      carry(%at = %start, %before = %start) {
    cute.call @wait(%pipe, %at)
    cute.wgmma_fence(%sums)
    cute.gemm(%mma, %ta[_, _, _, %at[stage]], %tb[_, _, _, %at[stage]], %sums,
              accumulate = gt(%step, 0))
    cute.wgmma_commit
    cute.wgmma_wait(1)
    cute.if gt(%step, 0) {
      cute.call @release(%pipe, %before)
    }
    cute.yield @advance(%pipe, %at), %at
  } {no_unroll}
  cute.return %next, %last
}
