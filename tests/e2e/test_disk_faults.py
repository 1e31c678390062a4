"""A pass on disk, and what can happen to its daemon, its files and its folder."""

import os
import random
import resource
import shutil

import pytest
from harness import GOOD, epoch, numbered, numbers, temporary_site, until

import slotfeed

COUNTED = {"pipe_command": "echo >> runs; cat"}
DISK = {"mode": "disk", "cache": "cache", "shuffle_window": 700, "shuffle_slice": 9}
SPLITS = {"splits": {"low": {"where": [["b", "<", 500]]}, "odd": {"where": [["label", "==", 1]]}}}


def cached(site, suffix):
    return sorted((site.folder / "cache").glob("*" + suffix))


def write_parts(site, count, size):
    for number in range(count):
        site.write(f"data/{number:02}", numbered(size, number * size))
    return list(range(count * size))


@pytest.mark.parametrize("seed", range(3))
def test_a_killed_load_goes_on_from_the_files_that_were_done(site, seed):
    draw = random.Random(seed)
    records = write_parts(site, 12, 3000)
    site.configure(files="data", pipe_command="echo >> runs; cat; sleep .02", **DISK, **SPLITS)
    for suffix in (".blocks", ".blocks", ".index"):
        goal = draw.randint(len(cached(site, suffix)), 12)
        site.start()
        until(lambda suffix=suffix, goal=goal: len(cached(site, suffix)) >= goal)
        site.kill()
    done = len(cached(site, ".blocks"))
    daemon = site.start()
    assert sorted(epoch(daemon.reader("ctr", 999, shuffle=True))) == records
    assert daemon.find("ctr").describe()["cache"]["hits"] == done
    assert site.runs() <= 12 + 3 * 2  # Each kill can cut the two commands that are running.
    assert not cached(site, ".part")


def damage(path, draw):
    data = bytearray(path.read_bytes())
    at = draw.randrange(len(data))
    way = draw.choice(["flip", "flip", "zero", "cut"])
    data[at : at + 1] = [data[at] ^ 1 << draw.randrange(8)]
    if way != "flip":
        data[at:] = (bytes(4096) + data[at + 4096 :])[: len(data) - at] if way == "zero" else b""
    path.chmod(0o600)
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()


@pytest.mark.parametrize("suffix", [".blocks", ".index"])
def test_damage_is_never_served_and_a_new_load_mends_it(site, suffix):
    draw = random.Random(1)
    records = write_parts(site, 2, 1500)
    daemon = site.serve(files="data", **DISK, **SPLITS)
    daemon.load("ctr")
    failures = 0
    for turn in range(40):
        damage(draw.choice(cached(site, suffix)), draw)
        if turn % 2:
            daemon.load("ctr")
        options = {"shuffle": True, "split": draw.choice([None, "odd"])}
        expected = records[501::2] if options["split"] else records
        try:
            assert sorted(epoch(daemon.reader("ctr", 300, **options))) == expected
        except slotfeed.DataError as error:
            failures += 1
            assert "/data/0" in str(error) and "load the dataset again" in str(error)
        for path in cached(site, ".index"):
            path.unlink()  # Indexing checks all of an entry.
        daemon.load("ctr")
        assert sorted(epoch(daemon.reader("ctr", 300, **options))) == expected
    assert failures >= 5


def test_a_reader_that_met_damage_has_advice_that_works(site):
    daemon = site.serve(numbered(5000), **DISK, **COUNTED)
    daemon.load("ctr")
    runs, (entry,) = site.runs(), cached(site, ".blocks")
    entry.chmod(0o600)
    with entry.open("r+b") as file:
        file.seek(100_000)
        file.write(b"\xff" * 8)
    found = []
    with pytest.raises(slotfeed.DataError, match=rf"part-0: its cache entry .*{entry.name}"):
        found += (number for batch in daemon.reader("ctr", 100) for number in numbers(batch))
    assert found == list(range(len(found)))
    assert epoch(daemon.reader(daemon.load("ctr"), 999)) == list(range(5000))
    assert site.runs() == runs + 1


@pytest.mark.parametrize("cause", ["File too large", "cache_limit"])
def test_a_cache_without_room_fails_the_load_and_the_last_pass_serves(site, cause):
    keys = {"cache_limit": "300KiB"} if cause == "cache_limit" else {}
    daemon = site.serve(numbered(100), **DISK, **keys)
    reader = daemon.reader("ctr")
    if not keys:
        resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (300_000, 300_000))
    with pytest.raises(slotfeed.Error, match=rf"large is not cached in .*cache: .*{cause}"):
        daemon.load("ctr", site.write("large", numbered(50_000)))
    assert epoch(reader) == epoch(daemon.reader("ctr")) == list(range(100))
    assert not cached(site, ".part")


@pytest.fixture
def other():
    with temporary_site() as made:
        yield made


def test_no_load_evicts_a_pass_that_is_in_use(site, other):
    shared = {**DISK, "cache": str(site.folder / "cache"), "cache_limit": "250KiB"}
    daemon = site.serve(numbered(5000), **shared)
    assert daemon.find("ctr").records == 5000
    kept = cached(site, "")
    for path in kept:
        os.utime(path, (1, 1))
    with pytest.raises(slotfeed.LimitError, match="cache_limit"):
        other.serve(numbered(5000), **shared).reader("ctr")
    assert cached(site, "") == kept
    daemon.release("ctr", wait=True)
    assert other.connect().load("ctr").records == 5000
    assert not all(path.exists() for path in kept)


def test_two_daemons_fill_one_folder_at_once(site, other):
    records = write_parts(site, 10, 4000)
    keys = {
        **DISK,
        **SPLITS,
        "cache": str(site.folder / "cache"),
        "files": str(site.folder / "data"),
    }
    daemons = [each.serve(**keys) for each in (site, other)]
    orders = [epoch(daemon.reader("ctr", 999, shuffle=True)) for daemon in daemons]
    assert orders[0] == orders[1] and sorted(orders[0]) == records
    assert (len(cached(site, ".blocks")), len(cached(site, ".index")), len(cached(site, ""))) == (
        10,
        10,
        20,
    )


def test_a_pass_outlives_its_folder_and_its_files_next_version(site):
    daemon = site.serve(numbered(3000), **DISK)
    old = daemon.reader("ctr", 999)
    site.write("part-0", numbered(5, 7))
    assert epoch(daemon.reader(daemon.load("ctr"))) == [7, 8, 9, 10, 11]
    shutil.rmtree(site.folder / "cache")
    assert epoch(old) == list(range(3000))


def test_only_new_files_are_parsed_and_all_are_judged(site):
    site.write("data/0", "bad\n" + GOOD)
    daemon = site.serve(files="data", max_bad_lines=1, **DISK, **COUNTED)
    assert daemon.find("ctr").records == 1
    site.write("data/1", GOOD * 2)
    counts = daemon.load("ctr").describe()
    assert [counts[key] for key in ("records", "rejected", "files_read")] == [3, 1, 2]
    assert (counts["cache"]["hits"], counts["cache"]["written"], site.runs()) == (1, 1, 2)
    site.write("data/2", "worse\n")
    with pytest.raises(slotfeed.DataError, match=r"more than max_bad_lines .*data/0:1"):
        daemon.load("ctr")
    with pytest.raises(slotfeed.DataError, match="no records"):
        daemon.load("ctr", site.write("empty", "\n"))
    with pytest.raises(slotfeed.InvalidError, match='only with "cache_remote": true'):
        daemon.load("ctr", "hdfs:/a")


@pytest.mark.parametrize("files", ["data", "data/*"])
def test_a_cache_among_the_files_is_not_read_as_one_of_them(site, files):
    site.write("data/part", numbered(9))
    daemon = site.serve(files=files, mode="disk", cache="./data/cache")
    assert daemon.find("ctr").wait().records == daemon.load("ctr").records == 9
