"""Addresses that pass 32 bits, and copies whose operands do not suit the widest access."""

import numpy as np
import pytest
from harness import in_kernel, poisoned


def test_an_offset_from_a_32_bit_row_does_not_wrap(run):
    source = """
    cute.kernel @kernel(%row) {
      %t = cute.make_tensor(int_to_ptr(0, bf16, gmem), "(536870913,4):(4,1)")
      cute.print(ptr_to_int(get_iterator(%t[%row, _])) / 2)
    }
    cute.func @main(%row: i32) {
      cute.launch @kernel(%row) grid(1) block(1)
    }"""
    assert run(source, row=536870912).stdout == "2147483648\n"


def test_the_last_tile_of_a_huge_add_does_not_wrap(run):
    source = """
    cute.kernel @kernel(%tile) {
      %t = cute.make_tensor(int_to_ptr(0, f16, gmem), "(4194305,512):(512,1)")
      %part = cute.partition(make_tiled_copy((1, 64), (1, 8)), local_tile(%t, (1, 512), %tile), 63)
      cute.print(ptr_to_int(get_iterator(%part)) / 2)
    }
    cute.func @main(%tile: i32) {
      cute.launch @kernel(%tile) grid(1) block(1)
    }"""
    assert run(source, tile=4194304).stdout == f"{4194304 * 512 + 504}\n"


@pytest.mark.gpu
def test_a_row_past_32_bits_is_read_and_written(run):
    source = """
    cute.kernel @write(%t, %row) {
      cute.fill(%t[%row, _], 7)
    }
    cute.kernel @read(%t) {
      cute.printf("{} {}", %t[536870912, 3], %t[0, 3])
    }
    cute.func @main(%t, %row: i32) {
      cute.launch @write(%t, %row) grid(1) block(1)
      cute.launch @read(%t) grid(1) block(1)
    }"""
    assert run(source, t="536870913x4xbf16:zeros", row=536870912).stdout == "7 0"


@pytest.mark.gpu
def test_a_huge_add_computes_every_row(run):
    source = """
    cute.import "add.mlir"
    cute.kernel @number(%a) {
      cute.store(%a, (block_idx(), thread_idx()), convert(rem(block_idx(), 1000) + 1, f16))
    }
    cute.kernel @count_right(%c, %count) {
      %right = cute.eq(%c[block_idx(), thread_idx()], convert(2 * rem(block_idx(), 1000) + 2, f16))
      cute.if and(vote_all(%right), eq(lane_idx(), 0)) {
        %before = cute.atomic(%count, 0, 1)
      }
    }
    cute.func @main(%a, %c, %count) {
      cute.launch @number(%a) grid(4194305) block(512)
      cute.call @add(%a, %a, %c)
      cute.launch @count_right(%c, %count) grid(4194305) block(512)
    }"""
    huge = "4194305x512xf16:zeros"
    assert run(source, a=huge, c=huge, count=np.zeros(1, np.int32))["count"] == 4194305 * 16


def test_a_small_column_major_copy_moves_every_value(run):
    src, dst = np.arange(6, dtype=np.int32).reshape(3, 2).T, poisoned((3, 2), np.int32).T
    np.testing.assert_array_equal(run("copy.mlir", src=src, dst=dst)["dst"], src)
    one_op = in_kernel("%src, %dst", "cute.copy(%src, %dst)")
    np.testing.assert_array_equal(run(one_op, src=src, dst=dst)["dst"], src)


def test_a_wide_atom_needs_its_alignment(run):
    source = in_kernel("%a, %b", "cute.copy(make_copy_atom(universal, f32, 128), %a, %b)")
    message = run.fails(source, a="4xf32:align=4", b="4xf32")
    assert "needs runs of 16 bytes with that alignment in 'src'" in message
    assert "aligned to 4 bytes" in message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "cute.copy(%a, %b) if in_bounds(make_identity_tensor(5), 3)",
            "the predicate 5 has 5 elements",
        ),
        (
            "cute.fill(partition(make_tiled_copy(16, 4), %b, thread_idx()), 0)",
            "is outside a layout of 16 threads",
        ),
        (
            'cute.fill(partition(make_tiled_copy("32:2", 2), %b, thread_idx()), 0)',
            "must give each number from 0 to 31 once",
        ),
    ],
)
def test_a_misfit_is_a_located_error(run, body, message):
    printed = run.fails(in_kernel("%a, %b", body, 32), "--check", a="64xf32", b="64xf32")
    assert message in printed
    assert "source.mlir:3:" in printed
