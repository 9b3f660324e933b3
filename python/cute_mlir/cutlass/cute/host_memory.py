"""Host code that reads or writes gmem, as programs do when they label the CPU's memory so."""

import ctypes
from typing import Any

from ... import devices, tensors
from ...elements import AddressSpace
from ...tracing import apply, in_kernel, is_tracing, trace
from ...tracing.entry import Argument
from .. import _driver
from .pointer import make_ptr

_MEMORY_TYPE, _HOST = 2, 1  # the driver's numbers: of a pointer's attribute, and of its value


def _is_host_pointer(leaf: Any) -> bool:
    if not isinstance(leaf, tensors.Pointer) or not leaf.data_ptr:
        return False
    if not devices.has_gpu():
        return True
    kind = ctypes.c_uint()  # stays 0 for memory that CUDA does not know
    wanted, places = ctypes.c_int(_MEMORY_TYPE), ctypes.pointer(kind)
    address = ctypes.c_uint64(leaf.data_ptr)
    _driver.call("cuPointerGetAttributes", 1, ctypes.byref(wanted), ctypes.byref(places), address)
    return kind.value <= _HOST


def reachable(tensor: Any) -> Any:
    """The tensor in generic memory, if all the gmem that this call was given is the host's.

    Any other tensor stays as it is, and the compiler refuses it if it must.
    """
    if in_kernel() or not is_tracing() or not tensor.has_memory:
        return tensor
    running = trace.current()
    leaves = (leaf for argument in running.notes.get(Argument, ()) for leaf in argument.leaves)
    given = [leaf for leaf in leaves if getattr(leaf, "memspace", None) == AddressSpace.gmem]
    if tensor.memspace != AddressSpace.gmem or not given or not all(map(_is_host_pointer, given)):
        return tensor
    running.is_repeatable = False  # the next call may bring a GPU's memory
    start = make_ptr(tensor.element_type, tensor.iterator, AddressSpace.generic)
    return apply("make_tensor", start, tensor.layout)
