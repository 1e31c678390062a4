"""Commands as a user would run them, outside any make."""

import os
import subprocess

from harness import ROOT

CLEAN = {
    key: value
    for key, value in os.environ.items()
    if not key.startswith(("PYTHON", "MAKE", "MFLAGS"))
}


def output(*command, cwd=ROOT, **variables):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=CLEAN | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
