"""What a slot's keys do to its values."""

import math
import re

import numpy as np
import pytest
from harness import GOOD, ROOT, SLOTS


def values(site, cells, **keys):
    site.configure(
        "".join(f"x:{cell} y:1\n" for cell in cells),
        format="name:value",
        slots=[{"name": "x", **keys}, {"name": "y"}],
    )
    return [value for each in site.columns()["x"] for value in each]


def test_the_manuals_hash_values_hold(site):
    rows = re.findall(
        r"(?m)^\| `(xxh\d+)` \| (\d+) \| `?(.*?)`? \| `?(.*?)`? \| (\d+) \|$",
        (ROOT / "docs/transforms.md").read_text(),
    )
    assert len(rows) >= 6
    for function, seed, prefix, cell, wanted in rows:
        how = {"function": function, "seed": int(seed), "prefix": prefix, "empty": True}
        assert values(site, [cell], hash=how) == [int(wanted)]


def test_a_number_is_hashed_as_its_digits_however_it_is_written(site):
    assert values(site, ["260", "260.0", "+0260"], hash="xxh3", parse="decimal") == values(
        site, ["260"] * 3, hash="xxh3"
    )


def test_hex_keeps_all_bits_and_modulo_is_unsigned(site):
    assert values(site, ["80000001", "0xFFFFFFFFFFFFFFFF"], parse="hex") == [2**31 + 1, 2**64 - 1]
    assert values(site, ["-1", ""], modulo=10, default=-1) == [5, 2**64 - 1]


def test_floats_go_through_offset_scale_clip_log_and_buckets_in_that_order(site):
    steps = {"offset": 1, "scale": 2, "clip": [1, 100], "log": True}
    cells = [-7, 4, 1000]
    assert values(site, cells, type="float", **steps) == [
        np.float32(math.log(x)) for x in (1, 10, 100)
    ]
    assert values(site, cells, buckets=[0, 3], **steps) == [1, 1, 2]
    assert values(site, [16777217], type="float", offset=-16777216) == [1]


def test_constants_differ_by_column_by_slot_of_a_run_and_by_value(site):
    slots = [
        {
            "name": "d",
            "type": "float",
            "shape": [2],
            "offset": [10, 20],
            "clip": [[0, 5], None],
            "default": [7, 8],
        },
        {"name": "c{1..2}", "modulo": [3, 4]},
    ]
    site.configure("d:1 d:1 c1:7 c2:7\nc1:5\n", format="name:value", slots=slots)
    assert site.columns() == {"d": [[5, 21], [7, 8]], "c1": [[1], [2]], "c2": [[3], []]}


def test_multislot_takes_the_keys_too(site):
    slots = [
        SLOTS[0],
        SLOTS[1] | {"max_length": 1, "modulo": 10},
        SLOTS[2] | {"max_id": 999},
        SLOTS[3] | {"offset": 3, "log": True},
    ]
    site.configure(
        GOOD + "1 0 1 7 1 70000000 2 1 1\n1 0 1 7 1 21 2 1 -3\n", slots=slots, max_bad_lines=2
    )
    assert site.columns()["a"] == [[1]]
    facts = site.check()
    assert facts["slots"][1]["cut"] == 1
    first, second = facts["files"][0]["bad_lines"]
    assert "slot 'b': '70000000' gives an id above max_id, which is 999" in first["reason"]
    assert (second["line"], "'-3' becomes NaN or infinite" in second["reason"]) == (3, True)


def test_a_streams_state_is_refused_after_a_transform_changes(site):
    keys = {"format": "name:value", "mode": "stream"}
    prints = [
        site.configure("x:5\n", slots=[{"name": "x", "modulo": m}], **keys).check()["fingerprint"]
        for m in (3, 3, 4)
    ]
    assert prints[0] == prints[1] != prints[2]


@pytest.mark.parametrize(
    ("slot", "keys", "message"),
    [
        ({"hash": "md5"}, {}, "slots[0].hash: 'md5' is not one of"),
        ({"hash": {"function": "xxh32", "seed": 2**32}}, {}, "hash.seed: has 32 bits"),
        (
            {"hash": {"function": "xxh32", "empty": True}, "default": 0},
            {},
            "default: is never used",
        ),
        ({"log": True}, {}, 'log: is for a slot whose "type" is "float"'),
        ({"type": "float", "modulo": 3}, {}, "modulo: is for a uint64 slot"),
        ({"modulo": 0}, {}, "must be above 0"),
        ({"max_id": 3, "default": 4}, {}, "above max_id"),
        ({"buckets": [2, 1]}, {}, "rising"),
        ({"type": "float", "scale": "1/0"}, {}, "is not a fraction"),
        (
            {"type": "float", "from": "I{1..3}", "offset": [1, 2]},
            {},
            "one for each of the 3 columns",
        ),
        ({"name": "x{1..3}", "from": "c{1..2}"}, {}, "a run of 3 slots needs as many"),
        ({}, {"header": False}, "no header names the column 'x'"),
        ({}, {"delimiter": ""}, "delimiter: takes 1 to 7 bytes"),
        ({}, {"format": "libsvm"}, "'x' is no part of a line"),
        ({}, {"format": "libsvm", "delimiter": ";"}, 'delimiter: goes only with "format": "csv"'),
        ({"from": "y"}, {"format": "multislot"}, 'from: needs a "format"'),
        (
            {"modulo": 3},
            {"format": "multislot-binary"},
            "slots[0].modulo: is not for multislot-binary",
        ),
    ],
)
def test_a_wrong_key_is_refused_with_its_path(site, slot, keys, message):
    site.configure("x\n1\n", **{"format": "csv", "slots": [{"name": "x", **slot}], **keys})
    assert message in site.failure()
