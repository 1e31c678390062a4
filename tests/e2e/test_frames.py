"""daemon.load(dataset, frame). tests/peers has the frames of other libraries."""

import numpy as np
import pyarrow as pa
import pytest
from harness import python, records_of, until

import slotfeed

SLOTS = [{"name": "id", "shape": [1]}, {"name": "tags"}]
GOOD = pa.table({"id": [1, 2], "tags": [[3, 4], []]})


def stream_of(batches):
    return pa.RecordBatchReader.from_batches(GOOD.schema, batches)


def batch_of(start, count):
    ids = np.arange(start, start + count)
    return pa.record_batch({"id": ids, "tags": pa.ListArray.from_arrays(np.arange(count + 1), ids)})


def test_a_stream_of_batches_is_never_held_whole(site):
    daemon = site.serve(slots=SLOTS)
    sizes, held = [0, 1, 7, *[100] * 300, *[200_000] * 20, 3], []

    def batches():
        for start, count in zip(np.cumsum([0, *sizes]), sizes, strict=False):
            held.append(pa.total_allocated_bytes())
            yield pa.concat_batches([batch_of(start, count)] * 2).slice(count)

    before = pa.total_allocated_bytes()
    loaded = daemon.load("ctr", stream_of(batches()))
    assert max(held) - before < 32 << 20  # Of 160 MB.
    tags = [batch["tags"].values.copy() for batch in daemon.reader(loaded, 100_000)]
    assert np.array_equal(np.concatenate(tags), np.arange(sum(sizes)))


def test_a_frame_may_be_changed_once_load_returns(site):
    daemon = site.serve(slots=SLOTS[:1])
    ids = np.arange(50_000)
    loading = daemon.load("ctr", pa.table({"id": ids}), wait=False)
    ids[:] = 0
    assert records_of(daemon, loading)["id"] == [[n] for n in range(50_000)]


def test_a_bad_frame_leaves_the_last_pass(site):
    daemon = site.serve(slots=SLOTS)
    held = daemon.load("ctr", GOOD)

    def failing():
        yield batch_of(0, 100_000)
        raise KeyError("the source")

    late_null = pa.Table.from_batches(
        [batch_of(0, 9), pa.record_batch([[None], [[1]]], GOOD.schema)]
    )
    for frame, error, message in (
        (GOOD.drop("tags"), slotfeed.DataError, "no column 'tags'.*one of: id"),
        (
            pa.concat_tables([late_null, pa.table(batch_of(0, 10**6))]),
            slotfeed.DataError,
            ":10: slot 'id'",
        ),
        (GOOD.slice(0, 0), slotfeed.DataError, "no records"),
        (stream_of(failing()), Exception, "the source"),
    ):
        with pytest.raises(error, match=message):
            daemon.load("ctr", frame)
        assert (
            records_of(daemon)
            == records_of(daemon, held)
            == {"id": [[1], [2]], "tags": [[3, 4], []]}
        )


def test_a_client_that_dies_in_mid_frame_publishes_nothing(site):
    daemon = site.serve(slots=SLOTS[:1])
    held = daemon.load("ctr", GOOD)
    script = """
        import sys, pyarrow as pa, slotfeed
        batch = pa.record_batch({"id": range(500_000)})
        def batches():
            yield batch
            print("sent")
            sys.stdin.read()
        stream = pa.RecordBatchReader.from_batches(batch.schema, batches())
        slotfeed.connect(sys.argv[1]).load("ctr", stream)
    """
    with python(script, site.socket) as client:
        assert client.stdout.readline() == "sent\n"
        client.kill()
    until(lambda: all(each["state"] != "loading" for each in daemon.status()["passes"]))
    assert daemon.find("ctr").id == held.id


def test_a_stream_refuses_a_frame(site):
    with pytest.raises(slotfeed.InvalidError, match="a frame needs the mode memory"):
        site.serve(slots=SLOTS, mode="stream").load("ctr", GOOD)


@pytest.mark.parametrize("most", [1000, 2**63])
@pytest.mark.parametrize("has_list", [False, True])
def test_whole_columns_give_the_same_pass_as_rows_among_bad_ones(site, most, has_list):
    """A bad row sends its batch through the assembler's general path, and a null anywhere keeps a
    column from being read in place."""
    random, rows = np.random.default_rng(0), 3000
    columns = {f"C{n}": random.integers(most, size=rows) for n in range(5)}
    columns["x"] = random.random(rows)
    slots = [{"name": "C{0..4}", "shape": [1]}, {"name": "x", "type": "float", "shape": [1]}]
    if has_list:
        offsets = np.append(0, random.integers(30, size=rows).cumsum())
        columns["tags"] = pa.ListArray.from_arrays(offsets, random.integers(most, size=offsets[-1]))
        slots.append({"name": "tags"})
    clean = pa.table(columns)
    places = [place for row in range(rows) for place in [row, None][: 1 + (row % 30 == 0)]]
    daemon = site.serve(slots=slots, max_bad_lines=rows)
    found = []
    for frame in clean, clean.take(pa.array(places)):
        loaded = daemon.load("ctr", frame)
        with daemon.reader(loaded) as reader:
            fingerprint = reader.state_dict()["fingerprint"]
        found.append((records_of(daemon, loaded), fingerprint))
    assert found[0] == found[1]
    assert found[0][0]["C3"] == [[value] for value in columns["C3"].tolist()]


def test_numbers_that_are_taken_where_they_lie_are_still_checked(site):
    """Each odd value has 200 plain ones around it, and its column also feeds a transform."""
    ids, reals = np.arange(1000, dtype=np.int32), np.arange(1000, dtype=np.float32)
    ids[200], reals[400], reals[600] = -5, np.inf, np.nan
    real = {"type": "float", "shape": [1]}
    slots = [
        {"name": "id", "shape": [1]},
        {"name": "rest", "from": "id", "modulo": 7},
        {"name": "token", "from": "id", "vocabulary": {}},
        {"name": "x", **real},
        {"name": "twice", "from": "x", "scale": 2, "non_finite": True, **real},
    ]
    daemon = site.serve(slots=slots, format="arrow", max_bad_lines=2)
    loaded = daemon.load("ctr", pa.table({"id": ids, "x": reals}))
    found, facts, is_good = records_of(daemon, loaded), loaded.describe(), np.isfinite(reals)
    wrapped = ids[is_good].astype(np.uint64)
    assert (facts["rejected"], facts["wrapped_ids"]["id"]) == (2, 1)
    assert found["id"] == [[value] for value in wrapped.tolist()]
    assert found["rest"] == [[value] for value in (wrapped % 7).tolist()]
    assert found["x"] == [[value] for value in reals[is_good].tolist()]
    assert found["twice"] == [[2 * value] for value in reals[is_good].tolist()]
    assert loaded.vocabulary("token").token(2) == -5
