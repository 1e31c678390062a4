"""The mode disk, on data whose records alone take ten times memory_limit."""

import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import slotfeed

from . import disk_peers, ours
from .contest import contest, printed_by
from .events import CASES, peak_bytes
from .peers import Figures, timed
from .report import Row
from .workloads import DATA, LABEL, WORKLOADS

CRITEO = WORKLOADS["criteo"]
FILES, BLOCK_BYTES_PER_BYTE = 20, 0.46


def files_of(megabytes: int) -> list[Path]:
    """Links to one file, each of which gets an entry of its own."""
    links = [DATA / f"disk-{megabytes}/part-{number:02}" for number in range(FILES)]
    links[0].parent.mkdir(exist_ok=True)
    for link in links:
        if not link.exists():
            link.symlink_to(CRITEO.whole(megabytes).resolve())
    return links


def config_of(threads: int, megabytes: int, count: int = FILES) -> dict[str, Any]:
    keys = {"mode": "disk", "cache": cache_of(megabytes), "files": files_of(megabytes)[:count]}
    limit = int(FILES * megabytes * 1e6 * BLOCK_BYTES_PER_BYTE / 10)
    return CRITEO.config(threads, **keys) | {"memory_limit": limit}


def cache_of(megabytes: int) -> Path:
    return DATA / f"disk-{megabytes}-cache"


def drop_pages(megabytes: int) -> None:
    for path in cache_of(megabytes).iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_in_sequence(megabytes: int) -> float:
    buffer, start = bytearray(1 << 20), time.perf_counter()
    for path in cache_of(megabytes).glob("*.blocks"):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    return time.perf_counter() - start


def epoch_seconds(reader: slotfeed.Reader) -> float:
    reader.set_epoch(reader.epoch + 1)
    return timed(lambda: sum(batch.size for batch in reader))[0]


def from_disk(reader: slotfeed.Reader, megabytes: int) -> Figures:
    """In close turns: a virtual machine's first touch of a page can cost more than the read."""
    turns = {
        "sequence": partial(read_in_sequence, megabytes),
        "cold": partial(epoch_seconds, reader),
    }
    seconds: dict[str, list[float]] = {name: [] for name in turns}
    for name in [*turns] * 5:
        drop_pages(megabytes)
        seconds[name].append(turns[name]())
    return {name: median(each) for name, each in seconds.items()}


def first_batch(daemon: slotfeed.Daemon, share: float, seed: int) -> float:
    time.sleep(0.2)  # The last reader may still be reading a window ahead.
    with daemon.reader("data", shuffle=True, seed=seed) as reader:
        position = int((reader.records or 0) * share)
        reader.load_state_dict(reader.state_dict() | {"position": position})
        return timed(lambda: next(iter(reader)))[0]


def on_disk(threads: int, megabytes: int) -> Figures:
    with ours.on_cpus(threads), slotfeed.start(config_of(threads, megabytes)) as daemon:
        with daemon.reader("data", shuffle=True) as reader:
            figures = from_disk(reader, megabytes)
            warm = median(epoch_seconds(reader) for _ in "123")
        records = reader.records or 0
        figures |= {"rate": records / warm, "records": records}
        figures["memory"] = peak_bytes(daemon.status()["pid"])
        resumes = [
            [first_batch(daemon, share, seed) for share in (0.01, 0.99)] for seed in range(11)
        ]
        figures["early"], figures["late"] = np.median(resumes, axis=0)
        with daemon.reader(
            "data", slots=["click"], shuffle=True, index=True, tail="drop"
        ) as reader:
            means = [(batch["index"].values >= records // 2).mean() for batch in reader]
        return figures | {"variance": disk_peers.variance_ratio(means, CRITEO.batch_size)}


def in_memory(threads: int, megabytes: int) -> Figures:
    """A fifth of the files, which if anything favours it."""
    config = CRITEO.config(threads, files=files_of(megabytes)[: FILES // 5])
    with ours.on_cpus(threads), slotfeed.start(config) as daemon:
        reader = daemon.reader("data", shuffle=True)
        return {"rate": (reader.records or 0) / median(epoch_seconds(reader) for _ in "123")}


def by_peer(name: str, threads: int) -> Figures:
    (folder := DATA / "disk-peers").mkdir(exist_ok=True)
    python = os.environ.get("SLOTFEED_LOADERS_PYTHON", sys.executable)
    with ours.on_cpus(threads):
        return printed_by(python, disk_peers.__file__, name, threads, folder, threads=threads)


def opening(megabytes: int, count: int) -> Figures:
    """From no daemon to a reader that knows its length."""

    def start() -> None:
        with slotfeed.start(config_of(2, megabytes, count)) as daemon:
            len(daemon.reader("data", shuffle=True))

    return {"seconds": median(timed(start)[0] for _ in range(9))}


def sorted_by_label() -> tuple[float, float]:
    """4 M records; the variance ratio over the epoch, and over its last tenth."""
    path, count, size = DATA / "sorted.txt", 4_000_000, 1024
    if not path.exists():
        with path.open("w") as out:
            out.writelines(f"1 {n * 2 // count} 8{f' {n}' * 8}\n" for n in range(count))
    keys = {"mode": "disk", "cache": DATA / "sorted-cache", "files": [path]}
    dataset = {"slots": [LABEL, {"name": "ids"}], **keys}
    limit = path.stat().st_size // 10
    with slotfeed.start({"memory_limit": limit, "datasets": {"data": dataset}}) as daemon:
        reader = daemon.reader("data", size, shuffle=True, tail="drop")
        means = [batch["click"].values.mean() for batch in reader]
    whole, end = (
        disk_peers.variance_ratio(part, size) for part in (means, means[-len(means) // 10 :])
    )
    return whole, end


def disk(megabytes: int, rounds: int) -> Iterator[Row]:
    opening(megabytes, FILES)  # Which parses them.
    limit = config_of(1, megabytes)["memory_limit"]
    for threads, case in CASES:
        turns = {name: partial(by_peer, name, threads) for name in disk_peers.PEERS}
        us, memory, *others = contest(
            rounds,
            ours=partial(on_disk, threads, megabytes),
            memory=partial(in_memory, threads, megabytes),
            **turns,
        ).values()
        cold = [us["records"] / seconds / 1e3 for seconds in (us["cold"], us["sequence"])]
        yield Row(
            "an epoch from disk / reading in sequence", case, cold[0], cold[1], "k records/s", 0.8
        )
        rate = us["rate"] / 1e3
        yield Row(
            "from the page cache / in memory", case, rate, memory["rate"] / 1e3, "k records/s", 0.5
        )
        for name, theirs in zip(turns, others, strict=True):
            quality = (
                f"{name}, {case}; variance ratios {us['variance']:.1f} and {theirs['variance']:.1f}"
            )
            yield Row(
                "from the page cache / a loader",
                quality,
                rate,
                theirs["rate"] / 1e3,
                "k records/s",
                10,
            )
        yield Row(
            "first batch at 99% / at 1%", case, us["late"] * 1e3, us["early"] * 1e3, "ms", most=1.2
        )
        yield Row(
            "its peak memory / memory_limit", case, us["memory"] / 1e6, limit / 1e6, "MB", most=1
        )
    small, large = (opening(megabytes, count)["seconds"] * 1e6 for count in (FILES // 10, FILES))
    yield Row("opening ten times the data", "time", large, small, "µs", most=2)
    for case, ratio in zip(("an epoch", "its last tenth"), sorted_by_label(), strict=True):
        yield Row("variance of sorted batches / a true shuffle's", case, ratio, 1, "", most=1.5)
