"""Where allocations of shared memory lie, and how large a launch is."""

import numpy as np
import pytest
from harness import in_kernel, poisoned


def test_a_struct_follows_the_rules_of_c(run):
    body = """
      %pair = cute.struct_of(x = f32, y = f32)
      %storage = cute.struct_of(a = array_of(f32, 32), b = i64, c = %pair,
                                d = array_of(f32, 32, align = 128), e = aligned_to(i32, 8),
                                f = aligned_to(%pair, 16))
      %s = cute.alloc_smem_struct(%storage)
      %start = cute.ptr_to_int(%s[a])
      cute.print((ptr_to_int(%s[b]) - %start, ptr_to_int(%s[c][x]) - %start,
                  ptr_to_int(%s[d]) - %start, ptr_to_int(%s[e]) - %start,
                  ptr_to_int(%s[f][x]) - %start))
      cute.print((offset_of(%storage, f, y), size_of(%storage), align_of(%storage)))
      cute.print((alignment(%s[b]), alignment(%s[c][x]), alignment(%s[c][y]), alignment(%s[f][x])))
      cute.print(dynamic_smem_size())"""
    assert run(in_kernel("", body)).stdout.split() == [
        "(128,136,256,384,400)",
        "(404,512,128)",
        "(128,8,4,16)",
        "512",
    ]


def test_allocations_follow_each_other_across_calls(run):
    body = """
      %start = cute.ptr_to_int(alloc_smem(3))
      cute.print((ptr_to_int(@scratch()) - %start, ptr_to_int(@scratch()) - %start))
      cute.for %i = 0 to 2 {
        cute.print(ptr_to_int(alloc_smem_array(i4, 5)) - %start)
      }
      cute.print(dynamic_smem_size())"""
    helper = "cute.func private @scratch() { cute.return alloc_smem_array(f64, 2) }"
    assert run(helper + in_kernel("", body)).stdout.split() == ["(8,24)", "40", "40", "43"]


@pytest.mark.parametrize("alignment", [2, 64, 1024, 8192])
def test_a_pointer_has_its_stated_alignment(run, alignment):
    # The address goes through memory, so that the compiler cannot fold what it believes.
    body = f"""
      %first = cute.alloc_smem(1)
      %p = cute.alloc_smem(100, align = {alignment})
      cute.store(%p, 99, 1)
      cute.store(%out, 0, ptr_to_int(%p))
      cute.store(%out, 1, ptr_to_int(%first) + dynamic_smem_size())"""
    address, end = run(in_kernel("%out", body), out=poisoned(2, np.int32))["out"]
    assert address % alignment == 0
    assert address + 100 <= end


def test_a_union_serves_two_phases(run, rng):
    body = """
      %i = cute.thread_idx()
      %s = cute.alloc_smem_struct(union_of(wide = tensor_of(f64, 64), narrow = tensor_of(f32, 64)))
      cute.store(%s[wide], %i, convert(%x[%i], f64))
      cute.sync_threads
      %mirrored = cute.load(%s[wide], 63 - %i)
      cute.sync_threads
      cute.store(%s[narrow], %i, convert(%mirrored, f32))
      cute.sync_threads
      cute.store(%y, %i, %s[narrow][rem(%i + 1, 64)])
      cute.assert(eq(dynamic_smem_size(), 512))"""
    x = rng.random(64, np.float32)
    y = run(in_kernel("%x, %y", body, 64), "--check", x=x, y=poisoned(64, np.float32))["y"]
    np.testing.assert_array_equal(y, np.roll(x[::-1], -1))


def test_a_swizzle_acts_on_element_offsets(run):
    body = """
      %first = cute.alloc_smem(1)
      %t = cute.alloc_smem_tensor(i16, 500, swizzle = "S<3,3,3>")
      %plain = cute.make_tensor(int_to_ptr(ptr_to_int(get_iterator(%t)), i16, smem), 512)
      cute.fill(%plain, -1)
      cute.for %i = 0 to 500 {
        cute.store(%t, %i, convert(%i, i16))
      }
      cute.copy(%plain, %out)"""
    offsets = np.arange(500)
    expected = np.full(512, -1)
    expected[offsets ^ (offsets >> 3 & 0b111000)] = offsets
    out = run(in_kernel("%out", body), out=np.zeros(512, np.int16))["out"]
    np.testing.assert_array_equal(out, expected)


def test_more_than_48_kib(run):
    body = """
      %t = cute.alloc_smem_tensor(i32, 25000)
      cute.store(%t, 24999, 7)
      cute.print((%t[24999], dynamic_smem_size()))"""
    assert run(in_kernel("", body), "--check").stdout == "(7,100000)\n"


def test_48_kib_beside_a_static_byte(run):
    source = """
    llvm.mlir.global internal @byte() {addr_space = 3 : i32} : i8
    cute.kernel @kernel() {
      %bytes = cute.alloc_smem(49152)
      %byte = llvm.mlir.addressof @byte : !llvm.ptr<3>
      %five = arith.constant 5 : i8
      llvm.store volatile %five, %byte : i8, !llvm.ptr<3>
      cute.store(%bytes, 49151, 6)
      %read = llvm.load volatile %byte : !llvm.ptr<3> -> i8
      cute.printf("{} {} {}", %read, %bytes[49151], dynamic_smem_size())
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }"""
    assert run(source).stdout == "5 6 49152"


SIZED = """
cute.kernel @kernel() {
  %bytes = cute.alloc_smem(100)
  cute.print(dynamic_smem_size())
}
cute.func @main(%bytes) {
  cute.launch @kernel() grid(1) block(1) smem(%bytes)
}"""


def test_a_size_given_at_run_time(run):
    assert run(SIZED, bytes=4096).stdout == "4096\n"
    assert "needs 1000000 bytes of shared memory" in run.fails(SIZED, bytes=1000000)


def test_occupancy_counts_inferred_and_given_memory(run):
    source = """
    cute.kernel @kernel(%bytes) {
      %p = cute.alloc_smem(%bytes)
    }
    cute.func @main() {
      %half = cute.occupancy @kernel(target_smem() / 2 - 2048) block(32)
      %given = cute.occupancy @kernel(16) block(32) smem(target_smem())
      %too_much = cute.occupancy @kernel(16) block(32) smem(target_smem() + 1)
      cute.print((%half, %given, %too_much))
    }"""
    assert run(source).stdout == "(2,1,0)\n"
