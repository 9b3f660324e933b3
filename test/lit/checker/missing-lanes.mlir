// Instructions that need lanes which have exited. A vote and a warp barrier need none.
// DEFINE: %{run} = cute-run %s --device cpu --check --arg 128xf32
// RUN: %{run} --arg action=@all
// RUN: %{run} --arg action=@vote --arg lanes=16
// RUN: not %{run} --arg action=@exchange --arg lanes=16 2>&1 | FileCheck %s --check-prefix=SHUFFLE
// RUN: not %{run} --arg action=@broadcast --arg lanes=31 2>&1 | FileCheck %s --check-prefix=SHUFFLE
// RUN: not %{run} --arg action=@leader --arg lanes=16 2>&1 | FileCheck %s -DNAME=elect.sync
// RUN: not %{run} --arg action=@named --arg lanes=16 2>&1 | FileCheck %s -DNAME=bar.sync
// RUN: not %{run} --arg action=@commit --arg lanes=16 2>&1 | FileCheck %s -DNAME=wgmma.commit_group
// RUN: not %{run} --arg action=@cluster --arg lanes=16 2>&1 | FileCheck %s -DNAME=barrier.cluster
// RUN: not %{run} --arg action=@registers --arg lanes=16 2>&1 | FileCheck %s -DNAME=setmaxnreg
// RUN: not %{run} --arg action=@transpose --arg lanes=16 2>&1 | FileCheck %s -DNAME=movmatrix

// SHUFFLE: error: missing-lanes: in a shuffle, thread (0,0,0) of block (0,0,0) reads lane {{16|31}}, which has exited
// CHECK: error: missing-lanes: {{.*}}'[[NAME]]{{.*}} 0x{{ffff0000|0000ffff}}

cute.func @main(%x, %action, %lanes = 32) {
  cute.launch @kernel(%x, %action, %lanes) grid(1) block(128) registers(64)
}

cute.kernel @kernel(%x, %action, %lanes) {
  cute.if lt(lane_idx(), %lanes) {
    cute.call %action(%x)
  }
}

cute.func private @vote(%x) {
  cute.sync_warp
  cute.store(%x, thread_idx(), convert(ballot(true), f32))
}
cute.func private @exchange(%x) { cute.store(%x, thread_idx(), shuffle(%x[thread_idx()], 16, mode = xor)) }
cute.func private @broadcast(%x) { cute.store(%x, thread_idx(), shuffle(%x[thread_idx()], 31)) }
cute.func private @leader(%x) { cute.if elect() { cute.store(%x, thread_idx(), 1) } }
cute.func private @named(%x) { cute.barrier_sync(1, 128) }
cute.func private @commit(%x) { cute.wgmma_commit }
cute.func private @cluster(%x) {
  cute.ptx("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;")
}
cute.func private @registers(%x) { cute.setmaxnreg_decrease(40) }
cute.func private @transpose(%x) {
  %r = cute.ptx("movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", i32, thread_idx())
}
cute.func private @all(%x) {
  cute.call @vote(%x)
  cute.call @exchange(%x)
  cute.call @broadcast(%x)
  cute.call @leader(%x)
  cute.call @named(%x)
  cute.call @commit(%x)
  cute.call @cluster(%x)
  cute.call @registers(%x)
  cute.call @transpose(%x)
}
