"""Mini-batches from a slotfeedd, without a copy.

with slotfeed.connect("slotfeed.sock") as daemon:
    for batch in daemon.reader("ctr", batch_size=4096, shuffle=True):
        train(batch.torch())
"""

from ._native import VERSION as __version__
from .batch import Batch, Column, Coo, DeviceArray, Jagged
from .daemon import Daemon, connect, start
from .errors import (
    CancelledError,
    DataError,
    DeniedError,
    DeviceError,
    DisconnectedError,
    Error,
    InvalidError,
    LimitError,
    NotFoundError,
    TimedOutError,
)
from .passes import Keys, Pass, Slot
from .reader import Reader
from .rows import Table, WorkingSet
from .transform import Transform
from .vocabulary import Vocabulary

__all__ = [
    "Batch",
    "CancelledError",
    "Column",
    "Coo",
    "Daemon",
    "DataError",
    "DeniedError",
    "DeviceArray",
    "DeviceError",
    "DisconnectedError",
    "Error",
    "InvalidError",
    "Jagged",
    "Keys",
    "LimitError",
    "NotFoundError",
    "Pass",
    "Reader",
    "Slot",
    "Table",
    "TimedOutError",
    "Transform",
    "Vocabulary",
    "WorkingSet",
    "__version__",
    "connect",
    "start",
]
