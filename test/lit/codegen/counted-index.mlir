// A fragment stays in registers if short loops with constant bounds index it, and else is warned of.
// RUN: cute-compile %s --arg 64xf32 --arg n=32 --emit ptx -o - 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=.local --implicit-check-not=warning
// RUN: cute-compile %s --entry counted_at_run_time --arg 64xf32 --arg 32 --emit ptx -o - 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DYNAMIC

// CHECK: .entry
// DYNAMIC: warning: a run-time index moves this fragment
// DYNAMIC: .local
cute.kernel @kernel(%x, %n) {
  %r = cute.make_fragment_like(%x)
  cute.for %i = 0 to %n {
    cute.for %j = 0 to 2 {
      cute.store(%r, 63 - (2 * %i + %j), %x[%i] / %x[%j + thread_idx()])
    }
  }
  cute.copy(%r, %x)
}

cute.func @main(%x, %n = 1) {
  cute.launch @kernel(%x, %n) grid(1) block(2)
}

cute.func @counted_at_run_time(%x, %n) {
  cute.launch @kernel(%x, %n) grid(1) block(2)
}
