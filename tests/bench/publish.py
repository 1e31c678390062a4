"""Merges a run into docs/figures.md, which is the record, and draws docs/performance.md's summary
from that."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .report import Row, grouped

DOCS = Path(__file__).parents[2] / "docs"
TABLE = r"(?s)(?<=<!-- figures -->\n).*(?=\n<!-- end of figures -->)"

# The summary's rows: a title, and the measure and case of one thread. Only these measures are kept
# for each processor; of the others, only the latest run.
HEADLINES = (
    ("Loading text / Paddle", "load / Paddle", "criteo, 1 thread"),
    ("Loading 300 slots / Paddle", "load / Paddle", "wide, 1 thread"),
    ("A new daemon's first load / Paddle", "first load / Paddle", "criteo, 1 thread"),
    ("Loading text / pyarrow or Polars", "load / pyarrow or Polars", "criteo, 1 thread"),
    (
        "Raw Criteo to hashed batches / Polars, DuckDB or chdb",
        "raw Criteo to hashed batches / Polars, DuckDB or chdb",
        "1 thread",
    ),
    ("Shuffled batches / Paddle", "batches / Paddle", "criteo, 1 thread"),
    ("Batches of 300 slots / Paddle", "batches / Paddle", "wide, 1 thread"),
    (
        "Batches into PyTorch / NumPy take",
        "batches into PyTorch / NumPy take",
        "one matrix, batches of 4,096",
    ),
    ("An epoch with histories / Polars", "an epoch with histories / Polars", "1 thread"),
    (
        "Parquet to an epoch / Polars and take",
        "Parquet to a shuffled epoch / Polars and take",
        "1 thread",
    ),
    (
        "Graph walks / torch-cluster or pyg-lib",
        "walks / torch-cluster or pyg-lib",
        "50 M edges, 1 thread",
    ),
)


class Figure(NamedTuple):
    what: str
    case: str
    figures: str
    ratio: str
    target: str
    processor: str

    @property
    def key(self) -> tuple[str, ...]:
        is_headline = any(self.what == what for _, what, _ in HEADLINES)
        return self.what, self.case, self.processor * is_headline


def parse(line: str) -> Figure:
    return Figure(*(cell.strip() for cell in line.strip("|").split("|")))


def rewrite(page: Path, head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    lines.insert(1, "|---" * len(head) + "|")
    page.write_text(re.sub(TABLE, lambda _: "\n".join(lines), page.read_text()))


def chart(ratios: dict[str, dict[str, float]], processors: Sequence[str]) -> None:
    import matplotlib.figure

    figure = matplotlib.figure.Figure(figsize=(9, 3.8), layout="constrained")
    axes = figure.subplots()
    for processor, marker in zip(processors, "osD^v<>", strict=False):
        points = [
            (each[processor], -row) for row, each in enumerate(ratios.values()) if processor in each
        ]
        axes.scatter(*zip(*points, strict=True), marker=marker, label=processor, zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="times as fast as the peer, on one thread")
    axes.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5", "1", "2", "5", "10", "20"])
    axes.set_yticks(range(0, -len(ratios), -1), list(ratios))
    axes.grid(axis="y", color="#e4e4e4")
    axes.legend(loc="lower right")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "performance.png", dpi=110)


def publish(rows: Sequence[Row], processor: str) -> None:
    record = DOCS / "figures.md"
    lines = re.findall(TABLE, record.read_text())[0].splitlines()[2:]
    lines += [f"{row} {processor} |" for row in rows]
    figures = grouped(list({each.key: each for each in map(parse, lines)}.values()))
    rewrite(record, ("Measure", "Case", "Figures", "Ratio", "Target", "Processor"), figures)

    ratios = {
        title: {each.processor: float(each.ratio) for each in figures if each[:2] == (what, case)}
        for title, what, case in HEADLINES
    }
    processors = sorted({name for each in ratios.values() for name in each})
    summary = [
        [
            title,
            *(
                f"{each[name]:.2g}\N{MULTIPLICATION SIGN}" if name in each else ""
                for name in processors
            ),
        ]
        for title, each in ratios.items()
    ]
    rewrite(DOCS / "performance.md", ("Work / peer", *processors), summary)
    chart(ratios, processors)
