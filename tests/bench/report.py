"""Ratios as a table."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Protocol, TypeVar


@dataclass(frozen=True)
class Row:
    what: str
    case: str
    ours: float
    theirs: float
    unit: str
    least: float | None = None
    most: float | None = None
    tolerance: float = 0  # A share of `most`, for a ratio that is 1 but for noise.

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def __str__(self) -> str:
        target, met = "", True
        if self.least is not None:
            target, met = f"≥ {self.least:.3g}", self.ratio >= self.least
        if self.most is not None:
            target = f"≤ {self.most:.3g}" + f" + {self.tolerance:.0%}" * bool(self.tolerance)
            met = self.ratio <= self.most * (1 + self.tolerance)
        figures = f"{self.ours:,.0f} / {self.theirs:,.0f} {self.unit}" if self.unit else ""
        cells = (
            self.what,
            self.case,
            figures,
            f"{self.ratio:.{4 if self.most else 3}g}",
            target + " **missed**" * (not met),
        )
        return f"| {' | '.join(cells)} |"


class Measured(Protocol):
    @property
    def what(self) -> str: ...


T = TypeVar("T", bound=Measured)


def grouped(rows: Sequence[T]) -> list[T]:
    order = list(dict.fromkeys(row.what for row in rows))
    return sorted(rows, key=lambda row: order.index(row.what))


def table(rows: Sequence[Row]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ", ".join(f"{name} {version(name)}" for name in ("paddlepaddle", "pyarrow", "polars"))
    machine = f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}; {peers}."
    head = ["| Measure | Case | Figures | Ratio | Target |", "|---|---|---|---|---|"]
    return "\n".join([machine, "", *head, *map(str, grouped(rows))])
