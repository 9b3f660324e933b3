"""Tensors, pointers and symbols of the Python package: what they are compiled as."""

import ctypes
import re
import weakref

import cute_mlir as cute
import ml_dtypes
import numpy as np
import pytest
from capsules import Foreign


def strided(shape, stride):
    base = np.zeros(2048, np.float32)
    return cute.from_dlpack(np.lib.stride_tricks.as_strided(base, shape, np.array(stride) * 4))


def without_widths(tensor):
    return tensor.layout.replace("{i64}", "").replace("i64 ", "")


def test_properties():
    array = np.zeros((3, 8), np.float32)[:, :4]
    tensor = cute.from_dlpack(array, assumed_align=8)
    assert (tensor.shape, tensor.stride, tensor.layout) == ((3, 4), (8, 1), "(3,4):(8,1)")
    assert (tensor.element_type, tensor.memspace) == (cute.Float32, cute.AddressSpace.generic)
    assert (tensor.size_in_bytes, tensor.data_ptr, tensor.leading_dim) == (80, array.ctypes.data, 1)
    assert tensor.mlir_type == '!cute.tensor<f32, generic, align<8>, "(3,4):(8,1)">'
    assert tensor.iterator.mlir_type == "!cute.ptr<f32, generic, align<8>>"
    assert int(tensor.iterator) == array.ctypes.data
    assert cute.from_dlpack(array[:, :1]).leading_dim is None
    assert tensor.mark_layout_dynamic(-1) is tensor
    assert tensor.shape == (3, 4)
    with pytest.raises(TypeError, match="cannot be indexed"):
        tensor[0]
    with pytest.raises(TypeError, match="cannot be indexed"):
        tensor[0] = 1


@pytest.mark.parametrize("dtype", [cute.Float4E2M1FN, ml_dtypes.float8_e5m2, np.dtype("i1"), "ui4"])
def test_bytes_can_hold_another_type(dtype):
    tensor = cute.from_dlpack(np.zeros((4, 8), np.uint8))
    tensor.element_type = dtype
    assert tensor.shape == (4, 8)
    assert tensor.element_type != cute.Uint8
    assert tensor.size_in_bytes == 4 * tensor.element_type.width
    assert tensor.mlir_type.startswith(f"!cute.tensor<{tensor.element_type.mlir_type},")


@pytest.mark.parametrize(
    ("shape", "stride", "leading", "layout"),
    [
        ((2, 2, 3, 4), (2, 1, 4, 12), None, "(?,?,?,?):(?,1,?,?)"),
        ((32, 1), (1, 1), None, "(?,?):(1,?)"),
        ((32, 1), (1, 1), 1, "(?,?):(?,1)"),
        ((2, 2), (8, 2), None, "(?,?):(?,?)"),
        ((3, 4, 2, 5), (5, 0, 0, 1), None, "(?,?,?,?):(?,0,0,1)"),
    ],
)
def test_mark_layout_dynamic(shape, stride, leading, layout):
    assert without_widths(strided(shape, stride).mark_layout_dynamic(leading)) == layout


def test_a_bare_array_has_no_leading_mode_where_that_is_ambiguous():
    array = np.zeros((1, 1), np.float32)
    with pytest.raises(ValueError, match="lead"):
        cute.from_dlpack(array).mark_layout_dynamic()
    assert '"(?,?):(?,?)"' in cute.type_of(array).replace("{i64}", "")
    assert '"(?,?):(?,1)"' in cute.type_of(np.zeros((2, 3))).replace("{i64}", "")


def ones_among():
    return strided((1, 4, 1, 32, 1), (1, 1, 1, 4, 1))


def test_mark_compact_shape_dynamic():
    tensor = strided((8, 4, 16, 2), (2, 16, 64, 1)).mark_compact_shape_dynamic(0, divisibility=2)
    assert without_widths(tensor) == "(?{div=2},4,16,2):(2,?{div=4},?{div=16},1)"
    tensor = ones_among().mark_compact_shape_dynamic(2, (3, 0, 2, 4, 1))
    assert without_widths(tensor) == "(1,4,?,32,1):(0,1,4,?{div=4},0)"
    assert without_widths(tensor.mark_compact_shape_dynamic(3)) == "(1,4,?,?,1):(0,1,4,?{div=4},0)"


def test_fake_tensors():
    compact = cute.make_fake_compact_tensor
    assert compact(np.float16, (2, 3, 4)).stride == (1, 2, 6)
    assert compact(np.float16, (2, 3, 4), stride_order=(2, 1, 0)).stride == (12, 4, 1)
    rows = cute.sym_int32(divisibility=8)
    fake = cute.make_fake_tensor(cute.BFloat16, (rows, 4), (4, 1), assumed_align=16)
    assert fake.mlir_type == '!cute.tensor<bf16, gmem, align<16>, "(?{div=8},4):(4,1)">'
    assert (fake.shape, fake.size_in_bytes, fake.data_ptr) == ((rows, 4), None, 0)
    assert rows != cute.sym_int32(divisibility=8)
    assert repr(cute.sym_int64(2)) == "?{i64 div=2}"


def test_pointers():
    assert cute.make_ptr(cute.Float32, 4).mlir_type.startswith("!cute.ptr<f32, generic")
    assert cute.make_ptr(cute.Float32, 4).alignment == 4
    assert cute.make_ptr(cute.Float4E2M1FN, 1).alignment == 1
    assert cute.make_ptr(np.float32, 64, cute.AddressSpace.gmem).alignment == 32
    number = ctypes.c_float()
    for value in (ctypes.pointer(number), ctypes.c_void_p(ctypes.addressof(number))):
        assert cute.make_ptr(cute.Float32, value).data_ptr == ctypes.addressof(number)


def widen():
    cute.from_dlpack(np.zeros(4, np.uint8)).element_type = cute.Float32


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: strided((2, 2, 3, 4), (2, 1, 4, 12)).mark_layout_dynamic(0), "2"),
        (lambda: strided((2, 2), (2, 1)).mark_layout_dynamic(2), "rank 2 has no mode 2"),
        (lambda: ones_among().mark_compact_shape_dynamic(0), "order"),
        (lambda: ones_among().mark_compact_shape_dynamic(0, (3, 2, 4, 0, 1), 4), "multiple of 4"),
        (lambda: ones_among().mark_compact_shape_dynamic(0, (0, 1)), "2 entries, but the tensor"),
        (lambda: cute.from_dlpack(np.zeros(9, np.float32)[1:], 16), "aligned to 4 bytes, not 16"),
        (lambda: cute.from_dlpack(np.zeros(4), 12), "power of two up to 2^30, not 12"),
        (lambda: cute.from_dlpack(np.zeros(4), 0), "power of two up to 2^30, not 0"),
        (lambda: cute.from_dlpack(np.zeros(4, np.complex64)), "DLPack"),
        (lambda: cute.from_dlpack(np.zeros(4, ">f4")), "cannot use the ndarray"),
        (lambda: cute.from_dlpack(np.zeros(4, ml_dtypes.int4)), "padded to bytes"),
        (lambda: cute.from_dlpack([1, 2]), "a list is no tensor"),
        (lambda: cute.from_dlpack(Foreign(np.zeros(4, "f"), major=2)), "DLPack 2.0"),
        (lambda: cute.make_ptr(cute.Float32, 16, "gmem"), "aligned to 16 bytes, not 32"),
        (lambda: cute.make_ptr(cute.Float32, -4), "not -4"),
        (lambda: cute.make_ptr(cute.Float32, 16, "dram"), "'dram'"),
        (lambda: cute.make_ptr(float, 16), "no element type"),
        (lambda: cute.make_fake_tensor(cute.Int8, (2, 3), (1,)), "1 entries"),
        (lambda: cute.make_fake_tensor(cute.Int8, (2.5,), (1,)), "but got 2.5"),
        (lambda: cute.make_fake_compact_tensor(cute.Int8, [1] * 33), "rank 0 to 32, not 33"),
        (lambda: cute.make_fake_compact_tensor(cute.Int8, (2, 3), stride_order=(1, 1)), "order"),
        (lambda: cute.sym_int32(0), "0 is no divisibility"),
        (lambda: cute.Int8(128), "128 is no Int8"),
        (widen, "too small"),
    ],
)
def test_bad_values(make, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        make()


@pytest.mark.parametrize("major", [None, 1])
def test_capsules_of_both_kinds_without_strides(major):
    source = Foreign(np.zeros((3, 4), np.float32), major=major)
    capsule = source.__dlpack__()
    tensor = cute.from_dlpack(capsule)
    assert tensor.layout == cute.from_dlpack(source).layout == "(3,4):(4,1)"
    with pytest.raises(ValueError, match="not yet used"):
        cute.from_dlpack(capsule)
    assert source.deletions == 1
    del tensor
    assert source.deletions == 2


def test_a_tensor_keeps_its_data_exactly_as_long_as_it_lives():
    array = np.arange(6.0)
    alive = weakref.ref(array)
    pointer, shared = cute.from_dlpack(array).iterator, np.from_dlpack(cute.from_dlpack(array))
    del array
    assert shared.tolist() == list(range(6))
    del shared
    assert alive() is not None
    del pointer
    assert alive() is None
