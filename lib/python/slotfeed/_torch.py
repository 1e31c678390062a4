"""A batch's arrays as PyTorch's tensors."""

from collections.abc import Callable
from typing import Any

import torch

from .batch import BYTE, CUDA, DTYPES, HOST, PINNED, Batch, DeviceArray, Jagged, Place

_TYPES = (torch.int64, torch.int32, torch.float32, torch.uint8, torch.bool)


def record_current_stream(batch: Batch) -> None:
    batch.record_stream(torch.cuda.current_stream(batch._loan.device))


def part_of(whole: Any, place: Place) -> Any:
    """A view with its own version counter, so that autograd allows writes to other columns."""
    empty = torch.empty(0, dtype=_TYPES[place.type], device=whole.device)
    return empty.set_(whole.untyped_storage(), place.at // DTYPES[place.type].itemsize, place.shape)


def maker(batch: Batch, copy: bool) -> Callable[[Place], Any]:
    loan = batch._loan
    if loan.memory == PINNED:
        record_current_stream(batch)
    if loan.memory != CUDA:
        return lambda place: torch.from_numpy(batch._view(place))

    whole = batch._tensors.get("torch") if copy else None
    if whole is None:
        record_current_stream(batch)
        whole = torch.from_dlpack(DeviceArray(loan, Place(0, BYTE, (loan.data_bytes,))))
        if copy:
            whole = batch._tensors["torch"] = whole.clone()
    return lambda place: part_of(whole, place)


def tensors(batch: Batch, copy: bool) -> dict[str, Any]:
    if batch._loan.memory != HOST:
        return batch._convert(maker(batch, copy))
    return batch._loan.tensors(batch._layout.plain_numbers, torch.from_dlpack, Jagged)
