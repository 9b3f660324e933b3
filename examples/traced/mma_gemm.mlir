// d = a * b.T in f16 with sums in f32, for row-major (M,K), (N,K) and (M,N) of whole tiles.
//
// mma_gemm.py is the same kernel, and says how it works.

// The way of a block's rows of A or B from global memory to a thread's registers.
cute.func private @operand(%whole, %row, %loads, %registers) {
  %shared = cute.alloc_smem_tensor(f16, make_ordered_layout((128, 64, 3), (1, 0, 2)),
                                   swizzle = "S<3,3,3>")
  %fetches = cute.make_tiled_copy("(16,8):(8,1)", (1, 8), make_copy_atom(cp_async_zfill, f16))
  cute.return make_struct(
      fetches = %fetches, loads = %loads, registers = retile(%loads, %registers),
      source = partition(%fetches, local_tile(%whole, (128, 64), (%row, _)), thread_idx()),
      target = partition(%fetches, %shared, thread_idx()),
      slices = partition_src(%loads, %shared, thread_idx()))
}

cute.func private @fetch(%x, %step, %stage) {
  cute.copy(%x[fetches], %x[source][_, _, _, %step], %x[target][_, _, _, %stage])
}

cute.func private @load(%x, %k, %stage) {
  cute.copy(%x[loads], %x[slices][_, _, %k, %stage], %x[registers][_, _, %k])
}

cute.kernel @gemm_kernel(%mma, %ma, %mb, %md) {
  %ldmatrix = cute.make_copy_atom(ldmatrix, f16)
  %ra = cute.make_fragment_a(%mma, (128, 64))
  %rb = cute.make_fragment_b(%mma, (128, 64))
  %a = cute.call @operand(%ma, block_idx(0), make_tiled_copy_a(%ldmatrix, %mma), %ra)
  %b = cute.call @operand(%mb, block_idx(1), make_tiled_copy_b(%ldmatrix, %mma), %rb)
  %steps = cute.let(size<[1]>(%ma) / 64)
  %slices = cute.size<[2]>(%ra)
  cute.static_for %step = 0 to 2 {
    cute.call @fetch(%a, %step, %step)
    cute.call @fetch(%b, %step, %step)
    cute.cp_async_commit
  }

  %sums = cute.make_fragment_c(%mma, (128, 128))
  cute.fill(%sums, 0)
  cute.cp_async_wait(1)
  cute.sync_threads
  cute.call @load(%a, 0, 0)
  cute.call @load(%b, 0, 0)
  %read, %written = cute.for %step = 0 to %steps carry(%stage = 0, %vacant = 2) {
    %following = cute.where(eq(%stage, 2), 0, %stage + 1)
    cute.static_for %k = 0 to %slices {
      %last = cute.eq(%k, %slices - 1)
      cute.if %last {
        cute.cp_async_wait(1)
        cute.sync_threads
      }
      cute.call @load(%a, rem(%k + 1, %slices), where(%last, %following, %stage))
      cute.call @load(%b, rem(%k + 1, %slices), where(%last, %following, %stage))
      cute.gemm(%mma, %ra[_, _, %k], %rb[_, _, %k], %sums)
      cute.if eq(%k, 0) {
        cute.if lt(%step + 2, %steps) {
          cute.call @fetch(%a, %step + 2, %vacant)
          cute.call @fetch(%b, %step + 2, %vacant)
        }
        cute.cp_async_commit
      }
    }
    cute.yield %following, %stage
  }

  %tile = cute.local_tile(%md, (128, 128), (block_idx(0), block_idx(1)))
  %mine = cute.partition_c(%mma, %tile, thread_idx())
  cute.copy(convert(%sums, f16), %mine)
}

cute.func @mma_gemm(%a, %b, %d) {
  %m, %k = cute.get_leaves(get_shape(%a))
  %n = cute.size<[0]>(%b)
  cute.assert(and(eq(get_shape(%b), (%n, %k)), eq(get_shape(%d), (%m, %n))))
  cute.assert(and(eq(rem(%m, 128), 0), eq(rem(%n, 128), 0), eq(rem(%k, 64), 0), ge(%k, 3 * 64)))
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 2, 1), permutation = (32, 32, 16))
  cute.launch @gemm_kernel(%mma, %a, %b, %d) grid(%m / 128, %n / 128) block(%mma[threads])
}
