"""Contenders alternate, so that a slow spell of the machine hits all."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from . import ours
from .peers import Figures
from .workloads import BUILD, Workload


def peer(name: str, workload: Workload, threads: int, files: Sequence[Path]) -> Figures:
    command = [sys.executable, "-m", "bench.peers", name, workload.name, str(threads), *files]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{name} failed:\n{done.stderr}")
    return dict(json.loads(done.stdout.splitlines()[-1]))


def drain(*arguments: object) -> Figures:
    return {"rate": float(subprocess.check_output([BUILD / "tests/drain", *map(str, arguments)]))}


def contest(rounds: int, **contenders: Callable[[], Figures]) -> dict[str, Figures]:
    """Each figure's median. All who give a checksum must give the same."""
    runs = [{name: turn() for name, turn in contenders.items()} for _ in range(rounds)]
    sums = {(name, figures.pop("checksum", None)) for run in runs for name, figures in run.items()}
    if len({total for _, total in sums} - {None}) > 1:
        raise RuntimeError(f"the contenders disagree on the data: {sums}")
    return {
        name: {key: median(run[name][key] for run in runs) for key in runs[0][name]}
        for name in contenders
    }


def load_rate(
    megabytes: float, workload: Workload, threads: int, file: Path, **keys: Any
) -> Figures:
    return {"rate": megabytes * 1e6 / ours.load_only(workload, threads, file, **keys)}
