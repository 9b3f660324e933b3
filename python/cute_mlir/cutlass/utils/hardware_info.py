"""Facts about the GPU that kernels will run on, or else about the simulator."""

import ctypes

from ... import devices
from ...simulator import simulated_gpu
from .. import _driver

# The driver's numbers: of a device's attributes, of a kernel's, and of a launch's.
_SM_COUNT, _L2_BYTES, _MOST_SHARED_BYTES = 16, 38, 97
_DYNAMIC_SHARED_LIMIT, _LARGE_CLUSTERS = 8, 14
_CLUSTER_SHAPE = 4

_EMPTY_KERNEL = b".version 8.0\n.target sm_80\n.address_size 64\n.entry empty() { ret; }"


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid_and_block", ctypes.c_uint * 6),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(ctypes.c_uint)),
        ("attribute_count", ctypes.c_uint),
    )


class HardwareInfo:
    def __init__(self, device_id: int | None = None) -> None:
        """By default of the current GPU. Another becomes the current one."""
        self._gpu = _driver.enter_context(device_id) if devices.has_gpu() else None

    def get_device_multiprocessor_count(self) -> int:
        if self._gpu is None:
            return simulated_gpu().sm_count
        return _driver.attribute(_SM_COUNT, self._gpu)

    def get_l2_cache_size_in_bytes(self) -> int:
        return 0 if self._gpu is None else _driver.attribute(_L2_BYTES, self._gpu)

    def get_max_active_clusters(self, cluster_size: int) -> int:
        """How many clusters run at once, if each block takes a whole multiprocessor."""
        if cluster_size < 1:
            raise ValueError(f"a cluster has at least one block, not {cluster_size}")
        if self._gpu is None or cluster_size == 1:
            return max(1, self.get_device_multiprocessor_count() // cluster_size)
        shared_bytes = _driver.attribute(_MOST_SHARED_BYTES, self._gpu)
        shape = (ctypes.c_uint * 18)(_CLUSTER_SHAPE, 0, cluster_size, 1, 1)
        config = _LaunchConfig((cluster_size, 1, 1, 128, 1, 1), shared_bytes, None, shape, 1)
        module = _driver.create("cuModuleLoadData", _EMPTY_KERNEL)
        try:
            kernel = _driver.create("cuModuleGetFunction", module, b"empty")
            _driver.call("cuFuncSetAttribute", kernel, _DYNAMIC_SHARED_LIMIT, shared_bytes)
            _driver.call("cuFuncSetAttribute", kernel, _LARGE_CLUSTERS, 1)
            query = "cuOccupancyMaxActiveClusters"
            return int(_driver.create(query, kernel, ctypes.byref(config), kind=ctypes.c_int).value)
        finally:
            _driver.call("cuModuleUnload", module)
