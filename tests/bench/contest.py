"""Contenders alternate, so that a slow spell of the machine hits all."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from . import ours
from .peers import Figures, timed
from .workloads import BUILD, Workload


def printed_by(*command: object, threads: int) -> Figures:
    limits = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS"), str(threads))
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | limits)
    if done.returncode:
        raise RuntimeError(f"{words} failed:\n{done.stderr}")
    return dict(json.loads(done.stdout.splitlines()[-1]))


def peer(name: str, workload: Workload, threads: int, files: Sequence[Path]) -> Figures:
    command = [sys.executable, "-m", "bench.peers", name, workload.name, threads, *files]
    return printed_by(*command, threads=threads)


def in_process(function: Callable[[str], Figures], argument: object) -> Figures:
    """A peer's turn in a process of its own, on one thread."""
    name = function.__name__
    script = f"from {function.__module__} import {name} as f; print(json.dumps(f(sys.argv[1])))"
    return printed_by(sys.executable, "-c", f"import json, sys; {script}", argument, threads=1)


def drain(*arguments: object) -> Figures:
    return {"rate": float(subprocess.check_output([BUILD / "tests/drain", *map(str, arguments)]))}


def memcpy() -> Figures:
    source = np.ones(256 << 20, np.uint8)
    target = source.copy()
    return {
        "rate": source.size / median(timed(lambda: np.copyto(target, source))[0] for _ in "123")
    }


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
