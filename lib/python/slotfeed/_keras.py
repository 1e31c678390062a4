"""A loader that Keras's `fit`, `evaluate` and `predict` take."""

from collections.abc import Iterator
from typing import Any

from keras.utils import PyDataset

from .batch import Jagged
from .errors import InvalidError
from .loader import Loader


class KerasLoader(Loader, PyDataset):  # type: ignore[misc]
    """Keras asks for each index once in an epoch, and gets the next batch whatever the index."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        PyDataset.__init__(self)
        Loader.__init__(self, *arguments, **options)
        self._batches: Iterator[Any] = iter(())

    @property
    def num_batches(self) -> int:
        try:
            return len(self)
        except TypeError:
            raise InvalidError('Keras needs a length: use the mode "disk", not a stream') from None

    def on_epoch_begin(self) -> None:
        self._batches = iter(())

    def __getitem__(self, index: int) -> Any:
        batch = next(self._batches, None)
        if batch is None:
            self._batches = iter(self)
            batch = next(self._batches)
        for name, each in (batch if isinstance(batch, dict) else batch[0]).items():
            if isinstance(each, Jagged):
                raise InvalidError(
                    f"Keras takes no lists: give {name!r} a length with pad={{{name!r}: 20}}, "
                    "or leave it out with slots="
                )
        return batch

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_batches": iter(())}
