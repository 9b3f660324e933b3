// The grouped GEMM operator for Hopper. docs/operators.md describes the arguments.
//
// A group's last tiles may be short, so blocks fall out of step. With the atomic scheduler, tiles
// that share their weights still start together, and find them in the L2 cache.
cute.import "lib/posted_tiles.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %row_ends = none, %k_ends = none,
                %activation = none, %tile = (128, 256, 64), %stages = 4, %cluster = (1, 2),
                %scheduler = @static_scheduler, %promote = false, %band = 16) {
  cute.assert(ne(is_none(%row_ends), is_none(%k_ends)), "give either 'row_ends' or 'k_ends'")
  %design = cute.make_struct(tile = %tile, stages = %stages, cluster = %cluster,
                             scheduler = %scheduler, promote = %promote, band = %band)
  cute.call @run_operator(@launch, %design, %a, %b, %d, %epilogue, %activation, %workspace, f32,
                          %row_ends, %k_ends)
}

cute.func private @launch(%design, %problem) {
  %mma = cute.call @make_tile_mma(%problem[a], %problem[b], %design[tile], %design[promote])
  %loop = cute.make_struct(multiply = @multiply, open = none, load = none,
                           promote = %design[promote], holds = not(%design[promote]))
  cute.call @launch_posted_tiles(%design, %problem, %mma, %loop)
}

cute.func private @multiply(%shared, %work, %at, %sums, %warp) {
  %mma = cute.let(%shared[mma])
  %plan = cute.make_struct(steps = %work[plan][steps], tiles = %work[plan][tiles],
                           promote = %shared[loop][promote])
  %next, %held = cute.call @take_steps(%plan, %shared[pipe], %at, %mma,
                                       partition_a(%mma, %shared[sa], %warp * 32),
                                       partition_b(%mma, %shared[sb], %warp * 32), %sums,
                                       %work[meanwhile])
  cute.return %next, %held
}
