"""Ratios as a table and a chart."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path


@dataclass(frozen=True)
class Row:
    what: str
    case: str
    ours: float
    theirs: float
    unit: str
    least: float | None = None
    most: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def __str__(self) -> str:
        target, met = "", True
        if self.least is not None:
            target, met = f"≥ {self.least:.3g}", self.ratio >= self.least
        if self.most is not None:
            target, met = f"≤ {self.most:.3g}", self.ratio <= self.most
        figures = f"{self.ours:,.0f} / {self.theirs:,.0f} {self.unit}" if self.unit else ""
        cells = (
            self.what,
            self.case,
            figures,
            f"{self.ratio:.{4 if self.most else 3}g}",
            target + " **missed**" * (not met),
        )
        return f"| {' | '.join(cells)} |"


def grouped(rows: Sequence[Row]) -> list[Row]:
    order = list(dict.fromkeys(row.what for row in rows))
    return sorted(rows, key=lambda row: order.index(row.what))


def table(rows: Sequence[Row]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ", ".join(f"{name} {version(name)}" for name in ("paddlepaddle", "pyarrow", "polars"))
    machine = f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}; {peers}."
    head = ["| Measure | Case | Figures | Ratio | Target |", "|---|---|---|---|---|"]
    return "\n".join([machine, "", *head, *map(str, grouped(rows))])


def chart(rows: Sequence[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    titles = {"load / Paddle": "Loading text", "batches / Paddle": "Shuffled batches into Python"}
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    for axes, (what, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        shown = [row for row in reversed(rows) if row.what == what]
        cases = [row.case for row in shown]
        bars = axes.barh(cases, [row.ratio for row in shown], color="#8fb8de")
        axes.bar_label(bars, fmt="%.1f", label_type="center")
        axes.scatter([row.least or 0 for row in shown], cases, 250, "black", "|", zorder=3)
        axes.set(title=title, xlabel="times as fast as Paddle; the mark is the target")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
