"""A batch as TorchRec wants it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torchrec.sparse.jagged_tensor import KeyedJaggedTensor
from torchrec.streamable import Pipelineable

from . import _torch
from .batch import ALL_IDS, CUDA, HOST, PINNED, Batch
from .errors import InvalidError
from .passes import Slot

_LABELS = ("label", "labels", "click", "clicked", "is_click", "target")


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


def _with_dense_ids(batch: Batch, copy: bool, matrices: Mapping[str, Any]) -> Any:
    """Each dense slot of ids becomes a list of its width, ahead of the lists."""
    if not matrices:
        return keyed_jagged_tensor(batch, copy)
    keys, values = [*matrices], [each.reshape(-1) for each in matrices.values()]
    counts = [len(each) for each in values]
    lengths = [
        each.new_full((batch.size,), each.shape[1], dtype=torch.int32) for each in matrices.values()
    ]
    if batch._layout.sparse_ids:
        lists = keyed_jagged_tensor(batch, copy)
        keys += lists.keys()
        counts += lists.length_per_key()
        values.append(lists.values())
        lengths.append(lists.lengths())
    return KeyedJaggedTensor(
        keys=keys,
        values=torch.cat(values),
        lengths=torch.cat(lengths),
        stride=batch.size,
        length_per_key=counts,
        offset_per_key=[0, *itertools.accumulate(counts)],
    )


def pipeline_batch(
    batch: Batch, dense: str | Sequence[str], label: str, copy: bool, dense_ids: Sequence[str] = ()
) -> Any:
    tensor = _torch.maker(batch, copy)

    def matrix(name: str) -> Any:
        column = batch[name]
        if column._offsets or name in batch._layout.lists:
            raise InvalidError(f'slot {name!r} is a list; give it a "shape" to make it dense')
        return tensor(column._values).reshape(batch.size, math.prod(column._values.shape[1:]))

    parts = [matrix(name).float() for name in ([dense] if isinstance(dense, str) else dense)]
    parts = parts or [matrix(label).new_empty((batch.size, 0), dtype=torch.float32)]
    features = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
    memory = HOST if batch._owned else batch._loan.memory
    if memory == PINNED and not features.is_pinned():
        features = features.pin_memory()
    return PipelineBatch(
        features,
        _with_dense_ids(batch, copy, {name: matrix(name) for name in dense_ids}),
        matrix(label).squeeze(1),
        batch if memory == PINNED or (memory == CUDA and not copy) else None,
        _torch.Queued(features.device) if features.is_cuda else None,
    )


def converter(
    schema: Mapping[str, Slot], dense: str | Sequence[str] | None, label: str | None
) -> Callable[[Batch], Any]:
    """For a loader. Every slot of ids that is neither the label nor in `dense` is sparse."""
    label = label or next((name for name in schema if name.lower() in _LABELS), None)
    if label is None:
        raise InvalidError(f"TorchRec needs label=, which is one of {', '.join(schema)}")
    stacked = {name for slot in schema.values() for name in slot.slots}
    types = {
        name: slot.type
        for name, slot in schema.items()
        if slot.shape is not None and name != label and name not in stacked
    }
    if dense is None:
        dense = [name for name in types if types[name] == "float"]
    floats = [dense] if isinstance(dense, str) else dense
    ids = [name for name in types if types[name] == "uint64" and name not in floats]
    return lambda batch: pipeline_batch(batch, floats, label, True, ids)
