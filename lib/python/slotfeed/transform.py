"""Serving: the batches that a reader would give, from raw records and with no daemon."""

from __future__ import annotations

import datetime
import decimal
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._arguments import AnyPath, as_json, is_frame, slot_names
from .batch import Batch, Layout
from .errors import DataError, InvalidError

KEPT_CHOICES = 64  # Of slots, that calls have named.
NAME_THE_SLOTS = "; if the model does without it, as without a label, name the slots that it needs"

_Options = tuple[str | None, str | None, str, str | None]  # header, pad, pad_side and stack


def _builtin(value: Any) -> Any:
    """A value that is not None, a number, text, bytes, a list or a dict, as one of those."""
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, datetime.date):
        return value.isoformat() if value == value else None  # Pandas's NaT is a date.
    if isinstance(value, decimal.Decimal | int):
        return str(value)
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _bytes(text: str | bytes) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else bytes(text)


def _joined(lines: str | bytes | Iterable[str | bytes]) -> bytes:
    if isinstance(lines, str | bytes):
        return _bytes(lines)
    return b"".join(_bytes(line).removesuffix(b"\n") + b"\n" for line in lines)


class _Choice:
    """A transformer for one choice of slots."""

    def __init__(self, source: object, options: _Options, slots: tuple[bytes, ...]) -> None:
        from . import _serving

        self.native = _serving
        self.transformer = _serving.open(source, slots, *options)
        self._has_all_slots = not slots
        self._layout = Layout(_native.adopt(_serving.frames(self.transformer, b"")))

    def batch(self, capsule: object) -> Batch:
        return Batch(_native.adopt(capsule), self._layout)

    @functools.cached_property
    def _selection(self) -> Any:
        from ._decoder.columns import Selection

        return Selection(self.native.columns(self.transformer))

    def frames(self, source: Any) -> bytes:
        from . import _frame

        try:
            frames = _frame.frames(source, self._selection)
            return b"".join(part for frame in frames for part in frame.parts())
        except DataError as error:
            if self._has_all_slots and "there is no column" in str(error):
                raise DataError(str(error) + NAME_THE_SLOTS) from None
            raise


class Transform:
    """Applies what `Daemon.export` wrote. Any number of threads may call one.

    `slots`, `pad`, `pad_side` and `stack` are as a reader's. A record needs only their columns.
    `header` is the header line of CSV that has one; without it, each text starts with its own.
    """

    def __init__(
        self,
        path: AnyPath,
        slots: Iterable[str] | None = None,
        *,
        header: str | None = None,
        pad: Mapping[str, int] | None = None,
        pad_side: str = "right",
        stack: Mapping[str, str | Sequence[str]] | None = None,
    ) -> None:
        options = (header, as_json(pad), pad_side, as_json(stack))
        self._usual = _Choice(os.fsencode(path), options, self._names(slots))
        derive = functools.partial(_Choice, self._usual.transformer, options)
        self._derived = functools.lru_cache(KEPT_CHOICES)(derive)

    @staticmethod
    def _names(slots: Iterable[str] | None) -> tuple[bytes, ...]:
        names = () if slots is None else slot_names(slots)
        if slots is not None and not names:
            raise InvalidError("slots is empty")
        return names

    def _choose(self, slots: Iterable[str] | None) -> _Choice:
        return self._usual if slots is None else self._derived(self._names(slots))

    def __call__(self, records: Any, slots: Iterable[str] | None = None) -> Batch:
        """A batch of all the records, or a DataError that names the first bad one, from 1.

        `records` is a dict or a list of them; an Arrow batch or any frame; or text in the dataset's
        format, whole or as a list of lines.
        """
        choice = self._choose(slots)
        native, transformer = choice.native, choice.transformer
        if isinstance(records, str | bytes):
            return choice.batch(native.text(transformer, _bytes(records)))
        if isinstance(records, Mapping):
            records = [records]
        elif not isinstance(records, list) and is_frame(records):
            return choice.batch(native.frames(transformer, choice.frames(records)))
        records = list(records)
        if records and isinstance(records[0], str | bytes):
            return choice.batch(native.text(transformer, _joined(records)))
        return choice.batch(native.records(transformer, records, _builtin))

    def json(
        self, lines: str | bytes | Iterable[str | bytes], slots: Iterable[str] | None = None
    ) -> Batch:
        """The same for a JSON object on each line, whatever the dataset's format."""
        choice = self._choose(slots)
        return choice.batch(choice.native.json(choice.transformer, _joined(lines)))
