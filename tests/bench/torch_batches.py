"""Shuffled criteo batches as PyTorch's tensors, against NumPy's `take` on ready arrays. Each side
has one core, which slotfeed's daemon and its client share."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import slotfeed

from . import ours
from .contest import contest
from .peers import Figures, timed
from .report import Row
from .workloads import WORKLOADS

CRITEO = WORKLOADS["criteo"]
MATRIX = {"ids": "C*"}
OMITTED = "lengths", "offsets"  # The peer makes none either.


def seconds_of(epoch: Callable[[], Iterator[Any]]) -> Figures:
    return {"seconds": timed(lambda: sum(1 for _ in epoch()))[0]}


def by_slotfeed(reader: slotfeed.Reader) -> Iterator[Any]:
    reader.set_epoch(reader.epoch + 1)
    return (batch.torch() for batch in reader)


def by_numpy(arrays: list[Any], size: int, as_slots: bool) -> Iterator[Any]:
    import torch

    order = np.random.default_rng().permutation(len(arrays[0]))
    for first in range(0, len(order), size):
        rows = order[first : first + size]
        click, dense, ids = (torch.from_numpy(array.take(rows, axis=0)) for array in arrays)
        yield click, dense, ids.T.contiguous().unbind() if as_slots else ids


def torch_batches(megabytes: int, rounds: int) -> Iterator[Row]:
    import torch

    torch.set_num_threads(1)
    config = CRITEO.config(1, files=[CRITEO.whole(megabytes)])
    with ours.on_cpus(1), slotfeed.start(config) as daemon:
        with daemon.reader("data", stack=MATRIX) as reader:
            arrays = [
                np.concatenate([batch[name].values.copy() for batch in reader])
                for name in ("click", "dense", "ids")
            ]
        for form, stack, size, target in (
            ("one matrix", MATRIX, 4096, 2.5),
            ("one matrix", MATRIX, 256, 2.5),
            ("26 slots", None, 4096, 3),
            ("26 slots", None, 256, 1.2),
        ):
            with daemon.reader("data", size, shuffle=True, stack=stack, omit=OMITTED) as reader:
                found = contest(
                    rounds,
                    us=partial(seconds_of, partial(by_slotfeed, reader)),
                    numpy=partial(seconds_of, partial(by_numpy, arrays, size, not stack)),
                )
            us, theirs = (len(arrays[0]) / each["seconds"] / 1e3 for each in found.values())
            case = f"{form}, batches of {size:,}"
            yield Row("batches into PyTorch / NumPy take", case, us, theirs, "k records/s", target)
