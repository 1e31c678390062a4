"""The daemon's tables of rows, and working sets: a table's rows for the keys of one pass."""

from __future__ import annotations

import contextlib
import json
import os
import weakref
from typing import Any

import numpy as np

from . import _native
from ._arguments import UINT64_MAX, AnyPath, whole
from .batch import Batch, Layout
from .errors import Error, InvalidError, NotFoundError
from .passes import Pass, id_of_pass


def _keys(given: Any, name: str = "keys") -> Any:
    """A batch's ids are int64, so a negative key stands for the same 64 bits."""
    if hasattr(given, "__array__") or isinstance(given, int):
        keys = np.asarray(given)
    else:  # NumPy would make floats of a list with 1 and 2**63.
        bits = [whole(f"each of {name}", key, -(2**63)) & UINT64_MAX for key in given]
        keys = np.array(bits, np.uint64)
    if keys.dtype.kind not in "iu" or keys.ndim != 1:
        raise InvalidError(f"{name} must be a list of integers, not {keys.dtype} {keys.shape}")
    return np.ascontiguousarray(keys, np.uint64)


def _array(name: str, given: Any, dtype: type, *shape: int | None) -> Any:
    """None in `shape` is any extent."""
    array: Any = np.ascontiguousarray(given, dtype)
    if array.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        wanted = ", ".join("any" if extent is None else str(extent) for extent in shape)
        raise InvalidError(f"{name} must have the shape ({wanted}), not {array.shape}")
    return array


def _address(array: Any) -> int:
    return 0 if array is None else int(array.ctypes.data)


class Table:
    """Rows of floats by 64-bit key. Keys are any integers; rows are NumPy's float32.

    A row has `width` values and then `state_width` of an optimizer's. Calls that take rows take
    either the values alone or both.
    """

    def __init__(self, client: _native.Client, name: str, owner: object) -> None:
        self.name = name
        self._client = client
        self._owner = owner  # Keeps the Daemon alive, so that a forked child closes it.
        status = self._status()
        self.width: int = status["width"]
        self.state_width: int = status["state_width"]

    def _status(self) -> dict[str, Any]:
        for status in json.loads(self._client.status())["tables"]:
            if status["id"] == self.name:
                return dict(status)
        raise NotFoundError(f"there is no table {self.name!r} that you may read")

    def describe(self) -> dict[str, Any]:
        """The table's `rows`, `bytes`, `steps`, `last_commit` and more, once it has loaded."""
        self.has(())
        return self._status()

    def __len__(self) -> int:
        return int(self.describe()["rows"])

    def __bool__(self) -> bool:
        return True

    def __contains__(self, key: int) -> bool:
        return bool(self.has([key])[0])

    def __repr__(self) -> str:
        return f"<slotfeed.Table {self.name!r}>"

    def _on_keys(
        self,
        verb: str,
        keys: Any,
        array: Any,
        frozen: bool = False,
        offsets: Any = None,
        weights: Any = None,
        rate: float = 0,
    ) -> Any:
        count = len(array if keys is None else keys)
        width = array.shape[-1] if array.ndim == 2 else 0
        arrays = (_address(keys), count, _address(array), width)
        bags = (_address(offsets), len(array), _address(weights))
        self._client.on_keys(verb, self.name, *arrays, frozen, *bags, rate)
        return array

    def _on_table(
        self,
        verb: str,
        text: AnyPath | None = None,
        format: str | None = None,
        amount: float = 0,
        pass_id: int = 0,
    ) -> Any:
        if text is not None and not os.fspath(text):
            raise InvalidError("the path is empty")
        encoded = os.fsencode(text or "")
        return self._client.on_table(verb, self.name, encoded, format, amount, pass_id)

    def index(self, keys: Any, grow: bool = False) -> Any:
        """Each key's position, which is how many keys came before it; -1 if it has no row."""
        keys = _keys(keys)
        return self._on_keys("index", keys, np.empty(len(keys), np.int64), frozen=not grow)

    def has(self, keys: Any) -> Any:
        return self.index(keys) >= 0

    def get(self, keys: Any, frozen: bool = False, state: bool = False) -> Any:
        """Pulls rows, adding the keys that are new; `frozen` gives zeros for those instead."""
        keys = _keys(keys)
        rows = np.empty((len(keys), self.width + state * self.state_width), np.float32)
        return self._on_keys("get", keys, rows, frozen)

    def set(self, keys: Any, rows: Any) -> None:
        """The last of a repeated key's rows wins."""
        keys = _keys(keys)
        self._on_keys("set", keys, _array("rows", rows, np.float32, len(keys), None))

    def _sum(
        self, verb: str, keys: Any, rows: Any, offsets: Any, weights: Any, rate: float
    ) -> None:
        keys = _keys(keys)
        rows = _array("rows", rows, np.float32, len(keys) if offsets is None else None, None)
        if offsets is not None:
            offsets = _array("offsets", _keys(offsets, "offsets"), np.int64, len(rows) + 1)
        if weights is not None:
            weights = _array("weights", weights, np.float32, len(keys))
        self._on_keys(verb, keys, rows, False, offsets, weights, rate)

    def add(self, keys: Any, rows: Any, offsets: Any = None, weights: Any = None) -> None:
        """Adds row i to key i or, with `offsets`, to each of keys[offsets[i]:offsets[i + 1]].

        That is the product of a sparse matrix, transposed, whose entries are `weights` or 1.
        """
        self._sum("add", keys, rows, offsets, weights, 0)

    def push(
        self,
        keys: Any,
        gradients: Any,
        offsets: Any = None,
        weights: Any = None,
        learning_rate: float | None = None,
    ) -> None:
        """One step of SGD, on gradients that are summed as in `add`."""
        self._sum("push", keys, gradients, offsets, weights, _rate(learning_rate))

    def catch_up(self, learning_rate: float | None = None) -> None:
        """Gives every row the decay of the pushes that it has missed."""
        self._on_table("catch_up", amount=_rate(learning_rate))

    def shrink(self, amount: float) -> None:
        """Moves every value towards zero by `amount`, and no further."""
        self._on_table("shrink", amount=amount)

    def clear(self) -> None:
        self._on_table("clear")

    def admit(self, source: object) -> None:
        """Adds the keys of a dataset, `Pass` or `Reader` that reach the table's `min_count`."""
        held = (
            Pass(self._client, self._client.find(source), self)
            if isinstance(source, str)
            else source
        )
        self._on_table("admit", pass_id=id_of_pass(held))

    def items(self, state: bool = False) -> tuple[Any, Any]:
        """A copy of all keys, as uint64, and of their rows, by position."""
        loan = self._on_table("list")
        found = Batch(loan, Layout(loan))
        rows = found["rows"].values
        return found["keys"].values.view(np.uint64), rows if state else rows[:, : self.width]

    def add_table(self, other: Table | str) -> None:
        """Adds the values of another table of this width."""
        self._on_table("add_table", other.name if isinstance(other, Table) else other)

    def add_to(self, matrix: Any) -> None:
        """Adds each row to row `key` of a NumPy matrix of float32, in place."""
        if _array("the matrix", matrix, np.float32, None, None) is not matrix or (
            not matrix.flags.writeable
        ):
            raise InvalidError("the matrix must be a contiguous, writable NumPy array of float32")
        self._on_keys("add_to", None, matrix)

    def save(self, path: AnyPath | None = None, format: str = "slotfeed") -> None:
        """To the table's `file`, by default. The format "paddle" is a SelectedRows stream.

        It raises `DeniedError` rather than replace a `file` that the table neither loaded nor
        wrote, or any other such file with an empty table.
        """
        self._on_table("save", path, format)

    def load(self, path: AnyPath | None = None, format: str = "slotfeed") -> None:
        """Replaces all rows. If it raises, nothing has changed."""
        self._on_table("load", path, format)


def _rate(given: float | None) -> float:
    if given is not None and not np.float32(given) > 0:
        raise InvalidError(f"a learning rate must be above 0, not {given!r}")
    return given or 0


def _abandon(client: _native.Client, loan: _native.Loan, pid: int) -> None:
    with contextlib.suppress(Error):  # Closing the connection has abandoned it already.
        if pid == os.getpid():
            client.end(loan, None)


class WorkingSet:
    """`keys`, ascending, with their `counts`, and `rows`: one for each key, and then one of zeros.

    They are NumPy views, or on a GPU `DeviceArray`s. `commits` says whether this rank's rows are
    written back. Leaving a `with` block ends the pass, or after an exception abandons it.
    """

    def __init__(
        self,
        client: _native.Client,
        pass_id: int,
        loan: _native.Loan,
        commits: bool,
        state_width: int,
        owner: object,
    ) -> None:
        self.pass_id = pass_id
        self.has_ended = False
        self.commits = commits
        self._client = client
        self._owner = owner  # Keeps the Daemon alive, so that a forked child closes it.
        self._batch = Batch(loan, Layout(loan))
        self.keys = self._batch["keys"].values
        self.counts = self._batch["counts"].values
        self.rows = self._batch["rows"].values
        self.state_width = state_width
        self.width: int = self.rows.shape[1] - state_width
        if isinstance(self.keys, np.ndarray):
            self.keys = self.keys.view(np.uint64)
        self._finalizer = weakref.finalize(self, _abandon, client, loan, os.getpid())
        self._finalizer.atexit = False

    def __len__(self) -> int:
        return self._batch.size

    def torch(self) -> Any:
        """`rows` as a tensor that shares their memory."""
        return self._batch.torch(copy=False)["rows"]

    def record_stream(self, stream: Any) -> None:
        """Keeps the rows' memory until a CUDA stream has passed. `end` waits for the whole GPU."""
        self._batch.record_stream(stream)

    def end(self, write: bool | None = None) -> None:
        """Ends the pass. A committer writes by default, and returns once the table has all rows.

        If the table saves on commit, it returns once they are on disk, and raises if they are not.
        """
        wanted = self.commits if write is None else bool(write)
        try:
            self._client.end(self._batch._loan, wanted)
        finally:
            self.commits, self.has_ended = False, True

    def abandon(self) -> None:
        """Leaves the table as it was, for all ranks."""
        self.commits, self.has_ended = False, True
        self._finalizer()

    def __enter__(self) -> WorkingSet:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None:
            self.end()
        else:
            self.abandon()
