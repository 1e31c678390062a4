"""Public files: their published check figures, and the tensors that real Paddle makes of them."""

import json
import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, run
from paddle_feed import Feed

DATA = os.environ.get("SLOTFEED_TEST_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="SLOTFEED_TEST_DATA is not set")

CLICK = {"name": "click", "shape": [1]}
FLEET = [{"name": "show"}, CLICK, *({"name": str(n)} for n in range(100))]
CRITEO = [
    CLICK,
    *({"name": str(n)} for n in range(1, 27)),
    {"name": "dense_feature", "type": "float", "shape": [13]},
]
READER = shlex.join([sys.executable, str(ROOT / "docs/examples/criteo_reader.py")])


def checked_against_paddle(site, name, slots, command):
    """Returns all of the file as one batch."""
    path = Path(DATA, "ctr", name).resolve()
    daemon = site.serve(files=[str(path)], slots=slots, pipe_command=command)
    theirs = Feed("queue", slots, [path], 32, command=command or "cat").batches()
    for ours, tensors in zip(daemon.reader("ctr", 32), theirs, strict=True):
        assert set(tensors) == set(ours)
        for slot, tensor in tensors.items():
            column, expected = ours[slot], np.array(tensor)
            assert column.values.dtype == expected.dtype
            assert column.values.tobytes() == expected.tobytes()
            if column.offsets is None:
                assert column.values.shape == expected.shape
            else:
                assert [column.offsets.tolist()] == tensor.lod()
    (whole,) = daemon.reader("ctr", 1000)
    return whole


def test_the_fleet_multislot_file(site):
    batch = checked_against_paddle(site, "fleet_pslib_multislot_part-0000.txt", FLEET, "")
    assert batch["show"].values.tolist() == [1] * 100
    assert batch["click"].values.sum() == 46
    ids, lengths = batch["@ids"].values[100:], batch["@ids"].lengths[100:]
    assert (lengths.min(), lengths.max(), len(ids), len(set(ids))) == (1, 15, 80_259, 1001)
    assert (ids.min(), ids.max(), ids.sum()) == (10**14, 10**14 + 1000, 8025900000040214756)


def test_criteo_through_a_python_pipe_command(site):
    batch = checked_against_paddle(site, "paddlerec_criteo_namevalue.txt", CRITEO, READER)
    ids, dense = batch["@ids"].values, batch["dense_feature"].values
    assert (batch.size, batch["click"].values.sum(), len(ids), ids.sum()) == (
        80,
        23,
        2080,
        902638837,
    )
    assert dense.max() == np.float32(6.25153125)
    assert np.float32(1.5625e-05) in dense


# ---- Raw files ----


def read(site, name, ready=None, dataset=None, **keys):
    """With the keys of a config in conf/, if one is named."""
    datasets = json.loads((ROOT / "conf" / ready).read_text())["datasets"] if ready else {"": {}}
    base = next(iter(datasets.values())) | datasets.get(dataset, {})
    base.pop("like", None)
    return site.configure(files=str(Path(DATA, "ctr", name).resolve()), **base | keys).columns()


def flat(columns, names):
    return [value for name in names for record in columns[str(name)] for value in record]


CATEGORIES = [f"C{n}" for n in range(1, 27)]


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("paddlerec_criteo_part-0.tsv", (29, 257, 300, 1131897517)),
        ("fleet_criteo_sample_train.tsv", (29, 297, 303, 1161586878)),
    ],
)
def test_raw_criteo_gives_the_tensors_of_a_python_pipe_command(site, name, figures):
    found = read(site, name, "criteo.json")
    filled = [slot["filled"] for slot in site.check()["slots"]]
    assert (
        sum(flat(found, ["label"])),
        filled[1],
        sum(filled[2:]),
        sum(flat(found, CATEGORIES)),
    ) == figures
    slots = [
        {"name": "label", "shape": [1]},
        {"name": "dense", "type": "float", "shape": [13]},
        {"name": "C{1..26}"},
    ]
    command = shlex.join([sys.executable, str(ROOT / "docs/examples/criteo_tsv_reader.py")])
    assert found == read(site, name, slots=slots, pipe_command=command)


def test_criteo_as_name_value(site):
    found = read(site, "paddlerec_criteo_namevalue.txt", "paddlerec-dnn.json")
    assert (sum(flat(found, ["click"])), sum(flat(found, range(1, 27)))) == (23, 902638837)
    assert found == read(site, "paddlerec_criteo_namevalue.txt", slots=CRITEO, pipe_command=READER)
    assert (
        found["dense_feature"]
        == read(site, "fleet_criteo_sample_train.tsv", "criteo.json")["dense"][:80]
    )


def test_criteo_as_csv_with_crlf(site):
    assert (
        sum(flat(read(site, "criteo_train_tiny.csv", "criteo.json", "criteo_csv"), ["label"]))
        == 418
    )
    slots = [{"name": "C{1..26}", "parse": "hex"}, {"name": "I{1..13}", "type": "float"}]
    found = read(site, "criteo_train_tiny.csv", format="csv", slots=slots)
    ids = flat(found, CATEGORIES)
    assert (len(ids), sum(id >= 2**31 for id in ids), found["C26"].count([])) == (
        45_836,
        20_154,
        965,
    )
    assert (len(found["C1"]), min(flat(found, [f"I{n}" for n in range(1, 14)]))) == (1999, -2)


def test_avazu(site):
    found = read(site, "avazu_tr_rx.csv", "avazu.json")
    assert (len(found["click"]), sum(flat(found, ["click"]))) == (2994, 522)
    assert sum(int(id) >= 2**63 for id in found["ins_id"]) == 2754
    found = read(site, "avazu_tr_rx.csv", format="csv", slots=[{"name": "hour"}, {"name": "C20"}])
    assert (found["C20"].count([2**64 - 1]), set(flat(found, ["hour"]))) == (1770, {14102100})


def test_slot_dnn_as_value_name(site):
    found = read(site, "paddlerec_slot_dnn_demo_10.txt", "paddlerec-slot-dnn.json")
    ids = flat(found, range(2, 302))
    assert (flat(found, ["click"]), flat(found, ["show"])) == (
        [0, 0, 0, 0, 1, 0, 1, 1, 1, 0],
        [1] * 10,
    )
    assert (len(ids), ids.count(0), sum(ids) % 2**64) == (4951, 414, 7582957755401358309)
    assert sum(id >= 2**63 for id in ids) == 2275


def test_amazon_sequences(site):
    slots = [{"name": name} for name in ("label", "history", "position")]
    found = read(site, "paddlerec_bst_amazon_namevalue.txt", format="name:value", slots=slots)
    positions = found["position"]
    assert (sum(flat(found, ["label"])), flat(found, ["position"]).count(0)) == (49, 57)
    assert (
        sum(0 in each and any(each) for each in positions),
        max(map(len, found["history"])),
    ) == (28, 101)


def test_feasigns_after_bare_fields(site):
    slots = [{"name": "show", "from": 0}, {"name": "click", "from": 1}, {"name": "{0..26}"}]
    found = read(site, "serving_elastic_ctr_feasign.txt", format="value:name", slots=slots)
    assert (flat(found, ["show"]), sum(flat(found, ["click"]))) == ([1] * 100, 22)
    assert sum(id >= 2**63 for id in flat(found, range(27))) == 1510


def test_libffm_and_libsvm(site):
    slots = [{"name": "label"}, {"name": "ids"}, {"name": "weights", "type": "float"}]
    found = read(
        site, "xlearn_criteo_small_train.ffm", format="libffm", slots=[*slots, {"name": "fields"}]
    )
    ids = flat(found, ["ids"])
    assert (sum(flat(found, ["label"])), len(ids), min(ids), max(ids)) == (48, 3508, 0, 9990)
    assert sum(len(set(each)) < len(each) for each in found["fields"]) == 20
    found = read(site, "xlearn_agaricus_train.libsvm", format="libsvm", slots=slots)
    ids = flat(found, ["ids"])
    assert (sum(flat(found, ["label"])), min(ids), max(ids)) == (3140, 1, 126)
    assert flat(found, ["weights"]) == [1] * 22 * 6513


def test_init_reads_every_file(site):
    paths = [path for path in Path(DATA, "ctr").iterdir() if path.suffix != ".md"]
    assert len(paths) >= 11
    for path in paths:
        site.config.write_text(run("bin/slotfeedctl", "init", path).stdout)
        facts = json.loads(site.ctl("check", "data", "--json").stdout)
        assert (facts["records"] + facts["headers"], facts["unknown_tokens"]) == (facts["lines"], 0)
