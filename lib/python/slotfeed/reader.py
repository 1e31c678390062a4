"""Epochs of batches, and a trainer's position in them."""

from __future__ import annotations

import itertools
import json
import os
import sys
import warnings
import weakref
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._arguments import UINT64_MAX, whole
from .batch import Batch, Layout, _torch_module
from .errors import DisconnectedError, InvalidError
from .passes import Slot
from .vocabulary import Vocabulary, read_vocabulary

STATE_VERSION = 1
_UNKNOWN = UINT64_MAX

# The files that a stream has finished, and their records. A resumed reader skips those.
_Bookmark = tuple[int, int]
_START: _Bookmark = (0, 0)

_WHY_REFUSED = {
    "hosts": "a state resumes only on as many hosts as it was saved on",
    "fingerprint": "the pass holds other records, or holds them in another order or phase, as "
    "after a change of its mode, its shuffle's keys, or a mixture's weights or epoch_records",
    "plugin": "the stream's plugin or plugin_options have changed, and so may its records",
    "shuffle": "the order would differ",
    "seed": "the order would differ",
    "records": "the reader covers another range of records",
}


@dataclass
class _Progress:
    """An iterator's position at its start, and then after each batch."""

    serial: int  # Higher for a newer iterator.
    positions: array[int]
    bookmarks: list[tuple[int, _Bookmark]]  # Each new one, with its place in `positions`.
    finished: bool = False
    missed_epoch: int | None = None  # Set by the sampler too late, after the first batch.


class Reader:
    """One rank's share of one pass, which it keeps for life. Iterating gives one epoch."""

    def __init__(self, client: _native.Client, options: dict[str, Any], owner: object) -> None:
        options = options | {"awaits_seek": True}
        ring = client.open(**options)
        info = ring.info()
        self.pass_id: int = info["pass"]
        self.batch_size: int = info["batch_size"]
        self.records: int | None = None if info["records"] == _UNKNOWN else info["records"]
        self.rank: int = options["rank"]
        self.world: int = options["world"]
        self.epoch = 0

        description = json.loads(client.describe(self.pass_id, False))
        slots = self._slots = description["slots"] + json.loads(info["gathered"] or "[]")
        used = {slot["name"]: Slot.from_json(slot) for slot in slots if slot["used"]}
        chosen = [name.decode() for name in options["slots"]] or [*used]
        chosen += [
            name for each in used.values() if each.slots for name in (each.name, *each.slots)
        ]
        self.schema: dict[str, Slot] = {name: used[name] for name in chosen}

        self._client = client
        self._owner = owner  # Keeps the Daemon alive, so that a forked child closes it.
        self._steps: int = info["steps"]
        self._order = {
            "fingerprint": f"{info['fingerprint']:016x}",
            "shuffle": options["shuffle"],
            "seed": str(options["seed"]),  # Not every JSON library keeps 64 bits.
            "records": [options["start"], self.records and options["start"] + self.records],
        }
        if info["hosts"]:
            self._order["hosts"] = info["hosts"]
        if description.get("plugin_digest"):
            self._order["plugin"] = description["plugin_digest"]
        # Each live iterator needs a ring to itself; a finished iterator's is reused.
        self._reopen = options | {
            "dataset": None,
            "pass": self.pass_id,
            "batch_size": self.batch_size,
            "same_sides_as": info["id"],
        }
        torch = sys.modules.get("torch")
        self._packs_for_torch = (
            options["packer"] == "trainer" and torch and torch.cuda.is_available()
        )
        self._rings = [ring]
        self._idle = [ring]
        self._layout: Layout | None = None
        self._pid = os.getpid()
        # An iterator's progress becomes the reader's only with its first batch, so that an iterator
        # that fails to start, or is never used, leaves the state as it was.
        self._serials = itertools.count()
        self._progress = self._new_progress(0)
        self._unstarted: weakref.WeakSet[_Epoch] = weakref.WeakSet()
        self._restored = False
        self._saves_next_epoch = False  # At an epoch's end: for a sampler, or a Loader.

    def __len__(self) -> int:
        """The batches in a whole epoch, which is the same on every rank."""
        if self._steps == _UNKNOWN:
            raise TypeError("a stream's length is not known")
        return self._steps

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Batch]:
        if not self._rings:
            forked = os.getpid() != self._pid
            raise DisconnectedError(_native.INHERITED_MESSAGE if forked else "the reader is closed")
        try:
            ring = self._idle.pop()
        except IndexError:
            ring = self._client.open(**self._reopen)
            self._rings.append(ring)
        resumes = self._restored and not self._unstarted
        iterator = _Epoch(self, ring)
        if resumes:
            iterator._seek(self._progress.positions[0], self._progress.bookmarks[0][1])
        else:
            iterator._seek(0)
        return iterator

    def _new_progress(self, position: int, bookmark: _Bookmark = _START) -> _Progress:
        return _Progress(next(self._serials), array("Q", [position]), [(0, bookmark)])

    def _move_to(self, epoch: int, position: int, bookmark: _Bookmark, restored: bool) -> None:
        self.epoch = epoch
        self._progress = self._new_progress(position, bookmark)
        self._restored = restored
        self._unstarted.clear()

    @property
    def sampler(self) -> _Sampler:
        """Where Lightning, as with any DataLoader, announces each epoch."""
        return _Sampler(self)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of later iterators. Setting the current epoch changes nothing."""
        if whole("epoch", epoch) != self.epoch:
            self._move_to(int(epoch), 0, _START, restored=False)

    def state_dict(self, steps: int | None = None) -> dict[str, Any]:
        """Plain JSON, equal on all ranks: the state after the batches yielded so far.

        A trainer that prefetches gives `steps`: how many of this iterator's it has trained on.
        """
        positions = self._progress.positions
        last = len(positions) - 1
        step = last if steps is None else whole("steps", steps, 0, last)
        cursor: dict[str, Any] = {"epoch": self.epoch, "position": positions[step]}
        bookmark = next(mark for at, mark in reversed(self._progress.bookmarks) if at <= step)
        if bookmark != _START:
            cursor["bookmark"] = bookmark
        if self._saves_next_epoch and self._progress.finished and steps is None:
            # On resuming, Lightning fetches from a stream before it announces the epoch, and would
            # take the end of this one for an empty next one.
            cursor = {"epoch": self.epoch + 1, "position": 0}
        return dict(json.loads(json.dumps({"version": STATE_VERSION, **self._order, **cursor})))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iterator go on from `state`, at any world size and batch size."""
        if state.get("version") != STATE_VERSION:
            raise InvalidError(
                f"this is not a reader state of version {STATE_VERSION}: "
                f"its version is {state.get('version')!r}"
            )
        state = {"plugin": self._order.get("plugin"), **state}  # The first release saved none.
        for key, reason in _WHY_REFUSED.items():
            if state.get(key) != self._order.get(key):
                raise InvalidError(
                    f"the state's {key} is {state.get(key)!r} and this reader's is "
                    f"{self._order.get(key)!r}: {reason}"
                )
        position = whole("the state's position", state.get("position"), 0, self.records or _UNKNOWN)
        bookmark = state.get("bookmark", _START)
        if not isinstance(bookmark, list | tuple) or len(bookmark) != len(_START):
            raise InvalidError(f"the state's bookmark must be two numbers, not {bookmark!r}")
        files, records = (whole("the state's bookmark", number) for number in bookmark)
        epoch = whole("the state's epoch", state.get("epoch"))
        self._move_to(epoch, position, (files, records), restored=True)

    def vocabulary(self, column: str) -> Vocabulary:
        """Of a slot, or of a column that has one's values."""
        return read_vocabulary(self._client, self.pass_id, self._slots, column)

    def counters(self) -> dict[str, int]:
        """`wakeups` of the daemon, and `copies` made because too many batches were held."""
        infos = [ring.info() for ring in self._rings]
        return {key: sum(info[key] for info in infos) for key in ("wakeups", "copies")}

    def close(self) -> None:
        """Stops keeping the pass in memory. Batches stay valid."""
        while self._rings:
            self._rings.pop().close()

    def __enter__(self) -> Reader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Sampler:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def set_epoch(self, epoch: int) -> None:
        """As with PyTorch's samplers, this also applies to an iterator that has yet to yield: at
        the start of a fit, Lightning calls `iter` first."""
        reader = self._reader
        reader._saves_next_epoch = True
        if epoch != reader.epoch:
            unstarted = list(reader._unstarted)
            if reader._order["shuffle"] and not reader._progress.finished:
                reader._progress.missed_epoch = epoch
            reader.set_epoch(epoch)
            for iterator in unstarted:
                iterator._seek(0)


class _Epoch:
    """Not a generator, so that it starts at `iter()` and can go on after a Ctrl-C."""

    def __init__(self, reader: Reader, ring: _native.Ring) -> None:
        self._reader = reader
        self._ring: _native.Ring | None = ring

    def _seek(self, position: int, bookmark: _Bookmark = _START) -> None:
        assert self._ring
        self._ring.seek(self._reader.epoch, position, bookmark)
        self._progress = self._reader._new_progress(position, bookmark)
        self._started = False
        self._reader._unstarted.add(self)

    def __iter__(self) -> _Epoch:
        return self

    def __next__(self) -> Batch:
        reader = self._reader
        if not self._started:
            reader._unstarted.discard(self)  # If it fails, the next iterator resumes in its place.
        if self._progress.missed_epoch is not None:
            self._warn_of_missed_epoch()
        if self._ring and reader._packs_for_torch:
            loan, owned = _torch_module().pack_next(self._ring, reader._reopen["device"])
        else:
            loan, owned = self._ring.next() if self._ring else None, None
        self._started = True
        if self._progress.serial > reader._progress.serial:
            reader._progress, reader._restored = self._progress, False
        if loan is None:
            self._progress.finished = True
            self._recycle_ring()
            raise StopIteration
        if reader._layout is None:
            reader._layout = Layout(loan, reader.pass_id)
        progress = self._progress
        if loan.files_done != progress.bookmarks[-1][1][0]:
            bookmark = (loan.files_done, loan.records_done)
            progress.bookmarks.append((len(progress.positions), bookmark))
        progress.positions.append(loan.position)
        return Batch(loan, reader._layout, owned)

    def _warn_of_missed_epoch(self) -> None:
        epoch, self._progress.missed_epoch = self._progress.missed_epoch, None
        warnings.warn(
            f"epoch {epoch} was announced after its first batch was taken, so it has an earlier "
            "epoch's order: in Lightning's train_dataloader(), call "
            "reader.set_epoch(self.trainer.fit_loop.epoch_progress.current.processed)",
            RuntimeWarning,
            stacklevel=3,
        )

    def _recycle_ring(self) -> None:
        if self._ring:
            self._reader._idle.append(self._ring)
            self._ring = None

    __del__ = _recycle_ring
