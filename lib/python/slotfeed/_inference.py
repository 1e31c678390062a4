"""A dataset's config: what `slotfeedctl init` finds in its files, under the caller's own keys."""

from __future__ import annotations

import fnmatch
import json
import os
import re
import reprlib
import subprocess
import tempfile
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _programs
from ._arguments import is_frame, paths_of
from .errors import DataError, InvalidError

Keys = dict[str, Any]

# These change what a file's columns are, so inference must know them.
_READING_KEYS = ("format", "delimiter", "header", "columns", "quoting", "decimal", "missing")
_MOST_ARGUMENTS = 256  # Paths that surely fit a command line.
_RUN = re.compile(r"(.*)\{(\d{1,6})\.\.(\d{1,6})\}(.*)", re.DOTALL)
# Doubts that arise for most files, and under which no value is lost. The others are warnings.
_ROUTINE = re.compile(
    "whole numbers are|taken for a record|lines differ|negative ids|is all numbers|no value here"
)
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # One that has no name.
_REMOTE = re.compile(r"hdfs:|afs:|[A-Za-z][\w+.-]*:/")


@dataclass
class Inferred:
    dataset: Keys
    frame: Any = None  # To load, in place of files.
    doubts: dict[str, str] = field(default_factory=dict)  # By slot; "" has the files' own.
    guessed: set[str] = field(default_factory=set)  # The slots that the caller has not changed.


def _absolute(path: Any) -> str:
    """A config may be saved anywhere."""
    name = os.fsdecode(path)
    return name if _REMOTE.match(name) else os.path.join(os.getcwd(), os.path.expanduser(name))


def _names_in(run: str) -> list[str]:
    """As the daemon expands C{1..26}."""
    if not (found := _RUN.fullmatch(run)):
        return [run]
    before, first, last, after = found.groups()
    width = len(first) if first[0] == "0" else 0
    return [f"{before}{number:0{width}}{after}" for number in range(int(first), int(last) + 1)]


def _run_init(files: list[str], keys: Keys) -> Keys:
    _programs.set_default_python()
    known = {
        key: keys[key] for key in (*_READING_KEYS, "pipe_command") if keys.get(key) is not None
    }
    done = subprocess.run(
        [_programs.FOLDER / "slotfeedctl", "init", "--json", "--set", json.dumps(known), *files],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | ({"SLOTFEED_PYTHON": str(keys["python"])} if "python" in keys else {}),
    )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").removeprefix("slotfeedctl: ").strip()
        raise DataError(reason.replace("Run init with --pipe-command ", "Pass pipe_command="))
    return dict(json.loads(done.stdout))


def _slots_of(found: Keys) -> dict[str, Keys]:
    """A column that has one id in each record becomes dense, and so a plain tensor."""
    dense = {"shape": [1], "default": 0}
    return {
        name: run | {"name": name} | (dense if found["scalars"].get(name) else {})
        for run in found["dataset"]["slots"]
        for name in _names_in(run["name"])
        if not _PANDAS_INDEX.fullmatch(name)
    }


def _changed(slot: Keys, change: Mapping[str, Any], is_scalar: bool = False) -> Keys:
    """Leaves out what was inferred and no longer fits."""
    slot, gets_vocabulary = dict(slot), change.get("vocabulary") is not None
    if change.get("standardize") or change.get("buckets"):
        slot.pop("non_finite", None)
    if is_scalar and gets_vocabulary:  # Which has an id for a missing value.
        slot["shape"] = [1]
    if change.get("standardize"):
        slot["type"] = "float"
    elif any(change.get(key) is not None for key in ("vocabulary", "buckets", "hash", "modulo")):
        slot["type"] = "uint64"
    if gets_vocabulary or change.get("type", slot.get("type")) == "float":
        slot.pop("hash", None)
    if gets_vocabulary or {"shape": None}.items() <= change.items():
        slot.pop("default", None)
    return {key: value for key, value in {**slot, **change}.items() if value is not None}


def _apply(slots: dict[str, Keys], changes: Mapping[str, Any], scalars: Keys) -> set[str]:
    """Returns the names of the slots that were changed."""
    changed = set()
    for pattern, change in changes.items():
        if change is not None and not isinstance(change, Mapping):
            raise InvalidError(f"slots[{pattern!r}] must be a dict of slot keys, or None")
        named = [name for name in _names_in(pattern) if name in slots]
        named = named or [name for name in slots if fnmatch.fnmatchcase(name, pattern)]
        if not named and change and not {"from", "cross"}.isdisjoint(change):
            slots[pattern] = {"name": pattern, **change}
        elif not named:
            raise InvalidError(
                f'no column matches {pattern!r}, and a new slot needs "from" or "cross". '
                f"The columns are {', '.join([*slots][:60])}"
            )
        for name in named:
            if change is None:
                del slots[name]
            else:
                slots[name] = _changed(slots[name], change, name in scalars)
        changed.update(named)
    return changed


def _infer(files: list[str], keys: Keys) -> Inferred:
    changes = keys.get("slots") or {}
    has_no_dialect = keys.get("format") not in (None, "csv") or "download_command" in keys
    if not isinstance(changes, Mapping) and has_no_dialect:
        return Inferred({"files": files} | keys)
    stride = 1 + len(files) // _MOST_ARGUMENTS
    found = _run_init(files[::stride], keys)
    dataset = found["dataset"] | ({"files": files} if stride > 1 else {})
    dataset.pop("max_bad_lines", None)  # Only the caller may allow that.
    of_files = [doubt for doubt in found["doubts"] if "max_bad_lines" not in doubt]
    inferred = Inferred(dataset | keys, doubts={"": "; ".join(of_files)})
    of_slots = {}
    if isinstance(changes, Mapping):
        slots = _slots_of(found)
        changed = _apply(slots, changes, found["scalars"])
        inferred.dataset["slots"], inferred.guessed = [*slots.values()], slots.keys() - changed
        guesses = (each for each in found["choices"] if each["name"] in inferred.guessed)
        of_slots = {each["name"]: each["doubt"] for each in guesses if "doubt" in each}
        units = {
            name: f"times, in {slot['unit']}" for name, slot in slots.items() if "unit" in slot
        }
        inferred.doubts |= units | of_slots
    for doubt in (*of_files, *(f"{name!r}: {doubt}" for name, doubt in of_slots.items())):
        if not _ROUTINE.search(doubt):
            warnings.warn(doubt, stacklevel=4)
    return inferred


def align_keys(join: Any, events: Inferred, sides: Mapping[str, Inferred]) -> None:
    """Makes a side's key be read as the events' is, unless the caller has said how."""
    side = sides.get(join.get("dataset", "")) if isinstance(join, Mapping) else None
    if not side or (name := join.get("key", join.get("on"))) not in side.guessed:
        return
    own: Keys = next((s for s in events.dataset["slots"] if s.get("name") == join.get("on")), {})
    slots = side.dataset["slots"]
    at = next(at for at, slot in enumerate(slots) if slot["name"] == name)
    if "hash" in own:
        slots[at] = _changed(slots[at], {key: own.get(key) for key in ("hash", "modulo")})
    elif "vocabulary" in own:
        slots[at] = _changed(slots[at], {"vocabulary": {}})


def infer(source: Any, keys: Keys) -> Inferred:
    """A key that is None is left out, even if it was inferred."""
    if keys.get("cache") is not None:
        keys = keys | {"cache": _absolute(keys["cache"])}
    if isinstance(keys.get("fit"), Mapping) and "file" in keys["fit"]:
        keys = keys | {"fit": {**keys["fit"], "file": _absolute(keys["fit"]["file"])}}
    if is_frame(source) or isinstance(source, Mapping):
        from . import _frame

        with tempfile.TemporaryDirectory(prefix="slotfeed-") as folder:
            sample = os.path.join(folder, "the frame")
            frame = _frame.write_sample(source, sample)
            inferred = _infer([sample], keys)
        inferred.frame = frame
        del inferred.dataset["files"]
    else:
        try:
            paths = paths_of(source or [])
        except TypeError:
            raise InvalidError(
                f"a source is a path, a list of paths or one frame, not {reprlib.repr(source)}"
            ) from None
        inferred = _infer(list(map(_absolute, paths)), keys)
    inferred.dataset = {key: value for key, value in inferred.dataset.items() if value is not None}
    return inferred
