"""Parquet, frames and JSON Lines. Run as a program, it is a peer: tables.py PEER THREADS PATH"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet as pq

import slotfeed

from . import ours
from .contest import contest, memcpy, printed_by
from .peers import Figures, timed
from .report import Row
from .workloads import DATA, MODULUS, Workload, checksum

BATCH = 4096
GROUP_ROWS = 250_000
LABEL = {"name": "click", "shape": [1]}
DENSE = {"name": "dense", "type": "float", "shape": [13], "from": "I{1..13}"}
IDS = {"name": "C{1..26}", "shape": [1]}
WORKLOADS = {
    "numbers": Workload("numbers", [LABEL, DENSE, IDS], BATCH),
    "lists": Workload("lists", [LABEL, {"name": "C{1..8}"}], BATCH),
    "strings": Workload("strings", [LABEL, {**IDS, "hash": "xxh3", "modulo": 1000003}], BATCH),
}
CASES = ((1, "1 thread"), (2, "2 threads"))

# ---- The data ----


def zipf(random: Any, distinct: int, count: int) -> Any:
    """Ranks from 0, with a probability in inverse proportion to the rank."""
    return (distinct ** random.random(count)).astype(np.int64) - 1


def table_of(name: str, rows: int) -> Any:
    """As in Criteo, a column has from ten to ten million distinct values."""
    random = np.random.default_rng(1)
    columns = {"click": random.integers(2, size=rows, dtype=np.int32)}
    for n in range(13 if name == "numbers" else 0):
        columns[f"I{n + 1}"] = zipf(random, 10 ** (1 + n % 4), rows).astype(np.float32)
    for n in range(8 if name == "lists" else 26):
        distinct = 10 ** (1 + n % 7)
        if name == "lists":
            offsets = np.append(0, random.integers(11, size=rows).cumsum())
            column = pa.ListArray.from_arrays(offsets, zipf(random, distinct, offsets[-1]))
        elif name == "strings":
            ids = (zipf(random, distinct, rows) * 2654435761).astype(np.uint32)
            column = pa.array(np.frombuffer(ids.tobytes().hex().encode(), "S8")).cast(pa.string())
        else:
            column = zipf(random, distinct, rows)
        columns[f"C{n + 1}"] = column
    return pa.table(columns)


def written(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        write(unfinished := path.with_suffix(".part"))
        unfinished.rename(path)
    return path


def parquet_file(name: str, rows: int) -> Path:
    path = DATA / f"{name}-{rows}.parquet"
    return written(path, lambda to: pq.write_table(table_of(name, rows), to, GROUP_ROWS))


def small_files(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for number, batch in enumerate(table_of("numbers", 1_000_000).to_batches(1000)):
        pq.write_table(pa.table(batch), folder / f"part-{number:04}.parquet")


def json_lines(rows: int, path: Path) -> None:
    import polars

    polars.DataFrame(table_of("numbers", rows)).write_ndjson(path)


# ---- The peers ----


def sum_of(table: Any) -> int | None:
    """None for text, which the peers do not hash."""
    if not pa.types.is_integer(getattr(kind := table["C1"].type, "value_type", kind)):
        return None
    columns = [pa.compute.list_flatten(c) if c.type.num_fields else c for c in table.columns]
    arrays = [column.to_numpy() for column in columns]
    return sum(checksum(a.astype(np.float32) if a.dtype.kind == "f" else a) for a in arrays)


def read(reader: Callable[[str], Any], path: str) -> Figures:
    total = sum_of(pa.table(reader(path)))
    seconds = median(timed(lambda: reader(path))[0] for _ in range(ours.TURNS))
    return {"seconds": seconds, "checksum": total and total % MODULUS}


def epoch_by_take(path: str) -> Figures:
    """A shuffled batch is one `take` from each of three row-major matrices."""
    import polars
    import torch

    def epoch() -> int:
        frame, rows = polars.read_parquet(path), 0
        matrices = [frame.select(c).to_numpy(order="c") for c in ("click", "^I.*$", "^C.*$")]
        order = np.random.default_rng(0).permutation(len(frame))
        for start in range(0, len(frame), BATCH):
            batch = [torch.from_numpy(m.take(order[start : start + BATCH], 0)) for m in matrices]
            rows += len(batch[0])
        return rows

    return {"checksum": epoch(), "seconds": median(timed(epoch)[0] for _ in range(ours.TURNS))}


def run_peer(name: str, threads: int, path: str) -> Figures:
    import polars

    pa.set_cpu_count(threads)
    pa.set_io_thread_count(threads)
    is_parallel = threads > 1
    readers: dict[str, Callable[[str], Any]] = {
        "pyarrow": lambda path: pq.ParquetFile(path).read(use_threads=is_parallel),
        "polars": polars.read_parquet,
        "dataset": lambda path: pyarrow.dataset.dataset(path).to_table(use_threads=is_parallel),
        "pyarrow_json": partial(
            pyarrow.json.read_json, read_options=pyarrow.json.ReadOptions(is_parallel)
        ),
        "polars_json": polars.read_ndjson,
    }
    return epoch_by_take(path) if name == "take" else read(readers[name], path)


def peer(name: str, threads: int, path: Path) -> Figures:
    with ours.on_cpus(threads):
        return printed_by(
            sys.executable, "-m", "bench.tables", name, threads, path, threads=threads
        )


# ---- slotfeed ----


def load(workload: Workload, threads: int, source: Any, **keys: Any) -> Figures:
    """The first load starts the decoders. They share the daemon's CPUs."""
    with ours.on_cpus(threads), slotfeed.start(workload.config(threads, **keys)) as daemon:
        first, loaded = timed(lambda: daemon.load("data", source))
        with daemon.reader(loaded) as reader:
            total = sum(checksum(batch[name].values) for batch in reader for name in batch)
        ours.drop(daemon, loaded)
        sums = {} if workload.name == "strings" else {"checksum": total % MODULUS}
        return {"first": first, "seconds": ours.load_again(daemon, source), **sums}


def epoch(threads: int, path: Path) -> Figures:
    """The ids are one matrix, as the peer's are."""
    slots = [LABEL, DENSE, {"name": "ids", "shape": [26], "from": "C{1..26}"}]
    config = Workload("numbers", slots, BATCH).config(threads, format="parquet")
    seconds = []
    with ours.on_cpus(threads), slotfeed.start(config) as daemon:

        def run() -> tuple[slotfeed.Pass, int]:
            with daemon.reader(loaded := daemon.load("data", path), shuffle=True) as reader:
                return loaded, sum(len(batch.torch()["click"]) for batch in reader)

        for _ in range(1 + ours.TURNS):
            took, (loaded, rows) = timed(run)
            seconds.append(took)
            ours.drop(daemon, loaded)
    return {"checksum": rows, "seconds": median(seconds[1:])}


def race(what: str, case: str, found: dict[str, Figures], most: float) -> Row:
    us, *theirs = (figures["seconds"] * 1e3 for figures in found.values())
    return Row(what, case, us, min(theirs), "ms", most=most)


def parquet(megabytes: int, rounds: int) -> Iterator[Row]:
    for name, workload in WORKLOADS.items():
        path = parquet_file(name, 6000 * megabytes)
        for threads, case in CASES:
            found = contest(
                rounds,
                us=partial(load, workload, threads, path, format="parquet"),
                **{each: partial(peer, each, threads, path) for each in ("pyarrow", "polars")},
            )
            yield race("Parquet load / read by pyarrow or Polars", f"{name}, {case}", found, 1.5)


def parquet_epoch(megabytes: int, rounds: int) -> Iterator[Row]:
    path = parquet_file("numbers", rows := 6000 * megabytes)
    for threads, case in CASES:
        found = contest(
            rounds, us=partial(epoch, threads, path), take=partial(peer, "take", threads, path)
        )
        us, theirs = (rows / figures["seconds"] / 1e3 for figures in found.values())
        yield Row(
            "Parquet to a shuffled epoch / Polars and take", case, us, theirs, "k records/s", 2
        )


def many_files(megabytes: int, rounds: int) -> Iterator[Row]:
    folder = written(DATA / "small-files", small_files)
    for threads, case in CASES:
        found = contest(
            rounds,
            us=partial(load, WORKLOADS["numbers"], threads, folder, format="parquet"),
            dataset=partial(peer, "dataset", threads, folder),
        )
        what = "1,000 Parquet files / pyarrow's dataset"
        yield race(what, case, found, 2)
        times = found["us"]["first"] * 1e3, found["dataset"]["seconds"] * 1e3
        yield Row(what, f"{case}, starting the decoders", *times, "ms")


def frames(megabytes: int, rounds: int) -> Iterator[Row]:
    table = table_of("numbers", 6000 * megabytes)
    for threads, case in CASES:
        found = contest(
            rounds,
            us=partial(load, WORKLOADS["numbers"], threads, table, format="arrow"),
            memcpy=memcpy,
        )
        each = table.nbytes / found["us"]["seconds"] / threads / 1e6
        yield Row(
            "frame load a thread / memcpy", case, each, found["memcpy"]["rate"] / 1e6, "MB/s", 1 / 3
        )


def jsonl(megabytes: int, rounds: int) -> Iterator[Row]:
    rows = 1000 * megabytes
    path = written(DATA / f"numbers-{rows}.jsonl", partial(json_lines, rows))
    for threads, case in CASES:
        found = contest(
            rounds,
            us=partial(load, WORKLOADS["numbers"], threads, path, format="jsonl"),
            **{
                name: partial(peer, name, threads, path) for name in ("pyarrow_json", "polars_json")
            },
        )
        yield race("JSON Lines load / read by pyarrow or Polars", case, found, 1.3)


if __name__ == "__main__":
    print(json.dumps(run_peer(sys.argv[1], int(sys.argv[2]), sys.argv[3])))
