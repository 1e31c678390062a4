"""The public methods of paddle.distributed's InMemoryDataset and QueueDataset."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from . import _workers
from ._arguments import AnyPath
from ._paddle_desc import FEEDS, record_shape
from ._paddle_settings import Settings
from .batch import Batch, Column, Jagged
from .daemon import Daemon, start
from .errors import InvalidError
from .passes import Pass
from .reader import Reader

_NAME = "data"
_PREFIXES = ("ins_id", "content", "logkey")


def _slot_of(variable: Any) -> dict[str, Any]:
    """A variable, or a slot as a config has it."""
    if isinstance(variable, Mapping):
        return dict(variable)
    dtype = str(variable.dtype).lower().rpartition(".")[2]
    kind = {"float32": "float", "fp32": "float", "int64": "uint64"}.get(dtype)
    if not kind:
        raise InvalidError(f"variable {variable.name!r} is {dtype}, and not float32 or int64")
    shape = {} if getattr(variable, "lod_level", 0) else {"shape": record_shape(variable.shape)}
    return {"name": variable.name, "type": kind} | shape


def _static_tensor(column: Column) -> Any:
    from paddle.base import core

    tensor, offsets = core.DenseTensor(), column.offsets
    tensor.set(column.values if offsets is None else column.values[:, None], core.CPUPlace())
    if offsets is not None:
        tensor.set_lod([offsets.tolist()])
    return tensor


def _is_one_of_several(fleet: Any) -> bool:
    wanted = 1 if fleet is None else fleet.worker_num()
    if wanted > 1 and wanted != _workers.count():
        raise InvalidError(
            f"the fleet has {wanted} workers, and MPI {_workers.count()}: "
            "start the workers with mpirun or srun, or leave out fleet"
        )
    return bool(wanted > 1)


class DatasetBase(Settings):
    """Iterating gives one epoch of feeds: dicts by variable name."""

    _FEED = ""

    def __init__(self) -> None:
        super().__init__()
        self.filelist: list[AnyPath] = []
        self._daemon: Daemon | None = None
        self._config: dict[str, Any] = {}

    def set_filelist(self, filelist: Iterable[AnyPath]) -> None:
        self.filelist = list(filelist)
        if "paddle" in sys.modules:  # By now it is, if the variables are Paddle's.
            from ._paddle_train import extend_executor

            extend_executor()

    def _download_command(self) -> str:
        given = self._settings
        if given["download_cmd"] not in ("", "cat") or not given["fs_name"]:
            return "" if given["download_cmd"] == "cat" else str(given["download_cmd"])
        home = os.environ.get("HADOOP_HOME")
        options = [f"-Dfs.default.name={given['fs_name']}", f"-Dhadoop.job.ugi={given['fs_ugi']}"]
        return shlex.join([f"{home}/bin/hadoop" if home else "hadoop", "fs", *options, "-cat"])

    def _make_config(self) -> dict[str, Any]:
        given = self._settings
        feed = given["data_feed_type"] or self._FEED
        if feed not in FEEDS or not given["use_var"]:
            raise InvalidError(
                f"init needs use_var, and a data_feed_type out of {', '.join(FEEDS)}"
            )
        merges = given["merge_size"] > 0 or (given["merge_size"] == 0 and given["merge_any_size"])
        wanted = {name: given[f"parse_{name}"] for name in _PREFIXES}
        wanted["logkey"] |= "prefix" in FEEDS[feed]
        wanted["ins_id"] |= merges and not wanted["logkey"]
        keys = {
            "slots": [_slot_of(variable) for variable in given["use_var"]],
            "prefix": [name for name in _PREFIXES if wanted[name]],
            "pipe_command": given["pipe_command"] != "cat" and given["pipe_command"],
            "download_command": self._download_command(),
            "input_type": feed == InMemoryDataset._FEED and given["input_type"],
            "uid_slot": given["uid_slot"],
            "merge_by_ins_id": merges and {"size": given["merge_size"]},
            "page_views": given["enable_pv_merge"] and {"merge_by_sid": given["merge_by_sid"]},
            "share": merges and _workers.count() > 1,
        }
        dataset = FEEDS[feed] | {key: value for key, value in keys.items() if value}
        return {
            "threads": given["thread_num"],
            "datasets": {_NAME: {"files": [], **dataset, **given["dataset_keys"]}},
        }

    def _start(self) -> Daemon:
        """After a change of settings, the old daemon exits with its last pass and reader."""
        config = self._make_config()
        if self._daemon is None or config != self._config:
            self._daemon, self._config = start(config), config
        return self._daemon

    def _load(self, files: list[AnyPath]) -> Pass:
        return self._start().load(_NAME, files, wait=False)

    def reader(self) -> Reader:
        """slotfeed's own reader for the next epoch, whose batches also have ins_id and the like."""
        raise NotImplementedError

    def _open(self, source: Pass, **options: Any) -> Reader:
        """Paddle's workers each have files of their own, so this worker reads every record."""
        daemon = source._owner
        assert isinstance(daemon, Daemon)
        options.setdefault("batch_size", self._settings["batch_size"])
        return daemon.reader(source, rank=0, world=1, seed=self._settings["seed"], **options)

    def feed_of(self, batch: Batch) -> dict[str, Any]:
        """In static mode, what `Executor.run` takes. In dynamic mode, tensors, and for a sparse
        slot `Jagged(values, offsets)`. Either way, a sparse slot's values are [total, 1]."""
        import paddle

        used = (_slot_of(variable) for variable in self._settings["use_var"])
        columns = {slot["name"]: slot["name"] for slot in used if slot.get("used", True)}
        if "pv_offsets" in batch:
            columns[self._settings["rank_offset"]] = "rank_offset"
        if not paddle.in_dynamic_mode():
            return {name: _static_tensor(batch[column]) for name, column in columns.items()}
        tensors = batch.paddle()
        return {
            name: Jagged(each.values[:, np.newaxis], each.offsets)
            if isinstance(each := tensors[column], Jagged)
            else each
            for name, column in columns.items()
        }

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with self.reader() as reader:
            yield from map(self.feed_of, reader)


class QueueDataset(DatasetBase):
    """Reads its files again in every epoch."""

    _FEED = "MultiSlotDataFeed"

    def reader(self) -> Reader:
        return self._open(self._load(self.filelist))


class InMemoryDataset(DatasetBase):
    _FEED = "MultiSlotInMemoryDataFeed"

    def __init__(self) -> None:
        super().__init__()
        self._loaded: Pass | None = None
        self._preloading: Pass | None = None
        # Each pass's files and dataset keys.
        self._origins: WeakKeyDictionary[Pass, tuple[list[AnyPath], Any]] = WeakKeyDictionary()
        self._has_no_files = False  # One worker of several may have no files.
        self._shuffles = 0
        self._shuffled = False
        self._shuffled_slots: list[str] = []
        self._phase = 0

    update_settings = _init_distributed_settings = DatasetBase.init

    def load_into_memory(self, is_shuffle: bool = False) -> None:
        self.preload_into_memory()
        self.wait_preload_done()
        if is_shuffle:
            self.local_shuffle()

    def preload_into_memory(self, thread_num: int | None = None) -> None:
        """The records that are loaded keep serving until `wait_preload_done`."""
        self._has_no_files = not self.filelist and _workers.count() > 1
        self._preloading = None if self._has_no_files else self._load(self.filelist)

    def _load(self, files: list[AnyPath]) -> Pass:
        loading = super()._load(files)
        self._origins[loading] = list(files), self._config["datasets"]
        return loading

    def _current(self) -> Pass | None:
        """Paddle merges and groups long after the load, so those settings may come late."""
        if self._loaded:
            files, keys = self._origins[self._loaded]
            if keys != self._make_config()["datasets"]:
                if "cluster" in self._loaded.describe(files=False):
                    raise InvalidError("settings have changed since global_shuffle: load again")
                self._loaded = self._load(files).wait()
        return self._loaded

    def wait_preload_done(self) -> None:
        preloading, self._preloading = self._preloading, None
        if self._has_no_files:
            self.release_memory()
        elif preloading is None:
            raise InvalidError("call preload_into_memory first")
        self._loaded, self._shuffled = preloading and preloading.wait(), False

    def local_shuffle(self) -> None:
        """Gives later epochs a new order, which depends only on the seed and the calls so far."""
        self._shuffles += 1
        self._shuffled = True

    def global_shuffle(self, fleet: Any = None, thread_num: int = 12) -> None:
        """Over all of the fleet's workers, which must all call it."""
        if _is_one_of_several(fleet):
            self._current()
            daemon, keys = self._start(), self._config["datasets"][_NAME]
            groups = keys.keys() & {"merge_by_ins_id", "page_views"}
            by_uid = bool(self._settings["shuffle_by_uid"]) and "uid_slot" in keys and not groups
            seed = self._settings["seed"] + self._shuffles
            _workers.ask("shuffle", daemon.socket, _NAME, seed, "uid" * by_uid)
            self._loaded = daemon.find(_NAME)
            self._origins[self._loaded] = [], self._config["datasets"]
        self.local_shuffle()

    def slots_shuffle(self, slots: Iterable[str]) -> None:
        """Later epochs take these slots' ids from other records. An empty list restores them."""
        self._shuffled_slots = list(slots)

    def set_current_phase(self, current_phase: int) -> None:
        """With enable_pv_merge: 1 is the join phase, and 0 the update phase."""
        self._phase = current_phase

    preprocess_instance = postprocess_instance = local_shuffle

    def release_memory(self) -> None:
        if self._loaded:
            self._loaded.release()
        self._loaded = None

    def describe(self, files: bool = True) -> dict[str, Any]:
        """The counts of the load: bad lines, dropped groups and more, for each file."""
        return loaded.describe(files) if (loaded := self._current()) else {}

    def get_memory_data_size(self, fleet: Any = None) -> int:
        """With a fleet, the sum over its workers, which must all call it."""
        own = int(self.describe(files=False).get("records", 0))
        return _workers.ask("sum", own) if _is_one_of_several(fleet) else own

    get_shuffle_data_size = get_memory_data_size

    def get_pv_data_size(self) -> int:
        return int(self.describe(files=False).get("page_views") or 0)

    def reader(self) -> Reader:
        if (loaded := self._current()) is None:
            raise InvalidError("call load_into_memory first")
        given = self._settings
        joins = self._phase == 1 and given["enable_pv_merge"]
        reader = self._open(
            loaded,
            batch_size=given["pv_batch_size" if joins else "batch_size"],
            phase="join" if joins else "update",
            shuffle=self._shuffled,
            shuffle_slots=self._shuffled_slots,
            candidates=given["candidate_size"],
        )
        reader.set_epoch(self._shuffles)
        return reader
