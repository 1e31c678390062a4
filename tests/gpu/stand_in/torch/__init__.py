"""Enough of PyTorch's CUDA side to run slotfeed's glue on the host driver. It keeps the rules that
make that glue hard: work goes to a device's current stream, a copy from the host to its
destination's, and freed memory is reused at once unless another stream was recorded for it."""

import collections
import ctypes
import math
from typing import NamedTuple

import cuda as driver
import numpy as np

from . import cuda

__version__ = "stand-in"
int64, int32, float32, uint8, bool = map(np.dtype, ("int64", "int32", "float32", "uint8", "bool"))


class Device(NamedTuple):
    type: str
    index: int | None


def device(name):
    if isinstance(name, Device):
        return name
    kind, _, number = str(name).partition(":")
    return Device(kind, int(number or cuda.current_device()) if kind == "cuda" else None)


_cached = collections.defaultdict(list)


class Storage:
    def __init__(self, address, place, keep=None):
        self.address, self.device, self.keep = address, place, keep
        self.streams = set()


class Allocated(Storage):
    def __init__(self, size, place):
        self.key = cuda.current_stream(place), 1 << (size | 256).bit_length()
        free = _cached[self.key]
        address = (
            free.pop()
            if free
            else driver.made(place.index, "cuMemAlloc_v2", driver.SIZE(self.key[1]))
        )
        super().__init__(address, place)

    def __del__(self):
        if _cached is not None and not self.streams:
            _cached[self.key].append(self.address)


class Tensor:
    def __init__(self, storage, offset, shape, dtype):
        self.storage, self.offset, self.shape, self.dtype = storage, offset, tuple(shape), dtype

    device = property(lambda self: self.storage.device)
    is_cuda = property(lambda self: self.device.type == "cuda")
    nbytes = property(lambda self: math.prod(self.shape) * self.dtype.itemsize)

    def __len__(self):
        return self.shape[0]

    def data_ptr(self):
        return self.storage.address + self.offset

    def untyped_storage(self):
        return self.storage

    def set_(self, storage, offset, shape):
        self.storage, self.offset, self.shape = storage, offset * self.dtype.itemsize, tuple(shape)
        return self

    def reshape(self, *shape):
        return Tensor(self.storage, self.offset, shape, self.dtype)

    def squeeze(self, axis):
        return self.reshape(*self.shape[:axis], *self.shape[axis + 1 :])

    def float(self):
        assert self.dtype == float32
        return self

    def is_pinned(self):
        return driver.library().host_driver_is_pinned(driver.P(self.data_ptr())) == 1

    def record_stream(self, stream):
        assert self.is_cuda
        self.storage.streams.add(stream)

    def copy_(self, source, non_blocking=False):
        stream = cuda.current_stream(source.device if source.is_cuda else self.device)
        driver.copy(
            stream.device_index, self.data_ptr(), source.data_ptr(), self.nbytes, stream.cuda_stream
        )
        if self.is_cuda != source.is_cuda and not non_blocking:
            stream.synchronize()
        return self

    def to(self, place, non_blocking=False, copy=False):
        if device(place) == self.device and not copy:
            return self
        return empty(self.shape, dtype=self.dtype, device=place).copy_(self, non_blocking)

    def clone(self):
        return self.to(self.device, copy=True)

    def cpu(self):
        return self.to("cpu")

    def numpy(self):
        assert not self.is_cuda
        data = ctypes.string_at(self.data_ptr(), self.nbytes)
        return np.frombuffer(data, self.dtype).reshape(self.shape)


def from_numpy(array):
    return Tensor(Storage(array.ctypes.data, device("cpu"), array), 0, array.shape, array.dtype)


def empty(shape, dtype, **options):
    shape, place = (shape,) if isinstance(shape, int) else shape, device(options["device"])
    if place.type == "cpu":
        return from_numpy(np.empty(shape, dtype))
    size = math.prod(shape) * dtype.itemsize
    return Tensor(Allocated(size, place) if size else Storage(0, place), 0, shape, dtype)


def from_dlpack(array):
    """Only of bytes on a GPU. The capsule keeps its tensor."""
    place = device(f"cuda:{array.__dlpack_device__()[1]}")
    capsule = array.__dlpack__(stream=cuda.current_stream(place).cuda_stream or 1)
    address, size, _ = driver.tensor_in(capsule)
    return Tensor(Storage(address, place, capsule), 0, (size,), uint8)
