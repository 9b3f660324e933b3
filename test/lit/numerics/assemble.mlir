// Every warp op, atomic, fast function and conversion gives PTX that ptxas accepts.
// REQUIRES: ptxas
// DEFINE: %{assemble} = cute-compile %s --arg 64xf32 --emit cubin -o %t --no-cache --target
// RUN: %{assemble} sm_80
// RUN: %{assemble} sm_90a --check
// RUN: %{assemble} sm_100a
// RUN: %{assemble} sm_120f

// Keeps the code that computes a value.
cute.func private @use(%memory, %value) {
  cute.atomic(recast(%memory, i32), 0, convert(%value, i32))
}

cute.func private @on_warps(%memory, %type) {
  %x = cute.convert(%memory[lane_idx()], %type)
  cute.call @use(%memory, shuffle(shuffle(%x, warp_idx()), 1, mode = up, width = 8))
  cute.call @use(%memory, shuffle(shuffle(%x, 1, mode = down), 1, mode = xor, mask = 65535))
  cute.call @use(%memory, warp_reduce(warp_reduce(%x, add), max, width = 4))
  cute.call @use(%memory, ballot(vote_all(vote_any(gt(%x, 0)))))
  cute.sync_warp()
}

cute.func private @on_atomics(%memory, %type) {
  %cells = cute.recast(%memory, %type)
  %x = cute.atomic_load(%cells, 1, order = seq_cst, scope = system)
  cute.atomic_store(%cells, 2, atomic_cas(%cells, 3, %x, 1, order = acq_rel), scope = block)
  cute.atomic(%cells, 4, %x, add, order = release)
  cute.if ge(bit_width(%type), 32) {
    cute.atomic(%cells, 5, atomic(%cells, 6, atomic(%cells, 7, %x, exchange), min), max)
  }
  cute.fence()
}

cute.func private @on_fast_math(%memory) {
  %a = cute.exp(exp2(log(log2(%memory[0], true), true), true), true)
  %b = cute.sqrt(rsqrt(rcp(sin(cos(%a, true), true), true), true), true)
  cute.call @use(%memory, div(pow(tanh(erf(%b, true), true), %a, true), %b, true))
}

cute.func private @between(%memory, %from, %to) {
  %x = cute.local_tile(recast(%memory, %from), 2, thread_idx())
  %y = cute.local_tile(recast(%memory, %to), 2, _)
  cute.copy(convert(%x, %to), %y[_, 8])
  cute.copy(convert(%x, %to, rounding = rm), %y[_, 9])
}

cute.func private @from(%memory, %type) {
  cute.call @between(%memory, %type, f4E2M1FN)
  cute.call @between(%memory, %type, f8E4M3FN)
  cute.call @between(%memory, %type, f8E5M2)
  cute.call @between(%memory, %type, f16)
  cute.call @between(%memory, %type, bf16)
  cute.call @between(%memory, %type, f32)
  cute.call @between(%memory, %type, i4)
}

cute.kernel @kernel(%memory) {
  cute.call @on_warps(%memory, i32)
  cute.call @on_warps(%memory, f16)
  cute.call @on_warps(%memory, f64)
  %shared = cute.alloc_smem_tensor(f32, 64)
  cute.call @on_atomics(%memory, f16)
  cute.call @on_atomics(%memory, f32)
  cute.call @on_atomics(%memory, i64)
  cute.call @on_atomics(%shared, ui32)
  cute.call @on_atomics(%shared, f64)
  cute.if ge(target_sm(), 90) {
    cute.call @on_atomics(%memory, bf16)
    cute.fence(scope = cluster)
  }
  cute.call @on_fast_math(%memory)
  cute.call @from(%memory, f4E2M1FN)
  cute.call @from(%memory, f8E4M3FN)
  cute.call @from(%memory, f8E5M2)
  cute.call @from(%memory, ui4)
  cute.call @from(%memory, bf16)
  cute.call @from(%memory, f32)
  cute.call @from(%memory, i64)
  cute.call @from(%memory, f64)
}

cute.func @main(%memory) {
  cute.launch @kernel(%memory) grid(1) block(32)
}
