"""One peer's turn, in a process of its own: peers.py PEER WORKLOAD THREADS FILE..."""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from .workloads import MODULUS, ROOT, WORKLOADS, Workload, checksum, raw_criteo, resident_bytes

Figures = dict[str, Any]

# In a criteo line, read as 68 columns: where the values are, between the counts.
ID_COLUMNS = [f"f{i}" for i in (1, *range(17, 68, 2))]
FLOAT_COLUMNS = [f"f{i}" for i in range(3, 16)]
ALL_COLUMNS = [f"f{i}" for i in range(68)]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def paddle(kind: str, workload: Workload, threads: int, files: list[str]) -> Figures:
    """It opens the files itself, with no `cat`, and its shuffle is not timed."""
    from paddle_feed import Feed

    feed = Feed(kind, workload.slots, files, workload.batch_size, threads)
    before = resident_bytes()
    load_seconds, _ = timed(feed.dataset.load_into_memory)
    memory = resident_bytes() - before
    feed.dataset.local_shuffle()
    if kind == "slotrecord":  # It serves nothing until the count of readers has changed.
        feed.use_readers(threads + 1)
    feed.use_readers(1)

    # The clock stops while a batch is summed.
    sums, serve_seconds, batches = dict.fromkeys(feed.names, 0), 0.0, feed.batches()
    while True:
        seconds, batch = timed(lambda: next(batches, None))
        serve_seconds += seconds
        if batch is None:
            break
        for name, tensor in batch.items():
            sums[name] += checksum(np.array(tensor))
    total = sum(sums.values()) % MODULUS
    return {"load": load_seconds, "memory": memory, "serve": serve_seconds, "checksum": total}


def paddle_step(step: str, workload: Workload, threads: int, files: list[str]) -> Figures:
    """Merging, or grouping into page views. The checksum is how many come of it."""
    from paddle_feed import Feed

    views = {"parse_logkey": True, "merge_by_sid": True, "enable_pv_merge": True}
    settings: dict[str, Any] = views if step == "views" else {"merge_by_lineid": 2}
    feed = Feed(
        "views" if step == "views" else "memory", workload.slots, files, 4096, threads, **settings
    )
    feed.dataset.load_into_memory()
    if step == "views":
        return {
            "step": timed(feed.dataset.preprocess_instance)[0],
            "checksum": feed.dataset.get_pv_data_size(),
        }
    seconds: list[float] = []
    batches = feed.batches(lambda: seconds.append(timed(feed.dataset.merge_by_lineid)[0]))
    records = sum(batch["click"].shape()[0] for batch in batches)
    return {"step": seconds[0], "checksum": records}


def again_and_again(read: Callable[[], Any]) -> tuple[float, Any]:
    """Like slotfeed, these get to reuse the memory of a first run."""
    read()
    return median(timed(read)[0] for _ in range(3)), read()


def pyarrow(workload: Workload, threads: int, files: list[str]) -> Figures:
    import pyarrow as pa
    from pyarrow import csv

    pa.set_cpu_count(threads)
    types = dict.fromkeys(ID_COLUMNS, pa.int64()) | dict.fromkeys(FLOAT_COLUMNS, pa.float32())
    options = (
        csv.ReadOptions(use_threads=threads > 1, column_names=ALL_COLUMNS),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
    )
    load_seconds, table = again_and_again(lambda: csv.read_csv(files[0], *options))
    whole = table.combine_chunks().to_batches()[0]
    order, size = pa.array(np.random.default_rng(1).permutation(len(whole))), workload.batch_size

    def epoch() -> None:
        for start in range(0, len(order), size):
            whole.take(order[start : start + size])

    total = sum(checksum(column.to_numpy()) for column in whole.columns) % MODULUS
    return {"load": load_seconds, "serve": again_and_again(epoch)[0], "checksum": total}


def polars(workload: Workload, threads: int, files: list[str]) -> Figures:
    import polars as pl

    schema = {name: pl.Float32 if name in FLOAT_COLUMNS else pl.Int64 for name in ALL_COLUMNS}
    scan = pl.scan_csv(files[0], separator=" ", has_header=False, quote_char=None, schema=schema)
    load_seconds, frame = again_and_again(scan.select(ID_COLUMNS + FLOAT_COLUMNS).collect)
    total = sum(checksum(column.to_numpy()) for column in frame.get_columns()) % MODULUS
    return {"load": load_seconds, "checksum": total}


def paddle_reader(workload: Workload, threads: int, files: list[str]) -> Figures:
    """Raw Criteo through a Python pipe command, whose processes get cores beyond the threads."""
    from paddle_feed import Feed

    command = f"{sys.executable} {ROOT}/docs/examples/criteo_tsv_reader.py"
    feed = Feed("memory", workload.slots, files, workload.batch_size, threads, command)
    load_seconds, _ = timed(feed.dataset.load_into_memory)
    feed.use_readers(1)
    serve_seconds, batches = timed(lambda: list(feed.batches()))
    total = sum(checksum(np.array(tensor)) for batch in batches for tensor in batch.values())
    return {"seconds": load_seconds + serve_seconds, "checksum": total % MODULUS}


def polars_hash(workload: Workload, threads: int, files: list[str]) -> Figures:
    """The same steps with its own hash. Its batches are only slices of whole columns."""
    import polars as pl

    dense = raw_criteo()["slots"][1]
    types = [pl.Int64] * 14 + [pl.String] * 26
    schema = {f"f{i}": kind for i, kind in enumerate(types)}
    steps = zip(dense["offset"], dense["scale"], strict=True)
    scaled = [(pl.col(f"f{i}") + add) / int(by[2:]) for i, (add, by) in enumerate(steps, 1)]
    query = pl.scan_csv(
        files, separator="\t", has_header=False, quote_char=None, schema=schema
    ).select(
        pl.col("f0"),
        *(column.fill_null(0).cast(pl.Float32) for column in scaled),
        *(pl.col(f"f{i}").hash(i) % 1000001 for i in range(14, 40)),
    )

    def epoch(engine: str) -> None:
        for batch in query.collect(engine=engine).iter_slices(workload.batch_size):
            for column in batch.get_columns():
                column.to_numpy()

    return {
        "seconds": min(again_and_again(partial(epoch, e))[0] for e in ("streaming", "in-memory"))
    }


def raw_criteo_query(hash_of: str) -> str:
    """The select list of those steps in SQL, given a function of a column and its number."""
    dense = raw_criteo()["slots"][1]
    steps = enumerate(zip(dense["offset"], dense["scale"], strict=True), 1)
    scaled = [f"cast(coalesce((f{i} + {add}) / {by[2:]}, 0) as float)" for i, (add, by) in steps]
    hashed = [f"{hash_of.format(column=f'f{i}', number=i)} % 1000001" for i in range(14, 40)]
    return ", ".join(f"{each} as c{n}" for n, each in enumerate(["f0", *scaled, *hashed]))


def seconds_to_batches(table: Callable[[], Any], size: int) -> Figures:
    def epoch() -> None:
        for batch in table().to_batches(size):
            for column in batch.columns:
                column.to_numpy()

    return {"seconds": again_and_again(epoch)[0]}


def duckdb_hash(workload: Workload, threads: int, files: list[str]) -> Figures:
    import duckdb

    columns = {f"f{i}": "bigint" if i < 14 else "varchar" for i in range(40)}
    query = (
        f"select {raw_criteo_query('hash({column}, {number})')} from read_csv({files},"
        f" delim='\t', header=false, quote='', auto_detect=false, columns={columns})"
    )
    database = duckdb.connect(config={"threads": threads})
    return seconds_to_batches(lambda: database.sql(query).to_arrow_table(), workload.batch_size)


def chdb_hash(workload: Workload, threads: int, files: list[str]) -> Figures:
    import chdb

    columns = ", ".join(
        f"f{i} {'Nullable(Int64)' if 0 < i < 14 else 'String' if i else 'Int64'}" for i in range(40)
    )
    folder = os.path.dirname(files[0])
    names = ",".join(map(os.path.basename, files))
    query = (
        f"select {raw_criteo_query('xxHash32({column})')}"
        f" from file('{folder}/{{{names}}}', TSV, '{columns}')"
        f" settings max_threads={threads}, max_parsing_threads={threads},"
        " input_format_tsv_empty_as_default=1, output_format_arrow_compression_method='none'"
    )
    return seconds_to_batches(lambda: chdb.query(query, "ArrowTable"), workload.batch_size)


def main() -> None:
    peer, name, threads, *files = sys.argv[1:]
    arguments = WORKLOADS[name], int(threads), files
    others = pyarrow, polars, paddle_reader, polars_hash, duckdb_hash, chdb_hash
    plain = {each.__name__: each for each in others}.get(peer)
    of_paddle = paddle_step if peer in ("halves", "views") else paddle
    print(json.dumps(plain(*arguments) if plain else of_paddle(peer, *arguments)), flush=True)
    os._exit(0)  # Paddle takes seconds to free its records.


if __name__ == "__main__":
    main()
