"""Mini-batches for recommender and graph training, without a copy.

with slotfeed.open("clicks.parquet") as data:
    for batch in data.loader(4096, shuffle=True, framework="torch"):
        train(batch)
"""

from ._native import VERSION as __version__
from ._open import open as open  # Not in __all__, where `import *` would hide the built-in.
from ._programs import get_include
from .batch import Batch, Column, Coo, DeviceArray, Jagged
from .daemon import Daemon, connect, start
from .dataset import Dataset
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
from .loader import Loader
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
    "Dataset",
    "DeniedError",
    "DeviceArray",
    "DeviceError",
    "DisconnectedError",
    "Error",
    "InvalidError",
    "Jagged",
    "Keys",
    "LimitError",
    "Loader",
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
    "get_include",
    "start",
]
