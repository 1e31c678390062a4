"""A stream's files: shuffled, skipped by a resume, and followed as they arrive."""

import json
import os
import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import pytest
from harness import ROOT, SLOTS, epoch, numbered, numbers, until

import slotfeed

NAMED = 'basename "$SLOTFEED_FILE" >> runs; cat'


def write_parts(site, sizes):
    """A record's file is its number over 10,000."""
    for number, size in enumerate(sizes):
        site.write(f"data/{number:02}", numbered(size, number * 10_000))
    return [number * 10_000 + n for number, size in enumerate(sizes) for n in range(size)]


def in_step(readers, steps=None):
    together = islice(zip(*readers, strict=True), steps)
    return [n for step in together for batch in step for n in numbers(batch)]


def ranks_of(daemon, world, batch_size, **options):
    return [daemon.reader("ctr", batch_size, rank=r, world=world, **options) for r in range(world)]


def files_run(site):
    runs = site.folder / "runs"
    found = sorted(map(int, runs.read_text().split()))
    runs.unlink()
    return found


def test_shuffled_files_come_in_another_order_each_epoch_and_several_at_once(site):
    records = write_parts(site, [1000] * 12)
    daemon = site.serve(files="data", mode="stream", shuffle_files=True, shuffle_window=400)
    reader = daemon.reader("ctr", 400, shuffle=True)
    firsts = set()
    for number in range(4):
        reader.set_epoch(number)
        batches = [numbers(batch) for batch in reader]
        assert sorted(n for batch in batches for n in batch) == records
        assert {len({n // 10_000 for n in batch}) for batch in batches} == {4}
        firsts.add(frozenset(n // 10_000 for n in batches[0]))
    assert len(firsts) == 4
    assert epoch(daemon.reader("ctr", 999)) == records
    assert "same order in every epoch" not in site.log()


def test_without_the_key_the_log_says_what_a_window_cannot_do(site):
    daemon = site.serve(numbered(5), mode="stream")
    epoch(daemon.reader("ctr"))
    assert "same order" not in site.log()
    epoch(daemon.reader("ctr", shuffle=True))
    until(lambda: "its files come in the same order in every epoch" in site.log())


@pytest.mark.parametrize("seed", range(10))
def test_a_resume_at_any_point_and_world_size_runs_no_finished_file(site, seed):
    draw = random.Random(seed)
    records = write_parts(site, [draw.choice([0, 1, 300, 2500]) for _ in range(11)] + [5])
    width, window = draw.choice([False, 1, 3, 5]), draw.choice([1, 100, 700])
    keys = {"shuffle_files": width, "shuffle_window": window, "pipe_command": NAMED}
    options = {"shuffle": draw.random() < 0.8, "seed": seed}
    daemon = site.serve(files="data", mode="stream", stream_buffer="64KiB", **keys)
    whole = epoch(daemon.reader("ctr", 500, **options))
    assert sorted(whole) == records
    readers = ranks_of(daemon, 2, 25, **options)
    before = in_step(readers, draw.randrange(len(whole) // 50 + 1))
    state = json.loads(json.dumps(readers[0].state_dict()))
    assert state == readers[1].state_dict()
    site.stop()
    files_run(site)

    daemon = site.serve(top={"threads": 3}, files="data", mode="stream", **keys)
    readers = ranks_of(daemon, draw.randint(1, 3), 64, **options)
    for reader in readers:
        reader.load_state_dict(state)
    assert before + in_step(readers) == whole
    again = max(len(before) - 1, 0) // window * window if options["shuffle"] else len(before) - 1
    needed = {n // 10_000 for n in whole[max(again, 0) :]}
    finished = set(files_run(site)) & {n // 10_000 for n in whole} - needed
    assert len(finished) < (width or 1 if options["shuffle"] else 1)  # Of the round under way.

    for bookmark in ({}, {"bookmark": [99, 0]}, {"bookmark": [1, 10**9]}):
        state.pop("bookmark", None)
        reader = daemon.reader("ctr", 500, **options)
        reader.load_state_dict(state | bookmark)
        assert before + epoch(reader) == whole


def test_shuffled_files_count_bad_lines_over_all_and_a_failure_is_not_an_end(site):
    write_parts(site, [50] * 6)
    for name in ("01", "04"):
        site.write(f"data/{name}", "bad\n" + numbered(3))
    keys = {"files": "data", "mode": "stream", "shuffle_files": 2}
    daemon = site.serve(max_bad_lines=1, **keys)
    with pytest.raises(slotfeed.DataError, match=r"more than max_bad_lines .*data/0[14]:1"):
        epoch(daemon.reader("ctr", shuffle=True))
    site.configure(max_bad_lines=2, **keys)
    daemon.reload()
    assert len(epoch(daemon.reader("ctr", shuffle=True))) == 206
    until(lambda: daemon.find("ctr").describe()["rejected"] == 2)


def test_states_of_version_1_with_shuffled_files_and_a_journal_still_resume(site):
    """Holds the order, the bookmarks and the journal's format still. Never regenerate them."""
    fixture = json.loads((ROOT / "tests/fixtures/files-state-1.json").read_text())
    shutil.copy(ROOT / "tests/fixtures/journal-1", site.folder / "journal")
    write_parts(site, fixture["sizes"])
    site.config.write_text(json.dumps(fixture["config"]))
    daemon = site.start()
    for name, case in fixture["cases"].items():
        reader = daemon.reader(name, len(case["next"]), shuffle=True, seed=7)
        reader.load_state_dict(case["state"])
        assert numbers(next(iter(reader))) == case["next"]


# ---- Following ----


def follow(site, files="data", **keys):
    (site.folder / "data").mkdir(exist_ok=True)
    keys = {"follow": {"settle": 0.02, "rescan": "1h"}, **keys}
    return site.serve(files=files, mode="stream", **keys)


def publish(site, name, start, count=10):
    site.write(f"data/{name}.tmp", numbered(count, start)).rename(site.folder / "data" / name)


def counts(daemon):
    return daemon.find("ctr").wait().describe()["follow"]


@pytest.mark.parametrize("files", ["data", "data/*/part-*"])
def test_files_are_served_as_they_arrive_and_in_that_order(site, files):
    daemon = follow(site, files)
    ranks = [iter(reader) for reader in ranks_of(daemon, 2, 5)]
    for number, name in enumerate(["day=2/part-1", "day=2/part-0", "day=1/part-0"]):
        publish(site, name, number * 10)
        assert in_step(ranks, 1) == list(range(number * 10, number * 10 + 10))
    assert epoch(islice(daemon.reader("ctr", 10), 3)) == list(range(30))
    assert epoch(daemon.reader("ctr", 7, records=(5, 25))) == list(range(5, 25))


def test_a_file_is_taken_only_when_it_is_complete(site):
    daemon = follow(site)
    for name in ("a.tmp", ".b", "_SUCCESS", "_temporary/c"):
        site.write(f"data/{name}", "half a li")
    site.write("data/empty", "")
    with (site.folder / "data/open").open("w") as slow:
        slow.write(numbered(5))
        slow.flush()
        publish(site, "z", 100, 5)
        until(lambda: (counts(daemon)["taken"], counts(daemon)["waiting"]) == (1, 2))
        slow.write(numbered(5, 5))
    assert epoch(islice(daemon.reader("ctr", 5), 3)) == [*range(100, 105), *range(10)]


@pytest.mark.timed
@pytest.mark.unsanitized
def test_a_file_that_keeps_growing_waits_and_a_waiting_reader_wakes_no_thread(site):
    daemon = follow(site, follow={"settle": 0.5})
    batches = iter(daemon.reader("ctr", 8))

    def switches():
        tasks = Path(f"/proc/{site.process.pid}/task").glob("*/status")
        return sum(
            int(path.read_text().split("voluntary_ctxt_switches:")[1].split()[0]) for path in tasks
        )

    with ThreadPoolExecutor() as pool:
        first = pool.submit(next, batches)
        time.sleep(0.3)
        before = switches()
        time.sleep(0.5)
        assert switches() - before <= 2
        for number in range(8):
            with (site.folder / "data/log").open("a") as file:
                file.write(numbered(1, number))
            time.sleep(0.1)
        assert numbers(first.result(30)) == list(range(8))


@pytest.mark.parametrize("seed", range(3))
def test_a_checkpoint_resumes_exactly_once_after_each_kill(site, seed):
    draw = random.Random(seed)
    names = draw.sample(range(100), 24)
    served, state, written = [], None, 0
    options = {"shuffle": True, "seed": seed}
    daemon = follow(site, shuffle_window=20, pipe_command=NAMED)
    while names:
        readers = ranks_of(daemon, 2, 5, **options)
        for reader in readers * bool(state):
            reader.load_state_dict(state)
        for _ in range(4):
            publish(site, f"{names.pop():02}", written, 20)
            written += 20
            time.sleep(draw.random() / 50)
        left = (written - len(served)) // 10
        served += in_step(readers, draw.randint(0, left) if names else left)
        state = readers[0].state_dict()
        site.kill()
        daemon = site.start()
    assert sorted(served) == list(range(480))
    assert epoch(islice(daemon.reader("ctr", 20, **options), 24)) == served


def test_finished_files_may_go_and_one_that_is_needed_is_named(site):
    daemon = follow(site)
    reader = daemon.reader("ctr", 10)
    batches = iter(reader)
    for number in range(3):
        publish(site, f"{number}", number * 10)
        next(batches)
    (site.folder / "data/0").unlink()
    os.utime(site.folder / "data/2", (1, 1))
    publish(site, "3", 30)
    site.stop()
    daemon = site.start()
    resumed = daemon.reader("ctr", 10)
    resumed.load_state_dict(reader.state_dict())
    assert numbers(next(iter(resumed))) == list(range(30, 40))
    with pytest.raises(slotfeed.DataError, match=r"data/0: No such file.*remove .*\.ctr\.journal"):
        next(iter(daemon.reader("ctr")))
    (site.folder / ".ctr.journal").unlink()
    fresh = daemon.reader(daemon.load("ctr"), 30)
    with pytest.raises(slotfeed.InvalidError, match="fingerprint"):
        fresh.load_state_dict(reader.state_dict())
    assert numbers(next(iter(fresh))) == list(range(10, 40))


def test_a_file_that_grows_after_it_was_taken_is_reported(site):
    daemon = follow(site)
    publish(site, "a", 0)
    until(lambda: counts(daemon)["taken"])
    with (site.folder / "data/a").open("a") as file:
        file.write(numbered(1))
    until(lambda: "data/a has changed since it was taken" in site.log())
    with pytest.raises(slotfeed.DataError, match="data/a has changed since it was taken"):
        next(iter(daemon.reader("ctr", 5)))


def test_passes_that_share_a_journal_agree_and_a_check_ends(site):
    daemon = follow(site)
    old = daemon.reader("ctr", 10)
    new = daemon.reader(daemon.load("ctr"), 10)
    for number in range(20):
        publish(site, f"{99 - number}", number * 10)
        time.sleep(0.003)
    order = epoch(islice(old, 20))
    assert order == epoch(islice(new, 20)) and sorted(order) == list(range(200))
    assert site.check()["records"] == 200


def test_a_torn_tail_of_the_journal_is_dropped_and_damage_is_refused(site):
    daemon = follow(site)
    publish(site, "b", 0)
    until(lambda: counts(daemon)["taken"])
    site.stop()
    journal = site.folder / ".ctr.journal"
    whole = journal.read_bytes()
    journal.write_bytes(whole + b"torn")
    publish(site, "a", 10)
    daemon = site.start()
    assert epoch(islice(daemon.reader("ctr", 10), 2)) == list(range(20))
    daemon.release("ctr")
    for damaged in (
        whole[:-1],
        whole[:-2] + b"x\0",
        b"x" + whole[1:],
        whole[:20] + b"xy" + whole[22:],
    ):
        journal.write_bytes(damaged)
        with pytest.raises(slotfeed.DataError, match=r"follow\.journal: .*\.ctr\.journal: it"):
            daemon.load("ctr")


@pytest.mark.parametrize("good", [0, 200_000])
def test_a_damaged_file_can_be_cut_short_and_the_checkpoint_goes_on(site, good):
    daemon = follow(site)
    publish(site, "a", 0, 1000)
    site.write("data/b.tmp", numbered(good, 1000) + "bad\n").rename(site.folder / "data/b")
    publish(site, "c", 500_000, 2000)
    reader, served = daemon.reader("ctr", 1000), []
    with pytest.raises(slotfeed.DataError, match=r"follow\.stop_at.*data/b") as failure:
        for batch in reader:
            served += numbers(batch)
    kept = int(re.search(r"after (\d+) records", str(failure.value))[1])
    assert len(served) - 1000 <= kept <= good and bool(kept) == bool(good)
    if not kept:
        (site.folder / "data/b").unlink()
    site.configure(files="data", mode="stream", follow={"stop_at": {"data/b": kept}})
    daemon.reload()
    resumed = daemon.reader("ctr", 1)
    resumed.load_state_dict(reader.state_dict())
    wanted = [*range(1000 + kept), *range(500_000, 502_000)]
    assert served + epoch(islice(resumed, len(wanted) - len(served))) == wanted


def test_commands_on_a_followed_folder_read_what_is_there_and_end(site):
    daemon = follow(site)
    assert "no file matches data yet" in site.ctl("check", "ctr", status=1).stderr
    publish(site, "a", 0)
    until(lambda: counts(daemon)["taken"])
    assert "following: 1 files taken, 0 not yet complete" in site.ctl("status").stdout
    assert [batch["size"] for batch in site.dump("--batch-size", 6)] == [6, 4]
    for command in ("profile", "bench"):
        assert site.ctl(command, "ctr").stdout


def test_datasets_with_other_files_cannot_share_a_journal(site):
    first = {"files": "a", "mode": "stream", "follow": {"journal": "j"}, "slots": SLOTS}
    site.configure(top={"datasets": {"ctr": first, "test": {"like": "ctr", "files": "b"}}})
    assert "has the journal of 'ctr', which has other files" in site.failure()


@pytest.mark.parametrize("option", [{"index": True}, {"records": (0, 5)}])
def test_shuffled_files_refuse_what_counts_in_file_order(site, option):
    site.write("part", numbered(9))
    daemon = site.serve(files="part", mode="stream", shuffle_files=True)
    assert epoch(daemon.reader("ctr", **option))[:5] == list(range(5))
    with pytest.raises(slotfeed.InvalidError, match="with shuffle_files"):
        daemon.reader("ctr", shuffle=True, **option)
