"""What a loader makes of a batch, for each framework."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .batch import Batch, Jagged
from .errors import InvalidError
from .reader import Reader

Tensors = dict[str, Any]
Converter = Callable[[Batch], Any]

REAL = "@real"  # With tail="pad": which records are not padding. No slot can have this name.


def _numpy(batch: Batch) -> Tensors:
    batch = batch.cpu()
    return batch._convert(batch._view)


def _narrowed(tensors: Tensors) -> Tensors:
    """JAX would cut int64 to 32 bits in silence, and so merge ids."""
    import jax

    def narrow(name: str, array: Any) -> Any:
        if array.dtype != np.int64:
            return array
        if array.size and (array.min() < 0 or array.max() > np.iinfo(np.int32).max):
            raise InvalidError(
                f'{name!r} has ids beyond JAX\'s 32 bits: give that slot a "vocabulary" or a '
                '"modulo", leave it out with slots=, or set jax_enable_x64'
            )
        return array.astype(np.int32)

    if jax.config.jax_enable_x64:
        return tensors
    return {
        name: Jagged(*(narrow(name, part) for part in each))
        if isinstance(each, Jagged)
        else narrow(name, each)
        for name, each in tensors.items()
    }


def _jax(batch: Batch) -> Tensors:
    import jax

    return dict(jax.device_put(_narrowed(_numpy(batch))))


def _tensorflow(batch: Batch) -> Tensors:
    import tensorflow as tf

    return {
        name: tf.RaggedTensor.from_row_splits(*each, validate=False)
        if isinstance(each, Jagged)
        else tf.convert_to_tensor(each)
        for name, each in _numpy(batch).items()
    }


def _keras(batch: Batch) -> Tensors:
    """Keras takes NumPy's arrays on every backend."""
    import keras

    tensors = _numpy(batch)
    return _narrowed(tensors) if keras.backend.backend() == "jax" else tensors


def _torch_mask(mask: Any, beside: Any) -> Any:
    import torch

    return torch.from_numpy(mask).to(beside.device)


def _paddle_mask(mask: Any, beside: Any) -> Any:
    import paddle

    return paddle.to_tensor(mask, place=beside.place)


_TENSORS: dict[str, Callable[[Batch], Tensors]] = {
    "numpy": _numpy,
    "torch": Batch.torch,
    "jax": _jax,
    "tensorflow": _tensorflow,
    "keras": _keras,
    "paddle": Batch.paddle,
}
_MASKS = {"torch": _torch_mask, "paddle": _paddle_mask}  # The others take NumPy's.


@dataclass(frozen=True)
class Form:
    framework: str
    label: str | Sequence[str] | None
    dense: str | Sequence[str] | None
    marks_real: bool

    def __post_init__(self) -> None:
        if self.framework not in (*_TENSORS, "torchrec"):
            known = ", ".join([*_TENSORS, "torchrec"])
            raise InvalidError(f"framework is one of {known}, not {self.framework!r}")
        if self.dense is not None and self.framework != "torchrec":
            raise InvalidError('dense is for the framework "torchrec"; stack joins slots for any')
        importlib.import_module(self.framework)

    @property
    def labels(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else [*(self.label or ())]

    def converter(self, reader: Reader) -> Converter:
        for label in self.labels:
            if label not in reader.schema:
                raise InvalidError(f"label {label!r} is not among {', '.join(reader.schema)}")
        if self.framework == "torchrec":
            from . import _torchrec

            if not isinstance(self.label, str | None):
                raise InvalidError("TorchRec's batch has one label")
            return _torchrec.converter(reader.schema, self.dense, self.label)
        if self.label is None and not self.marks_real:
            return _TENSORS[self.framework]
        return self._convert

    def _convert(self, batch: Batch) -> Any:
        tensors = _TENSORS[self.framework](batch)
        if self.marks_real:
            tensors[REAL] = np.arange(batch.size) < batch.real
            if place := _MASKS.get(self.framework):
                first = next(iter(tensors.values()))
                beside = first.values if isinstance(first, Jagged) else first
                tensors[REAL] = place(tensors[REAL], beside)
        if self.label is None:
            return tensors
        labels = {name: tensors.pop(name) for name in self.labels}
        label = labels[self.label] if isinstance(self.label, str) else labels
        if self.marks_real and self.framework in ("keras", "tensorflow"):
            return tensors, label, tensors.pop(REAL).astype(np.float32)  # As sample weights.
        return tensors, label
