"""Walks and neighbour sampling on a generated power-law graph."""

import itertools
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import slotfeed

from .contest import contest, printed_by
from .ours import drop
from .peers import Figures, timed
from .report import Row
from .workloads import DATA, resident_bytes

WALK_LEN, BATCH, BATCHES, FAN_OUTS = 20, 1024, 40, [15, 10]
EDGES_PER_NODE = 20


def power_law(count: int) -> Path:
    """Every node has an edge out, and degrees have a tail of exponent 2.5."""
    path, nodes = DATA / f"graph-{count}.txt", count // EDGES_PER_NODE
    if not path.exists():
        import polars as pl

        chance = np.random.default_rng(1)
        ranks = (nodes * chance.random((2, count), np.float32) ** 3).astype(np.int32) % nodes
        ranks[0, :nodes] = np.arange(nodes)
        ends = chance.permutation(nodes).astype(np.int32)[ranks]
        np.save(path.with_suffix(".npy"), ends)
        partial_file = path.with_suffix(".partial")
        pl.DataFrame(ends.T).write_csv(partial_file, include_header=False, separator="\t")
        partial_file.rename(path)
    return path


def config(path: Path, threads: int) -> dict[str, Any]:
    graph = {"edges": {"n2n": {"files": [path]}}, "walk_len": WALK_LEN, "samples": FAN_OUTS}
    return {"threads": threads, "recycle_limit": 0, "datasets": {"data": {"graph": graph}}}


def our_turn(path: Path, threads: int) -> Figures:
    with slotfeed.start(config(path, threads)) as daemon:
        drop(daemon, daemon.find("data").wait())
        pid = daemon.status()["pid"]
        before = resident_bytes(pid)
        load, loaded = timed(lambda: daemon.load("data"))
        memory = resident_bytes(pid) - before

        def steps() -> int:
            with daemon.reader(loaded, 8000, shuffle=True, phase="walks") as reader:
                return sum(len(batch["walk"].values) - batch.size for batch in reader)

        def edges() -> int:
            with daemon.reader(loaded, BATCH, shuffle=True, phase="infer") as reader:
                batches = itertools.islice(reader, 10 * BATCHES)
                return sum(len(b[f"edges_src_{hop}"].values) for b in batches for hop in (1, 2))

        rates = {work.__name__: timed(work) for work in (steps, edges)}
        walks, sampled = (count / seconds for seconds, count in rates.values())
    return {"load": load, "memory": memory, "walks": walks, "edges": sampled}


def their_turn(path: Path, threads: int) -> Figures:
    script = Path(__file__).with_name("graph_peers.py")
    arguments = path.with_suffix(".npy"), WALK_LEN, BATCH, BATCHES, *FAN_OUTS
    python = os.environ["SLOTFEED_GRAPH_PYTHON"]
    return printed_by(python, "-I", script, *arguments, threads=threads)


def graphs(megabytes: int, rounds: int) -> Iterator[Row]:
    """The peers use one thread, so that is where they are compared."""
    count = megabytes * 100_000
    path, case = power_law(count), f"{count // 10**6} M edges"
    us, two, small, theirs = contest(
        rounds,
        us=partial(our_turn, path, 1),
        two=partial(our_turn, path, 2),
        small=partial(our_turn, power_law(count // 10), 1),
        theirs=partial(their_turn, path, 1),
    ).values()
    for key, what, unit, target in (
        ("walks", "walks", "steps", 3),
        ("edges", "sampling", "edges", 2),
    ):
        rates = us[key] / 1e6, theirs[key] / 1e6
        yield Row(
            f"{what} / torch-cluster or pyg-lib", f"{case}, 1 thread", *rates, f"M {unit}/s", target
        )
        yield Row(f"{what}, two threads / one", case, two[key] / 1e6, rates[0], f"M {unit}/s")
    allowed = (8 + 32 / EDGES_PER_NODE) * count / 1e6
    what = "graph memory / 8 bytes an edge and 32 a node"
    yield Row(what, case, us["memory"] / 1e6, allowed, "MB", most=1)
    yield Row(
        "ten times the edges", "load time", us["load"] * 1e3, small["load"] * 1e3, "ms", most=11
    )
