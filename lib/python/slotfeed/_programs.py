"""The programs bundled in the package, and the wheel's entry points for them."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

FOLDER = Path(__file__).parent / "bin"


def get_include() -> str:
    """Where pip put the C headers. The libraries are in the folder `lib` beside it."""
    return str(FOLDER.with_name("include"))


def set_default_python() -> None:
    """A daemon that starts from here reads Parquet with this Python, unless told otherwise."""
    os.environ.setdefault("SLOTFEED_PYTHON", sys.executable)


def _exec(name: str) -> NoReturn:
    set_default_python()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited.
    os.execv(FOLDER / name, [name, *sys.argv[1:]])


def slotfeedd() -> NoReturn:
    _exec("slotfeedd")


def slotfeedctl() -> NoReturn:
    _exec("slotfeedctl")
