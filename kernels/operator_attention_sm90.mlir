// The forward pass of the attention operator on Hopper. The operator checks the operands, and
// docs/attention.md describes them. D is static.
cute.import "lib/attention_wgmma.mlir"

// `options` is as @attention_options makes it, and `score` a hook. `tile` is (queries, keys).
// A bias needs the `workspace` of @list_blocks.
cute.func @attention(%q, %k, %v, %o, %options, %lse = none, %workspace = none, %score = none,
                     %tile = (128, 128), %stages = 2, %cluster = 1, %slack = 8) {
  %mq = cute.call @heads_last(%q, "q", %q)
  %mk = cute.call @heads_last(%k, "k", %q)
  %problem = cute.call @attention_problem(%mq, %mk, %options, %score)
  cute.assert(or(not(%problem[paged]), and(is_none(%problem[left]), eq(%cluster, 1))),
              "this kernel reads pages only from the first on, and without a cluster")
  cute.assert(or(%problem[paged], is_none(%options[lengths])),
              "this kernel takes 'lengths' only with pages")
  cute.if and(gt(size(%q), 0), gt(%problem[sequences], 0)) {
    cute.call @launch_wgmma_attention(
        %problem, %mq, %mk, @heads_last(%v, "v", %q), @heads_last(%o, "o", %q), %lse,
        ceil_div(size<[3]>(%q), 32) * 32,
        make_struct(tile = %tile, stages = %stages, cluster = %cluster, slack = %slack), %workspace)
  }
}
