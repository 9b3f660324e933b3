// A precondition on dynamic leaves is checked at run time, with the numbers that they hold.
// RUN: cute-run %s --entry divide --arg 12 | FileCheck %s --check-prefix=WHOLE
// RUN: not cute-run %s --entry divide --arg 128 2>&1 | FileCheck %s --check-prefix=RAGGED
// RUN: not cute-run %s --entry unused --arg 6 2>&1 | FileCheck %s --check-prefix=UNUSED
// RUN: cute-run %s --entry broadcast --arg 0 | FileCheck %s --check-prefix=BROADCAST
// RUN: cute-run %s --entry count_tiles --arg 0 | FileCheck %s --check-prefix=EMPTY
// RUN: not cute-run %s --entry overflow --arg 1000000000 2>&1 | FileCheck %s --check-prefix=OVERFLOW

// WHOLE: 384
// RAGGED: run-time.mlir:[[@LINE+2]]:{{.*}}cannot divide (12,(4,8)):(7,(1,30)) by ?:1: 128 steps of 1 are no multiple of the 12
cute.func @divide(%n: i32) {
  cute.print(size(logical_divide("(12,(4,8)):(7,(1,30))", %n:1)))
}

// UNUSED: cannot compose (?,8):(1,6) with 8:1
cute.func @unused(%n: i32) {
  %r = cute.composition((%n, 8):(1, 6), "8:1")
}

// BROADCAST: {{^}}0{{$}}
cute.func @broadcast(%stride: i32) {
  cute.print(layout_eval(3, composition("(4,8):(1,10)", 4:%stride)))
}

// EMPTY: ((128,64),(0,1)):((3,1),(384,64))
cute.func @count_tiles(%rows: i32) {
  cute.print(zipped_divide((%rows, 3):(3, 1), (128, 64)))
}

// OVERFLOW: overflow: 4 * 1000000000 does not fit in 32 bits
cute.func @overflow(%stride: i32) {
  cute.print(logical_divide(8:%stride, 4))
}
