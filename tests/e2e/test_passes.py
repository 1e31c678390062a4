"""Loads, releases, memory and reloads."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from bench.workloads import resident_bytes
from harness import GATE, GOOD, SANITIZED, SLOTS, epoch, numbered, numbers, until

import slotfeed

GATED = f"{GATE}; cat"


def pass_ids(daemon):
    return sorted(each["id"] for each in daemon.status()["passes"])


def test_a_reader_keeps_its_pass_and_a_replaced_one_goes_with_its_last_reader(site):
    daemon = site.serve(numbered(10))
    old = daemon.reader("ctr")
    following = daemon.load("ctr", site.write("next", numbered(5, 10)), wait=False)
    assert (following.records, epoch(daemon.reader("ctr"))) == (5, list(range(10, 15)))
    assert epoch(old) == list(range(10)) == epoch(site.connect().reader(old.pass_id))
    old.close()
    until(lambda: pass_ids(daemon) == [following.id])
    with pytest.raises(slotfeed.NotFoundError, match="released or replaced"):
        daemon.reader(old.pass_id)


def test_a_handle_holds_a_replaced_pass_until_it_is_dropped(site):
    daemon = site.serve()
    first, second = (daemon.load("ctr", site.write("x", numbered(n))) for n in (1, 2))
    assert epoch(daemon.reader(first)) == [0]
    del first
    until(lambda: pass_ids(daemon) == [second.id])


def test_a_failed_load_leaves_the_previous_pass_serving(site):
    daemon = site.serve(numbered(10))
    failed = daemon.load("ctr", [site.folder / "part-0", site.write("bad", "1\n")], wait=False)
    with pytest.raises(slotfeed.DataError, match="bad:1"):
        daemon.reader(failed)
    assert epoch(daemon.reader("ctr")) == list(range(10))
    assert "bad:1" in daemon.status()["datasets"]["ctr"]["error"]


def test_a_reader_waits_for_the_first_load_while_other_threads_use_the_connection(site):
    daemon = site.serve(numbered(3), pipe_command=GATED)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(lambda: epoch(daemon.reader("ctr")))
        assert daemon.status()["passes"][0]["state"] == "loading"
        site.write("go", "")
        assert waiting.result() == [0, 1, 2]


def test_the_ranks_of_a_job_get_one_pass_though_a_load_lands_between_them(site):
    first, second = site.serve(numbered(4)), site.connect()

    def pass_of(daemon, rank, job="nightly"):
        with daemon.reader("ctr", rank=rank, world=2, job=job) as reader:
            return reader.pass_id

    old = pass_of(first, 0)
    new = first.load("ctr").id
    assert [pass_of(first, 0), pass_of(second, 1, "other")] == [new, new]
    assert [pass_of(second, 1), pass_of(second, 1)] == [old, new]


def test_a_reader_that_fails_to_open_does_not_put_its_rank_out_of_step(site):
    daemon = site.serve(numbered(4))
    with pytest.raises(slotfeed.NotFoundError):
        daemon.reader("ctr", rank=0, world=2, job="j", slots=["typo"])
    new = daemon.load("ctr").id
    assert [daemon.reader("ctr", rank=r, world=2, job="j").pass_id for r in (1, 0)] == [new, new]


def test_an_operator_cancels_a_load_and_that_is_no_reason_to_read_again(site):
    daemon = site.serve(numbered(4), pipe_command="[ ! -e stall ] || sleep 600; cat")
    serving = daemon.reader("ctr").pass_id
    site.write("stall", "")
    loading = daemon.load("ctr", wait=False)
    assert site.ctl("cancel", "ctr").stdout == "cancelled 1 loads\n"
    with pytest.raises(slotfeed.CancelledError):
        loading.wait()
    daemon.reload()
    assert daemon.reader("ctr").pass_id == serving


def test_a_load_that_a_reload_overtakes_says_so(site):
    daemon = site.serve(pipe_command=GATED)
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(site.ctl, "load", "ctr", site.write("x", GOOD), status=1)
        until(lambda: pass_ids(daemon))
        site.configure(max_bad_lines=1).ctl("reload")
        site.write("go", "")
        assert "does not serve" in loading.result().stderr


def test_release_waits_for_readers_and_gives_the_memory_back(site):
    daemon = site.serve()
    path = site.write("big", GOOD * 1_000_000)

    before = resident_bytes(site.process.pid)
    for _ in range(1 if SANITIZED else 5):
        reader = daemon.reader(daemon.load("ctr", path))
        with ThreadPoolExecutor() as pool:
            releasing = pool.submit(daemon.release, "ctr", wait=True)
            until(lambda: daemon.status()["datasets"]["ctr"]["pass"] is None)
            assert next(iter(reader)).size == 32
            assert not releasing.done()
            reader.close()
        memory = daemon.status()["memory"]
        assert (memory["passes"], memory["rings"], memory["recycled"]) == (0, 0, 0)
    assert SANITIZED or resident_bytes(site.process.pid) - before < 8 << 20  # The pass took 24 MB.


def test_a_replaced_pass_is_recycled_within_the_cap(site):
    daemon = site.serve(top={"threads": 1, "recycle_limit": "4MiB"})
    for records, recycled in ((1, os.sysconf("SC_PAGE_SIZE")), (300_000, 0)):
        daemon.load("ctr", site.write("x", GOOD * records)).release()
        until(lambda: not pass_ids(daemon))
        assert daemon.status()["memory"]["recycled"] == recycled


def test_the_memory_limit_gives_an_error_and_spares_what_is_serving(site):
    daemon = site.serve(numbered(10), {"memory_limit": "12MiB"})
    with pytest.raises(slotfeed.LimitError, match="memory_limit"):
        daemon.load("ctr", site.write("big", GOOD * 600_000))
    with pytest.raises(slotfeed.LimitError, match="memory_limit"):
        list(daemon.reader("ctr", 1_000_000, tail="pad"))
    assert epoch(daemon.reader("ctr")) == list(range(10))


def test_sighup_brings_a_new_config_while_open_readers_keep_their_pass(site):
    daemon = site.serve(numbered(100))
    batches = iter(daemon.reader("ctr", 1))
    assert numbers(next(batches)) == [0]
    site.configure("1 77\n", {"threads": 5}, slots=[{"name": "other"}])
    site.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.status()["threads"] == 5)
    assert next(iter(daemon.reader("ctr")))["other"].values.tolist() == [77]
    site.configure(top={"threads": 1, "datasets": {}}).ctl("reload")
    assert "no longer in the config" in site.ctl("status").stdout
    assert epoch(batches) == list(range(1, 100))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nonsense": 1}, "unknown key"),
        ({"files": ["missing"]}, "no file matches"),
        ({"slots": SLOTS[:2]}, "left over"),
        ({"top": {"socket": "other.sock"}}, "socket: changing it needs a restart"),
        ({"top": {"socket_group": 7}}, "socket_group: changing it needs a restart"),
        ({"top": {"metrics": "127.0.0.1:0"}}, "metrics: changing it needs a restart"),
        ({"top": {"memory_limit": 100}}, "memory_limit: 100 B is below"),
    ],
)
def test_a_bad_config_changes_nothing(site, change, message):
    daemon = site.serve(numbered(10))
    serving = daemon.reader("ctr").pass_id
    top = {"threads": 3} | change.get("top", {})
    site.configure(**{"files": ["part-0"], "batch_size": 1} | change | {"top": top})
    assert message in site.ctl("reload", status=1).stderr
    reader, status = daemon.reader("ctr"), daemon.status()
    assert (reader.pass_id, reader.batch_size, status["threads"]) == (serving, 32, 2)
    assert message in status["reloads"]["error"]


def test_a_reload_reads_again_only_what_has_changed(site):
    daemon = site.serve(numbered(10))
    serving = daemon.reader("ctr").pass_id
    site.configure(files=["part-0"], batch_size=4, readers=[7], timeout=9)
    daemon.reload()
    reader = daemon.reader("ctr")
    assert (reader.pass_id, reader.batch_size) == (serving, 4)
    site.write("part-0", numbered(11))
    daemon.reload()
    assert daemon.reader("ctr").records == 11


def test_a_reload_retries_a_failed_load_and_supersedes_a_stuck_reload(site):
    daemon = site.serve(numbered(3), pipe_command="test -e ok && cat")
    with pytest.raises(slotfeed.DataError):
        daemon.reader("ctr")
    site.write("ok", "")
    daemon.reload()
    assert daemon.reader("ctr").records == 3

    site.configure(numbered(4), pipe_command=GATED).process.send_signal(signal.SIGHUP)
    until(lambda: any(each["state"] == "loading" for each in daemon.status()["passes"]))
    site.configure(numbered(5))
    daemon.reload()
    assert daemon.reader("ctr").records == 5
    until(lambda: len(pass_ids(daemon)) == 1)


def test_one_failed_load_undoes_the_whole_reload(site):
    daemon = site.serve(numbered(3))
    files = {"ctr": site.write("new", numbered(9)), "added": site.write("bad", "1\n")}
    datasets = {name: {"slots": SLOTS, "files": str(path)} for name, path in files.items()}
    site.configure(top={"datasets": datasets})
    with pytest.raises(slotfeed.DataError, match=r"changed nothing: dataset 'added'.*bad:1"):
        daemon.reload()
    assert (daemon.reader("ctr").records, list(daemon.status()["datasets"])) == (3, ["ctr"])
    site.write("bad", GOOD)
    daemon.reload()
    assert [daemon.reader(name).records for name in files] == [9, 1]


def test_a_reload_may_raise_the_limit_for_its_own_loads(site):
    daemon = site.serve(GOOD, {"memory_limit": "6MiB"})
    site.configure(GOOD * 400_000, {"memory_limit": "64MiB"})
    daemon.reload()
    assert daemon.reader("ctr").records == 400_000


def hang_up(site, daemon):
    """Sends SIGHUP, and returns once the daemon has read the config that it pipes in."""
    text, pipe = site.config.read_text(), site.folder / "pipe"
    os.mkfifo(pipe)
    saved = site.config.replace(site.folder / "saved")
    pipe.replace(site.config)
    site.process.send_signal(signal.SIGHUP)
    with site.config.open("w") as file:
        saved.replace(site.config)
        file.write(text)
    assert daemon.status()["reloads"]["under_way"]


def test_identical_reloads_join_the_load_that_is_under_way(site):
    daemon = site.serve(numbered(3))
    daemon.find("ctr").wait()
    site.configure(numbered(4), pipe_command=f"echo >> runs; {GATED}")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(site.connect().reload)
        until(lambda: (site.folder / "runs").exists())
        for _ in range(5):
            hang_up(site, daemon)
        last = pool.submit(site.connect().reload)
        site.write("go", "")
        first.result(), last.result()
    assert (daemon.reader("ctr").records, site.runs(), daemon.find("ctr").id) == (4, 1, 2)


@pytest.mark.parametrize("files_change", [False, True])
def test_new_data_lands_under_a_storm_of_sighups(site, files_change):
    site.write("data/first", GOOD)
    daemon = site.serve(files=["data/*"])
    daemon.find("ctr").wait()
    site.write("data/second", GOOD)
    slow = "[[ $SLOTFEED_FILE != */first ]] || sleep .3; cat"
    site.configure(files=["data/*"], pipe_command=slow)
    added = []

    def has_landed():
        if files_change:
            added.append(site.write("draft", GOOD).replace(site.folder / f"data/{len(added)}"))
        site.process.send_signal(signal.SIGHUP)
        return daemon.reader("ctr").records > 1

    until(has_landed)
    daemon.reload()
    assert daemon.reader("ctr").records == 2 + len(added)


def test_a_reload_restarts_only_the_loads_that_it_changes(site):
    daemon = site.serve(numbered(3))
    kept = {"slots": SLOTS, "files": "part-0", "pipe_command": f"echo >> runs; {GATED}"}
    stuck = kept | {"pipe_command": "[ -e mended ] || { touch mended; sleep 600; }; cat"}
    site.configure(top={"datasets": {"kept": kept, "ctr": stuck}})
    site.process.send_signal(signal.SIGHUP)
    until(lambda: (site.folder / "runs").exists() and (site.folder / "mended").exists())
    site.configure(top={"datasets": {"kept": kept, "ctr": stuck | {"timeout": 500}}})
    hang_up(site, daemon)
    site.write("go", "")
    until(lambda: not daemon.status()["reloads"]["under_way"])
    assert (daemon.reader("kept").records, site.runs()) == (3, 1)
