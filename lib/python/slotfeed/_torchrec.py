"""A batch as TorchRec wants it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torchrec.sparse.jagged_tensor import KeyedJaggedTensor
from torchrec.streamable import Pipelineable

from . import _torch
from .batch import ALL_IDS, CUDA, HOST, PINNED, Batch
from .errors import InvalidError


def keyed_jagged_tensor(batch: Batch, copy: bool, whole: str = ALL_IDS) -> Any:
    """With its host lists filled in, so that TorchRec never waits for a GPU to learn them."""
    keys, numbers = batch._layout.parts.get(whole), batch._layout.numbers
    if not keys:
        raise InvalidError("the reader has no sparse uint64 slot to make a KeyedJaggedTensor of")
    tensor = _torch.maker(batch, copy)
    ids = batch[whole]
    if not ids._lengths:
        raise InvalidError("a KeyedJaggedTensor needs the lengths, which omit left out")
    length_per_key = [batch._loan.column(numbers[key])[2][0] for key in keys]
    return KeyedJaggedTensor(
        keys=list(keys),
        values=tensor(ids._values),
        lengths=tensor(ids._lengths),
        stride=ids._lengths.shape[0] // len(keys),
        length_per_key=length_per_key,
        offset_per_key=[0, *itertools.accumulate(length_per_key)],
    )


@dataclass
class PipelineBatch(Pipelineable):  # type: ignore[misc, unused-ignore]
    """The members of `torchrec.datasets.utils.Batch`, which TorchRec's models expect."""

    dense_features: Any
    sparse_features: Any
    labels: Any
    _lender: Batch | None = field(default=None, repr=False)  # If the tensors are its views.
    _queued: _torch.Queued | None = field(default=None, repr=False)  # What makes them, on a GPU.

    def _parts(self) -> tuple[Any, Any, Any]:
        return self.dense_features, self.sparse_features, self.labels

    def to(self, device: Any, non_blocking: bool = False) -> PipelineBatch:
        """A pipeline waits only for the stream that calls this, so that waits for the tensors."""
        if self._queued:
            self._queued.before(torch.cuda.current_stream(self.labels.device), *self._parts())
        if self._lender:
            _torch.record_current_stream(self._lender, device)
        dense, sparse, labels = (p.to(device, non_blocking=non_blocking) for p in self._parts())
        lender = self._lender if labels.device == self.labels.device else None
        queued = _torch.Queued(labels.device) if labels.is_cuda else None
        return PipelineBatch(dense, sparse, labels, lender, queued)

    def record_stream(self, stream: Any) -> None:
        if self._lender:
            self._lender.record_stream(stream)
        if self._queued:
            self._queued.before(stream)
        for part in self._parts() if self.labels.is_cuda else ():
            part.record_stream(stream)

    def pin_memory(self) -> PipelineBatch:
        return self if self._lender else PipelineBatch(*(p.pin_memory() for p in self._parts()))


def pipeline_batch(batch: Batch, dense: str | Sequence[str], label: str, copy: bool) -> Any:
    tensor = _torch.maker(batch, copy)

    def matrix(name: str) -> Any:
        column = batch[name]
        if column._offsets or name in batch._layout.lists:
            raise InvalidError(f'slot {name!r} is a list; give it a "shape" to make it dense')
        return tensor(column._values).reshape(batch.size, math.prod(column._values.shape[1:]))

    parts = [matrix(name).float() for name in ([dense] if isinstance(dense, str) else dense)]
    features = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
    memory = HOST if batch._owned else batch._loan.memory
    if memory == PINNED and not features.is_pinned():
        features = features.pin_memory()
    return PipelineBatch(
        features,
        keyed_jagged_tensor(batch, copy),
        matrix(label).squeeze(1),
        batch if memory == PINNED or (memory == CUDA and not copy) else None,
        _torch.Queued(features.device) if features.is_cuda else None,
    )
