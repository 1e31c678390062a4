"""Paddle's Dataset classes on a private slotfeedd. See docs/paddle.md.

`import slotfeed.paddle as paddle` gives all of Paddle, with these in place of its own datasets.
`python -m slotfeed.paddle DESC` prints the config for a DataFeedDesc text file.
"""

import importlib
from typing import Any

from ._paddle_dataset import InMemoryDataset, QueueDataset
from ._paddle_desc import config_of, main
from ._paddle_train import infer_from_dataset, train_from_dataset

__all__ = [
    "InMemoryDataset",
    "QueueDataset",
    "config_of",
    "infer_from_dataset",
    "train_from_dataset",
]


class _Distributed:
    InMemoryDataset = InMemoryDataset
    QueueDataset = QueueDataset

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("paddle.distributed"), name)


distributed = _Distributed()


def __getattr__(name: str) -> Any:
    if name.startswith("__") and name != "__version__":  # The import system asks for __path__.
        raise AttributeError(name)
    return getattr(importlib.import_module("paddle"), name)


if __name__ == "__main__":
    main()
