"""From files or a frame to a dataset, in one call."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from . import _progress
from ._arguments import AnyPath, ArrowStream, plain
from ._inference import infer
from .daemon import start
from .dataset import Dataset

Source = AnyPath | Iterable[AnyPath] | ArrowStream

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


def open(
    source: Source,
    *,
    name: str = "data",
    datasets: Mapping[str, Source | Mapping[str, Any]] | None = None,
    progress: bool | None = None,
    **keys: Any,
) -> Dataset:
    """Infers a schema, and loads the records into a private daemon, which ends with this process.

    Args:
        source: A file, folder, glob or URL, a list of them, or a frame.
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
    config = top | {"datasets": {each: found.dataset for each, found in inferred.items()}}
    config = json.loads(json.dumps(config, default=plain))
    daemon = start(config)
    try:
        for each, found in inferred.items():
            if found.frame is not None:
                daemon.load(each, found.frame)
        loaded = _progress.wait(daemon.find(name), name, progress)
        return Dataset(daemon, name, loaded, config, inferred[name].doubts)
    except BaseException:
        daemon.close()
        raise
