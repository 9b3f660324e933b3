// Atomic operations and fences, in the memory model of PTX.
//
// Each works on one element of 16 to 64 bits in global or shared memory, named as for `load` and
// `store`. `order` is `relaxed`, `acquire`, `release`, `acq_rel` or `seq_cst`. `scope` names the
// threads for which it holds: `block`, `cluster` (from sm_90), `gpu` (the default) or `system`.
include "base.td"

def : Op<"atomic", [Operand<"memory", AnyOf<[Tensor, Pointer]>>,
                    Operand<"coord", Coord>,
                    Operand<"value", AnyOf<[IntTuple, Scalar, Float]>>,
                    Optional<"op", String>,
                    Optional<"order", String>,
                    Optional<"scope", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Combines an element with a value, in one step.";
  let description = [{
    The default order is `relaxed`.

    | `op` | Elements |
    |---|---|
    | `add` (default) | integers of 32 and 64 bits, f16, bf16 (from sm_90), f32, f64 |
    | `min`, `max`, `exchange` | integers and floats of 32 and 64 bits |
    | `and`, `or`, `xor` | integers of 32 and 64 bits |

    An `add` on f32 in global memory takes subnormal terms and sums for zero.
  }];
  let precondition = [{ `min` and `max` meet no NaN. }];
  let result = [{ The element as it was. }];
  let example = [{
    cute.kernel @kernel() {
      %cell = cute.alloc_smem_array(i32, 1)
      cute.store(%cell, 0, 5)
      %old = cute.atomic(%cell, 0, 3, add)
      cute.printf("{} {}\n", %old, %cell[0])
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 5 8 }];
}

def : Op<"atomic_cas", [Operand<"memory", AnyOf<[Tensor, Pointer]>>,
                        Operand<"coord", Coord>,
                        Operand<"expected", AnyOf<[IntTuple, Scalar, Float]>>,
                        Operand<"value", AnyOf<[IntTuple, Scalar, Float]>>,
                        Optional<"order", String>,
                        Optional<"scope", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Replaces an element if it has the expected bits.";
  let description = [{ The default order is `relaxed`. }];
  let result = [{ The element as it was. }];
  let example = [{
    cute.kernel @kernel() {
      %cell = cute.alloc_smem_array(i32, 1)
      cute.store(%cell, 0, 5)
      %old = cute.atomic_cas(%cell, 0, 5, 9)
      cute.printf("{} {}\n", %old, %cell[0])
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 5 9 }];
}

def : Op<"atomic_load", [Operand<"memory", AnyOf<[Tensor, Pointer]>>,
                         Optional<"coord", Coord>,
                         Optional<"order", String>,
                         Optional<"scope", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Reads an element that another thread may be writing.";
  let precondition = [{ The order is `relaxed`, `acquire` (the default) or `seq_cst`. }];
  let result = [{ A scalar. }];
  let example = [{
    cute.kernel @kernel() {
      %cell = cute.alloc_smem_array(i32, 1)
      cute.store(%cell, 0, 5)
      cute.printf("{}\n", atomic_load(%cell, scope = block))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 5 }];
}

def : Op<"atomic_store", [Operand<"memory", AnyOf<[Tensor, Pointer]>>,
                          Operand<"coord", Coord>,
                          Operand<"value", AnyOf<[IntTuple, Scalar, Float]>>,
                          Optional<"order", String>,
                          Optional<"scope", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Writes an element that another thread may be reading.";
  let precondition = [{ The order is `relaxed`, `release` (the default) or `seq_cst`. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %cell = cute.alloc_smem_array(i32, 1)
      cute.atomic_store(%cell, 0, 5, order = relaxed)
      cute.printf("{}\n", %cell[0])
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 5 }];
}

def : Op<"fence", [Optional<"order", String>, Optional<"scope", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Orders this thread's accesses before it and after it.";
  let description = [{ The default order is `acq_rel`, which `acquire` and `release` give too. }];
  let precondition = [{ The order is not `relaxed`. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %cell = cute.alloc_smem_array(i32, 1)
      cute.store(%cell, 0, 5)
      cute.fence(scope = block)
      cute.printf("{}\n", %cell[0])
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 5 }];
}
