"""One column in the form, framework and device that is asked for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .batch import BYTE, Batch, Column, Coo, Jagged, Place
from .errors import InvalidError


def coordinates(column: Column) -> Coo:
    """A list has a value at (record, place in the list); a dense slot, wherever it is not zero."""
    column._require_offsets("a sparse matrix")
    values, offsets = column.values, column.offsets
    if offsets is None:
        indices = np.nonzero(values)
        return Coo(np.stack(indices), values[indices], values.shape)
    lengths = np.diff(offsets)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    shape = len(lengths), int(lengths.max(initial=0))
    return Coo(np.stack([rows, np.arange(len(values)) - offsets[rows]]), values, shape)


Makers = tuple[Callable[[Place], Any], Callable[[Coo], Any]]


def for_numpy(batch: Batch, device: Any) -> Makers:
    if device not in (None, "cpu"):
        raise InvalidError(f"NumPy has no device {device!r}")
    return batch.cpu()._view, lambda coo: coo


def for_torch(batch: Batch, device: Any) -> Makers:
    import torch

    from . import _torch

    make = _torch.maker(batch, copy=False)
    device = torch.device(device or make(Place(0, BYTE, (0,))).device)

    def sparse(coo: Coo) -> Any:
        indices, values = map(torch.from_numpy, coo[:2])
        return torch.sparse_coo_tensor(
            indices, values, coo.shape, device=device, check_invariants=False
        )

    return lambda place: make(place).to(device), sparse


def for_paddle(batch: Batch, device: Any) -> Makers:
    import paddle

    from . import _paddle

    make = _paddle.maker(batch)
    device = device or make(Place(0, BYTE, (0,))).place

    def dense(place: Place) -> Any:
        tensor = make(place)
        return tensor if tensor.place == paddle.empty([0]).to(device).place else tensor.to(device)

    def sparse(coo: Coo) -> Any:
        # The public function cannot take a matrix with no entries.
        indices, values = (paddle.to_tensor(array).to(device) for array in coo[:2])
        return paddle._C_ops.sparse_sparse_coo_tensor(values, indices, list(coo.shape))

    return dense, sparse


FRAMEWORKS = {"numpy": for_numpy, "torch": for_torch, "paddle": for_paddle}


def feed(batch: Batch, column: Column, form: str | None, framework: str, device: Any) -> Any:
    forms = ("strings",) if column._values.type == BYTE else ("dense", "coo")
    form = form or forms[0]
    if form not in forms:
        raise InvalidError(f"column {column.name!r} comes as {' or '.join(forms)}, not {form!r}")
    if framework not in FRAMEWORKS:
        raise InvalidError(f"framework is one of {', '.join(FRAMEWORKS)}, not {framework!r}")
    if form == "strings":
        return column.strings()
    dense, sparse = FRAMEWORKS[framework](batch, device)
    if form == "coo":
        return sparse(coordinates(batch.cpu()[column.name]))
    values = dense(column._values)
    return Jagged(values, dense(column._offsets)) if column._offsets else values
