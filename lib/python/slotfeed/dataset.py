"""One dataset, from `slotfeed.open` or from a shared daemon."""

from __future__ import annotations

import copy
import html
import itertools
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _display
from ._arguments import INT32_MAX, AnyPath, whole
from .errors import InvalidError
from .loader import Loader
from .passes import Pass, Slot
from .reader import Reader
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from .daemon import Daemon

_MOST_SLOTS_SHOWN = 60


class Dataset:
    """A dataset's records as they were loaded, which stay in memory while this object lives.

    Attributes:
        name: The dataset's, in the config.
        daemon: The daemon that holds it.
    """

    def __init__(
        self,
        daemon: Daemon,
        name: str,
        loaded: Pass,
        config: dict[str, Any] | None = None,
        doubts: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.daemon = daemon
        self._pass = loaded
        self._config = config  # Only of a daemon that is this object's own.
        self._doubts = doubts or {}

    def loader(self, batch_size: int | None = None, **options: Any) -> Loader:
        """Batches of a framework's tensors. `Loader` describes the options."""
        return Loader(self.daemon, self._pass, batch_size, **options)

    def reader(self, batch_size: int | None = None, **options: Any) -> Reader:
        """What `Daemon.reader` gives."""
        return self.daemon.reader(self._pass, batch_size, **options)

    @property
    def config(self) -> dict[str, Any]:
        """A whole config, with absolute paths. Saved as JSON, it is ready for `slotfeedd`."""
        if self._config is None:
            raise InvalidError("a shared daemon does not give out its config")
        return copy.deepcopy(self._config)

    def save_config(self, path: AnyPath) -> None:
        """Writes `config` as JSON."""
        text = json.dumps(self.config, indent=2)
        with open(path, "w", encoding="utf-8") as file:
            print(text, file=file)

    @cached_property
    def schema(self) -> dict[str, Slot]:
        """Each slot, history and joined column, by name."""
        with self.reader(1, rank=0, world=1) as reader:
            return reader.schema

    @property
    def records(self) -> int | None:
        """How many there are, or None in a stream."""
        return self._pass.records

    def __len__(self) -> int:
        if (records := self.records) is None:
            raise TypeError("a stream's length is not known")
        return records

    def __bool__(self) -> bool:
        return True

    def head(
        self, count: int = 5, *, split: str | None = None, slots: Iterable[str] | None = None
    ) -> list[dict[str, Any]]:
        """The first records, as dicts that print as a table. A vocabulary's ids show as tokens."""
        size = whole("count", count, 1, INT32_MAX)
        with self.reader(size, rank=0, world=1, split=split, slots=slots) as reader:
            fitted = {slot["name"] for slot in reader._slots if "vocabulary" in slot}
            columns = {
                name: _display.by_record(
                    batch[name], reader.vocabulary(name) if name in fitted else None
                )
                for batch in itertools.islice(reader, 1)
                for name in batch
            }
        rows = zip(*columns.values(), strict=True)
        return _display.Records(dict(zip(columns, row, strict=True)) for row in rows)

    def vocabulary(self, slot: str) -> Vocabulary:
        """The tokens that a slot's ids stand for."""
        return self._pass.vocabulary(slot)

    def export(self, path: AnyPath) -> None:
        """Writes the file from which `Transform` makes the same tensors out of raw records."""
        self.daemon.export(self._pass, path)

    def describe(self, files: bool = True) -> dict[str, Any]:
        """The load's counts: records, splits, bad lines and values that were filled in."""
        return self._pass.describe(files)

    def _summary(self) -> tuple[str, list[list[str]]]:
        found = self.describe(files=False)
        size = "a stream" if found["mode"] == "stream" else f"{found['records']:,} records"
        counts = {"bad lines skipped": found.get("rejected"), "filtered": found.get("filtered")}
        counts |= {f"in {name}": count for name, count in found.get("splits", {}).items()}
        title = ", ".join([size, *(f"{count:,} {what}" for what, count in counts.items() if count)])
        filled = {slot["name"]: slot.get("filled") for slot in found["slots"]}
        rows = [["slot", "type", "shape", "max_id", ""]]
        for name, slot in [*self.schema.items()][:_MOST_SLOTS_SHOWN]:
            notes = [
                f"{filled[name]:,} missing" if filled.get(name) else "",
                self._doubts.get(name),
            ]
            shape = "list" if slot.shape is None else str(list(slot.shape))
            largest = "" if slot.max_id is None else str(slot.max_id)
            rows.append([name, slot.type, shape, largest, "; ".join(filter(None, notes))])
        if len(self.schema) > _MOST_SLOTS_SHOWN:
            rows.append([f"and {len(self.schema) - _MOST_SLOTS_SHOWN} more", "", "", "", ""])
        doubt = self._doubts.get("")
        title = f"slotfeed.Dataset {self.name!r}: {title}{f' ({doubt})' if doubt else ''}"
        return _display.printable(title), [list(map(_display.printable, row)) for row in rows]

    def __repr__(self) -> str:
        if self.daemon._is_closed:
            return f"<slotfeed.Dataset {self.name!r}, closed>"
        title, rows = self._summary()
        return f"{title}\n{_display.as_text(rows)}"

    def _repr_html_(self) -> str | None:
        if self.daemon._is_closed:
            return None
        title, rows = self._summary()
        return f"<p>{html.escape(title)}</p>{_display.as_html(rows)}"

    def close(self) -> None:
        """Stops the private daemon of `open`. Batches stay valid."""
        if self._config is not None:
            self.daemon.close()

    def __enter__(self) -> Dataset:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
