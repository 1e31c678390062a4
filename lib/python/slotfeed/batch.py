"""A batch and its columns. Nothing is built until it is asked for."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native
from .errors import InvalidError

if TYPE_CHECKING:
    from ._torch import Owned

# The values of sf_type and sf_memory.
INT64, INT32, FLOAT32, BYTE, BOOL = range(5)
HOST, PINNED, CUDA = range(3)
DTYPES = tuple(map(np.dtype, ("int64", "int32", "float32", "uint8", "bool")))
ALL_IDS = "@ids"

_DLPACK_CPU, _DLPACK_CUDA = 1, 2
_LEGACY_STREAM, _NO_STREAM = 1, -1


@functools.cache
def _torch_module() -> Any:
    """An import statement would take a small batch as long as a tensor does."""
    from . import _torch

    return _torch


class Place(NamedTuple):
    """An array within a batch's memory."""

    at: int
    type: int
    shape: tuple[int, ...]


class Jagged(NamedTuple):
    """A sparse slot in a framework's tensors: record i has values[offsets[i]:offsets[i + 1]]."""

    values: Any
    offsets: Any


class Coo(NamedTuple):
    """A sparse matrix in NumPy's arrays: value i is at indices[:, i]."""

    indices: Any
    values: Any
    shape: tuple[int, ...]


class Layout:
    """What all batches of a reader have in common."""

    def __init__(self, loan: _native.Loan, pass_id: int = 0) -> None:
        self.pass_id = pass_id
        columns = [loan.column(i) for i in range(loan.column_count)]
        self.numbers = {name: number for number, (name, *_) in enumerate(columns)}
        self.names = [name for name, *_, parts in columns if not parts]
        self.plain_numbers = {name: self.numbers[name] for name in self.names}
        # By spanning column.
        self.parts = {
            whole: [name for name, *_, part_of, _ in columns if part_of == number]
            for whole, number in self.numbers.items()
            if columns[number][-1]
        }
        self.lists = {name for names in self.parts.values() for name in names}
        self.sparse_ids = self.parts.get(ALL_IDS, [])


class DeviceArray:
    """An array on a GPU, for `torch.from_dlpack`, `cupy.from_dlpack` and their like."""

    def __init__(self, loan: _native.Loan, place: Place) -> None:
        self.shape = place.shape
        self.dtype = DTYPES[place.type]
        self._loan = loan
        self._place = place

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_CUDA, self._loan.device) if self._loan.memory == CUDA else (_DLPACK_CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """A batch is complete before it is handed over, so `stream` has nothing to wait for."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a batch is only lent where it is; use Batch.cpu() for a copy")
        if stream != _NO_STREAM:
            self._loan.use_on(_LEGACY_STREAM if stream is None else stream)
        return self._loan.dlpack(*self._place, bool(max_version and max_version >= (1, 0)))


class Column:
    """NumPy views, or on a GPU DLPack's arrays. Ids are int64 with all 64 bits kept."""

    __slots__ = ("_batch", "_lengths", "_offsets", "_values", "name")

    def __init__(self, batch: Batch, number: int) -> None:
        described = batch._loan.column(number)
        name, type_, shape, values_at, offsets_at, lengths_at, lists, _, parts = described
        self.name = name
        self._batch = batch
        self._values = Place(values_at, type_, shape)
        self._offsets = Place(offsets_at, INT64, (lists + 1,)) if offsets_at >= 0 else None
        lengths = (lists * max(parts, 1),)
        self._lengths = Place(lengths_at, INT32, lengths) if lengths_at >= 0 else None

    @property
    def values(self) -> Any:
        """[size, *shape] for a dense slot; otherwise all records' values, end to end."""
        return self._batch._view(self._values)

    @property
    def offsets(self) -> Any:
        """size + 1 of int64, from 0; None for a dense slot, or if the reader omits them."""
        return self._offsets and self._batch._view(self._offsets)

    @property
    def lengths(self) -> Any:
        """size of int32; None for a dense slot, or if the reader omits them."""
        return self._lengths and self._batch._view(self._lengths)

    def _require_offsets(self, purpose: str) -> None:
        if not self._offsets and self.name in self._batch._layout.lists:
            raise InvalidError(f"{purpose} needs the offsets of {self.name!r}, which omit left out")

    def strings(self) -> list[str]:
        """A text column, decoded. Bytes that are not UTF-8 survive as surrogates."""
        if self._values.type != BYTE:
            raise TypeError(f"column {self.name!r} is not text")
        column = self._batch.cpu()[self.name]
        text = column.values.tobytes()
        spans = itertools.pairwise(column.offsets.tolist())
        return [text[start:stop].decode(errors="surrogateescape") for start, stop in spans]


class Batch:
    """`size` records, of which the first `real` are not padding.

    Its memory is on loan from the daemon until the batch and every view of it are gone. It may be
    written to, and kept for any time.
    """

    __slots__ = ("_bytes", "_layout", "_loan", "_owned", "_tensors", "real", "size")

    def __init__(self, loan: _native.Loan, layout: Layout, owned: Owned | None = None) -> None:
        self.size = loan.size
        self.real = loan.real
        self._loan = loan
        self._layout = layout
        self._owned = owned  # With it, the loan only describes the columns.
        self._bytes: Any = None
        self._tensors: dict[object, Any] = {}  # Tensors that a framework may import only once.

    def __getitem__(self, column: str | int) -> Column:
        """By name, or by position in `keys()`."""
        if isinstance(column, str):
            return Column(self, self._layout.numbers[column])
        names = self._layout.names
        if not 0 <= column < len(names):
            raise IndexError(f"a column's position is 0 to {len(names) - 1}, not {column}")
        return self[names[column]]

    def __contains__(self, name: object) -> bool:
        return name in self._layout.numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.names)

    def keys(self) -> list[str]:
        return list(self._layout.names)

    def __repr__(self) -> str:
        return f"<slotfeed.Batch of {self.size} records in {len(self._layout.names)} columns>"

    def _view(self, place: Place) -> Any:
        if self._owned:
            return self._owned.part(place)
        if self._loan.memory == CUDA:
            return DeviceArray(self._loan, place)
        if self._bytes is None:
            self._bytes = np.asarray(self._loan)
        return np.ndarray(place.shape, DTYPES[place.type], self._bytes, place.at)

    def _convert(self, tensor: Callable[[Place], Any]) -> dict[str, Any]:
        columns = (self[name] for name in self._layout.names)
        return {
            column.name: Jagged(tensor(column._values), tensor(column._offsets))
            if column._offsets
            else tensor(column._values)
            for column in columns
        }

    def cpu(self) -> Batch:
        """The batch itself or, from a GPU, a copy."""
        if self._owned:
            return Batch(self._owned.to_host(self._loan), self._layout)
        return Batch(self._loan.to_host(), self._layout) if self._loan.memory == CUDA else self

    def to(self, device: Any, non_blocking: bool = True) -> Batch:
        """The batch on one of PyTorch's devices, by one copy on that device's current stream.

        The copy never blocks, and both batches may be dropped, or used on any stream, at once.
        """
        moved: Batch = _torch_module().moved(self, device)
        return moved

    def record_stream(self, stream: Any) -> None:
        """Keeps a GPU or pinned batch from being reused until `stream` has finished with it.

        `stream` is PyTorch's, or a raw handle. A stream that made a view is recorded already.
        """
        if self._owned:
            self._owned.use_on(stream)
        elif isinstance(stream, int):
            self._loan.use_on(stream)
        else:
            self._loan.use_on(stream.cuda_stream, getattr(stream, "device_index", -1))

    def torch(self, copy: bool = True) -> dict[str, Any]:
        """Tensors by slot name: a tensor for a dense slot, a `Jagged` for a sparse one.

        On the host they are views. On a GPU they share one copy in PyTorch's own memory, since
        PyTorch does not track the streams that use foreign memory; `copy=False` gives views.
        """
        tensors: dict[str, Any] = _torch_module().tensors(self, copy)
        return tensors

    def kjt(self, copy: bool = True, of: str | None = None) -> Any:
        """All sparse id slots as TorchRec's KeyedJaggedTensor. `copy` is as in `torch`.

        Lists that come once for each group, or shared negative, need `of`: "group" or "negative".
        """
        from . import _torchrec

        return _torchrec.keyed_jagged_tensor(self, copy, f"@{of}_ids" if of else ALL_IDS)

    def torchrec(
        self, dense: str | Sequence[str] = "dense", label: str = "click", copy: bool = True
    ) -> Any:
        """What TorchRec's pipelines take: `dense_features`, `sparse_features` and `labels`."""
        from . import _torchrec

        return _torchrec.pipeline_batch(self, dense, label, copy)

    def paddle(self) -> dict[str, Any]:
        """Like `torch`, in Paddle's tensors. They are views."""
        from . import _paddle

        return self._convert(_paddle.maker(self))

    def feed(
        self,
        column: str | int,
        form: str | None = None,
        *,
        framework: str = "numpy",
        device: Any = None,
    ) -> Any:
        """One column, as Paddle's feed operator gives it: shared if it is on `device`, else copied.

        `form` is "dense", "coo" or "strings"; `framework` is "numpy", "torch" or "paddle".
        """
        from . import _feed

        return _feed.feed(self, self[column], form, framework, device)

    def pyg(self, copy: bool = True) -> Any:
        """A graph's sampled hops, as PyTorch Geometric's layers take them. `copy` as in `torch`."""
        from . import _pyg

        return _pyg.subgraph(self.torch(copy))

    def arrow(self) -> Any:
        """A `pyarrow.RecordBatch` that shares the batch's memory. Ids are uint64 there."""
        from . import _arrow

        return _arrow.record_batch(self.cpu())
