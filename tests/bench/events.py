"""From an event table to the end of a shuffled epoch. Run as a program, it is one contender:
events.py NAME THREADS EVENTS"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import slotfeed

from . import ours
from .contest import contest, printed_by
from .peers import Figures, timed
from .report import Row
from .workloads import DATA, MODULUS

BATCH = 4096
ITEMS = 1_000_000
CATEGORIES = ["user", "item", "city", "device"]
CASES = ((1, "1 thread"), (2, "2 threads"))

# ---- The data ----


def files_of(events: int) -> tuple[Path, Path]:
    return DATA / f"events-{events}.parquet", DATA / "items.parquet"


def cutoff_of(events: int) -> int:
    """An event a second, of which the last tenth are for validation."""
    return 1_600_000_000 + events * 9 // 10


def write_files(events: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from .tables import GROUP_ROWS, written, zipf

    random = np.random.default_rng(2)

    def words(prefix: str, distinct: int, count: int) -> Any:
        return pa.array([f"{prefix}-{n}" for n in range(distinct)]).take(
            zipf(random, distinct, count)
        )

    def write_events(path: Path) -> None:
        columns = {
            "user": zipf(random, events // 20, events) * 7919,
            "item": zipf(random, ITEMS, events) * 31,
            "city": words("city", 20_000, events),
            "device": words("device", 300, events),
            "time": 1_600_000_000 + np.arange(events),
            "price": random.lognormal(3, 1, events).astype(np.float32),
            "label": (random.random(events) < 0.1).astype(np.float32),
        }
        pq.write_table(pa.table(columns), path, GROUP_ROWS)

    def write_items(path: Path) -> None:
        weights = random.random(ITEMS, np.float32)
        columns = {
            "item": np.arange(ITEMS) * 31,
            "brand": words("brand", 5000, ITEMS),
            "weight": weights,
        }
        pq.write_table(pa.table(columns), path, GROUP_ROWS)

    for path, write in zip(files_of(events), (write_events, write_items), strict=True):
        written(path, write)


def peak_bytes(pid: int) -> int:
    """The sum of the peaks of a process and its descendants."""
    peak = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10
    children = (task.read_text().split() for task in Path(f"/proc/{pid}/task").glob("*/children"))
    return peak + sum(peak_bytes(int(child)) for some in children for child in some)


# ---- A time split, vocabularies, scaling and a join ----


def by_polars(engine: Any, threads: int, events: int) -> Figures:
    """Only the training part is kept. A batch is a `take` from each of two row-major matrices."""
    import polars as pl

    def numbered(frame: Any, name: str, least: int) -> Any:
        counts = frame.group_by(name).len().filter(pl.col("len") >= least)
        ranked = counts.sort(["len", name], descending=[True, False])
        return ranked.with_row_index(f"{name}_id", 2).drop("len")

    def epoch() -> int:
        log, side = (pl.scan_parquet(path) for path in files_of(events))
        train = log.filter(pl.col("time") < cutoff_of(events)).drop("time")
        train = train.collect().lazy() if engine == "in-memory" else train
        price = pl.col("price")
        moments = train.select(mean=price.mean(), deviation=price.std(0))
        *vocabularies, moments = pl.collect_all(
            [*(numbered(train, n, 3) for n in CATEGORIES), moments], engine=engine
        )
        rows = train.join(
            side.join(numbered(side, "brand", 1), on="brand").drop("brand"), on="item", how="left"
        )
        for name, vocabulary in zip(CATEGORIES, vocabularies, strict=True):
            rows = rows.join(vocabulary.lazy(), on=name, how="left")
        scaled = ((price - moments["mean"][0]) / moments["deviation"][0]).cast(pl.Float32)
        frame = rows.select(pl.col("^.*_id$").fill_null(1), scaled, "label", "weight").collect(
            engine=engine
        )
        del train, rows
        ids, reals = (
            frame.select(c).to_numpy(order="c") for c in (pl.col(pl.UInt32), pl.col(pl.Float32))
        )
        order, total = np.random.default_rng(0).permutation(len(frame)), 0
        for start in range(0, len(frame), BATCH):
            some = order[start : start + BATCH]
            reals.take(some, 0)
            total += int(ids.take(some, 0).astype(np.int64).sum())
        return total

    seconds, total = timed(epoch)
    return {"seconds": seconds, "checksum": total % MODULUS, "memory": peak_bytes(os.getpid())}


def config_of(threads: int, events: int) -> dict[str, Any]:
    one, real = {"shape": [1]}, {"type": "float", "shape": [1]}
    log, side = files_of(events)
    items = [
        {"name": "item", **one},
        {"name": "brand", **one, "vocabulary": {}},
        {"name": "weight", **real},
    ]
    slots: list[dict[str, Any]] = [
        {"name": name, **one, "vocabulary": {"min_count": 3}} for name in CATEGORIES
    ]
    slots += [{"name": "price", **real, "standardize": True}, {"name": "label", **real}]
    dataset = {
        "files": log,
        "format": "parquet",
        "slots": [*slots, {"name": "time", "used": False}],
        "splits": {"valid": {"where": [["time", ">=", cutoff_of(events)]]}, "train": {}},
        "fit": {"split": "train"},
        "join": [{"on": "item", "dataset": "items"}],
    }
    datasets = {"items": {"files": side, "format": "parquet", "slots": items}, "data": dataset}
    return {"threads": threads, "datasets": datasets}


def by_slotfeed(threads: int, events: int) -> Figures:
    """From before the daemon and its decoders start."""

    def epoch() -> tuple[slotfeed.Daemon, int]:
        daemon, names = slotfeed.start(config_of(threads, events)), [*CATEGORIES, "item.brand"]
        reader = daemon.reader("data", BATCH, split="train", shuffle=True)
        return daemon, sum(int(batch[name].values.sum()) for batch in reader for name in names)

    seconds, (daemon, total) = timed(epoch)
    with daemon:
        return {"seconds": seconds, "checksum": total % MODULUS, "memory": peak_bytes(os.getpid())}


CONTENDERS: dict[str, Callable[[int, int], Figures]] = {
    "slotfeed": by_slotfeed,
    "streaming": partial(by_polars, "streaming"),
    "in-memory": partial(by_polars, "in-memory"),
}


def turn(name: str, threads: int, events: int) -> Figures:
    with ours.on_cpus(threads):
        return printed_by(
            sys.executable, "-m", "bench.events", name, threads, events, threads=threads
        )


def features(megabytes: int, rounds: int) -> Iterator[Row]:
    write_files(events := 40_000 * megabytes)
    for threads, case in CASES:
        found = contest(
            rounds, **{name: partial(turn, name, threads, events) for name in CONTENDERS}
        )
        us = found.pop("slotfeed")
        best = min(found.values(), key=lambda figures: figures["seconds"])
        rates = (events / figures["seconds"] / 1e3 for figures in (us, best))
        yield Row(
            "events to a shuffled epoch / Polars and take",
            case,
            next(rates),
            next(rates),
            "k events/s",
            3,
        )
        yield Row(
            "events' peak memory / Polars and take",
            case,
            us["memory"] / 1e6,
            best["memory"] / 1e6,
            "MB",
            most=0.5,
        )
    write_files(events // 10)
    few = contest(rounds, us=partial(turn, "slotfeed", 2, events // 10))["us"]
    yield Row(
        "ten times the events", "time", us["seconds"] * 1e3, few["seconds"] * 1e3, "ms", most=12
    )


if __name__ == "__main__":
    print(json.dumps(CONTENDERS[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]))))
