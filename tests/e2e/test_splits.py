"""Readers of splits and of samples. test_feature_properties.py has who belongs to which."""

import subprocess

import pytest
from harness import PROGRAMS, numbered, records_of

import slotfeed

SLOTS = [{"name": "n", "shape": [1]}, {"name": "click", "shape": [1]}]
TEXT = "n,click\n" + "".join(f"{n},{int(n % 10 == 0)}\n" for n in range(2000))
SPLITS = {"run": {"where": [["n", ">=", 1500]]}, "scattered": {"fraction": 0.5}}


def numbers(batches):
    return [n for batch in batches for n in batch["n"].values.ravel().tolist()]


@pytest.mark.parametrize("split", SPLITS)
def test_a_split_has_ranks_ranges_and_checkpoints_as_a_pass_does(site, split):
    daemon = site.serve(TEXT, format="csv", slots=SLOTS, splits=SPLITS)
    found = records_of(daemon, split=split, index=True)
    members = [n for (n,) in found["n"]]
    described = daemon.find("ctr").describe()
    assert members == found["index"] == sorted(members)
    assert len(members) == described["splits"][split]
    assert described["in_no_split"] == 2000 - sum(described["splits"].values()) > 600
    assert numbers(daemon.reader("ctr", 7, split=split, records=(5, 30))) == members[5:30]

    options = {"split": split, "shuffle": True}
    first = daemon.reader("ctr", 32, **options)
    seen = numbers([next(iter(first))])
    for rank in range(3):
        reader = daemon.reader("ctr", 10, rank=rank, world=3, **options)
        reader.load_state_dict(first.state_dict())
        seen += numbers(reader)
    assert seen != sorted(seen) == members
    with pytest.raises(slotfeed.InvalidError, match="fingerprint"):
        daemon.reader("ctr", 32, shuffle=True, records=(0, len(members))).load_state_dict(
            first.state_dict()
        )
    with pytest.raises(slotfeed.NotFoundError, match="no split 'x'; it has run, scattered"):
        daemon.reader("ctr", split="x")


@pytest.mark.parametrize("each_epoch", [False, True])
def test_downsampling_keeps_an_exact_share_and_gives_its_rate(site, each_epoch):
    downsample = {
        "where": [["click", "==", 0]],
        "rate": 0.2,
        "each_epoch": each_epoch,
        "split": "train",
    }
    splits = {"valid": SPLITS["run"], "train": {}}
    daemon = site.serve(TEXT, format="csv", slots=SLOTS, splits=splits, downsample=downsample)
    assert records_of(daemon, split="valid")["sample_rate"] == [[1]] * 500
    found = records_of(daemon, split="train")
    assert [rate for (rate,) in found["sample_rate"]] == pytest.approx(
        [c or 0.2 for (c,) in found["click"]]
    )
    assert (found["click"].count([1]), found["click"].count([0])) == (150, 270)
    assert found["n"] == sorted(found["n"])
    assert [n for (n,) in found["n"][:6]] == [0, 9, 10, 20, 27, 30]  # A stored format.

    ranks = [
        daemon.reader("ctr", 16, split="train", shuffle=True, rank=r, world=2) for r in range(2)
    ]
    samples = []
    for epoch in [*range(40), 0]:
        for reader in ranks:
            reader.set_epoch(epoch)
        samples.append(sorted(numbers(ranks[0]) + numbers(ranks[1])))
    assert samples[0] == samples[-1] == [n for (n,) in found["n"]]
    assert {len(set(sample)) for sample in samples} == {420}
    assert (len(set().union(*samples)) > 1490) if each_epoch else samples[1] == samples[0]


def test_a_record_that_where_drops_is_no_bad_line(site):
    slots = [
        {"name": "price", "type": "float", "shape": [1], "log": True},
        {"name": "day", "unit": "s", "used": False},
    ]
    text = "price,day\n1,2024-02-01\n0,2024-02-01\n,2024-02-01\n1,2024-01-01\n"
    where = [["price", ">", 0], ["day", ">=", "2024-01-15"]]
    site.configure(text, format="csv", slots=slots, where=where)
    assert site.columns() == {"price": [[0]]}
    assert (site.check()["filtered"], site.check()["rejected"]) == (3, 0)
    site.write("part-0", text + "cheap,2024-01-01\n")
    assert "part-0:6: slot 'price': 'cheap' is not a number" in site.failure()


def test_splits_and_histories_on_multislot_need_no_stage(site):
    past = {"by": "label", "order": "d", "of": ["b"], "last": 2}
    splits = {"low": {"where": [["b", "<", 5]]}}
    site.configure(numbered(9), splits=splits, histories={"past": past})
    assert site.columns("--split", "low")["past.b"] == [[], [], [0], [1], [0, 2]]


def test_conditions_on_multislot_and_on_a_format_whose_values_are_final(site):
    where = [["b", "in", [1, 2, 5]], ["d", "<", 5], ["d", "!=", 1.5]]
    binary = site.configure(numbered(9)).folder / "binary"
    with binary.open("wb") as out:
        command = [PROGRAMS / "bin/slotfeedctl", "--config", site.config, "convert", "ctr"]
        subprocess.run([*command, "--format", "multislot-binary"], stdout=out, check=True)
    for keys in ({"files": "part-0"}, {"files": "binary", "format": "multislot-binary"}):
        assert site.configure(where=where, **keys).columns()["b"] == [[2], [5]]
    assert site.configure(where=where, files="part-0", dialect="paddle-memory").columns()["b"] == [
        [2],
        [5],
    ]


def test_lists_of_unequal_length_cannot_be_exploded(site):
    slots = [{"name": "a", "split": "|", "shape": [1]}, {"name": "b", "split": "|", "shape": [2]}]
    site.configure("a,b,c\n1|2,3|4|5|6,\n,,x\n", format="csv", slots=slots, explode=["a", "b"])
    assert site.columns() == {"a": [[1], [2]], "b": [[3, 4], [5, 6]]}
    assert site.check()["filtered"] == 1
    site.write("part-0", "a,b\n1|2,3|4\n")
    assert "part-0:2: explode: slot 'a' has 2 places, but 'b' has 1" in site.failure()


def test_a_cross_tells_order_and_boundaries_apart(site):
    rows = ["a,b", "b,a", "ab,c", "a,bc", "a,a", "b,b", "a,b", "a,"]
    slots = [{"name": "x", "cross": ["p", "q"], "modulo": 1000003, "shape": [1], "default": 0}]
    daemon = site.serve("p,q\n" + "\n".join(rows), format="csv", slots=slots)
    found = [x for (x,) in records_of(daemon)["x"]]
    assert (len(set(found[:6])), found[6], found[7]) == (6, found[0], 0)
    assert daemon.reader("ctr").schema["x"].max_id == 1000002


def test_a_slot_is_stored_twice_only_if_a_split_needs_it_before_its_transforms(site):
    text, rows = "time\n" + "".join(f"{n}\n" for n in range(10_000)), 10_000
    splits = {"valid": {"where": [["time", ">=", 9000]]}, "train": {}}
    sizes = []
    for keys in {}, {"modulo": 7}:
        slots = [{"name": "time", "shape": [1], **keys}]
        daemon = site.serve(text, format="csv", slots=slots, splits=splits)
        facts = daemon.load("ctr").describe()
        assert facts["splits"] == {"valid": 1000, "train": 9000}
        sizes.append(facts["bytes"])
        site.stop()
    assert round((sizes[1] - sizes[0]) / rows) == 4
