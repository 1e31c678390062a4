"""What slotfeed raises. All are an `Error`."""


class Error(RuntimeError):
    """Raised itself, and not as a subclass, when a system call fails or the protocol is broken."""


class InvalidError(Error, ValueError):
    """An argument, a saved state or the config is wrong."""


class NotFoundError(Error, LookupError):
    """There is no such dataset, pass or slot."""


class DataError(Error):
    """A file, a pipe command or a line is bad."""


class LimitError(Error):
    """A stated limit was passed."""


class DisconnectedError(Error, ConnectionError):
    """The daemon is not there, or the connection or reader was closed."""


class DeviceError(Error):
    """There is no such GPU, or a CUDA call failed."""


class DeniedError(Error, PermissionError):
    """The daemon does not let this user do that."""


class CancelledError(Error):
    """The load was cancelled."""


class TimedOutError(Error, TimeoutError):
    """A timeout ran out; the work goes on."""


_BY_RESULT: dict[int, type[Error]] = {
    2: TimedOutError,
    4: InvalidError,
    5: NotFoundError,
    6: DataError,
    7: LimitError,
    9: DisconnectedError,
    10: DeviceError,
    11: DeniedError,
    12: CancelledError,
}


def class_of(result: int) -> type[Error]:
    """The class for an `sf_result`."""
    return _BY_RESULT.get(result, Error)
