// Stores into the shared memory of another block of the cluster, from sm_90 on.

// Stores a fragment of one or four `words` of 32 bits at `to` in the block of that rank, whose
// `barrier` counts the bytes. An ordinary store would need a fence, which waits for the thread's
// other writes too.
cute.func @send_words(%words, %to, %barrier, %rank) {
  %map = cute.let("mapa.shared::cluster.u32 $0, $1, $2;")
  %their_place = cute.let(ptx<{pure}>(%map, i32, %to, convert(%rank, i32)))
  %their_barrier = cute.let(ptx<{pure}>(%map, i32, %barrier, convert(%rank, i32)))
  cute.if eq(size(%words), 1) {
    cute.ptx("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [$0], $1, [$2];",
             %their_place, %words[0], %their_barrier)
  } else {
    cute.assert(eq(size(%words), 4), "one store takes 1 or 4 words, not {}", size(%words))
    cute.ptx(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [$0], {$1, $2, $3, $4}, [$5];",
        %their_place, %words[0], %words[1], %words[2], %words[3], %their_barrier)
  }
}
