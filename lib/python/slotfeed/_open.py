"""From files or a frame to a dataset, in one call."""

import json
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from . import _progress
from ._arguments import AnyPath, ArrowStream, plain
from ._inference import align_keys, infer
from .daemon import start
from .dataset import Dataset

Source = AnyPath | Iterable[AnyPath] | ArrowStream | Mapping[str, Any]

_JOIN_SAMPLE = 4096

# Those of a config's top level that a private daemon has a use for.
_DAEMON_KEYS = (
    "threads",
    "max_commands",
    "max_readers",
    "memory_limit",
    "recycle_limit",
    "resident_limit",
    "portable_parser",
    "tables",
)


def _warn_if_all_miss(data: Dataset, key: str, side: str) -> None:
    """Joins are made at batch time, so the load has not seen them."""
    column = f"{key}.@{side}"
    with data.reader(_JOIN_SAMPLE, rank=0, world=1, slots=[column]) as reader:
        found = next(iter(reader))[column].values
    if found.size and not found.any():
        warnings.warn(f"none of the first {found.size} of {key!r} is in {side!r}", stacklevel=3)


def open(
    source: Source,
    *,
    name: str = "data",
    datasets: Mapping[str, Source] | None = None,
    progress: bool | None = None,
    **keys: Any,
) -> Dataset:
    """Infers a schema, and loads the records into a private daemon, which ends with this process.

    Args:
        source: A file, folder, glob or URL, a list of them, a frame, or a dict of arrays.
        name: The dataset's, in `Dataset.config`.
        datasets: Side tables for `join`, by name. Each is a source, or a dict of keys with the
            source as its "files".
        progress: Whether to show a bar. The default is to do so in a terminal or a notebook.
        **keys: Any dataset key, and daemon keys such as `threads` and `memory_limit`. A list of
            `slots` replaces the inferred ones. A dict changes those that its names or globs match,
            and None there drops them.
    """
    top = {key: keys.pop(key) for key in _DAEMON_KEYS if key in keys}
    inferred = {}
    for side, given in (datasets or {}).items():
        own = dict(given) if isinstance(given, Mapping) else {"files": given}
        inferred[side] = infer(own.pop("files", None), own)
    inferred[name] = infer(source, keys)
    joins = keys["join"] if isinstance(keys.get("join"), list | tuple) else ()
    for join in joins:
        align_keys(join, inferred[name], inferred)
    config = top | {"datasets": {each: found.dataset for each, found in inferred.items()}}
    config = json.loads(json.dumps(config, default=plain))
    daemon = start(config)
    try:
        for each, found in inferred.items():
            if found.frame is not None:
                daemon.load(each, found.frame)
        loaded = _progress.wait(daemon.find(name), name, progress)
        data = Dataset(daemon, name, loaded, config, inferred[name].doubts)
        for join in joins if joins and data.records else ():  # A stream may keep a reader waiting.
            _warn_if_all_miss(data, join["on"], join["dataset"])
        return data
    except BaseException:
        daemon.close()
        raise
