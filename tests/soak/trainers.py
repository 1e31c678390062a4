"""Trainers and other clients, each in a forked child that is about to be killed."""

import ctypes
import os
import random
import re
import signal
import socket
import struct
import time
from pathlib import Path

from harness import epoch

import slotfeed

MOST_STOPPED = 8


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


class Trainers:
    def __init__(self, site, chance):
        self.site, self.chance = site, chance
        self.running, self.stopped = [], []

    def kill_one(self):
        """Starts one more, and kills one of the last few. Some are frozen for a while first."""
        chance = self.chance
        hostile = [scribble, send_broken_frames, load_badly]
        act = chance.choice(hostile) if chance.random() < 0.2 else train
        self.running.append(spawn(act, self.site, chance))
        time.sleep(chance.uniform(0, 0.03))
        if len(self.running) > 2:
            victim = self.running.pop(chance.randrange(len(self.running)))
            if chance.random() < 0.03:
                os.kill(victim, signal.SIGSTOP)
                self.stopped.append(victim)
            else:
                kill(victim)
        if len(self.stopped) > MOST_STOPPED:
            kill(self.stopped.pop(0))
        return act.__name__.replace("_", " ")

    def kill_all(self):
        for group in self.running, self.stopped:
            while group:
                kill(group.pop())
