"""A user's program: trainer.py SOCKET FUNCTION... prints what it was served, as JSON.

It runs on every release's package, so it uses only what the first release has.
"""

import hashlib
import inspect
import itertools
import json
import sys

import numpy as np

import slotfeed

SHUFFLED = {"shuffle": True, "seed": 7}
OPTIONS = [
    ("ctr", {"tail": "pad", "rank": 2, "world": 3, "index": True, "int32_ids": True}),
    ("ctr", {"tail": "drop", "records": (17, 401), "slots": ["a", "d"], **SHUFFLED}),
    ("ctr", {"keys": "rows", "job": "j"}),
    ("ctr", {"keys": "unique", "shuffle_slots": ["a"], "candidates": 50}),
    ("stream", {"rank": 1, "world": 2, **SHUFFLED}),
    ("views", {"phase": "join", **SHUFFLED}),
    ("graph", {"phase": "walks", **SHUFFLED}),
]
STEPS_BEFORE_CHECKPOINT, MOST_STEPS = 2, 40


def digest(*arrays):
    """Floats are rounded, since libm may differ in the last bit from one compilation to another."""
    total = hashlib.sha256()
    for array in (np.asarray(each) for each in arrays if each is not None):
        values = array.round(3) if array.dtype.kind == "f" else array
        total.update(repr((str(array.dtype), values.tolist())).encode())
    return total.hexdigest()[:16]


def served(batches):
    return [
        {name: digest(batch[name].values, batch[name].offsets, batch.real) for name in batch}
        for batch in itertools.islice(batches, MOST_STEPS)
    ]


def readers(daemon):
    every_dataset = [(name, SHUFFLED) for name in daemon.status()["datasets"]]
    for name, options in every_dataset + OPTIONS:
        with daemon.reader(name, 8, **options) as reader:
            yield f"{name} {options}", reader


def read(daemon):
    """For each reader, a checkpoint and the batches before and after it."""
    found = {}
    for case, reader in readers(daemon):
        reader.set_epoch(3)
        batches = iter(reader)
        before = served(itertools.islice(batches, STEPS_BEFORE_CHECKPOINT))
        found[case] = {"before": before, "state": reader.state_dict(), "after": served(batches)}
    return found


def resume(daemon):
    """The batches after each of the checkpoints on standard input."""
    states, found = json.load(sys.stdin), {}
    for case, reader in readers(daemon):
        reader.load_state_dict(states[case])
        found[case] = served(reader)
    return found


def chunks(daemon):
    return [
        [digest(chunk.keys().ids), served(daemon.reader(chunk, keys="rows"))]
        for chunk in daemon.chunks("graph", 64, **SHUFFLED)
    ]


def contents(table):
    keys, rows = table.items(state=True)
    facts = table.describe()
    return [digest(keys, rows), facts["rows"], facts["steps"], facts["last_commit"]]


def train(daemon, name="scratch"):
    table, keys = daemon.table(name), daemon.find("ctr").keys(2, 1)
    first = table.get([5, 2**63 + 1], state=True)
    with daemon.begin_pass("ctr", name) as working:
        working.rows[:-1] += working.counts[:, None]
    table.set([1, 2], [[1, 2, 3], [4, 5, 6]])
    table.add([1, 1], [[1, 1, 1]], offsets=[0, 2], weights=[0.5, 2])
    table.push([2, 9999], [[1, 0, 1], [0, 1, 0]])
    table.catch_up()
    table.shrink(0.125)
    table.push([1], [[1, 1, 1]])
    return [digest(keys.ids, keys.counts, first, table.index([2, 123456])), contents(table)]


def save(daemon):
    train(daemon, "kept")
    daemon.table("kept").save()
    daemon.table("kept").save("kept.paddle", "paddle")
    return restore(daemon)


def restore(daemon):
    daemon.table("scratch").load("kept.paddle", "paddle")
    found = [contents(daemon.table(name)) for name in ("kept", "scratch")]
    daemon.table("scratch").clear()
    return found


def errors(daemon):
    found = []
    for wrong in (
        lambda: daemon.reader("absent"),
        lambda: daemon.reader("ctr", slots=["absent"]),
        lambda: daemon.reader("stream", keys="rows"),
        lambda: daemon.load("csv", "named"),
        lambda: daemon.table("scratch").load("named"),
    ):
        try:
            wrong()
        except slotfeed.Error as error:
            found.append(type(error).__name__)
    return found


def status(daemon):
    described = {name: daemon.find(name).wait().describe() for name in daemon.status()["datasets"]}
    with daemon.reader("ctr"):
        facts = daemon.status()
    facts["passes"] = {each["dataset"]: each for each in facts["passes"] if not each["error"]}
    return {"status": facts, "passes": described}


def interface(daemon):
    """Each public name of the package, with the parameters of those that can be called."""

    def parameters(function):
        signature = inspect.signature(function).parameters.values()
        return [[each.name, each.kind.name, repr(each.default)] for each in signature]

    found = {}
    for name in slotfeed.__all__:
        value = getattr(slotfeed, name)
        members = inspect.getmembers(value) if inspect.isclass(value) else []
        public = {f"{name}.{key}": member for key, member in members if not key.startswith("_")}
        for key, member in (public | {name: value}).items():
            found[key] = parameters(member) if inspect.isfunction(member) else []
    return found


if __name__ == "__main__":
    socket, *commands = sys.argv[1:]
    with slotfeed.connect(socket) as connection:
        json.dump({name: globals()[name](connection) for name in commands}, sys.stdout)
