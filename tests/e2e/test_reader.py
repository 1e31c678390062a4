"""The Python interface: order, ranks, resume, and loans."""

import json
import random
import threading

import numpy as np
import pytest
from harness import GOOD, ROOT, SLOTS, epoch, numbered, numbers
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import slotfeed

ALL = list(range(200))


@pytest.fixture
def daemon(site):
    return site.serve(numbered(200), batch_size=8)


def test_columns_are_views_in_the_documented_layout(daemon):
    reader = daemon.reader("ctr", 4, index=True)
    batch = next(iter(reader))
    assert (batch.size, batch.real, list(batch)) == (4, 4, ["label", "a", "b", "d", "index"])
    assert batch["label"].values.tolist() == [[0], [1], [0], [1]]
    assert (batch["d"].values.dtype, batch["d"].offsets) == (np.float32, None)
    assert batch["a"].offsets.tolist() == [0, 0, 1, 3, 6]
    assert batch["@ids"].values.tolist() == [10, 20, 21, 30, 31, 32, 0, 1, 2, 3]
    assert batch["@ids"].lengths.tolist() == [0, 1, 2, 3, 1, 1, 1, 1]
    assert (batch["@ids"].values.dtype, batch["@ids"].lengths.dtype) == (np.int64, np.int32)
    batch["@ids"].values[-1] = 99
    assert batch["b"].values[-1] == 99
    assert reader.schema["a"] == slotfeed.Slot("a", "uint64", None, 1992)
    assert reader.schema["d"] == slotfeed.Slot("d", "float", (2,), None)


def test_only_seed_and_epoch_change_the_order(daemon):
    assert epoch(daemon.reader("ctr")) == ALL
    reader = daemon.reader("ctr", shuffle=True, seed=7)
    first = epoch(reader)
    assert first != ALL == sorted(first)
    assert epoch(reader) == first == epoch(daemon.reader("ctr", 33, shuffle=True, seed=7))
    assert epoch(daemon.reader("ctr", shuffle=True, seed=8)) != first
    reader.set_epoch(1)
    assert epoch(reader) != first


@settings(
    derandomize=True,
    database=None,
    max_examples=40,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    size=st.integers(1, 200),
    before=st.tuples(st.integers(1, 20), st.integers(1, 5)),
    after=st.tuples(st.integers(1, 20), st.integers(1, 5)),
    steps=st.integers(0, 6),
)
def test_a_resume_at_another_world_size_neither_repeats_nor_skips(
    daemon, size, before, after, steps
):
    def ranks(batch_size, world):
        options = {"shuffle": True, "seed": 3, "records": (200 - size, 200), "world": world}
        return [daemon.reader("ctr", batch_size, rank=rank, **options) for rank in range(world)]

    readers = ranks(*before)
    taken = zip(range(steps), zip(*readers, strict=True), strict=False)
    seen = [number for _, step in taken for batch in step for number in numbers(batch)]
    (state,) = {json.dumps(reader.state_dict()) for reader in readers}
    readers = ranks(*after)
    for reader in readers:
        reader.load_state_dict(json.loads(state))
    seen += [n for step in zip(*readers, strict=True) for batch in step for n in numbers(batch)]
    assert seen == epoch(ranks(50, 1)[0])
    assert sorted(seen) == ALL[-size:]


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("spread", [[(2, 2), (2, 2), (1, 1)], [(2, 2), (1, 1), (1, 1)]]),
        ("drop", [[(2, 2), (2, 2)], [(2, 2), (2, 2)]]),
        ("pad", [[(2, 2), (2, 2), (2, 1)], [(2, 2), (2, 2), (2, 0)]]),
    ],
)
def test_uneven_files_give_equal_steps(site, tail, expected):
    site.write("data/0", numbered(7))
    site.write("data/1", numbered(2, 7))
    daemon = site.serve(files=["data"])
    readers = [daemon.reader("ctr", 2, rank=rank, world=2, tail=tail) for rank in (0, 1)]
    assert [[(batch.size, batch.real) for batch in reader] for reader in readers] == expected
    assert len(readers[1]) == len(expected[1])


def test_iterators_are_independent_and_only_the_first_after_a_restore_resumes(daemon):
    reader = daemon.reader("ctr")
    assert all(numbers(a) == numbers(b) for a, b in zip(reader, reader, strict=True))
    batches = iter(reader)
    for _ in range(5):
        next(batches)
    assert reader.state_dict()["position"] == 40
    reader.load_state_dict(reader.state_dict(steps=3))
    reader.set_epoch(0)
    assert (epoch(reader), len(reader)) == (ALL[24:], 25)
    assert epoch(reader) == ALL
    assert numbers(next(batches)) == ALL[40:48]
    with pytest.raises(ValueError, match="steps"):
        reader.state_dict(steps=26)
    reader.load_state_dict(reader.state_dict(steps=3))
    reader.set_epoch(1)
    assert epoch(reader) == ALL


def test_a_new_iterator_never_gets_what_was_packed_for_the_last(daemon):
    reader = daemon.reader("ctr", 1)
    state = reader.state_dict()
    for position in range(2000):
        reader.load_state_dict(state | {"position": position % 100})
        assert numbers(next(iter(reader))) == [position % 100]


def test_a_state_is_refused_by_another_order(site, daemon):
    state = daemon.reader("ctr", shuffle=True).state_dict()
    with pytest.raises(slotfeed.InvalidError, match="seed"):
        daemon.reader("ctr", shuffle=True, seed=1).load_state_dict(state)
    halves = [site.write("x", numbered(90)), site.write("y", numbered(110, 90))]
    daemon.reader(daemon.load("ctr", halves), shuffle=True).load_state_dict(state)
    with pytest.raises(slotfeed.InvalidError, match="fingerprint"):
        daemon.reader(daemon.load("ctr", halves[::-1]), shuffle=True).load_state_dict(state)


def test_a_state_of_version_1_still_resumes(site):
    """Holds the fingerprint and the permutation still. Never regenerate the fixture."""
    fixture = json.loads((ROOT / "tests/fixtures/reader-state-1.json").read_text())
    daemon = site.serve("".join(fixture["lines"]) * fixture["times"], **fixture["dataset"])
    for case in fixture["cases"]:
        state = case["state"]
        options = {"seed": int(state["seed"]), "records": state["records"], "index": True}
        reader = daemon.reader("ctr", len(case["next"]), shuffle=True, **options)
        reader.load_state_dict(state)
        assert next(iter(reader))["index"].values.tolist() == case["next"]


def test_slots_index_and_narrow_ids(site, daemon):
    reader = daemon.reader("ctr", 50, shuffle=True, slots=["d", "b"], index=True, int32_ids=True)
    assert list(reader.schema) == ["d", "b"]
    for batch in reader:
        assert (list(batch), batch["b"].values.dtype) == (["d", "b", "index"], np.int32)
        assert batch["b"].values.tolist() == batch["index"].values.tolist()
        assert (batch["d"].values[:, 0] - 0.5).tolist() == batch["index"].values.tolist()
    wide = daemon.load("ctr", site.write("wide", f"1 0 1 {2**40} 9{' 7' * 9} 2 0 0\n" * 3))
    with pytest.raises(ValueError, match=f"'a' holds the id {2**40}"):
        daemon.reader(wide, int32_ids=True)
    assert (
        next(iter(daemon.reader(wide, slots=["b"], int32_ids=True)))["b"].values.tolist()
        == [7] * 27
    )


def test_ins_ids_stay_with_their_rows(site):
    lines = numbered(30).splitlines(keepends=True)
    text = "".join(f"1 req-{i} 1 é {line}" for i, line in enumerate(lines))
    (batch,) = site.serve(text, prefix=["ins_id", "content"]).reader("ctr", shuffle=True)
    assert batch["ins_id"].strings() == [f"req-{i}" for i in numbers(batch)]
    assert batch["content"].strings() == ["é"] * 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 2**24 + 1}, "batch_size"),
        ({"seed": -1}, "seed"),
        ({"rank": 2, "world": 2}, "not below world"),
        ({"rank": 1}, "both rank and world"),
        ({"tail": "cut"}, "tail is"),
        ({"records": (5, 201)}, "not a part"),
        ({"records": (5, 5)}, "not a part"),
        ({"slots": ["nope"]}, "no slot 'nope'"),
        ({"slots": ["a", "a"]}, "twice"),
        ({"device": "tpu"}, "device is"),
        ({"packer": "staged"}, "on a cuda device"),
        ({"entries": 3}, "entries must be"),
    ],
)
def test_wrong_options_are_refused(daemon, options, message):
    with pytest.raises(slotfeed.Error, match=message):
        daemon.reader("ctr", **options)


def test_ranks_are_required_where_the_environment_shows_several(daemon, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    with pytest.raises(ValueError, match="WORLD_SIZE is 4"):
        daemon.reader("ctr")
    assert len(daemon.reader("ctr", rank=3, world=4)) == 7


def test_batches_can_all_be_kept_and_outlive_reader_and_daemon(site, daemon):
    reader = daemon.reader("ctr", 2)
    batches = list(reader)
    views = [batch["b"].values for batch in reader]
    assert reader.counters()["copies"] == 200 - 6
    daemon.close()
    site.stop()
    assert epoch(batches) == np.concatenate(views).tolist() == ALL


def test_loans_may_return_in_any_order_and_from_any_thread(daemon):
    chance, held, threads = random.Random(1), [], []
    for step, batch in enumerate(daemon.reader("ctr", 1, entries=6)):
        held.append((step, batch["b"].values))
        while len(held) > chance.randrange(8):
            kept = [held.pop(chance.randrange(len(held)))]
            assert kept[0][1].tolist() == [kept[0][0]]
            threads.append(threading.Thread(target=kept.clear))
            threads[-1].start()
    for thread in threads:
        thread.join()


def test_a_plain_loop_copies_nothing_and_may_write_into_its_batch(daemon):
    reader = daemon.reader("ctr", 1)
    for number, batch in enumerate(reader):
        assert numbers(batch) == [number]
        assert batch["b"].offsets.tolist() == [0, 1]
        batch["b"].values[:] = batch["b"].offsets[:] = batch["a"].offsets[:] = -1
    assert reader.counters()["copies"] == 0


def test_a_batch_too_large_for_its_entry_gets_a_larger_one(site):
    lengths = [1] * 20 + [50_000, 1, 300_000] + [1] * 20
    daemon = site.serve("".join(f"{n}{f' {n}' * n}\n" for n in lengths), slots=[SLOTS[1]])
    sums = [int(batch["a"].values.sum()) for batch in daemon.reader("ctr", 1)]
    assert sums == [n * n for n in lengths]


def test_a_batch_past_the_limit_is_refused_at_once(site):
    daemon = site.serve(f"1 0 1000{' 7' * 1000} 0 2 0 0\n" + GOOD)
    with pytest.raises(slotfeed.LimitError, match="lower batch_size"):
        list(daemon.reader("ctr", 600_000, tail="pad"))


@pytest.mark.parametrize("longest", [9, 300])
def test_wide_records_in_large_batches_equal_their_text(site, longest):
    chance = random.Random(longest)
    lengths = [lambda: 2, lambda: chance.choice([0, 1, 1, 1, 5, 9]), lambda: chance.randrange(3)]
    records = [[[row] * lengths[slot % 7 % 3]() for slot in range(50)] for row in range(1100)]
    records[7][1] = [7] * longest
    lines = (" ".join(str(n) for ids in record for n in (len(ids), *ids)) for record in records)
    daemon = site.serve("\n".join(lines), slots=[{"name": "{0..49}"}])
    for slots in (range(50), [*range(40, 20, -1), 3]):
        (batch,) = daemon.reader("ctr", 1100, shuffle=True, index=True, slots=map(str, slots))
        for slot in slots:
            column = batch[str(slot)]
            served = [part.tolist() for part in np.split(column.values, column.offsets[1:-1])]
            assert served == [records[row][slot] for row in batch["index"].values]
            assert column.lengths.tolist() == list(map(len, served))


def test_a_column_by_position_and_in_each_form(site):
    (batch,) = site.serve(
        "1 k " + numbered(1, 2) + "1 l " + numbered(1, 3), prefix=["ins_id"]
    ).reader("ctr")
    assert [batch[i].name for i in range(5)] == list(batch)
    for position in (5, -1):
        with pytest.raises(IndexError, match=f"0 to 4, not {position}"):
            batch.feed(position)
    assert batch.feed(0) == ["k", "l"]
    assert np.shares_memory(batch.feed("d"), batch["d"].values)
    assert batch.feed("a").offsets.tolist() == [0, 2, 5]
    indices, values, shape = batch.feed("a", "coo")
    assert (indices.tolist(), shape) == ([[0, 0, 1, 1, 1], [0, 1, 0, 1, 2]], (2, 3))
    assert values.tolist() == [20, 21, 30, 31, 32]
    assert batch.feed("label", "coo").indices.tolist() == [[1], [0]]
    with pytest.raises(slotfeed.InvalidError, match="comes as strings, not 'coo'"):
        batch.feed("ins_id", "coo")
