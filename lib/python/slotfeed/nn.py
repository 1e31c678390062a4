"""PyTorch modules that look ids up in a table of the daemon's."""

from __future__ import annotations

import weakref
from typing import Any

import torch
from torch.nn import functional

from .batch import ALL_IDS, Batch
from .errors import InvalidError
from .rows import Table, WorkingSet


def _tensor(array: Any, device: Any) -> Any:
    """A copy, so that the autograd graph does not hold the batch's ring entry."""
    return torch.from_dlpack(array).to(device, copy=True)


def _pool(batch: Batch, indices: Any, rows: Any, mode: str) -> Any:
    """`rows` ends with a row of zeros, for ids that are no key: they count in no bag."""
    lengths = _tensor(batch[ALL_IDS].lengths, rows.device)
    offsets = functional.pad(lengths.cumsum(0), (1, 0))
    bags = functional.embedding_bag(
        indices, rows, offsets, mode=mode, include_last_offset=True, padding_idx=len(rows) - 1
    )
    return bags.view(len(batch._layout.sparse_ids), batch.size, rows.shape[1]).transpose(0, 1)


def _column(batch: Batch, name: str, option: str) -> Any:
    if name not in batch:
        raise InvalidError(f'the batch has no {name}: open its reader with keys="{option}"')
    return batch[name].values


class EmbeddingBag(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Trains a pass's working set in place. Its batches come from a reader with keys="rows".

    `forward` gives [size, lists of ids, width]. Its rows are no parameters: `step` trains them, by
    Adagrad if the table has a state_width equal to its width, and by SGD if it has none.
    """

    def __init__(
        self, width: int, learning_rate: float, mode: str = "sum", eps: float = 1e-10
    ) -> None:
        super().__init__()
        self.width = width
        self.learning_rate = learning_rate
        self.mode = mode
        self.eps = eps
        self._attached: weakref.ref[WorkingSet] | None = None
        self._rows: Any = None
        self._used: list[tuple[Any, Any]] = []

    def attach(self, working_set: WorkingSet) -> None:
        """At the start of each pass."""
        if working_set.width != self.width or working_set.state_width not in (0, self.width):
            raise InvalidError(
                f"the table has a width of {working_set.width} and a state_width of "
                f"{working_set.state_width}; this needs {self.width}, and 0 or {self.width}"
            )
        self._attached, self._rows = weakref.ref(working_set), working_set.torch()
        self._used.clear()

    def _working_set(self) -> WorkingSet:
        attached = self._attached() if self._attached else None
        if attached is None or attached.has_ended:
            raise InvalidError("attach the working set of each pass, and keep it until its end")
        return attached

    def forward(self, batch: Batch) -> Any:
        if batch._layout.pass_id != self._working_set().pass_id:
            raise InvalidError("the batch is of another pass than the working set")
        row_numbers = _tensor(_column(batch, "@rows", "rows"), self._rows.device)
        padding_row = row_numbers.new_full((1,), len(self._rows) - 1)
        distinct, indices = torch.unique(torch.cat([row_numbers, padding_row]), return_inverse=True)
        rows = self._rows[distinct, : self.width]
        if self.training and torch.is_grad_enabled():
            self._used.append((distinct, rows.requires_grad_()))
        return _pool(batch, indices[:-1], rows, self.mode)

    def step(self, all_reduce: bool | None = None) -> None:
        """After `backward`. Under torch.distributed, it first averages all ranks' gradients."""
        self._working_set()
        used = [(numbers, rows.grad) for numbers, rows in self._used if rows.grad is not None]
        self._used.clear()
        numbers = torch.cat([self._rows.new_empty(0, dtype=torch.int64), *(n for n, _ in used)])
        gradients = torch.cat([self._rows.new_empty(0, self.width), *(g for _, g in used)])
        if torch.distributed.is_initialized() if all_reduce is None else all_reduce:
            numbers, gradients = _all_gather(numbers), _all_gather(gradients)
            gradients /= torch.distributed.get_world_size()
        distinct, indices = torch.unique(numbers, return_inverse=True)
        summed = gradients.new_zeros(len(distinct), self.width)
        summed.index_put_((indices,), gradients, accumulate=True)
        rows = self._rows[distinct]
        if rows.shape[1] > self.width:
            rows[:, self.width :] += summed**2
            summed /= rows[:, self.width :].sqrt() + self.eps
        rows[:, : self.width] -= self.learning_rate * summed
        self._rows[distinct] = rows


def _all_gather(own: Any) -> Any:
    """All ranks' tensors, whose lengths differ, end to end."""
    world = torch.distributed.get_world_size()
    counts = [torch.zeros(1, dtype=torch.int64, device=own.device) for _ in range(world)]
    torch.distributed.all_gather(counts, torch.tensor([len(own)], device=own.device))
    padded = own.new_zeros(int(max(counts)), *own.shape[1:])
    padded[: len(own)] = own
    parts = [torch.empty_like(padded) for _ in range(world)]
    torch.distributed.all_gather(parts, padded)
    return torch.cat([part[: int(count)] for part, count in zip(parts, counts, strict=True)])


class PulledEmbeddingBag(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Pulls each batch's rows, and pushes their gradients during `backward`; the daemon trains.

    Its batches come from a reader with keys="unique". In `eval` mode it adds no key.
    """

    def __init__(self, table: Table, mode: str = "sum", device: Any = "cpu") -> None:
        super().__init__()
        self.table = table
        self.mode = mode
        self.device = device

    def forward(self, batch: Batch) -> Any:
        indices = _tensor(_column(batch, "@inverse", "unique"), self.device)
        keys = _tensor(batch["@unique"].values, "cpu").numpy()
        rows = torch.from_numpy(self.table.get(keys, frozen=not self.training))
        if self.training and torch.is_grad_enabled():
            rows.requires_grad_().register_hook(lambda grad: self.table.push(keys, grad.numpy()))
        return _pool(batch, indices, functional.pad(rows, (0, 0, 0, 1)).to(self.device), self.mode)
