"""Load and batch rates against another commit's. `make bench AGAINST=COMMIT` runs it.

Each turn is a process that imports one build's package, and so starts that build's daemon. The
builds alternate, and swap places each round, so that a slow spell of the machine hits both.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import slotfeed

from .formats import CRITEO, NAMED, RAW
from .ours import TURNS, drop, load_again
from .peers import Figures, timed
from .workloads import BUILD, DATA, MODULUS, ROOT, WORKLOADS, checksum, made_by, raw_criteo


@dataclass(frozen=True)
class Case:
    name: str
    file: Path
    config: dict[str, Any]
    rates: tuple[str, ...] = ("load",)


def cases(megabytes: int, cache: str) -> Iterator[Case]:
    for workload in WORKLOADS.values():
        for threads, label in ((1, "1 thread"), (2, "2 threads")):
            file, config = workload.whole(megabytes), workload.config(threads)
            yield Case(f"{workload.name}, {label}", file, config, ("first load", "load", "batches"))
    plain = CRITEO.whole(megabytes)
    zstd = made_by(["zstd", "-qc", str(plain)], plain.with_suffix(".zst"))
    yield Case("raw Criteo TSV", RAW.whole(megabytes), RAW.config(2, **raw_criteo()))
    yield Case("name:value", NAMED.whole(megabytes), NAMED.config(2, format="name:value"))
    yield Case("binary", CRITEO.binary(megabytes), CRITEO.config(2, format="multislot-binary"))
    yield Case("zstd", zstd, CRITEO.config(2))
    yield Case("a pipe from cat", plain, CRITEO.config(2, pipe_command="cat"))
    yield Case("cached", plain, CRITEO.config(2, cache=cache))
    yield Case("stream", plain, CRITEO.config(2, mode="stream"), ("batches",))


def turn(config: dict[str, Any], file: Path, rates: list[str]) -> Figures:
    """Seconds for each of the rates. This much of the API is in every release."""
    with slotfeed.start(config) as daemon:
        first_load, loaded = timed(lambda: daemon.load("data", file))
        figures = {"first load": first_load}
        with daemon.reader(loaded, shuffle=True) as reader:
            total = sum(checksum(batch[name].values) for batch in reader for name in batch)
            if "batches" in rates:
                epochs = (timed(lambda: sum(1 for _ in reader))[0] for _ in range(TURNS))
                figures["batches"] = median(epochs)
        drop(daemon, loaded)
        if "load" in rates:
            figures["load"] = load_again(daemon, [file])
    return figures | {"checksum": total % MODULUS}


def turn_of(build: Path, case: Case) -> Figures:
    script = (
        "import json, sys; from bench.compare import turn; "
        "print(json.dumps(turn(*json.load(sys.stdin))))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        input=json.dumps([case.config, str(case.file), case.rates]).encode(),
        env=os.environ | {"PYTHONPATH": f"{build.resolve()}/python:{ROOT}/tests"},
    )
    return dict(json.loads(printed))


def compare(other: Path, case: Case, rounds: int) -> Iterator[str]:
    ours: list[Figures] = []
    theirs: list[Figures] = []
    order = [(BUILD, ours), (other, theirs)]
    for _ in range(rounds):
        for build, turns in order:
            turns.append(turn_of(build, case))
        order.reverse()
    if len({figures["checksum"] for figures in ours + theirs}) > 1:
        raise RuntimeError(f"{case.name}: the builds disagree on the data")
    megabytes = case.file.stat().st_size / 1e6
    for rate in case.rates:
        now, then = (megabytes / median(each[rate] for each in turns) for turns in (ours, theirs))
        ratios = [old[rate] / new[rate] for new, old in zip(ours, theirs, strict=True)]
        yield (
            f"| {rate} | {case.name} | {now:,.0f} | {then:,.0f} | {now / then:.2f} "
            f"| {min(ratios):.2f} to {max(ratios):.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench AGAINST=COMMIT BENCH=")
    parser.add_argument("build", type=Path, help="the other commit's build folder")
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="the cases that match this expression")
    arguments = parser.parse_args()
    if not (arguments.build / "python/slotfeed").is_dir():  # Or today's package would be imported.
        parser.error(f"{arguments.build} has no python/slotfeed")

    DATA.mkdir(parents=True, exist_ok=True)
    print("Medians, in MB of the input file a second. Above 1, this tree is faster.\n")
    print("| Rate | Case | This tree | The other | Ratio | Ratios of the rounds |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=DATA.resolve()) as cache:
        for case in cases(arguments.megabytes, cache):
            if re.search(arguments.only, case.name):
                print(*compare(arguments.build, case, arguments.rounds), sep="\n", flush=True)


if __name__ == "__main__":
    main()
