"""Histories, negatives and balance. Run as a program, it is one contender:
sequences.py NAME THREADS EVENTS"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

import slotfeed

from . import ours
from .contest import contest, printed_by
from .events import BATCH, CASES, files_of, peak_bytes, write_files
from .peers import Figures, timed
from .report import Row
from .workloads import MODULUS

LAST, NEGATIVES, POWER, RANKS = 50, 32, 0.75, 8
STEPS = 1000  # Of a contest that is not over an epoch.
PADDED: dict[str, Any] = {"shuffle": True, "pad": {"past.item": LAST}, "pad_side": "left"}

# ---- The peers. The file is in order of time, with no ties. ----


def by_polars(threads: int, events: int) -> Figures:
    """Writes each event's history out, as a shift within its user for each place."""
    import polars as pl

    def epoch() -> int:
        log = pl.read_parquet(files_of(events)[0], columns=["user", "item", "time", "label"])
        log = log.sort("user", "time").with_columns(pl.col("item").cast(pl.UInt32))
        log = log.with_columns(nth=pl.int_range(pl.len(), dtype=pl.UInt32).over("user"))
        places = (
            pl.when(pl.col("nth") >= back)
            .then(pl.col("item").shift(back))
            .otherwise(0)
            .alias(str(back))
            for back in range(LAST, 0, -1)
        )
        past = log.select(places).to_numpy(order="c")
        users, items, labels, nth = (
            log[name].to_numpy() for name in ("user", "item", "label", "nth")
        )

        def batch(rows: Any) -> int:
            _ = users[rows], items[rows], labels[rows], np.arange(LAST, 0, -1) <= nth[rows, None]
            return int(past.take(rows, 0).astype(np.int64)[:, -1].sum())

        return over_batches(batch, threads, events, None)

    seconds, total = timed(epoch)
    return {"seconds": seconds, "checksum": total % MODULUS, "memory": peak_bytes(os.getpid())}


def over_batches(batch: Callable[[Any], int], threads: int, events: int, steps: int | None) -> int:
    order = (
        np.random.default_rng(0).permutation(events)
        if steps is None
        else np.random.default_rng(0).integers(events, size=steps * BATCH)
    )
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(batch, np.split(order, range(BATCH, len(order), BATCH))))


def sorted_events(events: int) -> list[Any]:
    import polars as pl

    log = pl.read_parquet(files_of(events)[0], columns=["user", "item", "time", "label"])
    log = log.sort("user", "time").with_columns(nth=pl.int_range(pl.len()).over("user"))
    return [log[name].to_numpy() for name in ("user", "item", "label", "nth")]


def by_gather(threads: int, events: int) -> Figures:
    """A row of a sliding window over the sorted items is faster than an index for each place."""
    users, items, labels, nth = sorted_events(events)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(items, (LAST, 0)), LAST)
    backs = np.arange(LAST, 0, -1)

    def batch(rows: Any) -> int:
        _ = users[rows], items[rows], labels[rows]
        past = windows[rows]
        past *= backs <= nth[rows, None]
        return int(past[:, -1].sum())

    return {"rate": STEPS * BATCH / timed(lambda: over_batches(batch, threads, events, STEPS))[0]}


def by_sampling(threads: int, events: int) -> Figures:
    """Word2vec's table, in which each item has places in proportion to its weight."""
    items, counts = np.unique(sorted_events(events)[1], return_counts=True)
    chances = counts**POWER / (counts**POWER).sum()
    table = np.repeat(np.arange(len(items), dtype=np.int32), np.ceil(chances * 1e7).astype(int))
    log_q = np.log(chances).astype(np.float32)

    def batch(rows: Any) -> int:
        drawn = table[np.random.default_rng(rows[0]).integers(len(table), size=(BATCH, NEGATIVES))]
        return len(items[drawn]) + len(log_q[drawn])

    seconds = timed(lambda: over_batches(batch, threads, events, STEPS))[0]
    return {"rate": STEPS * BATCH * NEGATIVES / seconds}


# ---- Ours ----


def config_of(threads: int, events: int, last: int = LAST) -> dict[str, Any]:
    slots: list[dict[str, Any]] = [{"name": name, "shape": [1]} for name in ("user", "item")]
    slots += [{"name": "label", "type": "float", "shape": [1]}, {"name": "time", "used": False}]
    histories = {"past": {"by": "user", "order": "time", "of": ["item"], "last": last}}
    dataset = {"files": files_of(events)[0], "format": "parquet", "slots": slots}
    return {"threads": threads, "datasets": {"data": {**dataset, "histories": histories}}}


def rate_of(reader: slotfeed.Reader) -> float:
    batches = iter(reader)
    next(batches)
    seconds, rows = timed(lambda: sum(batch.size for batch in islice(batches, STEPS)))
    return float(rows / seconds)


def by_slotfeed(threads: int, events: int) -> Figures:
    """The epoch is timed from before the daemon and its decoders start."""

    def epoch() -> tuple[slotfeed.Daemon, int]:
        daemon = slotfeed.start(config_of(threads, events))
        batches = daemon.reader("data", BATCH, **PADDED)
        return daemon, sum(int(batch["past.item"].values[:, -1].sum()) for batch in batches)

    seconds, (daemon, total) = timed(epoch)
    figures = {"seconds": seconds, "checksum": total % MODULUS, "memory": peak_bytes(os.getpid())}
    negatives = {"slot": "item", "count": NEGATIVES, "power": POWER, "exclude_by": "user"}
    drawn = ["negative.item", "negative.log_q"]
    with daemon:
        drawing = daemon.reader("data", BATCH, shuffle=True, negatives=negatives, slots=drawn)
        return figures | {
            "index": daemon.find("data").describe()["histories"]["past"]["bytes"] / events,
            "batches": rate_of(daemon.reader("data", BATCH, **PADDED)),
            "negatives": rate_of(drawing) * NEGATIVES,
        }


def dearest_ranks(events: int) -> tuple[float, float]:
    """The sum over steps of the dearest rank's cost; and of a bound on the least that it can be."""
    options: dict[str, Any] = {
        "slots": ["past.item"],
        "sequences": "past",
        "shuffle": True,
        "world": RANKS,
    }
    balance = {"slot": "past.item", "power": 2}
    with slotfeed.start(config_of(2, events, 1000)) as daemon:
        readers = [
            daemon.reader("data", 128, rank=r, balance=balance, tail="drop", **options)
            for r in range(RANKS)
        ]
        lengths = [
            [batch["past.item"].lengths.tolist() for batch in islice(reader, 100)]
            for reader in readers
        ]
    costs = np.array(lengths, float) ** 2
    by_rank = costs.sum(2)
    return by_rank.max(0).sum(), np.maximum(by_rank.mean(0), costs.max((0, 2))).sum()


CONTENDERS = {
    "slotfeed": by_slotfeed,
    "polars": by_polars,
    "gather": by_gather,
    "sampling": by_sampling,
}


def turn(name: str, threads: int, events: int) -> Figures:
    with ours.on_cpus(threads):
        return printed_by(
            sys.executable, "-m", "bench.sequences", name, threads, events, threads=threads
        )


def sequences(megabytes: int, rounds: int) -> Iterator[Row]:
    write_files(events := 40_000 * megabytes)
    for threads, case in CASES:
        turns = {name: partial(turn, name, threads, events) for name in CONTENDERS}
        us, polars, gather, sampling = contest(rounds, **turns).values()
        rates = [events / figures["seconds"] / 1e3 for figures in (us, polars)]
        yield Row("an epoch with histories / Polars", case, rates[0], rates[1], "k events/s", 10)
        yield Row(
            "its peak memory / Polars",
            case,
            us["memory"] / 1e6,
            polars["memory"] / 1e6,
            "MB",
            most=0.1,
        )
        yield Row(
            "batches with histories / NumPy",
            case,
            us["batches"] / 1e3,
            gather["rate"] / 1e3,
            "k rows/s",
            3,
        )
        yield Row(
            "negatives, excluding / NumPy, not",
            case,
            us["negatives"] / 1e6,
            sampling["rate"] / 1e6,
            "M/s",
            5,
        )
    yield Row("a history's index / 16 and an id", "memory", us["index"], 20, "bytes", most=1)
    dearest, least = dearest_ranks(events)
    yield Row(
        "the dearest rank / a lower bound", "8 ranks", dearest / 1e6, least / 1e6, "M", most=1.05
    )


if __name__ == "__main__":
    print(json.dumps(CONTENDERS[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]))))
