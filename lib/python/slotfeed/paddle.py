"""Paddle's Dataset classes on a private slotfeedd. See docs/paddle.md.

`python -m slotfeed.paddle DESC` prints the config for a DataFeedDesc text file.
"""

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

if __name__ == "__main__":
    main()
