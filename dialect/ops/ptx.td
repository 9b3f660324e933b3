// The way out, for instructions that the dialect lacks.
//
// A kernel may also use upstream's `nvvm` and `llvm` ops: `cute.cast` gives them a pointer as
// `!llvm.ptr<1>` or `!llvm.ptr<3>`. The simulator runs the PTX and the `nvvm` ops that it knows. To
// reach any other is a located error, so such an instruction goes into a `cute.if` on
// `is_simulated()`, beside a body for the simulator.
include "base.td"

def : Op<"ptx", [Operand<"text", String>,
                 Variadic<"operands", AnyOf<[Type, Integer, Bool, String, Pointer, TensorMap]>>]> {
  let parameters = Flag<"pure">;
  let effect = Writes;
  let place = Kernel;
  let summary = "Inline PTX.";
  let description = [{
    After the text come the type of each result, then the operands; `$0`, `$1` and so on name them
    in that order. A static integer or a string is written into the text. All else gets a register
    of its width: a predicate for a truth value, and 32 bits for a pointer to shared memory. The
    code may have any effect, unless it is `<{pure}>`: then it may be merged, moved or removed.
  }];
  let precondition = [{
    Numbers have at least 16 bits. A float constant needs a type, from `convert`.
  }];
  let result = [{ A scalar for each type. }];
  let example = [{
    cute.kernel @kernel() {
      %r = cute.ptx<{pure}>("mad.lo.s32 $0, $1, $2, 2;", i32, thread_idx() + 5, 8)
      cute.printf("{}\n", %r)
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 42 }];
}

def : Op<"is_simulated"> {
  let summary = "Whether the kernels run on the simulator.";
  let description = [{
    Both branches of a `cute.if` on it are specialized; code generation drops one.
  }];
  let result = [{ An i1. }];
  let example = [{
    cute.kernel @kernel() {
      %lanes = cute.if is_simulated() {
        cute.yield convert(32, ui32)
      } else {
        cute.yield ptx("mov.u32 $0, WARP_SZ;", ui32)
      }
      cute.printf("{}\n", %lanes)
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 32 }];
}
