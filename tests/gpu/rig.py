"""What the checks and the benchmarks share."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from bench.workloads import DATA

import slotfeed

PROGRAM = Path(slotfeed.__file__).parent / "bin/slotfeedd"
SOCKET = DATA / "slotfeed.sock"


@dataclass(frozen=True)
class Rig:
    device: str

    @property
    def real(self) -> bool:
        return self.device == "cuda"

    @property
    def packers(self) -> list[str]:
        return ["copy", "staged", "resident"] if self.real else ["auto"]

    def synchronize(self) -> None:
        if self.real:
            torch.cuda.synchronize()


@contextlib.contextmanager
def serving(
    config: dict[str, Any], under: Sequence[str] = (), **variables: str
) -> Iterator[tuple[slotfeed.Daemon, subprocess.Popen[bytes]]]:
    """A daemon in a process of its own, perhaps `under` another program."""
    path = DATA / "config.json"
    path.write_text(json.dumps({"resident_limit": "40GiB", **config}, default=str))
    command = [*under, str(PROGRAM), "--config", str(path)]
    process = subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.DEVNULL)
    try:
        with slotfeed.connect(SOCKET, wait=60) as daemon:
            pid = daemon.status()["pid"]
            try:
                yield daemon, process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, 15)
        process.wait(60)
    finally:
        process.kill()
