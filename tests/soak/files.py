"""Files that are rewritten in place, cut, or renamed over, during loads and under streams."""

import contextlib
import os
import signal
import time

import numpy as np
from harness import SLOTS, numbered

import slotfeed

# Their lines are equally long, so any mixture or cut of them parses.
OLD, NEW = range(100_000, 160_000), range(200_000, 260_000)
HALF = OLD[: len(OLD) // 2]
TEXT = {numbers: numbered(len(numbers), numbers.start).encode() for numbers in (OLD, NEW, HALF)}

REWRITTEN = {
    "plain": {"slots": SLOTS},
    "piped": {"slots": SLOTS, "pipe_command": "cat"},
    "streamed": {"slots": SLOTS, "mode": "stream", "shuffle_window": 1, "stream_buffer": "256KiB"},
}


def checked_numbers(batch):
    """As harness.numbers, but with no Python for each record."""
    found, ids = batch["b"].values.copy(), batch["a"]
    assert np.array_equal(ids.lengths, found % 4)
    places = np.arange(len(ids.values)) - np.repeat(ids.offsets[:-1], ids.lengths)
    assert np.array_equal(ids.values, np.repeat(found * 10, ids.lengths) + places)
    assert np.array_equal(batch["d"].values[:, 0], found + 0.5)
    return found


def are(served, numbers):
    return np.array_equal(np.concatenate(served), np.arange(numbers.start, numbers.stop))


@contextlib.contextmanager
def frozen(site):
    """So that the daemon sees a change whole, at whatever point it had reached."""
    site.process.send_signal(signal.SIGSTOP)
    os.waitpid(site.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        site.process.send_signal(signal.SIGCONT)


def overwrite(path):
    with path.open("r+b") as file:
        file.write(TEXT[NEW])
    return NEW


def cut(path):
    os.truncate(path, len(TEXT[HALF]))
    return HALF


def rename_over(path):
    draft = path.with_suffix(".draft")
    draft.write_bytes(TEXT[NEW])
    draft.replace(path)
    return NEW


def rewrite_at_random(site, daemon, chance):
    """A pass holds one whole version of its file, or fails."""
    name, change = chance.choice(list(REWRITTEN)), chance.choice([overwrite, cut, rename_over])
    path = site.write("rewritten", TEXT[OLD])
    loading, served = daemon.load(name, path, wait=False), []
    try:
        with contextlib.ExitStack() as stack:
            batches = None
            if name == "streamed":
                batches = iter(stack.enter_context(daemon.reader(loading, 4096)))
                served.append(checked_numbers(next(batches)))
            time.sleep(chance.uniform(0, 0.004))
            with frozen(site):
                now = change(path)
            batches = batches or stack.enter_context(daemon.reader(loading, 4096))
            served += map(checked_numbers, batches)
    except slotfeed.DataError as error:
        assert "changed" in str(error), (name, change, error)
        return "refused"
    finally:
        loading.release()
    assert are(served, OLD) or are(served, now), (name, change)
    return "old version" if are(served, OLD) else "new version"
