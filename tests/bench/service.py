"""What a daemon that many share must cost."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import slotfeed

from . import ours
from .peers import timed
from .report import Row
from .workloads import WORKLOADS, resident_bytes

CRITEO = WORKLOADS["criteo"]
READERS = 64


def many_readers(file: Path) -> Row:
    with slotfeed.start(CRITEO.config(2)) as daemon:
        loaded, pid = daemon.load("data", file), daemon.status()["pid"]
        before = resident_bytes(pid)
        readers = [daemon.reader(loaded, shuffle=True, seed=seed) for seed in range(READERS)]
        for reader in readers:
            for _ in reader:
                pass
        growth, rings = resident_bytes(pid) - before, daemon.status()["memory"]["rings"]
    return Row(
        f"{READERS} readers of a pass",
        "growth / their rings",
        growth / 1e6,
        rings / 1e6,
        "MB",
        most=1.05,
    )


def status_under_load(file: Path) -> Iterator[Row]:
    """Calls are 2 ms apart in both states, so the daemon has gone to sleep before each."""

    def call() -> float:
        time.sleep(0.002)
        return timed(daemon.status)[0] * 1e6

    with slotfeed.start(CRITEO.config(2)) as daemon:
        loading, busy = daemon.load("data", [file] * 8, wait=False), []
        while daemon.status()["passes"][0]["state"] == "loading":
            busy.append(call())
        loading.wait()
        idle = [call() for _ in busy]
    yield Row("status during a load / idle", "median", median(busy), median(idle), "µs", most=10)
    slow, usual = (sorted(times)[len(times) * 99 // 100] for times in (busy, idle))
    yield Row("status during a load / idle", "99th percentile", slow, usual, "µs")


def after_release(file: Path) -> Row:
    cap = 128 << 20
    with slotfeed.start(CRITEO.config(2) | {"recycle_limit": cap}) as daemon:
        pid = daemon.status()["pid"]
        before = resident_bytes(pid)
        for _ in range(3):
            ours.drop(daemon, daemon.load("data", [file] * 3))
        kept = resident_bytes(pid) - before
    return Row(
        "resident after a release",
        "growth / recycle_limit",
        kept / 1e6,
        cap / 1e6,
        "MB",
        most=1,
        tolerance=0.01,
    )


def stream_beyond_memory(file: Path) -> Iterator[Row]:
    with slotfeed.start(CRITEO.config(2)) as daemon:
        ours.drop(daemon, daemon.load("data", file))
        load_seconds, loaded = timed(lambda: daemon.load("data", file))
        limit, records = loaded.describe()["bytes"], loaded.records
        serve_seconds, _ = timed(lambda: sum(b.size for b in daemon.reader(loaded, shuffle=True)))
    config = CRITEO.config(2, mode="stream", files=[file] * 10) | {"memory_limit": limit}
    with slotfeed.start(config) as daemon:
        seconds, served = timed(lambda: sum(b.size for b in daemon.reader("data", shuffle=True)))
        facts = Path(f"/proc/{daemon.status()['pid']}/status").read_text()
    if not records or served != 10 * records:
        raise RuntimeError(f"the stream gave {served} records, and the pass {records}")
    peak = int(re.findall(r"VmHWM:\s*(\d+)", facts)[0]) << 10
    what = "a stream of ten times memory_limit"
    yield Row(what, "peak resident / limit", peak / 1e6, limit / 1e6, "MB", most=1)
    rates = served / seconds / 1e3, records / (load_seconds + serve_seconds) / 1e3
    yield Row(what, "shuffled / loading a pass and serving it once", *rates, "k records/s")


def service(megabytes: int, rounds: int) -> Iterator[Row]:
    file = CRITEO.whole(megabytes)
    yield many_readers(file)
    yield from status_under_load(file)
    yield after_release(file)
    yield from stream_beyond_memory(file)
