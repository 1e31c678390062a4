"""mode: stream. tests/unit/test_stream.c has the properties of its order."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from harness import GATE, GOOD, ROOT, epoch, is_running, numbered, numbers, until

import slotfeed

COUNTED = "echo >> runs; cat"
MANY = 150_000  # Several chunks of text, and far more than SMALL_BUFFER.
SMALL_BUFFER = {"stream_buffer": "64KiB", "shuffle_window": 1000}
BIG = numbered(MANY)


def serve(site, text=None, top=None, **keys):
    return site.serve(text, top, mode="stream", **keys)


def ranks_of(daemon, world, batch_size=1000, **options):
    return [daemon.reader("ctr", batch_size, rank=r, world=world, **options) for r in range(world)]


def in_step(readers):
    """Raises unless they end together."""
    return [n for step in zip(*readers, strict=True) for batch in step for n in numbers(batch)]


def test_ranks_get_every_record_once_in_equal_steps_from_one_reading(site):
    sizes = [7, 0, 2001, 1]
    for number, size in enumerate(sizes):
        site.write(f"data/{number}", numbered(size, sum(sizes[:number])))
    daemon = serve(site, files=["data"], pipe_command=f"{GATE}; {COUNTED}", shuffle_window=100)
    readers = ranks_of(daemon, 3, 16, shuffle=True, seed=5)
    site.write("go", "")
    order = in_step(readers)
    assert sorted(order) == list(range(2009)) != order
    assert site.runs() == len(sizes)
    assert order == epoch(daemon.reader("ctr", 100, shuffle=True, seed=5))
    for reader in readers:
        reader.set_epoch(1)
    assert sorted(following := in_step(readers)) == sorted(order) and following != order


def test_its_length_is_unknown(site):
    daemon = serve(site, numbered(5))
    reader = daemon.reader("ctr", index=True)
    assert (reader.records, daemon.load("ctr").records) == (None, None)
    assert reader.schema["a"].max_id is None
    with pytest.raises(TypeError, match="not known"):
        len(reader)
    assert [batch["index"].values.tolist() for batch in list(reader)] == [[0, 1, 2, 3, 4]]


def test_it_resumes_after_a_restart_at_another_world_size(site):
    reader = serve(site, BIG, **SMALL_BUFFER).reader("ctr", 777, shuffle=True, index=True)
    reader.set_epoch(2)
    whole = [n for batch in reader for n in batch["index"].values.tolist()]
    before = epoch(islice(reader, 100))
    state = json.loads(json.dumps(reader.state_dict()))
    site.stop()

    readers = ranks_of(site.start(), 2, shuffle=True)
    for reader in readers:
        reader.load_state_dict(state)
    assert before + in_step(readers) == whole


@pytest.mark.parametrize(
    "change",
    [{"text": GOOD.replace("21", "22") * 9}, {"shuffle_window": 4}, {"pipe_command": "tac"}],
)
def test_a_state_is_refused_if_the_order_would_differ(site, change):
    daemon = serve(site, GOOD * 9)
    state = daemon.reader("ctr", shuffle=True).state_dict()
    site.configure(**{"text": GOOD * 9, "mode": "stream"} | change)
    daemon.reload()
    with pytest.raises(slotfeed.InvalidError, match="fingerprint"):
        daemon.reader("ctr", shuffle=True).load_state_dict(state)


def test_a_stream_state_of_version_1_still_resumes(site):
    """Holds the fingerprint and the order still. Never regenerate the fixture."""
    fixture = json.loads((ROOT / "tests/fixtures/stream-state-1.json").read_text())
    daemon = site.serve(fixture["line"] * fixture["times"], **fixture["dataset"])
    reader = daemon.reader("ctr", len(fixture["next"]), shuffle=True, seed=7, index=True)
    reader.load_state_dict(fixture["state"])
    assert next(iter(reader))["index"].values.tolist() == fixture["next"]


def test_it_serves_before_the_command_exits_and_a_later_failure_reaches_every_rank(site):
    daemon = serve(site, numbered(25), pipe_command=f"cat; {GATE}; echo broke >&2; exit 3")
    iterators = [iter(reader) for reader in ranks_of(daemon, 2, 5)]
    assert in_step(islice(batches, 2) for batches in iterators) == list(range(20))
    site.write("go", "")
    for batches in iterators:
        with pytest.raises(slotfeed.DataError, match=r"part-0.*status 3.*broke"):
            next(batches)


def test_a_bad_file_fails_the_reader_after_the_files_before_it(site):
    site.write("data/0", numbered(10))
    site.write("data/1", "oops\n" + GOOD)
    batches = iter(serve(site, files=["data"]).reader("ctr", 5, tail="drop"))
    assert epoch(islice(batches, 2)) == list(range(10))
    with pytest.raises(slotfeed.DataError, match="data/1:1"):
        next(batches)


def test_skipped_lines_are_counted_and_logged(site):
    daemon = serve(site, GOOD + "oops\n\n" + GOOD, max_bad_lines=1)
    with daemon.reader("ctr") as reader:
        assert [batch.size for batch in reader] == [2]
    until(lambda: "skipped 1 bad lines" in site.log())
    (file,) = daemon.status()["passes"][0]["files"]
    assert [file[key] for key in ("lines", "records", "blank", "rejected")] == [4, 2, 1, 1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n", {}, "no records"),
        (numbered(5), {"records": (2, 9)}, "the stream has 5 records"),
        (f"1 0 1 {2**40} 0 2 0 0\n", {"int32_ids": True}, "too large for int32"),
    ],
)
def test_what_cannot_be_known_in_advance_fails_when_it_is(site, text, options, message):
    with pytest.raises(slotfeed.Error, match=message):
        list(serve(site, text).reader("ctr", **options))


def test_a_file_that_changes_is_refused_until_it_is_loaded_again(site):
    daemon = serve(site, numbered(5))
    reader = daemon.reader("ctr")
    assert len(epoch(reader)) == 5
    site.write("part-0", numbered(6))
    reader.set_epoch(1)
    with pytest.raises(slotfeed.DataError, match="changed since"):
        epoch(reader)
    assert len(epoch(daemon.reader(daemon.load("ctr")))) == 6


@pytest.mark.timed
def test_an_endless_command_is_held_back_is_no_stall_and_ends_with_its_reader(site):
    command = f"echo $$ > pid; exec yes '{GOOD.strip()}'"
    daemon = serve(site, "", {"memory_limit": "16MiB"}, pipe_command=command, timeout=2)
    with daemon.reader("ctr", 10_000, shuffle=True) as reader:
        batches = iter(reader)
        next(batches)
        time.sleep(2.5)
        assert sum(batch.size for batch in islice(batches, 200)) == 2_000_000  # 48 MB
        pid = int((site.folder / "pid").read_text())
    until(lambda: not is_running(pid) and daemon.status()["memory"]["streams"] == 0)


def test_a_window_that_cannot_fit_says_so(site):
    daemon = serve(site, BIG, {"memory_limit": "3MiB"}, shuffle_window=MANY)
    with pytest.raises(slotfeed.LimitError, match=r"shuffle_window.*memory_limit"):
        list(daemon.reader("ctr", shuffle=True))


@pytest.mark.parametrize("laggard", ["stops", "is late"])
def test_a_lagging_rank_holds_no_one_for_ever_and_loses_nothing(site, laggard):
    daemon = serve(site, BIG, pipe_command=COUNTED, max_rank_wait=0.1, **SMALL_BUFFER)

    def rank(number):
        return iter(daemon.reader("ctr", 100, rank=number, world=2, shuffle=True))

    ahead, behind = rank(0), rank(1) if laggard == "stops" else None
    served = numbers(next(behind)) if behind else []
    served += epoch(ahead) + epoch(behind or rank(1))
    assert sorted(served) == list(range(MANY))
    assert site.runs() == 2
    assert laggard == "is late" or until(lambda: "1 ranks have lagged" in site.log())


@pytest.mark.timed
def test_ranks_that_pause_together_stay_together(site):
    daemon = serve(site, BIG, pipe_command=f"{GATE}; {COUNTED}", max_rank_wait=1, **SMALL_BUFFER)
    ranks = [daemon.reader("ctr", 4000, rank=r, world=2, entries=64 if r else 4) for r in (0, 1)]
    site.write("go", "")
    time.sleep(2)  # Rank 1's ring would like to read much further ahead than rank 0's.
    assert (len(in_step(ranks)), site.runs()) == (MANY, 1)


def test_status_keeps_every_readings_retries_and_the_last_failure(site):
    every_other = "echo >> runs; [ ! -e broken ] && (( $(wc -l < runs) % 2 == 0 )) && cat"
    daemon = serve(site, GOOD, pipe_command=every_other, retries=1)
    reader = daemon.reader("ctr")
    assert [len(list(reader)) for _ in range(3)] == [1, 1, 1]
    until(lambda: "3 commands were run again" in site.log())
    assert daemon.status()["passes"][0]["error"] is None
    site.write("broken", "")
    with pytest.raises(slotfeed.DataError):
        list(reader)
    facts = daemon.status()["passes"][0]
    assert facts["retries"] == 4 and "status 1" in facts["error"]


def test_a_reload_that_lowers_the_limit_shrinks_the_buffer(site):
    daemon = serve(site, BIG, files=["part-0"] * 8)
    listed = daemon.load("ctr").id
    site.configure(files=["part-0"] * 8, mode="stream", top={"memory_limit": "12MiB"}).ctl("reload")
    reader = daemon.reader("ctr", 1000)
    time.sleep(0.5)
    assert (reader.pass_id, sum(batch.size for batch in reader)) == (listed, 8 * MANY)


def test_ranks_wait_for_a_slower_one_rather_than_read_again(site):
    daemon = serve(site, BIG, pipe_command=COUNTED, max_rank_wait="1h", **SMALL_BUFFER)
    with ThreadPoolExecutor() as pool:
        early = pool.submit(epoch, daemon.reader("ctr", 100, rank=0, world=2))
        time.sleep(0.3)
        late = epoch(daemon.reader("ctr", 100, rank=1, world=2))
    assert (sorted(early.result() + late), site.runs()) == (list(range(MANY)), 1)


def test_a_retry_in_mid_file_skips_what_was_served(site):
    flaky = f"if [ -e go ]; then cat; else head -c 2500000; {GATE}; exit 1; fi"
    daemon = serve(site, BIG, pipe_command=f"echo >> runs; {flaky}", retries=1)
    batches = iter(daemon.reader("ctr", 1000))
    served = epoch(islice(batches, 50))
    site.write("go", "")
    assert served + epoch(batches) == list(range(MANY))
    assert (site.runs(), daemon.status()["passes"][0]["retries"]) == (2, 1)


@pytest.mark.parametrize("again", ["tac", "head -n 3"])
def test_a_retry_that_gives_other_text_fails(site, again):
    flaky = f"if [ -e go ]; then {again}; else head -n 10; {GATE}; exit 1; fi"
    batches = iter(serve(site, numbered(20), pipe_command=flaky, retries=5).reader("ctr", 5))
    assert numbers(next(batches)) == [0, 1, 2, 3, 4]
    site.write("go", "")
    with pytest.raises(slotfeed.DataError, match="differ from those that were already served"):
        list(batches)


def test_slotfeedctl_checks_dumps_and_times_a_stream(site):
    site.configure(numbered(10) + "oops\n", mode="stream", max_bad_lines=1)
    report = json.loads(site.ctl("check", "ctr", "--json").stdout)
    assert (report["records"], report["rejected"], report["slots"][2]["max"]) == (10, 1, "9")
    assert [batch["size"] for batch in site.dump("--batch-size", 8)] == [8, 2]
    assert "loading: 10 records" in site.ctl("bench", "ctr").stdout
    site.configure(GOOD, mode="stream", pipe_command="cat; exit 4")
    assert "status 4" in site.ctl("check", "ctr", status=1).stderr
