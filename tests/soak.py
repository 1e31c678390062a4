"""Ill-treats one daemon while steady readers check every batch. `make soak` runs it.

At the end, its memory, descriptors and threads must be back where they began.
"""

import argparse
import contextlib
import ctypes
import json
import os
import random
import re
import signal
import socket
import struct
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.workloads import resident_bytes
from harness import SANITIZED, SLOTS, Site, epoch, numbered, python, until

import slotfeed

RECORDS = 60_000
RESIDENT_SLACK = 8 << 20  # What malloc keeps for itself.
FLAKY = "if ((RANDOM % 3)); then cat; else head -c $((RANDOM * 50)); exit 1; fi"

STEADY = """
    import itertools, select, sys, harness, slotfeed
    socket, name, records = sys.argv[1:]
    daemon = slotfeed.connect(socket)
    ranks = [daemon.reader(name, 500, shuffle=True, rank=r, world=2, job="steady") for r in (0, 1)]
    for number in itertools.count(1):
        steps = zip(*ranks, strict=True)
        served = [n for step in steps for batch in step for n in harness.numbers(batch)]
        assert sorted(served) == list(range(int(records)))
        if select.select([sys.stdin], [], [], 0.1)[0]:
            sys.exit(print(number))
        for rank in ranks:
            rank.set_epoch(number)
"""


def configure(site, top=None, **others):
    steady = {"slots": SLOTS, "files": "steady"}
    flow = {"mode": "stream", "pipe_command": FLAKY, "retries": 30, "shuffle_window": 5000}
    datasets = {
        "steady": steady,
        "flow": steady | flow | {"stream_buffer": "256KiB", "max_rank_wait": 0.5},
        "churn": {"slots": SLOTS, "files": "churn"},
        "broken": {"slots": SLOTS, "pipe_command": "head -c 99; exit 1", "retries": 1},
        "stalled": {"slots": SLOTS, "pipe_command": "sleep 600 | cat", "timeout": 0.2},
    }
    limits = {"threads": 2, "max_commands": 4, "memory_limit": "512MiB", "idle_timeout": 20}
    draft = site.write("draft", json.dumps(limits | {"datasets": datasets | others} | (top or {})))
    draft.replace(site.config)


# ---- Trainers, each in a forked child that is about to be killed ----


def open_any(site, chance):
    options = {"shuffle": chance.random() < 0.5, "rank": chance.randrange(3), "world": 3}
    name = chance.choice(["steady", "flow", "churn"])
    size = chance.choice([1, 64, 5000])
    return slotfeed.connect(site.socket).reader(
        name, size, job=chance.choice([None, "j"]), **options
    )


def train(site, chance):
    reader = open_any(site, chance)
    while True:
        reader.set_epoch(chance.randrange(3))
        epoch(list(reader) if chance.random() < 0.2 else reader)


def scribble(site, chance):
    reader = open_any(site, chance)
    next(iter(reader))
    spans = re.findall(r"(\w+)-(\w+) .*slotfeed-ring", Path("/proc/self/maps").read_text())
    while True:
        for start, stop in ((int(a, 16), int(b, 16)) for a, b in spans):
            ctypes.memmove(start, chance.randbytes(stop - start), stop - start)
        reader.set_epoch(chance.randrange(1000))
        iter(reader)


def send_broken_frames(site, chance):
    hello = struct.pack("<I", 4) + b"\x0a\x02\x08\x01"
    while True:
        with socket.socket(socket.AF_UNIX) as raw:
            raw.connect(str(site.socket))
            junk = chance.randbytes(chance.randrange(60))
            length = chance.choice([len(junk), len(junk) + 9, 2**32 - 1])
            raw.sendall(hello + struct.pack("<I", length) + junk)
            time.sleep(0.002)


def load_badly(site, chance):
    daemon = slotfeed.connect(site.socket)
    daemon.load(chance.choice(["broken", "stalled"]), site.folder / "churn")


def spawn(act, site, chance):
    seed = chance.random()
    if pid := os.fork():
        return pid
    try:
        act(site, random.Random(seed))
    finally:
        os._exit(0)


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


# ---- Reloads ----


def reload_at_random(site, daemon, chance):
    """Returns whether it was valid."""
    site.write("draft", numbered(chance.randrange(1, 20_000))).replace(site.folder / "churn")
    valid = chance.random() < 0.7
    extra = {"like": "churn", "pipe_command": chance.choice(["", "cat"])}
    if valid:
        configure(site, {"threads": chance.randint(1, 6)}, **chance.choice([{}, {"extra": extra}]))
    elif chance.random() < 0.3:
        site.config.write_text(site.config.read_text()[:-9])
    else:
        flaws = [
            {"nonsense": 1},
            {"files": "missing"},
            {"pipe_command": "false"},
            {"slots": SLOTS[1:]},
        ]
        configure(site, extra=extra | chance.choice(flaws))
    if chance.random() < 0.3:
        site.process.send_signal(signal.SIGHUP)
        return valid
    try:
        daemon.reload()
    except (slotfeed.InvalidError, slotfeed.DataError):
        assert not valid
    else:
        assert valid
    return valid


# ---- The whole ----


def workers(site):
    names = Path(f"/proc/{site.process.pid}/task").glob("*/comm")
    with contextlib.suppress(OSError):  # One has just left.
        return [name for name in names if "worker" in name.read_text()]
    return []


def at_rest(site, daemon):
    """What the daemon holds once it has the first config and data again, and no one else."""
    site.write("churn", numbered(100))
    configure(site)
    daemon.reload()
    for name in ("broken", "stalled"):
        daemon.release(name, wait=True)
    until(lambda: (s := daemon.status())["connections"] == 1 and len(s["passes"]) == 3, 60)
    until(lambda: not daemon.status()["readers"] and daemon.status()["memory"]["streams"] == 0)
    daemon.release("broken", wait=True)
    until(lambda: len(workers(site)) == 2)
    memory = daemon.status()["memory"]
    children = "".join(
        p.read_text() for p in Path(f"/proc/{site.process.pid}/task").glob("*/children")
    )
    return site.holdings(), memory["rings"], memory["recycled"], children


def soak(site, kills, reloads, chance):
    site.write("steady", numbered(RECORDS))
    site.write("churn", numbered(100))
    configure(site)
    daemon = site.start()
    before, resident = at_rest(site, daemon), resident_bytes(site.process.pid)
    steady = [python(STEADY, site.socket, name, RECORDS) for name in ("steady", "flow")]

    done, running, stopped = Counter(), [], []
    events = ["kill"] * kills + ["reload"] * reloads
    for event in chance.sample(events, len(events)):
        if event == "reload":
            done["reloads" if reload_at_random(site, daemon, chance) else "invalid reloads"] += 1
            continue
        running.append(spawn(train, site, chance))
        if chance.random() < 0.3:
            act = chance.choice([scribble, send_broken_frames, load_badly])
            running.append(spawn(act, site, chance))
            done[act.__name__.replace("_", " ")] += 1
        time.sleep(chance.uniform(0, 0.06))
        while len(running) > 2:
            victim = running.pop(chance.randrange(len(running)))
            if chance.random() < 0.03:
                os.kill(victim, signal.SIGSTOP)
                stopped.append(victim)
            else:
                kill(victim)
    for pid in running + stopped:
        kill(pid)
    epochs = [each.communicate("\n", timeout=120)[0].strip() for each in steady]
    assert [each.returncode for each in steady] == [0, 0], "a steady reader failed"

    after = at_rest(site, daemon)
    growth = resident_bytes(site.process.pid) - resident
    print(f"trainers killed: {kills}; stopped first: {len(stopped)}; {dict(done)}")
    print(f"steady epochs, all right: {epochs[0]} from memory and {epochs[1]} streamed")
    print(f"descriptors, threads and mappings: {before[0]} before, {after[0]} after")
    print(f"resident memory: {growth / 1e6:+.1f} MB")
    assert after == before, (before, after)
    assert SANITIZED or growth < RESIDENT_SLACK


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make soak SOAK=")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--reloads", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=int, default=10, help="after which it fails")
    arguments = parser.parse_args()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(arguments.minutes * 60)
    with tempfile.TemporaryDirectory(prefix="sf-") as folder, contextlib.ExitStack() as ending:
        made = Site(Path(folder).resolve())
        ending.callback(made.stop)
        soak(made, arguments.kills, arguments.reloads, random.Random(arguments.seed))
