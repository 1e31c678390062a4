"""The CUDA driver through ctypes, for tests on the host driver. Import it with that on the path."""

import ctypes
import functools

P, SIZE = ctypes.c_void_p, ctypes.c_size_t
NOT_READY, NON_BLOCKING, PER_THREAD = 600, 1, 2


@functools.cache
def library():
    loaded = ctypes.CDLL("libcuda.so.1")
    assert loaded.cuInit(0) == 0
    return loaded


@functools.cache
def context(device):
    handle, found = ctypes.c_int(), P()
    assert library().cuDeviceGet(ctypes.byref(handle), device) == 0
    assert library().cuDevicePrimaryCtxRetain(ctypes.byref(found), handle) == 0
    return found


def status(device, function, *arguments):
    """In that device's context."""
    library().cuCtxPushCurrent_v2(context(device))
    try:
        return getattr(library(), function)(*arguments)
    finally:
        library().cuCtxPopCurrent_v2(ctypes.byref(P()))


def call(device, function, *arguments):
    if failure := status(device, function, *arguments):
        raise RuntimeError(f"{function} gave {failure}")


def made(device, function, *arguments):
    """For a function whose first argument gets a handle or an address."""
    result = P()
    call(device, function, ctypes.byref(result), *arguments)
    return result.value


def copy(device, to, source, size, stream):
    if size:
        call(device, "cuMemcpyAsync", P(to), P(source), SIZE(size), P(stream))


def tensor_in(capsule):
    """The address and the count of bytes of a DLPack capsule of bytes, and its GPU."""
    get = ctypes.PYFUNCTYPE(P, ctypes.py_object, ctypes.c_char_p)
    at = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    size = SIZE.from_address(P.from_address(at + 24).value).value
    return P.from_address(at).value, size, ctypes.c_int.from_address(at + 12).value
