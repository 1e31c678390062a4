"""Runs each step in a process of its own, and writes one report."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .steps import BUILD, STEPS, Step

SECONDS = 465
STAND_IN = Path(__file__).parent / "stand_in"


def environment_of(step: Step, rehearses: bool) -> dict[str, str]:
    if not (rehearses and step.rehearsal == "stand-in"):
        return dict(os.environ)
    return os.environ | {
        "PYTHONPATH": f"{STAND_IN}:{os.environ['PYTHONPATH']}",
        "LD_LIBRARY_PATH": str(BUILD / "tests/driver"),
        "HOST_DRIVER_MEMORY": str(2**30),
    }


def run(step: Step, rehearses: bool, out: Path, seconds: float) -> dict[str, Any]:
    """The step's process adds to its result as it goes, so a hang loses only the rest."""
    log, result = out / f"{step.name}.log", out / "result"
    result.write_text("")
    mode = step.rehearsal if rehearses else "gpu"
    command = [sys.executable, "-m", "gpu.rig", step.name, mode, result]
    start = time.monotonic()
    with log.open("w") as printed:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=printed,
            stderr=printed,
            env=environment_of(step, rehearses),
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        verdict = {0: "ok", None: "timed out"}.get(process.returncode, "failed")
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    found = {"verdict": verdict, "seconds": round(time.monotonic() - start, 1), "log": log.name}
    for line in result.read_text().splitlines():
        found |= json.loads(line)
    result.unlink()
    return found


def main() -> int:
    parser = argparse.ArgumentParser(prog="run")
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--only", default="", help="a part, or words of a step's name")
    parser.add_argument("--out", type=Path, default=Path(os.environ.get("OUT", "report")))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    print(f"slotfeed from {BUILD}")

    deadline, steps = time.monotonic() + SECONDS, {}
    for step in STEPS:
        if arguments.only != step.part and arguments.only not in step.name:
            continue
        left = deadline - time.monotonic()
        found: dict[str, Any] = {"verdict": "out of time"}
        if left > 1:
            found = run(step, arguments.rehearse, arguments.out, min(left, step.seconds))
        steps[step.name] = found
        print(f"{step.name.replace('_', ' ')}: {json.dumps(found)}")
        if found["verdict"] in ("failed", "timed out"):
            print((arguments.out / found["log"]).read_text()[-1500:])
        report = {"is_rehearsal": arguments.rehearse, "steps": steps}
        (arguments.out / "report.json").write_text(json.dumps(report, indent=1))
    failed = sum(each["verdict"] not in ("ok", "skipped") for each in steps.values())
    print(f"{len(steps)} steps, {failed} failed; see {arguments.out}/report.json")
    return int(failed > 0)


sys.exit(main())
