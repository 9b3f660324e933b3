// Programs that grow with %count, each in its own way, for bench/large_inputs.py. Each entry takes a
// tensor of f32 and a run-time number.

cute.kernel @stores_kernel(%x, %n, %count) {
  %t = cute.thread_idx()
  cute.static_for %i = 0 to %count {
    cute.store(%x, %t + %i * 32, %x[%t + %i * 32] + 1)
  }
}

cute.kernel @loads_kernel(%x, %n, %count) {
  %t = cute.thread_idx()
  %sum = cute.static_for %i = 0 to %count carry(%s = convert(0, f32)) {
    cute.yield %s + %x[32 + %t + %i * %n]
  }
  cute.store(%x, %t, %sum)
}

cute.kernel @loops_kernel(%x, %n, %count) {
  %t = cute.thread_idx()
  cute.static_for %i = 0 to %count {
    cute.for %j = 0 to %n {
      cute.store(%x, %t + %j * 32, %x[%t + %i * 32] + 1)
    }
  }
}

cute.kernel @branches_kernel(%x, %n, %count) {
  %t = cute.thread_idx()
  %last = cute.static_for %i = 0 to %count carry(%s = %x[%t]) {
    %next = cute.if lt(%t + %i, %n) {
      cute.store(%x, %t + %i * 32, %s)
      cute.yield %s + 1
    } else {
      cute.yield %s * 0.5
    }
    cute.yield %next
  }
  cute.store(%x, %t, %last)
}

cute.kernel @checks_kernel(%x, %n, %count) {
  cute.static_for %i = 0 to %count {
    cute.assert(ne(%n + thread_idx(), -1 - %i), "round {}", %i)
  }
}

cute.kernel @exchanges_kernel(%x, %n, %count) {
  %t = cute.thread_idx()
  %shared = cute.alloc_smem_tensor(f32, 32)
  %last = cute.static_for %i = 0 to %count carry(%s = %x[%t]) {
    cute.store(%shared, %t, %s)
    cute.sync_threads()
    %other = cute.let(%shared[31 - %t])
    cute.sync_threads()
    cute.yield %other + 1
  }
  cute.store(%x, %t, %last)
}

cute.func private @double(%mine, %inside) {
  %values = cute.make_fragment_like(%mine)
  cute.fill(%values, 0)
  cute.copy(%mine, %values) if %inside
  cute.copy(%values * 2, %mine) if %inside
}

cute.kernel @elements_kernel(%x, %n, %count) {
  cute.call @double(local_tile(%x, %count, thread_idx()), true)
}

cute.kernel @guarded_elements_kernel(%x, %n, %count) {
  cute.call @double(local_tile(%x, %count, thread_idx()), in_bounds(make_identity_tensor(%count), %n))
}

cute.kernel @guarded_copies_kernel(%x, %n, %count) {
  cute.static_for %i = 0 to %count {
    cute.call @double(local_tile(%x, 4, thread_idx() + %i * 32), in_bounds(make_identity_tensor(4), %n - %i))
  }
}

cute.kernel @fragment_ops_kernel(%x, %n, %count) {
  %mine = cute.local_tile(%x, 16, thread_idx())
  %last = cute.static_for %i = 0 to %count carry(%s = %mine * 1) {
    cute.yield %s * %s + 1
  }
  cute.copy(%last, %mine)
}

cute.func private @launch(%kernel, %x, %n, %count) {
  cute.launch %kernel(%x, %n, %count) grid(1) block(32)
}

cute.func @stores(%x, %n, %count = 1) { cute.call @launch(@stores_kernel, %x, %n, %count) }
cute.func @loads(%x, %n, %count = 1) { cute.call @launch(@loads_kernel, %x, %n, %count) }
cute.func @loops(%x, %n, %count = 1) { cute.call @launch(@loops_kernel, %x, %n, %count) }
cute.func @branches(%x, %n, %count = 1) { cute.call @launch(@branches_kernel, %x, %n, %count) }
cute.func @checks(%x, %n, %count = 1) { cute.call @launch(@checks_kernel, %x, %n, %count) }
cute.func @exchanges(%x, %n, %count = 1) { cute.call @launch(@exchanges_kernel, %x, %n, %count) }
cute.func @elements(%x, %n, %count = 1) { cute.call @launch(@elements_kernel, %x, %n, %count) }
cute.func @guarded_elements(%x, %n, %count = 1) { cute.call @launch(@guarded_elements_kernel, %x, %n, %count) }
cute.func @guarded_copies(%x, %n, %count = 1) { cute.call @launch(@guarded_copies_kernel, %x, %n, %count) }
cute.func @fragment_ops(%x, %n, %count = 1) { cute.call @launch(@fragment_ops_kernel, %x, %n, %count) }

cute.kernel @one_store_kernel(%x, %at) {
  cute.store(%x, %at, 1)
}

cute.func @kernels(%x, %n, %count = 1) {
  cute.static_for %i = 0 to %count {
    cute.launch @one_store_kernel(%x, %i) grid(1) block(1)
  }
}

cute.func @appends(%x, %n, %count = 1) {
  %all = cute.static_for %i = 0 to %count carry(%s = ()) {
    cute.yield append(%s, %n)
  }
  cute.launch @one_store_kernel(%x, %all[-1]) grid(1) block(1)
}
