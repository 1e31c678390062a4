"""A batch's arrays as PyTorch's tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import _native
from .batch import BYTE, CUDA, DTYPES, HOST, PINNED, Batch, DeviceArray, Jagged, Place

_TYPES = (torch.int64, torch.int32, torch.float32, torch.uint8, torch.bool)


class Queued:
    """Work that has been queued on a GPU's current stream, and that other streams must wait for."""

    def __init__(self, device: Any) -> None:
        self.stream = torch.cuda.current_stream(device)
        self._event = self.stream.record_event()

    def before(self, stream: Any, *results: Any) -> None:
        if stream != self.stream:
            stream.wait_event(self._event)
            for result in results:
                result.record_stream(stream)


class Owned:
    """A whole batch in one tensor of bytes, in PyTorch's own memory."""

    def __init__(self, whole: Any) -> None:
        self._whole = whole
        self._queued = Queued(whole.device) if whole.is_cuda else None

    def use_on(self, stream: Any) -> None:
        if isinstance(stream, int):
            stream = torch.cuda.ExternalStream(stream, self._whole.device)
        if self._queued:
            self._queued.before(stream, self._whole)

    def whole(self) -> Any:
        """For use on the current stream."""
        if self._queued:
            self.use_on(torch.cuda.current_stream(self._whole.device))
        return self._whole

    def part(self, place: Place) -> Any:
        return part_of(self.whole(), place)

    def to_host(self, model: _native.Loan) -> _native.Loan:
        loan = model.blank(len(self._whole))
        torch.from_numpy(np.asarray(loan)).copy_(self.whole())
        return loan


def pack_next(ring: _native.Ring, device: str) -> tuple[_native.Loan | None, Owned | None]:
    """For the packer "trainer"."""
    size = ring.peek()
    if size is None:
        return None, None
    whole = torch.empty(size, dtype=torch.uint8, device="cuda:0" if device == "cuda" else device)
    stream = torch.cuda.current_stream(whole.device)
    return ring.next_into(whole.data_ptr(), size, stream.cuda_stream), Owned(whole)


def record_current_stream(batch: Batch, device: Any = None) -> None:
    """PyTorch queues a copy from the host on its destination's stream, not on the batch's GPU's."""
    if batch._loan.memory == CUDA:
        batch.record_stream(torch.cuda.current_stream(batch._loan.device))
    elif batch._loan.memory == PINNED and device is not None:
        if torch.device(device).type == "cuda":
            batch.record_stream(torch.cuda.current_stream(device))
    elif batch._loan.memory == PINNED and torch.cuda.is_initialized():
        batch.record_stream(torch.cuda.current_stream())


def part_of(whole: Any, place: Place) -> Any:
    """A view with its own version counter, so that autograd allows writes to other columns."""
    empty = torch.empty(0, dtype=_TYPES[place.type], device=whole.device)
    return empty.set_(whole.untyped_storage(), place.at // DTYPES[place.type].itemsize, place.shape)


def _lent(batch: Batch, device: Any = None) -> Any:
    """The batch's own memory, as a tensor of bytes."""
    record_current_stream(batch, device)
    place = Place(0, BYTE, (batch._loan.data_bytes,))
    if batch._loan.memory == CUDA:
        return torch.from_dlpack(DeviceArray(batch._loan, place))
    return torch.from_numpy(batch._view(place))


def maker(batch: Batch, copy: bool) -> Callable[[Place], Any]:
    owned = batch._owned
    if not owned and batch._loan.memory != CUDA:
        record_current_stream(batch)
        return lambda place: torch.from_numpy(batch._view(place))
    if not owned and copy:
        if "torch" not in batch._tensors:
            batch._tensors["torch"] = Owned(_lent(batch).clone())
        owned = batch._tensors["torch"]
    whole = owned.whole() if owned else _lent(batch)
    return lambda place: part_of(whole, place)


def tensors(batch: Batch, copy: bool) -> dict[str, Any]:
    if batch._owned or batch._loan.memory != HOST:
        return batch._convert(maker(batch, copy))
    return batch._loan.tensors(batch._layout.plain_numbers, torch.from_dlpack, Jagged)


def moved(batch: Batch, device: Any) -> Batch:
    """The new batch does not keep the old one's entry of the ring."""
    if torch.device(device).type == "cpu":
        return batch.cpu()
    whole = batch._owned.whole() if batch._owned else _lent(batch, device)
    # A copy from pageable memory has left that by the time that the call returns.
    owned = Owned(whole.to(device, non_blocking=True, copy=not batch._owned))
    return Batch(batch._loan.blank(0), batch._layout, owned)
