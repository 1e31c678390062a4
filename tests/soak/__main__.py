"""Runs the events in a seeded order, while steady readers check every batch.

One daemon serves trainers, one has a disk that fills, and a third is killed. The first two live
throughout, and at the end their memory, descriptors and threads must be back where they began.
"""

import argparse
import contextlib
import random
import signal
import tempfile
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from bench.workloads import resident_bytes
from harness import SANITIZED, Site, numbered, python, until

from .files import REWRITTEN, rewrite_at_random
from .reloads import configure, reload_at_random
from .storage import Storage
from .trainers import Trainers

RECORDS = 60_000
RESIDENT_SLACK = 8 << 20  # What malloc keeps for itself.

STEADY = """
    import itertools, select, sys, numpy, slotfeed
    from soak.files import are, checked_numbers
    socket, name, records = sys.argv[1:]
    daemon = slotfeed.connect(socket)
    ranks = [daemon.reader(name, 500, shuffle=True, rank=r, world=2, job="steady") for r in (0, 1)]
    for number in itertools.count(1):
        served = [checked_numbers(batch) for step in zip(*ranks, strict=True) for batch in step]
        assert are([numpy.sort(numpy.concatenate(served))], range(int(records)))
        if select.select([sys.stdin], [], [], 0.2)[0]:
            sys.exit(print(number))
        for rank in ranks:
            rank.set_epoch(number)
"""


def rest_serving(site, daemon):
    """Returns to the first config and data, and waits for all other clients to be gone."""
    site.write("draft", numbered(100)).replace(site.folder / "churn")
    configure(site)
    daemon.reload()
    until(lambda: daemon.status()["connections"] == 1 and not daemon.status()["readers"], 60)
    for name in ("stalled", *REWRITTEN, "broken"):
        daemon.release(name, wait=True)
    until(lambda: len(daemon.status()["passes"]) == 3 and not daemon.status()["memory"]["streams"])
    daemon.release("broken", wait=True)


def holdings(site, daemon):
    status = daemon.status()
    tasks = Path(f"/proc/{site.process.pid}/task").glob("*/children")
    with contextlib.suppress(OSError):  # A thread has just left.
        children = [pid for task in tasks for pid in task.read_text().split()]
        descriptors, threads, mappings = site.holdings()
        counts = {"descriptors": descriptors, "threads": threads, "mappings": mappings}
        memory = {kind: status["memory"][kind] for kind in ("rings", "streams", "tables")}
        return counts | memory | {"children": len(children), "passes": len(status["passes"])}
    return None


@contextlib.contextmanager
def no_growth(name, site, daemon, rest):
    rest()
    before, resident = until(lambda: holdings(site, daemon)), resident_bytes(site.process.pid)
    yield
    rest()

    def has_returned():
        now = holdings(site, daemon)
        return now and all(now[key] <= before[key] for key in before)

    with contextlib.suppress(AssertionError):
        until(has_returned)
    growth = resident_bytes(site.process.pid) - resident
    print(f"{name}: {before}\n{'after':>{len(name)}}: {holdings(site, daemon)}")
    print(f"its resident memory: {growth / 1e6:+.1f} MB")
    assert has_returned()
    assert SANITIZED or growth < RESIDENT_SLACK


@contextlib.contextmanager
def steady_readers(site):
    readers = [python(STEADY, site.socket, name, RECORDS) for name in ("steady", "flow")]
    try:
        yield
        epochs = [each.communicate("\n", timeout=120)[0].strip() for each in readers]
    finally:
        for each in readers:
            each.kill()
    assert [each.returncode for each in readers] == [0, 0], "a steady reader failed"
    print(f"steady epochs, all right: {epochs[0]} from memory and {epochs[1]} streamed")


def run_events(events, count, chance):
    """`events` has each one's share in percent, and a function that gives its outcome."""
    names = [name for name, (share, _) in events.items() for _ in range(count * share // 100)]
    outcomes, seconds = defaultdict(Counter), Counter()
    for name in chance.sample(names, len(names)):
        start = time.monotonic()
        outcomes[name][events[name][1]()] += 1
        seconds[name] += time.monotonic() - start
    for name in events:
        print(f"{outcomes[name].total()} {name} in {seconds[name]:.0f} s: {dict(outcomes[name])}")


def soak(count, chance, stack):
    def new_site():
        return Site(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sf-"))).resolve())

    site = new_site()
    site.write("steady", numbered(RECORDS))
    site.write("churn", numbered(100))
    configure(site)
    daemon = site.start()
    stack.callback(site.stop)
    storage, mortal = (Storage(new_site(), chance, stack) for _ in range(2))
    trainers = Trainers(site, chance)
    print("a full disk is", "a tmpfs" if storage.disk.is_mounted else "a limit on files' size")

    stack.enter_context(no_growth("serving", site, daemon, partial(rest_serving, site, daemon)))
    stack.enter_context(no_growth("storage", storage.site, storage.daemon, storage.rest))
    stack.enter_context(steady_readers(site))
    stack.callback(trainers.kill_all)
    events = {
        "killed clients": (45, trainers.kill_one),
        "killed committers": (5, storage.kill_committer),
        "killed daemons": (5, mortal.kill_daemon),
        "reloads": (15, partial(reload_at_random, site, daemon, chance)),
        "rewritten files": (15, partial(rewrite_at_random, site, daemon, chance)),
        "damaged cache entries": (5, storage.damage_entry),
        "full disks under a table": (5, storage.fill_disk_under_table),
        "full disks under a cache": (5, storage.fill_disk_under_cache),
    }
    run_events(events, count, chance)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make soak SOAK=")
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=int, default=30, help="after which it fails")
    arguments = parser.parse_args()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(arguments.minutes * 60)
    with contextlib.ExitStack() as ending:
        soak(arguments.events, random.Random(arguments.seed), ending)
