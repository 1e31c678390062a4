"""mode: disk. Its oracle is the mode memory, and tests/unit/test_orders.c has its order."""

import json
import random
import shutil
from itertools import islice

import numpy as np
import pytest
from event_model import datasets_for, flat, random_log
from harness import ROOT, SLOTS, epoch, numbered, numbers, records_of, until

import slotfeed

DISK = {"mode": "disk", "cache": "cache"}
SMALL = {**DISK, "shuffle_window": 700, "shuffle_slice": 9}


def write_parts(site, sizes, name="data/{:02}"):
    for number, size in enumerate(sizes):
        site.write(name.format(number), numbered(size, sum(sizes[:number])))
    return sum(sizes)


def in_step(readers, steps=None):
    """The real records of each step, rank by rank. Raises unless all end together."""
    return [
        number
        for step in islice(zip(*readers, strict=True), steps)
        for batch in step
        for number in numbers(batch)[: batch.real]
    ]


def ranks_of(daemon, world, batch_size, **options):
    return [daemon.reader("ctr", batch_size, rank=r, world=world, **options) for r in range(world)]


@pytest.mark.parametrize("seed", range(8))
def test_each_record_once_in_equal_steps_and_a_resume_anywhere(site, seed):
    draw = random.Random(seed)
    count = write_parts(site, [draw.choice([0, 1, 40, 900]) for _ in range(7)] + [3])
    keys = {"shuffle_window": draw.choice([1, 30, 500]), "shuffle_slice": draw.choice([1, 7, 99])}
    daemon = site.serve(files="data", **DISK, **keys)
    start = draw.randrange(count // 2 + 1)
    stop = draw.randrange(start, count) + 1
    options = {"shuffle": True, "seed": seed, "records": (start, stop)}
    order = epoch(daemon.reader("ctr", 64, **options))
    assert sorted(order) == list(range(start, stop))
    assert epoch(daemon.reader("ctr", 99, records=(start, stop))) == sorted(order)
    for tail in ("spread", "pad", "drop"):
        world, size = draw.randint(1, 4), draw.choice([1, 13, 2000])
        readers = ranks_of(daemon, world, size, tail=tail, **options)
        kept = len(order) // (world * size) * world * size if tail == "drop" else len(order)
        before = in_step(readers, draw.randrange(len(readers[0]) + 1))
        state = readers[0].state_dict()
        assert in_step(readers) == order[:kept]
        readers = ranks_of(daemon, draw.randint(1, 3), 17, **options)
        for reader in readers:
            reader.load_state_dict(state)
        assert before + in_step(readers) == order


def test_padding_and_indexes_are_those_of_the_epochs_start(site):
    daemon = site.serve(numbered(2000), **SMALL)
    batches = list(daemon.reader("ctr", 1500, shuffle=True, tail="pad", index=True))
    found = flat(map(numbers, batches))
    assert found[2000:] == found[:1000]
    assert flat(batch["index"].values.tolist() for batch in batches) == found


def test_the_order_is_the_same_at_any_thread_count_and_limit_and_however_blocks_were_cut(site):
    site.write("part-0", numbered(150_000) + numbered(9, 2**40))
    found = []
    for threads, limit in ((1, "24MiB"), (5, "4GiB")):
        top = {"threads": threads, "memory_limit": limit}
        reader = site.serve(top=top, files="part-0", **DISK).reader("ctr", 5000, shuffle=True)
        ids = np.concatenate([batch["b"].values.copy() for batch in reader])
        found.append((ids.tolist(), reader.state_dict()))
        site.stop()
        shutil.rmtree(site.folder / "cache")
    assert found[0] == found[1]
    assert sorted(found[0][0]) == [*range(150_000), *range(2**40, 2**40 + 9)]


def test_a_state_and_an_index_of_version_1_still_resume(site):
    """Holds the fingerprint, the choice of windows and the order still. Never regenerate these."""
    fixture = json.loads((ROOT / "tests/fixtures/disk-state-1.json").read_text())
    shutil.copytree(ROOT / "tests/fixtures/disk-1", site.folder / "cache")
    files = {path: path.stat().st_ino for path in (site.folder / "cache").iterdir()}
    site.write("part-0", fixture["line"] * fixture["times"])
    site.config.write_text(json.dumps(fixture["config"]))
    daemon = site.start()
    for name, case in fixture["cases"].items():
        reader = daemon.reader(name, len(case["next"]), index=True, **case["options"])
        reader.load_state_dict(case["state"])
        assert next(iter(reader))["index"].values.tolist() == case["next"]
    assert {path: path.stat().st_ino for path in files} == files


def test_batches_of_sorted_data_are_mixed_to_the_epochs_end_and_status_says_how_well(site):
    count, size = 400_000, 256
    text = "1 0\n" * (count * 3 // 4) + "1 1\n" * (count // 4)
    keys = {"slots": SLOTS[:1], "shuffle_window": 8000, "shuffle_slice": 50, "batch_size": size}
    daemon = site.serve(text, **DISK, **keys)
    reader = daemon.reader("ctr", shuffle=True, tail="drop")
    means = np.array([batch["label"].values.mean() for batch in reader])
    for part in (means, means[-len(means) // 10 :]):
        assert 0.7 < ((part - 0.25) ** 2).mean() / (0.25 * 0.75 / size) < 1.3
    shuffle = daemon.find("ctr").describe()["shuffle"]
    worst = 1 + (size - 1) * 49 / 7999
    assert (shuffle["window"], shuffle["slice"]) == (8000, 50)
    assert shuffle["variance_ratio"] == daemon.status()["readers"][0]["variance_ratio"]
    assert shuffle["variance_ratio"] == pytest.approx(worst)


@pytest.mark.parametrize(
    ("within", "ends"),
    [("file", [300, 1300, 1350, 2350]), ("folder", [300, 1300, 2350]), ("day", [1300, 2350])],
)
def test_parts_stay_in_order_and_are_shuffled_within(site, within, ends):
    names = ["day=1/hour=1/a", "day=1/hour=2/a", "day=2/hour=1/a", "day=2/hour=1/b"]
    for name, start, size in zip(names, [0, 300, 1300, 1350], [300, 1000, 50, 1000], strict=True):
        site.write(f"data/{name}", numbered(size, start))
    daemon = site.serve(files="data", shuffle_within=within, **SMALL)
    order = in_step(ranks_of(daemon, 2, 77, shuffle=True))
    assert [end for end in range(1, 2351) if max(order[:end]) == end - 1 and end % 50 == 0] == ends
    assert sorted(order) == list(range(2350))
    site.configure(files="data", shuffle_within="week", **SMALL)
    with pytest.raises(slotfeed.InvalidError, match=r"day=1/hour=1/a has no folder 'week=\.\.\.'"):
        daemon.reload()


def test_ranks_share_their_windows_and_the_next_is_read_ahead(site):
    daemon = site.serve(numbered(7000), **SMALL)

    def shuffle():
        return daemon.find("ctr").describe()["shuffle"]

    readers = ranks_of(daemon, 4, 5, shuffle=True)
    iterators = [iter(reader) for reader in readers]
    first = in_step(iterators, 1)
    until(lambda: shuffle()["windows_read"] == 2)
    assert sorted(first + in_step(iterators)) == list(range(7000))
    until(lambda: shuffle()["windows_read"] == 11)  # With the next epoch's first.
    for reader in readers:
        reader.close()
    until(lambda: shuffle()["bytes_in_memory"] == daemon.status()["memory"]["streams"] == 0)


def test_a_resume_reads_only_its_own_window_and_the_next(site):
    daemon = site.serve(numbered(70_000), **SMALL)
    reader = daemon.reader("ctr", 10, shuffle=True)
    reader.load_state_dict(reader.state_dict() | {"position": 69_400})
    assert len(epoch(reader)) == 600
    assert daemon.find("ctr").describe()["shuffle"]["windows_read"] <= 2


def test_windows_that_do_not_fit_are_refused_with_advice_that_works(site):
    top = {"memory_limit": "12MiB"}
    daemon = site.serve(numbered(500_000), top, shuffle_window=250_000, **DISK)
    with pytest.raises(slotfeed.LimitError, match=r"two windows.*a lower shuffle_window"):
        epoch(daemon.reader("ctr", 999, shuffle=True))
    site.configure(top=top, files="part-0", shuffle_window=30_000, **DISK)
    daemon.reload()
    assert sorted(epoch(daemon.reader("ctr", 999, shuffle=True))) == list(range(500_000))


SPLITS = [
    {"valid": {"where": [["n", ">", 9000]]}, "train": {"fraction": 0.9, "by": "user"}},
    {"valid": {"fraction": 0.02}, "train": {}},
    {"valid": {"last": 2, "by": "user", "order": "time"}, "train": {}},
]
PAST = {"by": "user", "order": "time", "of": ["n", "item"], "last": 3, "where": [["label", ">", 0]]}


def rows_of(daemon, name, **options):
    found = records_of(daemon, name, batch_size=999, index=True, **options)
    return list(found), sorted(zip(*found.values(), strict=True))


@pytest.mark.parametrize("vocabularies", [False, True])
@pytest.mark.parametrize("splits", SPLITS)
def test_features_give_what_they_do_in_memory(site, splits, vocabularies):
    keys = {"splits": splits, "fit": {"split": "train"}}
    log = random_log(1, 20_000, users=3000)
    datasets = datasets_for(site, log, vocabularies, **keys)
    datasets["ctr"]["slots"].append(
        {"name": "items", "from": "item", "vocabulary": {}}
        if vocabularies
        else {"name": "items", "from": "item"}
    )
    datasets["disk"] = {"like": "ctr", **SMALL}
    datasets["past"] = {"like": "ctr", "histories": {"past": PAST}}
    datasets["past on disk"] = {"like": "past", **SMALL}
    daemon = site.configure(top={"datasets": datasets}).start()
    negatives = {"slot": "item", "count": 2, "power": 0.5, "exclude_by": "user"}
    drawn = {"negatives": negatives, "seen": {"slot": "item", "by": "user"}, "pad": {"items": 2}}
    for options in ({}, {"split": "train"}, {"split": "valid", **drawn}):
        assert rows_of(daemon, "disk", shuffle=True, **options) == rows_of(daemon, "ctr", **options)
    balanced = {"balance": {"slot": "past.n"}, "rank": 1, "world": 3, "split": "train"}
    for options in (
        {"split": "valid"},
        {"sequences": "past", "split": "train", "records": (5, 999)},
        balanced,
    ):
        assert rows_of(daemon, "past on disk", **options) == rows_of(daemon, "past", **options)
    ours, theirs = (daemon.find(name) for name in ("disk", "ctr"))
    assert np.array_equal(ours.keys(), theirs.keys())
    assert ours.describe()["splits"] == theirs.describe()["splits"]
    assert daemon.reader("disk").schema == daemon.reader("ctr").schema
    rows = {"keys": "rows", "slots": ["items", "user"], "int32_ids": True}
    assert records_of(daemon, "disk", **rows) == records_of(daemon, "ctr", **rows)


@pytest.mark.parametrize("splits", SPLITS)
def test_a_later_start_reads_no_records(site, splits):
    keys = {"splits": splits, "fit": {"split": "train"}, "pipe_command": "echo >> runs; cat"}
    datasets = datasets_for(site, random_log(1, 60_000), True, **keys, **DISK)
    first = site.configure(top={"datasets": datasets}).start().reader("ctr", split="train")
    expected = len(first), first.state_dict(), next(iter(first))["item"].values.tolist()
    site.stop()
    daemon = site.start()
    description = daemon.load("ctr").describe()
    with open(f"/proc/{site.process.pid}/io") as counts:
        assert int(counts.readline().split()[1]) < description["disk_bytes"] / 10
    again = daemon.reader("ctr", split="train")
    assert (len(again), again.state_dict(), next(iter(again))["item"].values.tolist()) == expected
    assert (site.runs(), description["cache"]["hits"], description["lines"]) == (1, 1, 60_001)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mode": "disk"}, "cache: is required in the mode disk"),
        ({"shuffle_within": "file"}, "shuffle_within: needs the mode disk"),
        ({**DISK, "shuffle_files": True}, "shuffle_files: needs the mode stream"),
        ({**DISK, "follow": True}, "follow: needs the mode stream"),
        ({**DISK, "share": True}, "share: needs the mode memory"),
        ({**DISK, "shuffle_slice": 0}, "shuffle_slice: "),
        ({"epoch_records": 5}, 'epoch_records: needs "mix"'),
    ],
)
def test_a_key_that_does_not_suit_the_mode_is_refused(site, keys, message):
    assert f"datasets.ctr.{message}" in site.configure("", **keys).failure()
