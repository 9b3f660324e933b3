// RUN: cute-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !cute.tensor<f32, generic, "(4,8):(1,4)">) {
  // expected-error @below {{mode 1 of the tensor has the stride 4, but the memref's type needs 1}}
  %y = cute.cast %x : !cute.tensor<f32, generic, "(4,8):(1,4)"> -> memref<4x8xf32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, generic, "(4,8):(8,1)">) {
  // expected-error @below {{mode 1 of the tensor has the extent 8, but the memref's type says 9}}
  %y = cute.cast %x : !cute.tensor<f32, generic, "(4,8):(8,1)"> -> memref<4x9xf32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, generic, "((2,2),8):((8,16),1)">) {
  // expected-error @below {{a memref has no nested modes}}
  %y = cute.cast %x : !cute.tensor<f32, generic, "((2,2),8):((8,16),1)"> -> memref<4x8xf32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, generic, "(4,8):(8,1)">) {
  // expected-error @below {{has rank 2, but memref<32xf32> has rank 1}}
  %y = cute.cast %x : !cute.tensor<f32, generic, "(4,8):(8,1)"> -> memref<32xf32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, generic, "4:1">) {
  // expected-error @below {{the tensor's elements are f32, but those of memref<4xi32> are not}}
  %y = cute.cast %x : !cute.tensor<f32, generic, "4:1"> -> memref<4xi32>
  return
}

// -----

func.func @f(%x: !cute.tensor<i4, generic, "4:1">) {
  // expected-error @below {{a tensor holds two i4 in a byte}}
  %y = cute.cast %x : !cute.tensor<i4, generic, "4:1"> -> memref<4xi4>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, generic, "4:1">) {
  // expected-error @below {{is not strided}}
  %y = cute.cast %x : !cute.tensor<f32, generic, "4:1"> -> memref<4xf32, affine_map<(i) -> (i mod 2)>>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, smem, "4:1">) {
  // expected-error @below {{memref<4xf32> is not in smem}}
  %y = cute.cast %x : !cute.tensor<f32, smem, "4:1"> -> memref<4xf32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, smem, align<1024>, S<3,4,3>, "4:1">) {
  // expected-error @below {{a memref has no swizzle}}
  %y = cute.cast %x : !cute.tensor<f32, smem, align<1024>, S<3,4,3>, "4:1"> -> memref<4xf32, 3>
  return
}

// -----

func.func @f(%x: !cute.tensor<coord<"0">, "4:1">) {
  // expected-error @below {{coordinates}}
  %y = cute.cast %x : !cute.tensor<coord<"0">, "4:1"> -> memref<4xi32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, generic, "4:1">) {
  // expected-error @below {{cannot make memref<*xf32>}}
  %y = cute.cast %x : !cute.tensor<f32, generic, "4:1"> -> memref<*xf32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, generic, "4:1">) {
  // expected-error @below {{only a fragment, which is in rmem}}
  %y = cute.cast %x : !cute.tensor<f32, generic, "4:1"> -> vector<4xf32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, rmem, "(2,3):(1,2)">) {
  // expected-error @below {{has neither the size of the fragment (2,3), which is 6, nor that of each mode}}
  %y = cute.cast %x : !cute.tensor<f32, rmem, "(2,3):(1,2)"> -> vector<3x2xf32>
  return
}

// -----

func.func @f(%x: !cute.tensor<f32, rmem, "4:1">) {
  // expected-error @below {{has no fixed size}}
  %y = cute.cast %x : !cute.tensor<f32, rmem, "4:1"> -> vector<[4]xf32>
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @below {{has no known alignment}}
  %y = cute.cast %x : memref<4xf32> -> !cute.tensor<f32, generic, align<16>, "4:1">
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @below {{5}}
  %y = cute.cast %x : memref<4xf32> -> !cute.tensor<f32, generic, "5:1">
  return
}

// -----

func.func @f(%x: vector<4xf32>) {
  // expected-error @below {{gives several of a vector's elements one place}}
  %y = cute.cast %x : vector<4xf32> -> !cute.tensor<f32, rmem, "(2,2):(1,1)">
  return
}

// -----

func.func @f(%x: vector<4xf32>) {
  // expected-error @below {{static}}
  %y = cute.cast %x : vector<4xf32> -> !cute.tensor<f32, rmem, "?:1">
  return
}
