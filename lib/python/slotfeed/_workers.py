"""The other workers of a job that mpirun or srun started, by way of slotfeed-exchange."""

import atexit
import functools
import os
import subprocess

from . import _programs
from .errors import DisconnectedError, InvalidError, class_of

_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_TIMEOUT_VARIABLE = "SLOTFEED_EXCHANGE_TIMEOUT"


def count() -> int:
    return next((int(os.environ[name]) for name in _SIZE_VARIABLES if name in os.environ), 1)


def _launcher_descriptors() -> list[int]:
    """PMI-1 and PMI-2 reach the launcher through an inherited socket, if that is still open."""
    number = os.environ.get("PMI_FD", "")
    return [int(number)] if number.isdecimal() and os.path.exists(f"/dev/fd/{number}") else []


@functools.cache
def _companion() -> subprocess.Popen[str]:
    """The child that is this worker's MPI rank. It exits when its standard input closes."""
    beside = _programs.FOLDER / "slotfeed-exchange"
    command = [str(beside) if beside.exists() else beside.name, "--companion"]
    command += ["--timeout", os.environ.get(_TIMEOUT_VARIABLE, "600")]
    try:
        started = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            pass_fds=_launcher_descriptors(),
        )
    except FileNotFoundError:
        raise InvalidError("slotfeed-exchange is not on the PATH: build it with MPI") from None
    atexit.register(started.communicate)
    return started


def ask(*words: object) -> int:
    """A collective call: every worker must make the same calls in the same order."""
    companion = _companion()
    assert companion.stdin and companion.stdout
    print(*words, file=companion.stdin, flush=True)
    result, _, text = companion.stdout.readline().strip().partition(" ")
    if not result:
        raise DisconnectedError("slotfeed-exchange has ended: a worker or a link has failed")
    if int(result):
        raise class_of(int(result))(text)
    return int(text)
