// A tensor and a memref are views of the same memory.
// RUN: cute-run %s --device cpu --entry host --arg '3x4xi32:iota:dynamic' | FileCheck %s --check-prefix=HOST
// RUN: cute-run %s --device cpu --entry host --arg '3x4xi32:iota' | FileCheck %s --check-prefix=HOST
// RUN: cute-run %s --device %device --entry device --check --arg 4x8xf32:iota | FileCheck %s --check-prefix=DEVICE
// RUN: cute-compile %s --entry device --target sm_80 --arg 4x8xf32 | FileCheck %s --check-prefix=PTX

cute.func private @at(%m: memref<?x?xi32, strided<[?, ?], offset: ?>>, %i: index, %j: index) {
  %x = memref.load %m[%i, %j] : memref<?x?xi32, strided<[?, ?], offset: ?>>
  cute.return %x
}

cute.func @host(%t) {
  // A parameter's type casts too. The transpose has other strides.
  // HOST: 6 9
  cute.printf("{} {}\n", @at(%t, 1, 2), @at(make_tensor(get_iterator(%t), (4, 3):(1, 4)), 1, 2))

  // HOST-NEXT: 100
  %m = cute.cast %t : memref<?x4xi32>
  %c1 = arith.constant 1 : index
  %hundred = arith.constant 100 : i32
  memref.store %hundred, %m[%c1, %c1] : memref<?x4xi32>
  cute.printf("{}\n", %t[1, 1])

  // HOST-NEXT: (2,2):(4,2) 100 11
  %view = memref.subview %m[1, %c1] [2, 2] [1, 2] : memref<?x4xi32> to memref<2x2xi32, strided<[4, 2], offset: ?>>
  %back = cute.cast %view : memref<2x2xi32, strided<[4, 2], offset: ?>> -> !cute.tensor<i32, generic, "(2,?):(?{i64},2)">
  cute.printf("{} {} {}\n", get_layout(%back), %back[0, 0], %back[1, 1])

  // The tensor starts at the offset that the type states.
  // HOST-NEXT: 9 9
  %last = cute.let(%t[2, _])
  %row = cute.cast %last : memref<4xi32, strided<[1], offset: 8>>
  %x = memref.load %row[%c1] : memref<4xi32, strided<[1], offset: 8>>
  %again = cute.cast %row : memref<4xi32, strided<[1], offset: 8>> -> !cute.tensor<i32, generic, "4:1">
  cute.printf("{} {}\n", %x, %again[1])

  // HOST-NEXT: 100
  %cell = memref.alloca() : memref<i32>
  memref.store %hundred, %cell[] : memref<i32>
  %scalar = cute.cast %cell : memref<i32> -> !cute.tensor<i32, generic, "():()">
  cute.printf("{}\n", get_iterator(%scalar)[0])
}

!shared = memref<8xf32, #gpu.address_space<workgroup>>

// Each thread moves an element of row 2 to shared memory, and thread 0 reads the last.
// DEVICE: 23 23
// PTX: ld.global
// PTX: st.shared
cute.kernel @stage(%t) {
  %buffer = cute.alloc_smem_tensor(f32, 8)
  %thread = cute.thread_idx(0)
  %i = cute.cast %thread : index
  %c2 = arith.constant 2 : index
  %global = cute.cast %t : memref<4x8xf32, 1>
  %shared = cute.cast %buffer : !shared
  %x = memref.load %global[%c2, %i] : memref<4x8xf32, 1>
  memref.store %x, %shared[%i] : !shared
  cute.sync_threads()
  %half = memref.subview %shared[4] [4] [1] : !shared to memref<4xf32, strided<[1], offset: 4>, #gpu.address_space<workgroup>>
  %back = cute.cast %half : memref<4xf32, strided<[1], offset: 4>, #gpu.address_space<workgroup>> -> !cute.tensor<f32, smem, "4:1">
  cute.if eq(%thread, 0) {
    cute.printf("{} {}\n", %buffer[7], %back[3])
  }
}

cute.func @device(%t) {
  cute.launch @stage(%t) grid(1) block(8)
}
