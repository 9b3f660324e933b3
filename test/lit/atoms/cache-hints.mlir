// A cache hint reaches the instruction, at every width, and changes no number.
// RUN: cute-compile %s --target sm_80 --arg x=15xf16 --arg y=15xf16 --emit ptx -o - | FileCheck %s
// RUN: cute-run %s --device %device --check --arg x=15xf16:iota --arg y=15xf16:zeros \
// RUN:   | FileCheck %s --check-prefix=OUT

// CHECK-DAG: ld.global.L1::no_allocate.v4.b32
// CHECK-DAG: ld.global.L1::no_allocate.v2.b32
// CHECK-DAG: ld.global.L1::no_allocate.b32
// CHECK-DAG: ld.global.L1::no_allocate.b16
// CHECK-DAG: st.global.L1::evict_first.v4.b32
// CHECK-DAG: st.global.L1::evict_first.b16
// CHECK-DAG: cp.async.ca.shared.global {{.*}}, 16;
// OUT: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
// OUT: [0, 1, 2, 3, 4, 5, 6, 7]
cute.kernel @kernel(%x, %y) {
  %r = cute.make_fragment_like(%x)
  cute.copy(make_copy_atom(universal, f16, 0, cache = no_allocate), %x, %r)
  cute.copy(make_copy_atom(universal, f16, 0, cache = evict_first), %r, %y)
  cute.print_tensor(%y)
  %s = cute.alloc_smem_tensor(f16, 8)
  cute.copy(make_copy_atom(cp_async, f16, cache = always), make_tensor(get_iterator(%x), 8), %s)
  cute.cp_async_commit
  cute.cp_async_wait(0)
  cute.print_tensor(%s)
}

cute.func @main(%x, %y) {
  cute.launch @kernel(%x, %y) grid(1) block(1)
}
