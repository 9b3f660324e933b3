// What the 32 lanes of a warp do together.
//
// All lanes in `mask` must reach the op with the same mask, or have exited. A mask has a bit for
// each lane, and by default names all. Only `sync_warp` orders memory.
include "base.td"

def : Op<"lane_idx"> {
  let place = Kernel;
  let summary = "The thread's index in its warp.";
  let result = [{ A 32-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      %r = cute.lane_idx()
      cute.if eq(thread_idx(), 37) {
        cute.printf("{}\n", %r)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(64)
    }
  }];
  let output = [{ 5 }];
}

def : Op<"warp_idx"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "The warp's index in its block.";
  let description = [{ It comes from a shuffle, which lets the assembler treat it as uniform. }];
  let precondition = [{ The whole warp executes it. }];
  let result = [{ A 32-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      %r = cute.warp_idx()
      cute.if eq(thread_idx(), 37) {
        cute.printf("{}\n", %r)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(64)
    }
  }];
  let output = [{ 1 }];
}

def : Op<"sync_warp", [Optional<"mask", Integer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits for the lanes of a warp, and orders their memory accesses.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(lane_idx(), 1) {
        cute.printf("first\n")
      }
      cute.sync_warp()
      cute.if eq(lane_idx(), 0) {
        cute.printf("second\n")
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(32)
    }
  }];
  let output = [{
    first
    second
  }];
}

def : Op<"shuffle", [Operand<"value", AnyOf<[Number, AnyTuple, Pointer]>>,
                     Operand<"lane", Integer>,
                     Optional<"mode", String>,
                     Optional<"width", IntTuple>,
                     Optional<"mask", Integer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Reads the value of another lane.";
  let description = [{
    The warp is cut into groups of `width` lanes, by default 32. Within its group, lane `i` reads:

    | `mode` | Lane |
    |---|---|
    | `idx` (default) | `lane` |
    | `up` | `i - lane`, or itself if there is none |
    | `down` | `i + lane`, or itself if there is none |
    | `xor` | `i ^ lane` |
  }];
  let precondition = [{
    `width` is a static power of two, `lane` is below it, and the lane that is read takes part.
    With `up` and `down` it need not, if the result is then dropped.
  }];
  let result = [{
    Of the value's type, with its divisors and alignment. A tensor gives a new fragment.
  }];
  let example = [{
    cute.kernel @kernel() {
      %r = cute.shuffle(lane_idx() * 10, 2, mode = down)
      cute.if eq(thread_idx(), 9) {
        cute.printf("{}\n", %r)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(32)
    }
  }];
  let output = [{ 110 }];
}

def : Op<"vote_all", [Operand<"condition", AnyOf<[Integer, Bool]>>, Optional<"mask", Integer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Whether the condition holds in all lanes.";
  let result = [{ An i1. }];
  let example = [{
    cute.kernel @kernel() {
      %r = cute.vote_all(lt(lane_idx(), 31))
      cute.if eq(thread_idx(), 0) {
        cute.printf("{}\n", %r)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(32)
    }
  }];
  let output = [{ false }];
}

def : Op<"vote_any", [Operand<"condition", AnyOf<[Integer, Bool]>>, Optional<"mask", Integer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Whether the condition holds in some lane.";
  let result = [{ An i1. }];
  let example = [{
    cute.kernel @kernel() {
      %r = cute.vote_any(eq(lane_idx(), 31))
      cute.if eq(thread_idx(), 0) {
        cute.printf("{}\n", %r)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(32)
    }
  }];
  let output = [{ true }];
}

def : Op<"ballot", [Operand<"condition", AnyOf<[Integer, Bool]>>, Optional<"mask", Integer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "The lanes in which the condition holds.";
  let result = [{ A ui32 with a bit for each lane. }];
  let example = [{
    cute.kernel @kernel() {
      %r = cute.ballot(lt(lane_idx(), 4))
      cute.if eq(thread_idx(), 0) {
        cute.printf("{}\n", %r)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(32)
    }
  }];
  let output = [{ 15 }];
}

def : Op<"warp_reduce", [Operand<"value", Number>,
                         Operand<"op", String>,
                         Optional<"width", IntTuple>,
                         Optional<"stride", IntTuple>,
                         Optional<"mask", Integer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Combines the values of a warp, or of each group of its lanes.";
  let description = [{
    `op` is `add`, `mul`, `min`, `max`, `and`, `or` or `xor`. A group has `width` lanes that lie
    `stride` apart. The default stride is 1, and the default width is all that fit. A fragment is
    reduced element by element.
  }];
  let precondition = [{
    `width` and `stride` are static powers of two, whose product is at most 32. All lanes of a
    group take part.
  }];
  let result = [{ Of the value's type; the same in all lanes of a group. }];
  let example = [{
    cute.kernel @kernel() {
      %r = cute.warp_reduce(lane_idx(), add, width = 4)
      cute.if eq(thread_idx(), 5) {
        cute.printf("{}\n", %r)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(32)
    }
  }];
  let output = [{ 22 }];
}
