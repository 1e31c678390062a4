"""Pass keys, batch de-duplication and tables."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import slotfeed

from .contest import contest, in_process
from .peers import Figures, timed
from .report import Row
from .workloads import DATA, Workload, checksum, lists, resident_bytes

SLOTS, WIDTH = 25, 16
ZIPF = Workload("zipf", lists(SLOTS), 4096)


def zipf_ids(count: int) -> Path:
    """As binary MultiSlot records of one id a slot. The ranks are scrambled over all 64 bits."""
    path = DATA / f"zipf-{count}.bin"
    if not path.exists():
        ranks = np.random.default_rng(1).zipf(1.2, count).astype(np.uint64)
        values = np.ones(count, [("count", "<u2"), ("id", "<u8")])
        values["id"] = ranks * np.uint64(0xD6E8FEB86659FD93)
        values.tofile(path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    return path


def read_ids(path: str | Path) -> Any:
    return np.fromfile(path, [("count", "<u2"), ("id", "<u8")])["id"].copy()


def sums(keys: Any, counts: Any) -> int:
    """It depends on the order too."""
    return checksum(keys * np.arange(len(keys), dtype=np.uint64) + keys * counts.astype(np.uint64))


def our_keys(path: Path, threads: int) -> Figures:
    with slotfeed.start(ZIPF.config(threads, format="multislot-binary")) as daemon:
        seconds, found = timed(daemon.load("data", path).keys)
    return {"seconds": seconds, "checksum": sums(*found)}


def numpy_keys(path: str) -> Figures:
    seconds, found = timed(partial(np.unique, read_ids(path), return_counts=True))
    return {"seconds": seconds, "checksum": sums(*found)}


def polars_keys(path: str) -> Figures:
    import polars as pl

    ids = pl.LazyFrame({"id": read_ids(path)})
    runs = pl.col("id").sort().rle().struct.unnest()
    ways = ids.group_by("id").len().sort("id"), ids.select(runs).select("value", "len")
    seconds, found = min(
        (
            timed(partial(way.collect, engine=engine))
            for way in ways
            for engine in ("streaming", "in-memory")
        ),
        key=lambda run: run[0],
    )
    return {"seconds": seconds, "checksum": sums(*(c.to_numpy() for c in found.get_columns()))}


def our_unique(path: Path) -> Figures:
    """The time includes packing the batches, which PyTorch is handed."""
    with slotfeed.start(ZIPF.config(1, format="multislot-binary")) as daemon:
        reader = daemon.reader(daemon.load("data", path), keys="unique", tail="drop")
        total = sum(checksum(batch["@unique"].values) for batch in reader)
        return {"seconds": timed(lambda: sum(b.size for b in reader))[0], "checksum": total}


def torch_unique(path: str) -> Figures:
    import torch

    torch.set_num_threads(1)
    ids, size = torch.from_numpy(read_ids(path).view(np.int64)), ZIPF.batch_size * SLOTS
    batches = ids[: len(ids) // size * size].view(-1, size)
    seconds = min(
        timed(lambda s=sort: [len(torch.unique(b, s, return_inverse=True)) for b in batches])[0]  # type: ignore[misc]
        for sort in (False, True)
    )
    return {"seconds": seconds, "checksum": sum(checksum(b.unique().numpy()) for b in batches)}


def table_memory(count: int) -> int:
    with slotfeed.start({"datasets": {}, "tables": {"t": {"width": WIDTH}}}) as daemon:
        table, pid = daemon.table("t"), daemon.status()["pid"]
        before = resident_bytes(pid)
        for keys in np.split(np.random.default_rng(1).integers(0, 2**64, count, np.uint64), 100):
            table.index(keys, grow=True)
        if len(table) != count:
            raise RuntimeError("the table has lost rows")
        return resident_bytes(pid) - before


def keys(megabytes: int, rounds: int) -> Iterator[Row]:
    count = megabytes * 200_000
    path, case = zipf_ids(count), f"{count // 10**6} M ids"
    found = contest(
        rounds,
        one=partial(our_keys, path, 1),
        two=partial(our_keys, path, 2),
        numpy=partial(in_process, numpy_keys, path),
        polars=partial(in_process, polars_keys, path),
    )
    one, two, *peers = (count / 1e6 / figures["seconds"] for figures in found.values())
    yield Row("pass keys / NumPy or Polars", f"{case}, 1 thread", one, max(peers), "M ids/s", 2)
    yield Row("pass keys, two threads / one", case, two, one, "M ids/s", 1.8)


def rows(megabytes: int, rounds: int) -> Iterator[Row]:
    count = megabytes * 200_000
    path = zipf_ids(count // 5)
    found = contest(
        rounds, us=partial(our_unique, path), torch=partial(in_process, torch_unique, path)
    )
    us, theirs = (count / 5e6 / figures["seconds"] for figures in found.values())
    yield Row("batch de-duplication / torch.unique", "1 thread", us, theirs, "M ids/s", 3)

    count //= 10
    allowed = count * (4 * WIDTH + 32) / 1e6
    what, case = "table memory / floats and 32 bytes a row", f"{count // 10**6} M rows of {WIDTH}"
    yield Row(what, case, table_memory(count) / 1e6, allowed, "MB", most=1)
