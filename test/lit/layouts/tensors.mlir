// The ops that regroup a layout also take a tensor, and keep its iterator.
// RUN: cute-run %s --device cpu --arg 4x6xi32:iota | FileCheck %s --match-full-lines
// RUN: cute-run %s --device cpu --arg 4x6xi32:iota:dynamic | FileCheck %s --match-full-lines

cute.func @main(%a) {
  // Row 1 * 2 + 1, column 1 * 3 + 2.
  // CHECK: 23
  %tiles = cute.zipped_divide(%a, (2, 3))
  cute.print(%tiles[(1, 2), (1, 1)])

  // CHECK-NEXT: 16
  %bands = cute.flat_divide(%a, (2, _))
  cute.print(%bands[0, 0, 1, 4])

  // CHECK-NEXT: 14
  %columns = cute.composition(%a, "[4:1;3:2]")
  cute.print(%columns[2, 1])

  // CHECK-NEXT: 7
  %line = cute.coalesce(flatten(group_modes<0, 2>(%a)))
  cute.print(%line[5])

  // CHECK-NEXT: 20
  %row = cute.slice(%a, (3, _))
  cute.print(%row[2])

  // CHECK-NEXT: 24
  cute.print(cosize(%a))
}
