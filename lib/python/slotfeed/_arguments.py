"""Checks and defaults for what callers pass."""

import datetime
import json
import math
import operator
import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any, Protocol

from .errors import InvalidError

AnyPath = str | bytes | os.PathLike[str]

UINT64_MAX = 2**64 - 1
INT32_MAX = 2**31 - 1

# How torchrun, Paddle, Open MPI, MPICH and Slurm tell a process that it is one of several.
_WORLD_VARIABLES = (
    "WORLD_SIZE",
    "PADDLE_TRAINERS_NUM",
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "SLURM_STEP_NUM_TASKS",
)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


def is_frame(source: object) -> bool:
    """Polars's lazy frames and Hugging Face's datasets may have no Arrow stream, but give one."""
    return not {"__arrow_c_stream__", "collect_batches", "with_format"}.isdisjoint(
        dir(type(source))
    )


def paths_of(files: Any) -> tuple[bytes, ...]:
    """One path stands for a list of one, and None for the dataset's own."""
    if files is None:
        return ()
    listed = [files] if isinstance(files, str | bytes | os.PathLike) else files
    if not (paths := tuple(map(os.fsencode, listed))):
        raise InvalidError("files is empty")
    return paths


def plain(value: Any) -> Any:
    """For `json.dumps`: a path, a date, NumPy's numbers or any mapping."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else dict(value)


def as_json(option: Any) -> str | None:
    """An option that the daemon checks. Text is JSON already."""
    if option is None or isinstance(option, str):
        return option
    return json.dumps(option, default=plain)


def whole(name: str, value: Any, least: int = 0, most: int = UINT64_MAX) -> int:
    """`value` as an int, if it is a whole number in this range."""
    try:
        number = operator.index(value)
    except TypeError:
        number = least - 1
    if not least <= number <= most:
        raise InvalidError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return number


def slot_names(names: Iterable[str]) -> tuple[bytes, ...]:
    """One name stands for a list of one."""
    return tuple(name.encode() for name in ([names] if isinstance(names, str) else names))


def milliseconds(seconds: float | None) -> int:
    """A timeout for libslotfeed. None and infinity give SF_FOREVER."""
    if seconds is None or seconds > INT32_MAX:
        return -1
    return max(math.ceil(seconds * 1000), 0)


def _process_group() -> Any:
    """torch.distributed, if it is initialised."""
    distributed = sys.modules.get("torch.distributed")
    ready = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if ready else None


def _launched_ranks() -> tuple[str, int]:
    """The first variable that shows several ranks, and how many."""
    for name in _WORLD_VARIABLES:
        size = os.environ.get(name, "")
        if size.isdecimal() and int(size) > 1:
            return name, int(size)
    return "", 1


def rank_and_world(rank: int | None, world: int | None) -> tuple[int, int]:
    """Never guesses: ranks that each read everything would train on it several times over."""
    if distributed := _process_group():
        if world != 1:
            rank = distributed.get_rank() if rank is None else rank
        world = distributed.get_world_size() if world is None else world
    if rank is None and world is None:
        name, size = _launched_ranks()
        if size > 1:
            raise InvalidError(
                f"{name} is {size}, but torch.distributed is not initialised: "
                "pass rank and world (rank=0, world=1 reads every record)"
            )
        world = 1
    if world is None or (rank is None and world != 1):
        raise InvalidError("pass both rank and world")
    return whole("rank", rank or 0, 0, INT32_MAX), whole("world", world, 1, INT32_MAX)


def ranks_are_known() -> bool:
    """False between a launcher's start of this process and `init_process_group`."""
    return bool(_process_group()) or _launched_ranks()[1] == 1


def loader_worker() -> Any:
    """In a DataLoader's worker process, its `id` and `num_workers`; otherwise None."""
    modules = filter(None, map(sys.modules.get, ("torch.utils.data", "paddle.io")))
    return next(filter(None, (module.get_worker_info() for module in modules)), None)


def warn_of_repeats_in_workers(world: int) -> None:
    """Only warns, and picks no rank: the caller may divide the records in its own way."""
    workers = info.num_workers if (info := loader_worker()) else 1
    if workers == 1:
        return
    distributed = _process_group()
    ranks = distributed.get_world_size() if distributed else _launched_ranks()[1]
    if world % workers or world == ranks:
        warnings.warn(
            f"each of this DataLoader's {workers} workers opens its own reader, and world={world} "
            f"does not count them, so every record is served {workers} times: use num_workers=0, "
            "as the daemon does the workers' job, or with info = get_worker_info() pass "
            "rank=rank * info.num_workers + info.id and world=world * info.num_workers",
            RuntimeWarning,
            stacklevel=3,
        )


def device_name(device: object) -> str:
    """As in PyTorch, a GPU with no number is the current one."""
    name = "cpu" if str(device).startswith("cpu:") else str(device)  # As Accelerate calls it.
    torch = sys.modules.get("torch")
    if name in ("cuda", "pinned") and torch and torch.cuda.is_initialized():
        return f"{name}:{torch.cuda.current_device()}"
    return name
