"""What a raw Criteo record costs in C, with no daemon, against a budget of 5 microseconds."""

import subprocess
from collections.abc import Iterator
from statistics import median

import slotfeed

from .formats import RAW
from .report import Row
from .workloads import BUILD, DATA, raw_criteo

BUDGET_NS = 5000


def serving(megabytes: int, rounds: int) -> Iterator[Row]:
    file, export = RAW.file(min(megabytes, 20), 1), DATA / "criteo.features"
    label, dense, _ = raw_criteo()["slots"]
    fitted = [label, dense | {"standardize": True}, {"name": "C{1..26}", "vocabulary": {}}]
    for name, keys in (("hashed", {}), ("vocabularies", {"slots": fitted})):
        with slotfeed.start(RAW.config(2, **raw_criteo() | keys)) as daemon:
            daemon.export(daemon.load("data", file), export)
        for lines in (1, 16, 256):
            command = list(map(str, (BUILD / "tests/transform", export, file, lines)))
            each = median(float(subprocess.check_output(command)) for _ in range(rounds))
            case = f"raw Criteo, {name}, {lines} a call"
            yield Row("serving a record in C / 5 µs", case, each, BUDGET_NS, "ns", most=1)
