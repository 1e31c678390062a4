"""The option `stack`: slots side by side in one dense column."""

import random

import numpy as np
import pytest
from harness import SLOTS, numbered, records_of

import slotfeed

MODES = [
    {},
    {"mode": "stream"},
    {"mode": "disk", "cache": "cache", "shuffle_window": 50, "shuffle_slice": 4},
]


def side_by_side(found, names):
    return [
        [value for part in row for value in np.ravel(np.array(part, object))]
        for row in zip(*(found[name] for name in names), strict=True)
    ]


@pytest.mark.parametrize("seed", range(9))
def test_a_stack_has_what_its_slots_have_in_any_layout_and_order(site, seed):
    rng = random.Random(seed)
    shapes = [rng.choice([None, None, [1], [2, 3]]) for _ in range(12)]
    slots = [
        {"name": f"{'fi'[n % 3 > 0]}{n}", "type": "uint64" if n % 3 else "float"}
        | ({"shape": shape} if shape else {})
        for n, shape in enumerate(shapes)
    ]
    slots.insert(rng.randrange(12), {"name": "list", "type": "uint64"})

    def cell(slot, bits):
        count = (
            rng.randrange(1 + seed % 2 * 4)
            if slot["name"] == "list"
            else np.prod(slot.get("shape", 1))
        )
        return " ".join(map(str, [count, *(rng.getrandbits(bits) for _ in range(count))]))

    for part in range(3):
        bits = [rng.choice([20, 20, 64]) for _ in slots]
        lines = (" ".join(map(cell, slots, bits)) + "\n" for _ in range(rng.randrange(1, 200)))
        site.write(f"data/{part}", "".join(lines))
    daemon = site.serve(files="data", slots=slots, **MODES[seed % 3])
    ids, floats = ([s["name"] for s in slots if s["name"][0] == kind] for kind in "if")
    some = rng.choices(ids, k=5)
    options = {"shuffle": True, "batch_size": rng.choice([1, 7, 64])}
    apart = records_of(daemon, **options)
    found = records_of(daemon, stack={"ids": "i*", "some": some, "reals": ["f*"]}, **options)
    assert found.pop("list") == apart["list"]
    assert found == {
        "ids": side_by_side(apart, ids),
        "some": side_by_side(apart, some),
        "reals": side_by_side(apart, floats),
    }


def test_named_slots_come_beside_it_and_the_schema_has_both(site):
    daemon = site.serve(numbered(5))
    reader = daemon.reader("ctr", 9, slots=["b"], stack={"m": ["b", "label"]}, int32_ids=True)
    (batch,) = reader
    assert sorted(batch) == ["b", "m"] and batch["m"].offsets is None
    assert batch["m"].values.dtype == np.int32
    assert batch["m"].values.tolist() == [[n, n % 2] for n in range(5)]
    assert (reader.schema["m"].shape, reader.schema["m"].slots) == ((2,), ("b", "label"))
    assert reader.schema["label"].max_id == 1
    assert site.columns("--stack", '{"m": "b"}')["m"] == [[n] for n in range(5)]


def test_serving_stacks_alike_and_reads_only_what_it_needs(site):
    slots = [{"name": "y", "type": "float"}, {"name": "u", "vocabulary": {}}, {"name": "v"}]
    site.write("a.csv", "y,u,v\n1,x,5\n0,z,6\n1,x,7\n")
    daemon = site.serve(files="a.csv", format="csv", slots=slots)
    daemon.export("ctr", site.folder / "export")
    stack = {"ids": ["v", "u"]}
    wanted = records_of(daemon, stack=stack)["ids"]
    transform = slotfeed.Transform(site.folder / "export", ["v"], stack=stack)
    assert transform([{"u": "z", "v": 6}, {"u": "x", "v": 7}])["ids"].values.tolist() == wanted[1:]


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        ({"m": "C*"}, r"stack\.m: 'C\*' matches none"),
        ({"m": []}, "names no slot"),
        ({"m": ["b", "d"]}, "'b' and 'd' differ in type"),
        ({"a": "b"}, "a column of that name"),
        ({"@ids": "b"}, "does not start with @"),
        (["b"], "stack: .*object"),
    ],
)
def test_a_stack_that_cannot_be_is_refused(site, stack, message):
    with pytest.raises(slotfeed.InvalidError, match=message):
        site.serve(numbered(5), slots=SLOTS).reader("ctr", stack=stack)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (numbered(1, 1) + numbered(1, 4), {}, "0 values in slot 'a'.*default"),
        (numbered(1, 2), {}, "2 values in slot 'a'"),
        (numbered(1, 2**31 + 1), {"int32_ids": True}, "too large for int32"),
    ],
)
def test_a_record_that_does_not_fit_fails_the_reader(site, text, options, message):
    reader = site.serve(text).reader("ctr", slots=["label"], stack={"m": "a"}, **options)
    with pytest.raises(slotfeed.Error, match=message):
        list(reader)
