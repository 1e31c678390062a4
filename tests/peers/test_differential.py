"""Random schemas and files, through each of Paddle's feeds and the dialect that copies it."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest
from harness import logkey
from paddle_feed import Feed

CASES = 300


def random_slots(chance):
    slots = [
        {"name": f"s{n}", "type": chance.choice(["uint64", "float"])}
        for n in range(chance.randint(1, 8))
    ]
    for slot in slots:
        if chance.random() < 0.3:
            slot["shape"] = [chance.randint(1, 3) for _ in range(chance.randint(1, 3))]
    return chance.sample([*slots, {"name": "ids", "type": "uint64"}], len(slots) + 1)


def random_value(chance, kind):
    if kind == "uint64":
        return str(chance.choice([0, 0, -1, 2**64 - 1, chance.getrandbits(chance.randint(1, 64))]))
    number = chance.gauss(0, 1) * 10 ** chance.randint(-8, 5)
    return chance.choice(
        ["0", "-0.0", "0.000001", "1.1e-6", repr(number), f"{number:.4f}", f"{number:.3e}"]
    )


def random_line(chance, slots, feed, prefix=()):
    tokens = [f"1 {name}-{chance.getrandbits(20)}" for name in prefix]
    for slot in slots:
        count = math.prod(slot["shape"]) if "shape" in slot else chance.choice([1, 1, 2, 7])
        if "shape" not in slot and feed != "queue" and chance.random() < 0.15:
            count = -1  # The only way to write an empty list for Paddle.
        tokens += [str(count), *(random_value(chance, slot["type"]) for _ in range(count))]
    return " ".join(tokens) + chance.choice(["\n", "\n", " \n", "\r\n"])


def by_record(tensor):
    """Bit patterns, so that -0.0 is not 0.0."""
    values = np.array(tensor)
    bounds = tensor.lod()[0] if tensor.lod() else range(len(values) + 1)
    return [values[start:stop].tobytes() for start, stop in pairwise(bounds)]


def ours_by_record(column):
    bounds = range(len(column.values) + 1) if column.offsets is None else column.offsets
    return [column.values[start:stop].tobytes() for start, stop in pairwise(bounds)]


def assert_same_batch(batch, tensors):
    for name, tensor in tensors.items():
        column, theirs = batch[name], np.array(tensor)
        assert (column.values.dtype, column.values.tobytes()) == (theirs.dtype, theirs.tobytes())
        if column.offsets is None:
            assert column.values.shape == theirs.shape
        else:
            assert [column.offsets.tolist()] == tensor.lod()


@pytest.mark.parametrize("feed", ["queue", "memory", "slotrecord"])
def test_values_and_offsets_are_paddles(site, feed):
    chance, datasets = random.Random(feed), {}
    for case in range(CASES):
        slots = random_slots(chance)
        prefixes = {"queue": [], "memory": ["ins_id", "content"], "slotrecord": ["ins_id"]}[feed]
        prefix = [name for name in prefixes if chance.random() < 0.3]
        texts = [
            "".join(random_line(chance, slots, feed, prefix) for _ in range(chance.randint(8, 30)))
            for _ in range(chance.randint(1, 3))
        ]
        files = [str(site.write(f"{case}/{number}", text)) for number, text in enumerate(texts)]
        keys = {"dialect": f"paddle-{feed}", "prefix": prefix, "batch_size": chance.randint(1, 20)}
        datasets[str(case)] = {"slots": slots, "files": files} | keys
    daemon = site.serve(top={"datasets": datasets})

    for name, keys in datasets.items():
        settings = {f"parse_{each}": True for each in keys["prefix"]}
        theirs = Feed(feed, keys["slots"], keys["files"], keys["batch_size"], **settings)
        if feed != "queue":
            theirs.dataset.load_into_memory()
        if feed == "slotrecord":  # It serves nothing until the count of readers has changed.
            theirs.use_readers(2)
            theirs.use_readers(1)
        with daemon.reader(name) as reader:
            for batch, tensors in zip(reader, theirs.batches(), strict=True):
                assert_same_batch(batch, tensors)


def test_merging_is_paddles(site):
    """Paddle leaves the members' order open, so only one of them has a dense value."""
    chance = random.Random(1)
    slots = [
        {"name": "x"},
        {"name": "y"},
        {"name": "w", "type": "float"},
        {"name": "d", "type": "float", "shape": [2]},
    ]
    lines = []
    for group in range(500):
        for member in range(chance.choice([1, 2, 2, 2, 3])):
            lists = " ".join(chance.choice(["1 0", "1 0", f"2 {group + 1} 7"]) for _ in "xyw")
            lines.append(f"1 id{group} {lists} 2 0 {group * (member == 1)}\n")
    chance.shuffle(lines)
    keys = {"prefix": ["ins_id"], "dialect": "paddle-memory", "merge_by_ins_id": {"size": 2}}
    (batch,) = site.serve("".join(lines), slots=slots, **keys).reader("ctr", 1000)

    theirs = Feed("memory", slots, [site.folder / "part-0"], 1000, merge_by_lineid=2)
    theirs.dataset.load_into_memory()
    (tensors,) = theirs.batches(theirs.dataset.merge_by_lineid)
    records = sorted(zip(*(ours_by_record(batch[name]) for name in theirs.names), strict=True))
    assert 100 < len(records) < 300
    assert records == sorted(zip(*(by_record(tensors[name]) for name in theirs.names), strict=True))


def test_page_views_and_rank_offset_are_paddles(site):
    """Paddle orders views and their members at random, so rows are compared by their records."""
    chance, slots = random.Random(2), [{"name": "n"}]
    keys = [
        logkey(view, chance.choice([222, 223, 100]), rank)
        for view in range(200)
        for rank in chance.sample(range(6), chance.randint(1, 5))
    ]
    text = "".join(f"1 {key} 1 {n}\n" for n, key in enumerate(chance.sample(keys, len(keys)), 1))
    daemon = site.serve(text, slots=slots, prefix=["logkey"], page_views={"pv_batch_size": 200})
    (batch,) = daemon.reader("ctr", phase="join")

    more = 'rank_offset: "rank_offset" pv_batch_size: 200'
    settings = {
        "parse_logkey": True,
        "merge_by_sid": True,
        "enable_pv_merge": True,
        "current_phase": 1,
    }
    theirs = Feed("views", slots, [site.folder / "part-0"], 1, more=more, **settings)
    theirs.dataset.load_into_memory()
    theirs.dataset.preprocess_instance()
    assert theirs.dataset.get_pv_data_size() == len(batch["pv_offsets"].values) - 1 == 200
    theirs.names.append("rank_offset")
    (tensors,) = theirs.batches()

    def by_number(numbers, matrix):
        named = np.array(matrix)
        named[:, 2::2] = np.where(named[:, 2::2] < 0, -1, numbers[named[:, 2::2]])
        return named[np.argsort(numbers)].tolist()

    ours = by_number(batch["n"].values, batch["rank_offset"].values)
    assert ours == by_number(np.array(tensors["n"]).ravel(), tensors["rank_offset"])


def test_input_type_1_is_paddles(site):
    slots = [{"name": "s"}, {"name": "d", "type": "float", "shape": [2]}]
    reader = site.serve("3 7 8 9 6 1 2 3 4 5 6\n1 4 2 0 1\n", slots=slots, input_type=1).reader(
        "ctr"
    )
    theirs = Feed("memory", slots, [site.folder / "part-0"], 1, more="input_type: 1")
    theirs.dataset.load_into_memory()
    for batch, tensors in zip(reader, theirs.batches(), strict=True):
        assert_same_batch(batch, tensors)
