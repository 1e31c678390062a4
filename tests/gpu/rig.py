"""What the steps share. As a program, it runs one."""

import contextlib
import importlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import torch
from bench.workloads import DATA, WORKLOADS

import slotfeed

from .steps import STEPS

PROGRAM = Path(slotfeed.__file__).parent / "bin/slotfeedd"
SOCKET = DATA / "slotfeed.sock"
CRITEO = WORKLOADS["criteo"]


@dataclass(frozen=True)
class Rig:
    mode: str  # "gpu", or a step's `rehearsal`.
    result: Path

    @property
    def real(self) -> bool:
        return self.mode == "gpu"

    @property
    def device(self) -> str:
        return "cpu" if self.mode == "cpu" else "cuda"

    def packers(self, *names: str) -> Sequence[str]:
        return ["auto"] if self.mode == "cpu" else names

    def synchronize(self) -> None:
        if self.mode != "cpu":
            torch.cuda.synchronize()

    def record(self, facts: dict[str, Any]) -> None:
        with self.result.open("a") as result:
            print(json.dumps(facts), file=result)

    def skip(self, reason: str) -> NoReturn:
        self.record({"verdict": "skipped", "reason": reason})
        sys.exit(0)


def small_criteo() -> dict[str, Any]:
    return CRITEO.config(4, files=[CRITEO.file(5, 1)])


@contextlib.contextmanager
def serving(
    config: dict[str, Any], under: Sequence[str] = (), **variables: str
) -> Iterator[tuple[slotfeed.Daemon, subprocess.Popen[bytes]]]:
    """A daemon, perhaps `under` another program. Its log goes to the step's."""
    path = DATA / "config.json"
    path.write_text(json.dumps({"resident_limit": "40GiB", **config}, default=str))
    command = [*under, str(PROGRAM), "--config", str(path)]
    process = subprocess.Popen(command, env=os.environ | variables)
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


if __name__ == "__main__":
    name, mode, result = sys.argv[1:]
    if mode == "gpu" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU here; --rehearse runs without one")
    module = next(step.module for step in STEPS if step.name == name)
    getattr(importlib.import_module(f"gpu.{module}"), name)(Rig(mode, Path(result)))
