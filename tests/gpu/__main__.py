import argparse
import shutil
import sys
import time
import traceback

import torch

import slotfeed

from . import checks
from .benchmarks import benchmarks
from .rig import Rig


def main() -> int:
    parser = argparse.ArgumentParser(prog="run")
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--only", choices=["checks", "sanitizer", "benchmarks"])
    arguments = parser.parse_args()
    rig = Rig("cpu" if arguments.rehearse else "cuda")
    if rig.real and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU here; --rehearse runs without one")
    card = torch.cuda.get_device_name() if rig.real else "no GPU, so no figure means anything"
    print(f"slotfeed from {slotfeed.__path__[0]}, PyTorch {torch.__version__}, {card}")

    sanitizer = rig.real and shutil.which("compute-sanitizer")
    if not sanitizer:
        print("compute-sanitizer: not run")
    parts = {
        "checks": checks.ANYWHERE + (checks.ON_A_GPU if rig.real else []),
        "benchmarks": [benchmarks],
        "sanitizer": [checks.compute_sanitizer_finds_nothing] if sanitizer else [],
    }
    steps = [step for name in parts if arguments.only in (None, name) for step in parts[name]]
    failed = 0
    for step in steps:
        start, verdict = time.monotonic(), "ok"
        try:
            step(rig)
        except Exception:
            traceback.print_exc()
            failed, verdict = failed + 1, "FAILED"
        print(f"{verdict}: {step.__name__.replace('_', ' ')} ({time.monotonic() - start:.0f} s)")
    print(f"{len(steps) - failed} passed, {failed} failed")
    return int(failed > 0)


sys.exit(main())
