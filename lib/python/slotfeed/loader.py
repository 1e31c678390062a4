"""A reader that behaves as a DataLoader does."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _frameworks
from ._arguments import (
    _process_group,
    loader_worker,
    rank_and_world,
    ranks_are_known,
    slot_names,
    whole,
)
from .batch import Batch
from .errors import InvalidError
from .passes import Pass, Slot, id_of_pass
from .reader import Reader

if TYPE_CHECKING:
    from .daemon import Daemon


class Loader:
    """This rank's batches, as dicts of tensors by slot name. Each iteration is the next epoch.

    A dense slot is one tensor, `[size, *shape]`, and a list is `Jagged(values, offsets)`.

    Args:
        batch_size: For each rank. The default is the dataset's.
        framework: "numpy", "torch", "torchrec", "jax", "tensorflow", "keras" or "paddle".
        label: A slot to take out of the dict, so that a batch is `(features, label)`. A list of
            them gives a dict.
        dense: For TorchRec, the slots of `dense_features`. The default is all dense floats.
        drop_last: Leaves out a last step that is not full, as `tail="drop"` does.
        **options: Those of `Daemon.reader`, such as `shuffle`, `seed`, `split`, `pad` and `device`.
    """

    def __new__(cls, *arguments: Any, framework: str = "numpy", **options: Any) -> Loader:
        if cls is Loader and framework in ("keras", "tensorflow"):
            from ._keras import KerasLoader

            cls = KerasLoader
        return super().__new__(cls)

    def __init__(
        self,
        daemon: Daemon,
        source: str | Pass | int,
        batch_size: int | None = None,
        *,
        framework: str = "numpy",
        label: str | Sequence[str] | None = None,
        dense: str | Sequence[str] | None = None,
        drop_last: bool = False,
        **options: Any,
    ) -> None:
        if drop_last and options.setdefault("tail", "drop") != "drop":
            raise InvalidError("give one of drop_last and tail")
        for name in ("num_workers", "collate_fn", "pin_memory"):
            if name in options:
                raise InvalidError(
                    f"a loader has no {name}: the daemon's threads make the batches, "
                    'and device="cuda" or "pinned" places them'
                )
        self._daemon: Daemon | None = daemon
        self._held: object = source
        self._socket = daemon.socket
        self._source = source if isinstance(source, str) else id_of_pass(source)
        self._rank, self._world = options.pop("rank", None), options.pop("world", None)
        self._options: dict[str, Any] = options | {"batch_size": batch_size}
        self._form = _frameworks.Form(framework, label, dense, options.get("tail") == "pad")
        if options.get("slots") is not None:
            named = [name.decode() for name in slot_names(options["slots"])]
            self._options["slots"] = [*dict.fromkeys([*named, *self._form.labels])]
        self._maker_pid = os.getpid()
        self._opened: Reader | None = None
        self._opened_for = (0, 0, 0)  # The process, rank and world.
        self._state: Mapping[str, Any] | None = None  # For the next reader to go on from.
        self._epoch = 0
        self._is_announced = False  # Someone calls set_epoch.
        self._is_spent = False  # This epoch has been served, so the next iteration takes another.
        if torch_data := sys.modules.get("torch.utils.data"):
            torch_data.IterableDataset.register(Loader)
        if ranks_are_known() or self._world is not None:
            self._reader()  # So that a wrong option fails here.

    # ---- The reader, which is opened again when ranks appear or the process changes ----

    def _share(self) -> tuple[int, int]:
        rank, world = rank_and_world(self._rank, self._world)
        worker = loader_worker()
        if worker and self._maker_pid != os.getpid():
            return rank * worker.num_workers + worker.id, world * worker.num_workers
        if worker and worker.num_workers > 1 and self._world is None:
            raise InvalidError(
                f"each of this DataLoader's {worker.num_workers} workers makes its own loader, and "
                "would serve every record: make one loader outside them, which they then share, "
                "or pass rank and world, or use num_workers=0, as the daemon does the workers' job"
            )
        return rank, world

    def _reader(self) -> Reader:
        wanted = os.getpid(), *self._share()
        if self._opened and self._opened_for == wanted:
            return self._opened
        if self._daemon is None or self._daemon._pid != os.getpid():
            from .daemon import connect

            self._daemon = connect(self._socket)
        with warnings.catch_warnings():
            if self._maker_pid != os.getpid():  # The share counts the workers.
                warnings.filterwarnings("ignore", "each of this DataLoader's")
            reader = self._daemon.reader(
                self._source, rank=wanted[1], world=wanted[2], **self._options
            )
        self._source = reader.pass_id  # Later readers get the same records, and need no job.
        self._options.pop("job", None)
        self._convert = self._form.converter(reader)
        reader._saves_next_epoch = True
        if self._state:
            reader.load_state_dict(self._state)
        reader.set_epoch(self._epoch)
        self._opened, self._opened_for = reader, wanted
        return reader

    def __getstate__(self) -> dict[str, Any]:
        """A copy reads the same pass, for as long as this loader holds it."""
        state = {**self.__dict__, "_daemon": None, "_held": None, "_opened": None, "_convert": None}
        if _process_group():  # A spawned worker has none.
            state["_rank"], state["_world"] = rank_and_world(self._rank, self._world)
        return state

    # ---- Epochs ----

    def __len__(self) -> int:
        """The batches in a whole epoch, which is the same on every rank."""
        return len(self._reader())

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        reader = self._reader()
        worker = loader_worker() if self._maker_pid != os.getpid() else None
        if self._is_spent:
            self._move_to(self._epoch + 1)
        elif worker and not self._is_announced and not self._state:
            self._move_to(self._epoch_in(worker))
        self._is_spent = bool(worker)
        return _Iterator(self, iter(reader), bool(worker))

    def _epoch_in(self, worker: Any) -> int:
        """Workers get a fresh copy for each epoch, and share only their DataLoader's seed."""
        if not self._options.get("shuffle"):
            return self._epoch
        if self._opened_for[2] > worker.num_workers:
            raise InvalidError(
                "the workers of several ranks cannot agree on an order by themselves: call "
                "set_epoch on the slotfeed loader before each epoch, or use num_workers=0"
            )
        return int(worker.seed - worker.id) % 2**63

    def _move_to(self, epoch: int) -> None:
        if epoch != self._epoch:
            self._epoch, self._state = epoch, None
        if self._opened and self._opened_for[0] == os.getpid():
            (self._opened.sampler if self._is_announced else self._opened).set_epoch(epoch)
        self._is_spent = False

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next iteration's order. The epoch that a state was saved in still resumes."""
        self._is_announced = True
        self._move_to(whole("epoch", epoch))

    @property
    def epoch(self) -> int:
        """The one that is being served or, after its end, the next: that of `state_dict`."""
        return self._epoch + bool(self._opened and self._opened._progress.finished)

    @property
    def sampler(self) -> Loader:
        """Where Lightning announces each epoch."""
        return self

    def state_dict(self, steps: int | None = None) -> dict[str, Any]:
        """Plain JSON, equal on all ranks: the state after the batches yielded so far.

        After an epoch's end, it is the start of the next. `steps` is as in `Reader.state_dict`.
        """
        return self._reader().state_dict(steps)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration go on from `state`, at any world size and batch size."""
        reader = self._reader()
        reader.load_state_dict(state)
        self._state, self._epoch, self._is_spent = dict(state), reader.epoch, False

    # ---- What it serves ----

    @property
    def batch_size(self) -> int:
        """For each rank."""
        return self._reader().batch_size

    @property
    def schema(self) -> dict[str, Slot]:
        """Each column's type, shape and largest id."""
        return self._reader().schema

    def close(self) -> None:
        """Stops keeping the pass in memory. Batches stay valid."""
        self._held = None
        if self._opened:
            self._opened.close()

    def __repr__(self) -> str:
        size = "batches"
        with contextlib.suppress(TypeError):
            size = f"{len(self._opened):,} batches" if self._opened else size
        return f"<slotfeed.Loader of {size} for {self._form.framework}, in epoch {self.epoch}>"


class _Iterator:
    def __init__(self, loader: Loader, batches: Iterator[Batch], is_in_worker: bool) -> None:
        self._loader, self._batches, self._convert = loader, batches, loader._convert
        self._skips_empty = is_in_worker  # Workers need not keep step.
        # A look at the first batch, on one rank alone, must not give that rank another order.
        self._until_spent = 1 if loader._opened_for[2] == 1 else 2

    def __iter__(self) -> _Iterator:
        return self

    def __next__(self) -> Any:
        batch = next(self._batches, None)
        while self._skips_empty and batch and not batch.size:
            batch = next(self._batches, None)
        if self._until_spent:
            self._until_spent = self._until_spent - 1 if batch else 0
            self._loader._is_spent |= not self._until_spent
            self._loader._state = None
        if batch is None:
            raise StopIteration
        return self._convert(batch)
