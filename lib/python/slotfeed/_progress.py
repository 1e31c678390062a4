"""A bar for a load, where a person is watching."""

import contextlib
import sys

from .errors import TimedOutError
from .passes import Pass

_PATIENCE = 0.3  # Seconds, in which a load needs no bar.
_INTERVAL = 0.1


def _is_done(loading: Pass, seconds: float) -> bool:
    with contextlib.suppress(TimedOutError):
        return bool(loading.wait(seconds))
    return False


def wait(loading: Pass, name: str, shown: bool | None) -> Pass:
    """By default the bar is shown in a terminal or a notebook."""
    if shown is None:
        shown = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not shown or _is_done(loading, _PATIENCE):
        return loading.wait()
    from tqdm import tqdm

    with tqdm(desc=f"loading {name}", unit="B", unit_scale=True) as bar:
        is_done = False
        while not is_done:
            is_done = _is_done(loading, _INTERVAL)
            now = loading.describe(files=False)
            bar.total, bar.n = now["file_bytes"] or None, now["file_bytes_read"]
            bar.set_postfix_str(f"{now['records']:,} records")
    return loading
