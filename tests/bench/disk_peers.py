"""Loaders for data larger than memory, on Criteo-like records in the page cache. They run in an
environment of their own: disk_peers.py NAME THREADS FOLDER

A record is one string of bytes, which is each loader's fastest type, and a batch is one array. Its
label is sorted, so that the batches' means show the shuffle's quality."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

RECORDS, WORDS, BATCH = 1_000_000, 40, 4096
SECONDS = 8


def records() -> Any:
    table = np.random.default_rng(0).integers(10**6, size=(RECORDS, WORDS), dtype=np.uint32)
    table[:, 0] = np.arange(RECORDS) >= RECORDS // 2
    return table


def joined(rows: list[bytes]) -> Any:
    return np.frombuffer(bytearray().join(rows), np.uint32).reshape(-1, WORDS)


def variance_ratio(means: Iterable[float], batch_size: int) -> float:
    """Of batches' means of a label that half of the records have."""
    return float(np.mean((np.array(list(means)) - 0.5) ** 2) / (0.25 / batch_size))


def in_threads(read: Callable[[Any], Any], batches: Iterable[Any], threads: int) -> Iterator[Any]:
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(read, batches)


def by_grain(threads: int, folder: Path) -> Iterable[Any]:
    """Grain's exact permutation, and one call for a batch's records."""
    import grain
    from array_record.python.array_record_module import ArrayRecordWriter

    path = folder / "records"
    if not path.exists():
        writer = ArrayRecordWriter(str(path), "group_size:1,uncompressed")
        for row in records():
            writer.write(row.tobytes())
        writer.close()
    source = grain.sources.ArrayRecordDataSource(str(path))
    order = partial(grain.experimental.index_shuffle, max_index=RECORDS - 1, seed=0, rounds=4)

    def read(first: int) -> Any:
        return joined(source.__getitems__([order(n) for n in range(first, first + BATCH)]))

    return in_threads(read, range(0, RECORDS - BATCH, BATCH), threads)


def by_lance(threads: int, folder: Path) -> Iterable[Any]:
    """A `take` of sorted rows, from one column of a fixed width."""
    import lance
    import pyarrow as pa

    if not (folder / "lance").exists():
        column = pa.FixedSizeListArray.from_arrays(records().ravel(), WORDS)
        lance.write_dataset(pa.table({"record": column}), folder / "lance")
    dataset = lance.dataset(folder / "lance")
    order = np.random.default_rng(0).permutation(RECORDS)[: RECORDS // BATCH * BATCH]

    def read(rows: Any) -> Any:
        column = dataset.take(pa.array(np.sort(rows)))["record"].combine_chunks()
        return column.flatten().to_numpy().reshape(-1, WORDS)

    return in_threads(read, order.reshape(-1, BATCH), threads)


def collate(samples: list[dict[str, bytes]]) -> Any:
    return joined([sample["record"] for sample in samples])


def by_mosaic(threads: int, folder: Path) -> Any:
    """Its default algorithm, whose block is larger than this dataset."""
    from streaming import MDSWriter, StreamingDataset
    from torch.utils.data import DataLoader

    if not (folder / "mds").exists():
        with MDSWriter(
            out=str(folder / "mds"), columns={"record": "bytes"}, size_limit="1mb"
        ) as out:
            for row in records():
                out.write({"record": row.tobytes()})
    dataset = StreamingDataset(
        local=str(folder / "mds"), shuffle=True, batch_size=BATCH, num_canonical_nodes=1
    )
    workers = threads if threads > 1 else 0
    return DataLoader(dataset, BATCH, collate_fn=collate, num_workers=workers, drop_last=True)


def by_litdata(threads: int, folder: Path) -> Any:
    """It shuffles chunks, and within one. So chunks are small, though none is small enough."""
    from litdata import StreamingDataset
    from litdata.streaming import Cache
    from torch.utils.data import DataLoader

    if not (folder / "litdata").exists():
        (folder / "litdata").mkdir()
        cache = Cache(str(folder / "litdata"), chunk_size=256)
        for number, row in enumerate(records()):
            cache[number] = {"record": row.tobytes()}
        cache.done()
        cache.merge()
    dataset = StreamingDataset(str(folder / "litdata"), shuffle=True)
    workers = threads if threads > 1 else 0
    return DataLoader(dataset, BATCH, collate_fn=collate, num_workers=workers, drop_last=True)


PEERS = {"Grain": by_grain, "Lance": by_lance, "Mosaic": by_mosaic, "LitData": by_litdata}


def measure(batches: Iterator[Any]) -> dict[str, float]:
    """From the first batch, for an epoch or a few seconds."""
    next(batches)
    means, start = [], time.perf_counter()
    for batch in batches:
        means.append(batch[:, 0].mean())
        if (seconds := time.perf_counter() - start) > SECONDS:
            break
    return {"rate": len(means) * BATCH / seconds, "variance": variance_ratio(means, BATCH)}


if __name__ == "__main__":
    print(json.dumps(measure(iter(PEERS[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3]))))))
