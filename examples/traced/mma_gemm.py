"""d = a * b.T in f16 with sums in f32, for row-major (M,K), (N,K) and (M,N) of whole tiles.

A block computes one tile of d. cp.async keeps all stages but one on their way to shared memory.
Each warp takes its operands from there by ldmatrix, one slice of 16 along K ahead of the mma.sync
that uses them. mma_gemm.mlir is the same kernel.
"""

from cute_mlir import cutlass
from cute_mlir.cutlass import Float16, Float32, cute
from cute_mlir.cutlass.cute.nvgpu import cpasync, warp

TILE, DEPTH, STAGES = 128, 64, 3


class Operand:
    """The way of a block's rows of A or B from global memory to a thread's registers."""

    def __init__(
        self, whole: cute.Tensor, row: cutlass.Int32, loads: cute.TiledCopy, registers: cute.Tensor
    ) -> None:
        thread, _, _ = cute.arch.thread_idx()
        stages = cute.make_ordered_layout((TILE, DEPTH, STAGES), (1, 0, 2))
        shared = cutlass.utils.SmemAllocator().allocate_tensor(
            Float16, stages, byte_alignment=1024, swizzle=cute.make_swizzle(3, 4, 3)
        )
        self.fetches = cute.make_tiled_copy_tv(
            cute.make_copy_atom(cpasync.CopyG2SOp(cpasync.LoadCacheMode.GLOBAL), Float16),
            cute.make_layout((16, 8), stride=(8, 1)),
            cute.make_layout((1, 8)),
        ).get_slice(thread)
        self.source = self.fetches.partition_S(cute.local_tile(whole, (TILE, DEPTH), (row, None)))
        self.target = self.fetches.partition_D(shared)
        self.loads, self.registers = loads, registers
        self.slices = loads.get_slice(thread).partition_S(shared)

    def fetch(self, step: int, stage: int) -> None:
        source, target = self.source[None, None, None, step], self.target[None, None, None, stage]
        cute.copy(self.fetches, source, target)

    def load(self, k: int, stage: int) -> None:
        target = self.loads.retile(self.registers)[None, None, k]
        cute.copy(self.loads, self.slices[None, None, k, stage], target)


@cute.kernel
def gemm_kernel(mma: cute.TiledMma, ma: cute.Tensor, mb: cute.Tensor, md: cute.Tensor) -> None:
    thread, _, _ = cute.arch.thread_idx()
    row, column, _ = cute.arch.block_idx()
    ldmatrix = cute.make_copy_atom(warp.LdMatrix8x8x16bOp(num_matrices=4), Float16)
    ra = mma.make_fragment_A(mma.partition_shape_A((TILE, DEPTH)))
    rb = mma.make_fragment_B(mma.partition_shape_B((TILE, DEPTH)))
    a = Operand(ma, row, cute.make_tiled_copy_A(ldmatrix, mma), ra)
    b = Operand(mb, column, cute.make_tiled_copy_B(ldmatrix, mma), rb)
    steps, slices = ma.shape[1] // DEPTH, cute.size(ra, [2])
    for step in cutlass.range_constexpr(STAGES - 1):
        a.fetch(step, step)
        b.fetch(step, step)
        cute.arch.cp_async_commit_group()

    sums = mma.make_fragment_C(mma.partition_shape_C((TILE, TILE)))
    sums.fill(0)
    cute.arch.cp_async_wait_group(STAGES - 2)
    cute.arch.sync_threads()
    a.load(0, 0)
    b.load(0, 0)
    stage, vacant = 0, STAGES - 1
    for step in range(steps):
        following = 0 if stage == STAGES - 1 else stage + 1
        for k in cutlass.range_constexpr(slices):
            if k == slices - 1:  # it loads the first slice of the next stage, and frees this one
                cute.arch.cp_async_wait_group(STAGES - 2)
                cute.arch.sync_threads()
            for operand in (a, b):
                operand.load((k + 1) % slices, following if k == slices - 1 else stage)
            cute.gemm(mma, sums, ra[None, None, k], rb[None, None, k], sums)
            if k == 0:
                if step + STAGES - 1 < steps:
                    a.fetch(step + STAGES - 1, vacant)
                    b.fetch(step + STAGES - 1, vacant)
                cute.arch.cp_async_commit_group()
        stage, vacant = following, stage

    tile = cute.local_tile(md, (TILE, TILE), (row, column))
    mma.get_slice(thread).partition_C(tile).store(sums.load().to(Float16))


@cute.jit
def mma_gemm(a: cute.Tensor, b: cute.Tensor, d: cute.Tensor) -> None:
    (m, k), (n, _) = a.shape, b.shape
    assert b.shape == (n, k) and d.shape == (m, n)
    assert m % TILE == 0 and n % TILE == 0 and k % DEPTH == 0 and k >= STAGES * DEPTH
    atom = warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16))
    mma = cute.make_tiled_mma(atom, (2, 2, 1), permutation_mnk=(32, 32, 16))
    gemm_kernel(mma, a, b, d).launch(grid=(m // TILE, n // TILE), block=mma.size)


if __name__ == "__main__":
    import numpy as np

    a, b = np.random.default_rng(0).integers(-2, 3, (2, 128, 256)).astype(np.float16)
    d = np.empty((128, 128), np.float16)
    mma_gemm(*(cute.runtime.from_dlpack(x, assumed_align=16) for x in (a, b, d)))
    np.testing.assert_array_equal(d, a @ b.T)
    print("PASS")
