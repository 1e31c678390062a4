"""Tables for people: as text, and as HTML in a notebook."""

from __future__ import annotations

import html
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .batch import BYTE, Column
from .vocabulary import UNKNOWN, Vocabulary

_CELL_WIDTH = 32
_LINE_WIDTH = 100


def printable(text: str) -> str:
    """A name or a token may hold anything, a terminal's escapes too."""
    return text if text.isprintable() else repr(text)[1:-1]


def as_text(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_html(rows: Sequence[Sequence[str]]) -> str:
    def line(row: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

    return "<table>" + line(rows[0], "th") + "".join(line(r, "td") for r in rows[1:]) + "</table>"


def by_record(column: Column, vocabulary: Vocabulary | None) -> list[Any]:
    """Plain values: a number for the shape [1], and otherwise lists. Ids become their tokens."""
    if column._values.type == BYTE:
        return column.strings()
    values = column.values
    if vocabulary:
        tokens = ["<unknown>" if id == UNKNOWN else vocabulary.token(id) for id in values.flat]
        values = np.array(tokens, object).reshape(values.shape)
    if column.offsets is not None:
        return [values[a:b].tolist() for a, b in itertools.pairwise(column.offsets)]
    return list((values[:, 0] if values.shape[1:] == (1,) else values).tolist())


def _cell(value: Any) -> str:
    if isinstance(value, list):
        text = f"[{', '.join(map(_cell, value[:_CELL_WIDTH]))}]"
    else:
        text = f"{value:.6g}" if isinstance(value, float) else printable(str(value))
    return text if len(text) <= _CELL_WIDTH else text[: _CELL_WIDTH - 3] + "..."


class Records(list[dict[str, Any]]):
    """A list of dicts that prints as a table."""

    def _columns(self) -> list[list[str]]:
        names = self[0] if self else ()
        return [[printable(name), *(_cell(record[name]) for record in self)] for name in names]

    def __repr__(self) -> str:
        """Columns that do not fit the line go on below."""
        parts: list[list[list[str]]] = []
        used = _LINE_WIDTH
        for column in self._columns():
            width = max(map(len, column)) + 2
            if (used := used + width) > _LINE_WIDTH:
                parts.append([])
                used = width
            parts[-1].append(column)
        return "\n\n".join(as_text([*zip(*part, strict=True)]) for part in parts) or "no records"

    def _repr_html_(self) -> str | None:
        return as_html([*zip(*self._columns(), strict=True)]) if self else None
