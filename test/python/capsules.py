"""A producer of DLPack capsules that says whatever a test wants about an array."""

import ctypes as c

DELETER = c.CFUNCTYPE(None, c.c_void_p)
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)


class DLTensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.c_void_p),
        ("byte_offset", c.c_uint64),
    )


class Legacy(c.Structure):
    _fields_ = (("tensor", DLTensor), ("context", c.c_void_p), ("deleter", DELETER))


class Versioned(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", DELETER),
        ("flags", c.c_uint64),
        ("tensor", DLTensor),
    )


class Foreign:
    """f32 with NULL strides, and with NULL data if `array` is None. `major=None` is legacy."""

    def __init__(self, array, shape=None, byte_offset=0, major=1, device=(1, 0), flags=0):
        self.array, self.device, self.deletions, self.streams = array, device, 0, []
        shape = array.shape if shape is None else shape
        data = None if array is None else array.ctypes.data
        extents = (c.c_int64 * len(shape))(*shape)
        tensor = DLTensor(data, device, len(shape), (2, 32, 1, 0), extents, None, byte_offset)
        self.name = b"dltensor_versioned" if major else b"dltensor"
        self.managed = (
            Versioned((major, 0), flags=flags, tensor=tensor) if major else Legacy(tensor)
        )
        self.managed.deleter = DELETER(self.delete)

    def delete(self, _):
        self.deletions += 1

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return new_capsule(c.addressof(self.managed), self.name, None)
