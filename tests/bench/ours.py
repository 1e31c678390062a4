"""slotfeed's turn, through a real daemon and the Python package."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import slotfeed

from .peers import Figures, timed
from .workloads import DATA, MODULUS, Workload, checksum, lists, resident_bytes

TURNS = 3


def drop(daemon: slotfeed.Daemon, loaded: slotfeed.Pass) -> None:
    """Unlike a release that waits, this leaves the memory recycled."""
    loaded.release()
    while daemon.status()["passes"]:
        time.sleep(0.005)


@contextmanager
def on_cpus(count: int) -> Iterator[None]:
    """This process, and those that it starts meanwhile."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def load_again(daemon: slotfeed.Daemon, files: Any) -> float:
    seconds = []
    for _ in range(TURNS):
        took, loaded = timed(lambda: daemon.load("data", files))
        seconds.append(took)
        drop(daemon, loaded)
    return median(seconds)


def load_only(workload: Workload, threads: int, file: Path, **keys: Any) -> float:
    with slotfeed.start(workload.config(threads, **keys)) as daemon:
        drop(daemon, daemon.load("data", [file]))
        return load_again(daemon, [file])


def load_and_serve(workload: Workload, threads: int, files: Sequence[Path], **keys: Any) -> Figures:
    """From files to the last batch of an epoch in file order, in recycled memory."""

    def epoch(visit: Callable[[slotfeed.Batch], int]) -> int:
        loaded = daemon.load("data", files)
        with daemon.reader(loaded) as reader:
            total = sum(map(visit, reader))
        passes.append(loaded)
        return total

    seconds: list[float] = []
    passes: list[slotfeed.Pass] = []
    with slotfeed.start(workload.config(threads, **keys)) as daemon:
        total = epoch(lambda batch: sum(checksum(batch[name].values) for name in batch))
        for _ in range(TURNS):
            drop(daemon, passes.pop())
            seconds.append(timed(lambda: epoch(lambda batch: batch.size))[0])
    return {"seconds": median(seconds), "checksum": total % MODULUS}


def step(workload: Workload, file: Path, **keys: Any) -> Figures:
    """The daemon's own time for merging or grouping, into recycled memory."""
    with slotfeed.start(workload.config(1, dialect="paddle-memory", **keys)) as daemon:
        for _ in range(2):
            drop(daemon, daemon.load("data", file))
        facts = daemon.load("data", file).describe()
    return {
        "step": facts["grouping_seconds"],
        "records": facts["lines"],
        "checksum": facts["page_views"] or facts["records"],
    }


def serve(reader: slotfeed.Reader) -> Figures:
    total = size = 0
    for batch in reader:
        total += sum(checksum(batch[name].values) for name in batch)
        size += batch._loan.data_bytes
    del batch
    epochs, firsts = [], []
    for epoch in range(1, 2 * TURNS):
        reader.set_epoch(epoch)
        start, batches = time.perf_counter(), iter(reader)
        next(batches)
        firsts.append(time.perf_counter() - start)
        for _ in batches:
            pass
        epochs.append(time.perf_counter() - start)
    return {
        "serve": median(epochs),
        "first_batch": median(firsts),
        "bytes_out": size,
        "checksum": total % MODULUS,
    }


def payload_bytes(reader: slotfeed.Reader) -> int:
    return sum(batch[name].values.nbytes for batch in reader for name in batch)


def everything(workload: Workload, threads: int, files: Sequence[Path]) -> Figures:
    with slotfeed.start(workload.config(threads)) as daemon:
        pid = daemon.status()["pid"]
        before = resident_bytes(pid)
        first_load, loaded = timed(lambda: daemon.load("data", files))
        figures = {"first_load": first_load, "memory": resident_bytes(pid) - before}
        with daemon.reader(loaded, shuffle=True) as reader:
            figures |= serve(reader) | {
                "records": reader.records or 0,
                "payload": payload_bytes(reader),
            }
        drop(daemon, loaded)
        return figures | {"load": load_again(daemon, files)}


def daemon_switches(pid: int) -> int:
    lines = [
        line
        for task in Path(f"/proc/{pid}/task").iterdir()
        for line in (task / "status").read_text().splitlines()
    ]
    return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)


def ready_batches(slot_count: int) -> Figures:
    """The cost of `next` and of giving a batch back, with the ring let fill between turns."""
    entries, path = 8, DATA / f"slots-{slot_count}.txt"
    path.write_text(("1 7 " * slot_count + "\n") * 20_000)
    dataset = {"slots": lists(slot_count), "files": [path]}
    with slotfeed.start({"threads": 1, "datasets": {"data": dataset}}) as daemon:
        reader = daemon.reader("data", 16, entries=entries)
        batches, seconds = iter(reader), []
        for _ in range(len(reader) // (entries // 2)):
            time.sleep(0.002)
            start = time.perf_counter()
            for _ in range(entries // 2):
                next(batches)
            seconds.append((time.perf_counter() - start) / (entries // 2))
        wakeups = reader.counters()["wakeups"] / len(seconds)

        waiting = iter(reader)
        next(waiting)
        pid = daemon.status()["pid"]
        time.sleep(0.2)
        before = daemon_switches(pid)
        time.sleep(1)
        return {"next": median(seconds), "wakeups": wakeups, "idle": daemon_switches(pid) - before}
