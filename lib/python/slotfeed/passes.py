"""One complete load of a dataset."""

from __future__ import annotations

import contextlib
import json
import weakref
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arguments import INT32_MAX, milliseconds, whole
from .batch import Batch, Layout
from .errors import Error
from .vocabulary import Vocabulary, read_vocabulary


@dataclass(frozen=True)
class Slot:
    """`shape` is one record's, or None for a list. `max_id` is the largest id that a vocabulary,
    quantiles or a cross can give; of another slot, the largest in the pass, or None in a stream.
    `slots` are those in a stack, in its order."""

    name: str
    type: str
    shape: tuple[int, ...] | None
    max_id: int | None
    slots: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def from_json(cls, description: dict[str, Any]) -> Slot:
        shape, max_id = description["shape"], description["max_id"]
        return cls(
            description["name"],
            description["type"],
            None if shape is None else tuple(shape),
            None if max_id is None else int(max_id),
            tuple(description.get("slots", ())),
        )


class Keys(NamedTuple):
    """Distinct ids as ascending uint64, and how often each occurs."""

    ids: Any
    counts: Any


def id_of_pass(source: object) -> int:
    """`source` is a `Pass`, a `Reader` or an id."""
    found = source.id if isinstance(source, Pass) else getattr(source, "pass_id", source)
    return whole("a pass's id", found, 1)


def _drop(client: _native.Client, pass_id: int) -> None:
    with contextlib.suppress(Error):  # A closed connection holds nothing.
        client.drop(pass_id)


class Pass:
    """A hold: the pass stays in memory, even after a newer one loads, while this object lives."""

    def __init__(self, client: _native.Client, pass_id: int, owner: object) -> None:
        self.id = pass_id
        self._client = client
        self._owner = owner  # Keeps the Daemon alive, so that a forked child closes it.
        weakref.finalize(self, _drop, client, pass_id).atexit = False

    def wait(self, timeout: float | None = None) -> Pass:
        """Returns once the pass has loaded. Raises the load's error, or `TimedOutError`."""
        self._client.wait(self.id, milliseconds(timeout))
        return self

    def describe(self, files: bool = True) -> dict[str, Any]:
        """The pass's state now, its slots and, unless `files` is false, each file's counts."""
        return dict(json.loads(self._client.describe(self.id, files)))

    @property
    def records(self) -> int | None:
        """Waits for the load. A stream's length is not known."""
        description = self.wait().describe(files=False)
        return None if description["mode"] == "stream" else int(description["records"])

    def keys(self, devices: int = 1, device: int = 0) -> Keys:
        """The keys whose `key mod devices` is `device`. Waits for the load and the count."""
        shard = whole("devices", devices, 1, INT32_MAX), whole("device", device, 0, INT32_MAX)
        loan = self._client.keys(self.id, *shard)
        found = Batch(loan, Layout(loan))
        return Keys(found["keys"].values.view(np.uint64), found["counts"].values)

    def vocabulary(self, slot: str) -> Vocabulary:
        """Waits for the load."""
        slots = self.wait().describe(files=False)["slots"]
        return read_vocabulary(self._client, self.id, slots, slot)

    def cancel(self) -> None:
        """Stops the load, unless it has finished."""
        self._client.cancel(self.id)

    def release(self, wait: bool = False) -> None:
        """Removes the pass from its dataset. It is freed with its last reader; `wait` waits."""
        self._client.release(None, self.id, wait)

    def __repr__(self) -> str:
        return f"<slotfeed.Pass {self.id}>"
