"""A new Python's time to a first batch, beside its time to import Polars and read the same file."""

import subprocess
import sys
from collections.abc import Iterator

from .contest import contest
from .peers import Figures, timed
from .report import Row
from .tables import parquet_file

ROWS = {"numbers": 1_400_000, "strings": 1_400_000}  # About 100 MB of each.
OURS = "import slotfeed; next(iter(slotfeed.open(sys.argv[1]).loader(4096, shuffle=True)))"
THEIRS = "import polars; polars.read_parquet(sys.argv[1])"


def first_batch(megabytes: int, rounds: int) -> Iterator[Row]:
    for name, rows in ROWS.items():
        path = parquet_file(name, rows)

        def turn(script: str, path: object = path) -> Figures:
            command = [sys.executable, "-c", f"import os, sys; {script}; os._exit(0)", str(path)]
            return {"ms": 1000 * timed(lambda: subprocess.run(command, check=True))[0]}

        found = contest(3 * rounds, ours=lambda: turn(OURS), theirs=lambda: turn(THEIRS))
        yield Row(
            "`open` to a first batch / importing Polars and reading",
            f"{name}, {path.stat().st_size / 1e6:.0f} MB",
            found["ours"]["ms"],
            found["theirs"]["ms"],
            "ms",
            most=2,
        )
