"""A global shuffle between two daemons of one thread each, over TCP on this machine."""

import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import slotfeed

from .contest import contest
from .peers import Figures
from .report import Row
from .workloads import BUILD, WORKLOADS, Workload

MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
LARGE = 22  # Times the data, to show that the extra memory does not grow with it.
OVER_TCP = "--mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"


def mpirun(*commands: Sequence[object]) -> subprocess.Popen[str]:
    words = [str(word) for command in commands for word in (":", "-np", 1, *command)][1:]
    return subprocess.Popen(
        [*MPIRUN.split(), *OVER_TCP.split(), *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def kilobytes(pid: int | str, field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def peak_of_a_child(launcher: subprocess.Popen[str], peaks: list[int]) -> None:
    children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children")
    while launcher.poll() is None:
        with suppress(OSError):
            peaks.extend(kilobytes(pid, "VmHWM") for pid in children.read_text().split())
        time.sleep(0.02)


def our_turn(workload: Workload, halves: Sequence[Path], times: int, recycled: bool) -> Figures:
    """Extra memory is the peak of a daemon and its exchange, less the two passes. What both map is
    counted twice."""
    with ExitStack() as stack:
        config = workload.config(1) | ({} if recycled else {"recycle_limit": 0})
        daemons = [stack.enter_context(slotfeed.start(config)) for _ in halves]
        old = [
            each.load("data", [half] * times) for each, half in zip(daemons, halves, strict=True)
        ]
        for each, half in zip(daemons * recycled, halves, strict=False):
            spare = each.load("data", [half] * 2)
            old.append(each.load("data", half))
            spare.release()
        program, peaks = BUILD / "bin/slotfeed-exchange", [0]
        launcher = mpirun(*([program, "--socket", each.socket, "data"] for each in daemons))
        peak_of_a_child(launcher, peaks)
        printed = launcher.communicate()[0]
        found = re.search(r"had (\d+) records and have \1; \d+ bytes moved in (\S+) s", printed)
        if not found:
            raise RuntimeError(f"the exchange failed:\n{printed}")
        passes = old[0].describe()["bytes"] + daemons[0].find("data").describe()["bytes"]
        size = sum(each.describe()["bytes"] for each in old[: len(daemons)])
        peak = (kilobytes(daemons[0].status()["pid"], "VmHWM") + max(peaks)) * 1024
    return {"bytes": size, "seconds": float(found[2]), "extra": peak - passes}


def bare_turn(size: float) -> Figures:
    command = [BUILD / "tests/alltoall", int(size)]
    return {"seconds": float(mpirun(command, command).communicate()[0])}


def exchange(megabytes: int, rounds: int) -> Iterator[Row]:
    for workload in WORKLOADS["criteo"], WORKLOADS["wide"]:
        turn = partial(our_turn, workload, workload.halves(megabytes), 1)
        fresh, recycled, bare = contest(
            rounds,
            fresh=partial(turn, False),
            recycled=partial(turn, True),
            bare=partial(bare_turn, turn(False)["bytes"]),
        ).values()
        for each, memory in (recycled, "recycled"), (fresh, "fresh"):
            ours, theirs = (each["bytes"] / 1e6 / side["seconds"] for side in (each, bare))
            case = f"{workload.name}, into {memory} memory"
            yield Row("exchange / MPI_Alltoallv", case, ours, theirs, "MB/s", 0.5)


def exchange_memory(megabytes: int, rounds: int) -> Iterator[Row]:
    for workload in WORKLOADS["criteo"], WORKLOADS["wide"]:
        for times, size in (1, "the data"), (LARGE, f"{LARGE} times the data"):
            extra = our_turn(workload, workload.halves(megabytes), times, False)["extra"] / 2**20
            case = f"{workload.name}, {size}"
            yield Row("exchange's extra memory / 256 MiB", case, extra, 256, "MiB", most=1)
