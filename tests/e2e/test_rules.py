"""Dialects, prefixes, shapes and sampling. Several cases are worked from Paddle's source."""

import gzip

import pytest
from harness import GOOD, epoch, lists_of, numbered

import slotfeed

S, W, D = (
    {"name": "s"},
    {"name": "w", "type": "float"},
    {"name": "d", "type": "float", "shape": [2]},
)
ZEROS = "3 5 0 7 1 0.5 2 1 0\n1 0 1 0 2 3 4\n"


def whole(site, text, slots, **keys):
    daemon = site.serve(text, slots=slots, **keys)
    (batch,) = daemon.reader("ctr", 1000)
    return batch, daemon.status()["passes"][0]


@pytest.mark.parametrize(
    ("dialect", "ids", "floats"),
    [
        ("paddle-queue", [[5, 0, 7], [0]], [[0.5], [0]]),
        ("paddle-memory", [[5, 7], [0]], [[0.5], [0]]),
        ("paddle-slotrecord", [[5, 0, 7], [0]], [[0.5], []]),
    ],
)
def test_dialects_drop_and_pad_zeros(site, dialect, ids, floats):
    batch, _ = whole(site, ZEROS, [S, W, D], dialect=dialect)
    assert [lists_of(batch, name) for name in "swd"] == [ids, floats, [[1, 0], [3, 4]]]


def test_the_threshold_is_a_double_and_nan_survives(site):
    slots = [S, W | {"non_finite": True}]
    batch, _ = whole(site, "1 1 4 0.000001 0.0000011 -1e-7 nan\n", slots, dialect="paddle-memory")
    assert list(map(str, batch["w"].values)) == ["1.1e-06", "nan"]


def test_slotrecord_drops_a_record_with_no_ids_and_counts_it(site):
    batch, facts = whole(
        site, "0 1 2 0\n-1 1 3 1 9\n", [S, W, {"name": "t"}], dialect="paddle-slotrecord"
    )
    assert [lists_of(batch, name) for name in "swt"] == [[[0]], [[3]], [[9]]]
    assert (facts["lines"], facts["records"], facts["no_ids"]) == (2, 1, 1)
    assert "dropped 1 records that have no ids" in site.log()


def test_a_logkey_gives_three_more_columns(site):
    line = "1 id7 1 note 1 000000000000de0200000000000000fF 2 5 6\n"
    batch, _ = whole(site, line, [S], prefix=["ins_id", "content", "logkey"])
    assert [batch[name].strings() for name in ("ins_id", "content")] == [["id7"], ["note"]]
    found = [lists_of(batch, name) for name in ("s", "search_id", "cmatch", "rank")]
    assert found == [[[5, 6]], [255], [222], [2]]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("0\n", {"dialect": "paddle-queue"}, "slot 's': the count is '0'"),
        ("1 00de 1 1\n", {"prefix": ["logkey"]}, "slot 'logkey': '00de' is not 32 hex"),
        (f"1 {'g' * 32} 1 1\n", {"prefix": ["logkey"]}, "slot 'logkey': 'ggg"),
        ("2 1 2\n", {"uid_slot": "s"}, "slot 's': the uid_slot must have one value"),
        (
            "3 1 2 3\n",
            {"slots": [S | {"shape": [-1, 2]}]},
            "slot 's': the count is '3', but its shape needs a positive multiple of 2",
        ),
        (
            "2 1 2 3 1 2 3\n",
            {"slots": [S, W], "input_type": 1},
            "slot 'w': the count is '3', but with input_type 1",
        ),
    ],
)
def test_a_broken_rule_is_a_bad_line(site, text, keys, message):
    assert f"part-0:2: {message}" in site.configure("\n" + text, **{"slots": [S]} | keys).failure()


def test_a_dimension_is_inferred_for_each_batch(site):
    text = "4 1 2 3 4 1 7\n4 5 6 7 8 0\n2 9 10 1 8\n"
    daemon = site.serve(text, slots=[D | {"shape": [2, -1, 1]}, S])
    first, second = daemon.reader("ctr", 2)
    assert first["d"].values.tolist() == [[[[1], [2]], [[3], [4]]], [[[5], [6]], [[7], [8]]]]
    assert (second["d"].values.shape, lists_of(second, "s")) == ((1, 2, 1, 1), [[8]])
    assert daemon.reader("ctr").schema["d"].shape == (2, -1, 1)
    with pytest.raises(slotfeed.DataError, match="records of 4 and 2 values are in one batch"):
        list(daemon.reader("ctr", 3))
    assert "2..4" in site.ctl("check", "ctr").stdout


def test_input_type_1_makes_a_batch_of_each_line(site):
    reader = site.serve("3 7 8 9 6 1 2 3 4 5 6\n1 4 2 0 0\n", slots=[S, D], input_type=1).reader(
        "ctr"
    )
    first, second = reader
    assert (first["s"].offsets.tolist(), lists_of(first, "d")) == (
        [0, 1, 2, 3],
        [[1, 2], [3, 4], [5, 6]],
    )
    assert (lists_of(second, "s"), len(reader)) == ([[4]], 2)


def test_expand_pads_and_makes_one_hot(site):
    lines = ["0", "1 2", "4 1 2 3 4", "2 3.9 1", "1 4", "1 -1"]
    slots = [D | {"shape": [4], "expand": True}, W | {"expand": True}]
    batch, _ = whole(site, "".join(f"{line} {line}\n" for line in lines), slots)
    zeros = [0, 0, 0, 0]
    assert lists_of(batch, "d") == [zeros, [0, 0, 1, 0], [1, 2, 3, 4], [0, 0, 0, 1], zeros, zeros]
    assert lists_of(batch, "w") == [[0], [2], [0], [0], [4], [-1]]


def test_a_sample_depends_on_the_seed_and_not_on_threads_or_how_the_file_was_saved(site):
    text = numbered(100_000)
    site.write("saved.gz", gzip.compress(text.replace("\n", "\r\n\n").encode(), 1))

    def sample(threads=1, files="part-0", **keys):
        daemon = site.serve(text, {"threads": threads}, files=files, sample_rate=0.25, **keys)
        kept, facts = epoch(daemon.reader("ctr", 4096)), daemon.status()["passes"][0]
        assert facts["sampled_out"] == 100_000 - len(kept)
        site.stop()
        return kept

    kept = sample()
    assert abs(len(kept) - 25_000) < 600
    assert (
        kept == sample(8) == sample(files="saved.gz") == sample(pipe_command="cat", mode="stream")
    )
    assert abs(len(set(kept) & set(sample(sample_seed=1))) - 6250) < 400


def test_equal_lines_are_sampled_apart(site):
    assert 400 < site.serve(GOOD * 1000, sample_rate=0.5).reader("ctr").records < 600
