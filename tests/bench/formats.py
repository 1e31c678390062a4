"""Raw logs, and the cache."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from . import ours
from .contest import contest, drain, load_rate, peer, printed_by
from .report import Row
from .workloads import DATA, WORKLOADS, Workload, raw_criteo

CRITEO = WORKLOADS["criteo"]
RAW = Workload("raw", CRITEO.slots, CRITEO.batch_size)
NAMED = Workload("named", CRITEO.slots, CRITEO.batch_size)


def raw_rates(megabytes: int, rounds: int, threads: int, *peers: str) -> tuple[float, float]:
    """Ours, and the fastest peer's."""
    files = RAW.halves(megabytes)
    found = contest(
        rounds,
        us=partial(ours.load_and_serve, RAW, threads, files, **raw_criteo()),
        **{name: partial(peer, name, CRITEO, threads, files) for name in peers},
    )
    us, *theirs = (megabytes / figures["seconds"] for figures in found.values())
    return us, max(theirs)


def raw(megabytes: int, rounds: int) -> Iterator[Row]:
    for threads, case in ((1, "1 thread"), (2, "2 threads")):
        rates = raw_rates(megabytes, rounds, threads, "polars_hash", "duckdb_hash", "chdb_hash")
        yield Row("raw Criteo to hashed batches / Polars, DuckDB or chdb", case, *rates, "MB/s", 5)


def raw_by_paddle(megabytes: int, rounds: int) -> Iterator[Row]:
    """Python is too slow for all of it, so this contest is over a tenth."""
    for threads, case in ((1, "1 thread"), (2, "2 threads")):
        rates = raw_rates(megabytes // 10, rounds, threads, "paddle_reader")
        what = "raw Criteo to hashed batches / Paddle with a Python reader"
        yield Row(what, case, *rates, "MB/s", 50)


def named(megabytes: int, rounds: int) -> Iterator[Row]:
    for threads, case in ((1, "1 thread"), (2, "2 threads")):
        found = contest(
            rounds,
            named=partial(
                load_rate, megabytes, NAMED, threads, NAMED.whole(megabytes), format="name:value"
            ),
            plain=partial(load_rate, megabytes, CRITEO, threads, CRITEO.whole(megabytes)),
        )
        us, plain = (figures["rate"] / 1e6 for figures in found.values())
        yield Row("name:value load / MultiSlot load", f"criteo, {case}", us, plain, "MB/s", 0.5)


def tfrecord(megabytes: int, rounds: int) -> Iterator[Row]:
    """Python writes it slowly, so it has a fifth of the records."""
    tensorflow = [os.environ["SLOTFEED_TENSORFLOW_PYTHON"], "-m", "bench.tensorflow_peer"]
    files = []
    for text in CRITEO.halves(megabytes // 5):
        files.append(text.with_suffix(".tfrecord"))
        if not files[-1].exists():
            subprocess.run([*tensorflow, "write", text, files[-1]], check=True)
    size = sum(file.stat().st_size for file in files) / 1e6
    for threads, case in ((1, "1 thread"), (2, "2 threads")):
        found = contest(
            rounds,
            us=partial(ours.load_and_serve, CRITEO, threads, files, format="tfrecord"),
            theirs=partial(printed_by, *tensorflow, threads, *files, threads=threads),
        )
        us, theirs = (size / figures["seconds"] for figures in found.values())
        yield Row("TFRecord to batches / tf.data", f"criteo, {case}", us, theirs, "MB/s", 5)


def cached(megabytes: int, rounds: int) -> Iterator[Row]:
    """In bytes of the entry, which is what `read` is given too."""
    for workload in WORKLOADS.values():
        file = workload.whole(megabytes)
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            ours.load_only(workload, 2, file, cache=folder)
            (entry,) = Path(folder).iterdir()
            size = entry.stat().st_size / 1e6
            found = contest(
                2 * rounds + 1,
                us=partial(load_rate, size, workload, 1, file, cache=folder),
                read=partial(drain, entry),
            )
        us, read = (figures["rate"] / 1e6 for figures in found.values())
        yield Row("cached load / read", f"{workload.name}, 1 thread", us, read, "MB/s", 1)
