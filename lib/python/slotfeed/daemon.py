"""Connections to a shared daemon or a private one."""

from __future__ import annotations

import json
import os
import secrets
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _native, _programs, _progress
from ._arguments import (
    INT32_MAX,
    AnyPath,
    ArrowStream,
    as_json,
    device_name,
    is_frame,
    milliseconds,
    paths_of,
    plain,
    rank_and_world,
    slot_names,
    warn_of_repeats_in_workers,
    whole,
)
from .dataset import Dataset
from .errors import InvalidError
from .loader import Loader
from .passes import Pass, id_of_pass
from .reader import Reader
from .rows import Table, WorkingSet
from .vocabulary import Vocabulary

_open_daemons: weakref.WeakSet[Daemon] = weakref.WeakSet()


def _close_inherited() -> None:
    # A forked worker's copies of the sockets would hide its parent's death from the daemon.
    for daemon in list(_open_daemons):
        daemon.close()


os.register_at_fork(after_in_child=_close_inherited)


def connect(socket: AnyPath, wait: float | bool = False) -> Daemon:
    """Connects to a running daemon. Waits `wait` seconds for its socket, or with True for ever."""
    timeout = milliseconds(None if wait is True else wait)
    return Daemon(_native.connect(os.fsencode(socket), timeout), os.fsdecode(socket))


def start(config: AnyPath | Mapping[str, Any], socket: AnyPath | None = None) -> Daemon:
    """Starts a private daemon, which survives Ctrl-C and ends with this process or at `close`.

    `config` is a file, or a dict whose paths are relative to the working directory. Its "socket"
    key is not used: other processes can connect to `socket`, by default an address of its own.
    """
    address = os.fsdecode(socket) if socket else f"@slotfeed-{secrets.token_hex(8)}"
    if isinstance(config, Mapping):
        source, is_json = json.dumps(dict(config), default=plain).encode(), True
    else:
        source, is_json = os.fsencode(config), False
    program = os.fsencode(_programs.FOLDER / "slotfeedd")
    _programs.set_default_python()
    return Daemon(_native.start(program, source, is_json, os.fsencode(address)), address)


class Daemon:
    """A connection, which threads may share. `socket` is where other processes can connect."""

    def __init__(self, client: _native.Client, socket: str) -> None:
        self.socket = socket
        self._client = client
        self._pid = os.getpid()
        self._is_closed = False
        self._readers: weakref.WeakSet[Reader] = weakref.WeakSet()
        _open_daemons.add(self)

    def dataset(self, name: str, progress: bool | None = None) -> Dataset:
        """The dataset's current pass, as `slotfeed.open` gives one. Waits for the load."""
        return Dataset(self, name, _progress.wait(self.find(name), name, progress))

    def loader(
        self, source: str | Pass | int, batch_size: int | None = None, **options: Any
    ) -> Loader:
        """A `Loader` of a dataset's current pass, of a `Pass` or of a pass's id."""
        return Loader(self, source, batch_size, **options)

    def reader(
        self,
        source: str | Pass | int,
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        rank: int | None = None,
        world: int | None = None,
        tail: str = "spread",
        records: tuple[int, int] | None = None,
        slots: Iterable[str] | None = None,
        index: bool = False,
        job: str | None = None,
        device: object = "cpu",
        packer: str = "auto",
        int32_ids: bool = False,
        entries: int = 8,
        phase: str = "update",
        shuffle_slots: Iterable[str] = (),
        candidates: int = 10_000,
        keys: str | None = None,
        split: str | None = None,
        pad: Mapping[str, int] | None = None,
        pad_side: str = "right",
        negatives: Mapping[str, Any] | None = None,
        seen: Mapping[str, Any] | None = None,
        balance: Mapping[str, Any] | None = None,
        sequences: str | None = None,
        grouped: bool = False,
        stack: Mapping[str, str | Sequence[str]] | None = None,
        omit: Iterable[str] = (),
    ) -> Reader:
        """Opens a reader on a dataset's newest pass, a `Pass` or a pass's id.

        Waits for the load, and raises its error. docs/python.md describes the options.
        """
        rank, world = rank_and_world(rank, world)
        warn_of_repeats_in_workers(world)
        names = () if slots is None else slot_names(slots)
        if slots is not None and not names:
            raise InvalidError("slots is empty")
        options = {  # By their names in proto/reader_options.def.
            "dataset": source if isinstance(source, str) else None,
            "pass": 0 if isinstance(source, str) else id_of_pass(source),
            "job": job,
            "batch_size": 0
            if batch_size is None
            else whole("batch_size", batch_size, 1, INT32_MAX),
            "rank": rank,
            "world": world,
            "shuffle": bool(shuffle),
            "seed": whole("seed", seed),
            "tail": tail,
            "start": 0 if records is None else whole("the start of records", records[0]),
            "stop": 0 if records is None else whole("the stop of records", records[1], 1),
            "slots": names,
            "index": index,
            "int32_ids": int32_ids,
            "device": device_name(device),
            "packer": packer,
            "entries": whole("entries", entries, 1, INT32_MAX),
            "phase": phase,
            "shuffle_slots": slot_names(shuffle_slots),
            "candidates": whole("candidates", candidates, 1),
            "keys": None if keys is None else str(keys),
            "split": None if split is None else str(split),
            "pad": as_json(pad),
            "pad_side": pad_side,
            "negatives": as_json(negatives),
            "seen": as_json(seen),
            "balance": as_json(balance),
            "sequences": None if sequences is None else str(sequences),
            "grouped": bool(grouped),
            "stack": as_json(stack),
            "omit": slot_names(omit),
        }
        reader = Reader(self._client, options, owner=self)
        self._readers.add(reader)
        return reader

    def load(
        self,
        dataset: str,
        files: AnyPath | Iterable[AnyPath] | ArrowStream | None = None,
        wait: bool = True,
    ) -> Pass:
        """Loads a new pass from paths, globs or folders; by default, from the dataset's own.

        Or from a frame of Polars, pandas, DuckDB, pyarrow or Hugging Face, whose rows have all been
        sent when this returns, whatever `wait` is.
        """
        if is_frame(files):
            from . import _frame

            loading = _frame.load(self._client, dataset, files, owner=self)
            return loading.wait() if wait else loading
        loading = Pass(self._client, self._client.load(dataset, paths_of(files)), owner=self)
        return loading.wait() if wait else loading

    def fit(
        self, dataset: str, files: AnyPath | Iterable[AnyPath] | None = None, extend: bool = False
    ) -> Pass:
        """Loads a new pass that fits again, and replaces the dataset's fit.

        With `extend`, all that was fitted stays, and vocabularies gain the new tokens.
        """
        pass_id = self._client.load(dataset, paths_of(files), True, extend)
        return Pass(self._client, pass_id, owner=self).wait()

    def vocabulary(self, dataset: str, slot: str) -> Vocabulary:
        """Of the dataset's current pass."""
        return self.find(dataset).vocabulary(slot)

    def export(self, dataset: str | Pass, path: AnyPath) -> None:
        """Writes what `Transform` needs of a pass, by default the dataset's current one.

        It waits for the load, and replaces the file atomically.
        """
        source = self.find(dataset) if isinstance(dataset, str) else dataset
        self._client.export(source.id, os.fsencode(path))

    def find(self, dataset: str) -> Pass:
        """The dataset's newest finished pass or, if it has none, the one that is loading."""
        return Pass(self._client, self._client.find(dataset), owner=self)

    def chunks(
        self,
        graph: str | Pass,
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        epoch: int = 0,
        world: int | None = None,
        tail: str = "spread",
        phase: str = "update",
        start: int = 0,
    ) -> Iterator[Pass]:
        """One epoch of a graph, from chunk `start` on, as passes that have their own keys.

        The next one's keys are found while the caller trains on this one.
        """
        held = self.find(graph) if isinstance(graph, str) else graph
        size = 0 if batch_size is None else whole("batch_size", batch_size, 1, INT32_MAX)
        _, ranks = rank_and_world(None if world is None else 0, world)
        options = {
            "batch_size": size,
            "world": ranks,
            "shuffle": shuffle,
            "seed": whole("seed", seed),
            "epoch": whole("epoch", epoch),
            "tail": tail,
            "phase": phase,
        }

        def chunk(number: int) -> Pass | None:
            found = self._client.chunk(number, **options, **{"pass": held.id})
            return Pass(self._client, found, owner=self) if found else None

        following = chunk(whole("start", start))
        while current := following:
            start += 1
            following = chunk(start)
            yield current

    def table(self, name: str) -> Table:
        """One of the config's `tables`."""
        return Table(self._client, name, owner=self)

    def begin_pass(
        self,
        source: str | Pass | Reader | int,
        table: str | None = None,
        *,
        rank: int | None = None,
        world: int | None = None,
        split: bool = False,
        frozen: bool = False,
        device: object = "cpu",
    ) -> WorkingSet:
        """This rank's copy of the rows of a pass's keys, by default from its dataset's table.

        Waits while another pass is open on the table. docs/rows.md describes the options.
        """
        held = self.find(source) if isinstance(source, str) else source
        rank, world = (0, 1) if frozen else rank_and_world(rank, world)
        options = (id_of_pass(held), table, rank, world, split, frozen, device_name(device))
        return WorkingSet(self._client, options[0], *self._client.begin(*options), owner=self)

    def release(self, dataset: str, wait: bool = False) -> None:
        """Frees the dataset's passes, each with its last reader; `wait` waits for that."""
        self._client.release(dataset, 0, wait)

    def reload(self) -> None:
        """Has the daemon read its config again. If that raises, nothing has changed."""
        self._client.reload()

    def status(self) -> dict[str, Any]:
        """What `slotfeedctl status --json` prints."""
        return dict(json.loads(self._client.status()))

    def close(self) -> None:
        """Closes its readers too, and stops a private daemon. Batches stay valid."""
        for reader in list(self._readers):
            reader.close()
        self._client.close()
        self._is_closed = True

    def __enter__(self) -> Daemon:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
