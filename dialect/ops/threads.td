// Where a thread is in its launch, and the barrier of a block.
include "base.td"

def : Op<"thread_idx", [Optional<"axis", IntTuple>]> {
  let place = Kernel;
  let summary = "The thread's index in its block.";
  let precondition = [{ The axis is a static 0 (the default), 1 or 2. }];
  let result = [{ A 32-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(thread_idx(), 2) {
        cute.print(thread_idx())
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(4)
    }
  }];
  let output = [{ 2 }];
}

def : Op<"block_idx", [Optional<"axis", IntTuple>]> {
  let place = Kernel;
  let summary = "The block's index in the grid.";
  let precondition = [{ The axis is a static 0 (the default), 1 or 2. }];
  let result = [{ A 64-bit leaf, so that offsets made from it cannot wrap. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(block_idx(1), 2) {
        cute.print(block_idx(1))
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1, 3) block(1)
    }
  }];
  let output = [{ 2 }];
}

def : Op<"block_dim", [Optional<"axis", IntTuple>]> {
  let place = Kernel;
  let summary = "The threads of a block.";
  let precondition = [{ The axis is a static 0 (the default), 1 or 2. }];
  let result = [{ A 32-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      cute.print(block_dim())
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 1 }];
}

def : Op<"grid_dim", [Optional<"axis", IntTuple>]> {
  let place = Kernel;
  let summary = "The blocks of the grid.";
  let precondition = [{ The axis is a static 0 (the default), 1 or 2. }];
  let result = [{ A 64-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(block_idx(), 0) {
        cute.print(grid_dim())
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(3) block(1)
    }
  }];
  let output = [{ 3 }];
}

def : Op<"sm_count"> {
  let effect = Reads;
  let place = Host;
  let summary = "The multiprocessors of the device that host code launches on.";
  let result = [{ A 32-bit leaf. }];
  let example = [{ cute.printf("{}\n", gt(sm_count(), 0)) }];
  let output = [{ true }];
}

def : Op<"sync_threads"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits for all threads of the block, and makes their writes visible to each other.";
  let precondition = [{ Every thread of the block that has not ended reaches it. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(thread_idx(), 1) {
        cute.print(1)
      }
      cute.sync_threads
      cute.if eq(thread_idx(), 0) {
        cute.print(0)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(2)
    }
  }];
  let output = [{
    1
    0
  }];
}
