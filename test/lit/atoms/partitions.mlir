// RUN: cute-run %s --device cpu | FileCheck %s
//
// Each expected layout and offset is what CuTe's C++ gives for the same TiledMMA.

cute.func private @show(%mma, %thread) {
  %offsets = cute.make_tensor(0, "(128,128,3):(128,1,16384)")
  %a = cute.partition_a(%mma, %offsets, %thread)
  %b = cute.partition_b(%mma, %offsets, %thread)
  %c = cute.partition_c(%mma, %offsets, %thread)
  cute.printf("{} from {}\n", get_layout(%a), %a[0])
  cute.printf("{} from {}\n", get_layout(%b), %b[0])
  cute.printf("{} from {}\n", get_layout(%c), %c[0])
}

cute.func @main() {
  %f16 = cute.make_mma_atom(mma_sync, f16)

  // CHECK: ((2,2,2),4,8,3):((1,1024,8),4096,16,16384) from 2434{{$}}
  // CHECK-NEXT: ((2,2),8,8,3):((1,8),2048,16,16384) from 1410{{$}}
  // CHECK-NEXT: ((2,2),4,8,3):((1,1024),4096,16,16384) from 2442{{$}}
  cute.call @show(make_tiled_mma(%f16, (2, 2, 1), (32, 32, 16)), 109)

  // CHECK: ((2,2,2),4,4,3):((1,1024,8),4096,32,16384) from 402{{$}}
  // CHECK-NEXT: ((2,2),8,4,3):((1,8),2048,32,16384) from 1426{{$}}
  // CHECK-NEXT: ((2,2),4,8,3):((1,1024),4096,16,16384) from 394{{$}}
  cute.call @show(make_tiled_mma(%f16, "(2,2,2):(4,1,2)", (_, 32, 64)), 109)

  // CHECK: ((2,2,2),4,8,3):((1,1024,8),4096,16,16384) from 2434{{$}}
  // CHECK-NEXT: ((2,2),(2,4),8,3):((1,8),(1024,4096),16,16384) from 2434{{$}}
  // CHECK-NEXT: ((2,2),4,(2,4),3):((1,1024),4096,(8,32),16384) from 2450{{$}}
  cute.call @show(make_tiled_mma(%f16, "(2,2):(2,1)", (64, "(8,2,2):(1,16,8)", 32)), 109)

  // CHECK: (1,(4,2),128,3):(0,(128,8192),1,16384) from 3072{{$}}
  // CHECK-NEXT: (1,(4,2),128,3):(0,(128,8192),1,16384) from 6656{{$}}
  // CHECK-NEXT: (1,(4,2),(4,2),3):(0,(128,8192),(1,64),16384) from 3124{{$}}
  cute.call @show(make_tiled_mma(make_mma_atom(fma, f32), "(16,16,1):(16,1,0)",
                                 ("(16,4):(4,1)", "(16,4):(4,1)", _)), 109)

  // CHECK: ((2,4),4,8,3):((1024,4),4096,16,16384) from 2433{{$}}
  // CHECK-NEXT: (4,8,8,3):(4,2048,16,16384) from 1409{{$}}
  // CHECK-NEXT: ((2,2),4,8,3):((1,1024),4096,16,16384) from 2442{{$}}
  cute.call @show(make_tiled_mma(make_mma_atom(mma_sync, f64, shape = (16, 8, 16)), (2, 2),
                                 (_, 32)), 109)
}
