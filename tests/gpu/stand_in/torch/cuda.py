import contextlib
import ctypes
import functools
import threading

import cuda as driver
from cuda import P

CYCLES_IN_A_MILLISECOND = 2 * 10**6


class Current(threading.local):
    def __init__(self):
        self.device, self.streams = 0, {}


_current = Current()


def _index(device):
    if isinstance(device, str):
        device = int(device.partition(":")[2] or _current.device)
    return _current.device if device is None else getattr(device, "index", device)


class Stream:
    def __init__(self, device=None, handle=None):
        self.device_index = _index(device)
        if handle is None:
            handle = driver.made(
                self.device_index, "cuStreamCreateWithPriority", driver.NON_BLOCKING, 0
            )
        self.cuda_stream = handle

    def _call(self, function, *arguments):
        driver.call(self.device_index, function, P(self.cuda_stream), *arguments)

    def record_event(self):
        event = P(driver.made(self.device_index, "cuEventCreate", 0))
        driver.call(self.device_index, "cuEventRecord", event, P(self.cuda_stream))
        return event

    def wait_event(self, event):
        self._call("cuStreamWaitEvent", event, 0)

    def wait_stream(self, other):
        self.wait_event(other.record_event())

    def synchronize(self):
        self._call("cuStreamSynchronize")

    def query(self):
        return driver.status(self.device_index, "cuStreamQuery", P(self.cuda_stream)) == 0


def ExternalStream(handle, device):
    return Stream(device, handle)


@functools.cache
def _default_stream(index):
    driver.context(index)
    return Stream(index, 0)


def current_stream(device=None):
    return _current.streams.get(_index(device)) or _default_stream(_index(device))


@contextlib.contextmanager
def stream(chosen):
    device, streams = _current.device, _current.streams
    _current.device, _current.streams = chosen.device_index, streams | {chosen.device_index: chosen}
    yield
    _current.device, _current.streams = device, streams


class CUDAGraph:
    pass


@contextlib.contextmanager
def graph(_):
    with stream(capturing := Stream()):
        capturing._call("cuStreamBeginCapture_v2", 0)
        yield
        capturing._call("cuStreamEndCapture", ctypes.byref(P()))


def _sleep(cycles):
    current_stream()._call("host_driver_sleep", int(cycles // CYCLES_IN_A_MILLISECOND))


def synchronize(device=None):
    driver.call(_index(device), "cuCtxSynchronize")


def is_available():
    return True


def is_initialized():
    return driver.context.cache_info().currsize > 0


def current_device():
    return _current.device


def device_count():
    count = ctypes.c_int()
    driver.library().cuDeviceGetCount(ctypes.byref(count))
    return count.value


def get_device_name():
    return "the host driver"
