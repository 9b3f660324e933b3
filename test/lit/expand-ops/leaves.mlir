// Each op becomes upstream's ops on its dynamic leaves.
// RUN: cute-opt %s -cute-expand-ops | cute-opt | FileCheck %s --implicit-check-not="= cute."

// CHECK-LABEL: @signedness
// CHECK: arith.shrui
// CHECK: arith.cmpi ult
// CHECK: arith.shrsi
// CHECK: arith.cmpi slt
func.func @signedness(%u: ui8, %s: i8) -> (i1, i1) {
  %a = cute.shr(%u, %u)
  %b = cute.lt(%a, %u)
  %c = cute.shr(%s, %s)
  %d = cute.lt(%c, %s)
  return %b, %d : i1, i1
}

// CHECK-LABEL: @offsets_have_64_bits
// CHECK: arith.extsi
// CHECK: arith.muli {{.*}} : i64
// CHECK: llvm.getelementptr {{.*}} (!llvm.ptr<1>, i64)
func.func @offsets_have_64_bits(%t: !cute.tensor<f16, gmem, "(?,4):(4,1)">, %c: !cute.coord<"(?,_)">) {
  %row = cute.slice(%t, %c)
  return
}

// CHECK-LABEL: @one_alloca_in_the_entry_block
// CHECK: llvm.alloca {{.*}} x !llvm.array<8 x f32>
// CHECK: scf.if
// CHECK-NOT: llvm.alloca
func.func @one_alloca_in_the_entry_block(%c: i1, %s: !cute.shape<"(4,2)">, %e: !cute.const<f32>) {
  scf.if %c {
    %f = cute.make_fragment(%s, %e)
  }
  return
}

// CHECK-LABEL: @precondition
// CHECK: call @cute_check({{.*}}) {message = "assertion failed"}
func.func @precondition(%c: i1) {
  cute.assert(%c)
  return
}
