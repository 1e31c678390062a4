"""What keeps trained rows: which files a save may replace, and tables that save themselves."""

import contextlib
import os
import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import ROOT, Site, until

import slotfeed

TRAINED = ROOT / "tests/fixtures/table-1.rows"  # Three rows, a push and a commit.
FOREIGN = "neither loaded nor wrote"


def configure(site, top=None, **keys):
    tables = {"t": {"width": 2, "state_width": 1, "file": "t.rows"} | keys}
    return site.configure(
        "2 7 8\n", {"tables": tables} | (top or {}), slots=[{"name": "a"}], table="t"
    )


def serve(site, top=None, **keys):
    table = configure(site, top, **keys).start().table("t")
    table.describe()
    return table


def put_trained(site, name="t.rows"):
    return site.write(name, TRAINED.read_bytes())


def train(site):
    with site.connect().begin_pass("ctr") as working:
        working.rows += 1


def limit_files(site, size):
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    library = tmp_path_factory.mktemp("gates") / "gates.so"
    source = ROOT / "tests/faults/gates.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


def with_gates(site, gates):
    site.environment |= {"LD_PRELOAD": str(gates), "SLOTFEED_GATES": str(site.folder)}
    site.environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    return site


@contextlib.contextmanager
def held_at(site, call, task):
    """Runs `task` until the daemon comes to that call, and lets it go on after the block. Yields
    its future, and threads for other tasks."""
    with ThreadPoolExecutor() as threads:
        gate = site.write(call, "")
        try:
            future = threads.submit(task)
            until((site.folder / f"{call}.reached").exists)
            yield future, threads
        finally:
            gate.unlink()


def promptly(threads, task):
    return threads.submit(task).result(timeout=30)


@pytest.fixture
def other(site):
    """A second daemon's."""
    made = Site(site.folder / "other")
    made.folder.mkdir()
    yield made
    made.stop()


# ---- Files that are not the table's ----


@pytest.mark.parametrize("format_name", ["own", "slotfeed", "paddle"])
def test_a_file_that_appeared_later_is_not_replaced(site, format_name):
    table = serve(site)
    until(lambda: "t.rows does not exist" in site.log())
    path = put_trained(site, "t.rows" if format_name == "own" else "elsewhere")
    arguments = () if format_name == "own" else (path, format_name)
    with pytest.raises(slotfeed.DeniedError, match=FOREIGN):
        table.save(*arguments)
    assert path.read_bytes() == TRAINED.read_bytes()
    assert not list(site.folder.glob("*.part"))
    table.load(path)
    table.save(*arguments)
    table.save(*arguments)
    table.save()


@pytest.mark.parametrize("format_name", ["slotfeed", "paddle"])
def test_a_path_that_is_named_is_replaced_by_rows_unless_it_is_the_tables_file(site, format_name):
    table = serve(site)
    table.set([1], [[4, 4]])
    path = put_trained(site, "earlier-run")
    table.save(path, format_name)
    assert path.read_bytes() != TRAINED.read_bytes()
    with pytest.raises(slotfeed.DeniedError, match=FOREIGN):
        table.save(put_trained(site))
    site.stop(status=1)


def test_clearing_a_table_whose_file_did_not_load_gives_no_right_to_the_file(site):
    path = put_trained(site)
    table = configure(site, width=5).start().table("t")
    table.clear()
    with pytest.raises(slotfeed.DeniedError, match=FOREIGN):
        table.save()
    assert path.rename(site.folder / "kept").read_bytes() == TRAINED.read_bytes()
    table.save()


def test_a_file_stays_the_tables_when_it_is_copied_back_and_an_empty_one_is_anyones(site):
    path = put_trained(site)
    table = serve(site)
    os.replace(shutil.copy(path, site.folder / "copy"), path)
    table.save()
    table.save(site.write("empty", ""))
    assert (site.folder / "empty").read_bytes() == path.read_bytes()


def test_an_export_does_not_take_the_place_of_the_tables_file(site):
    path = put_trained(site)
    with pytest.raises(slotfeed.InvalidError, match="name another file"):
        serve(site).save(path, "paddle")


def test_another_daemons_save_is_not_replaced(site, other):
    path = put_trained(site)
    ours, theirs = serve(site), serve(other, file=str(path))
    theirs.set([1], [[4, 4]])
    theirs.save()
    newer = path.read_bytes()
    with pytest.raises(slotfeed.DeniedError, match=FOREIGN):
        ours.save()
    assert path.read_bytes() == newer


def test_a_file_that_appears_during_the_save_is_not_replaced(site, gates):
    table = serve(with_gates(site, gates))
    with held_at(site, "fsync", table.save) as (saving, _):
        path = put_trained(site)
    assert FOREIGN in str(saving.exception())
    assert path.read_bytes() == TRAINED.read_bytes()


def test_a_save_that_opened_the_part_before_another_published_it_leaves_it(site, other, gates):
    path = site.folder / "t.rows"
    first, second = serve(site), serve(with_gates(other, gates), file=str(path))
    first.set([1], [[4, 4]])
    with held_at(other, "flock", second.save) as (saving, _):
        first.save()
        good = path.read_bytes()
    assert "another save" in str(saving.exception())
    assert path.read_bytes() == good


@pytest.mark.parametrize("exists", [False, True])
def test_a_save_goes_through_a_link(site, exists):
    target = put_trained(site, "volume/rows")
    if not exists:
        target.unlink()
    (site.folder / "t.rows").symlink_to("volume/rows")
    table = serve(site)
    table.set([1], [[4, 4]])
    table.save()
    assert (site.folder / "t.rows").is_symlink()
    table.set([2], [[4, 4]])
    table.save(target)
    assert not table.describe()["unsaved"]
    table.load()
    assert len(table) == 2 + 3 * exists


# ---- Reloads ----


def test_a_reload_that_corrects_the_file_loads_it(site):
    path = put_trained(site)
    table = serve(site, file="mistyped")
    configure(site).connect().reload()
    assert len(table) == 3
    table.save()
    assert path.read_bytes() == TRAINED.read_bytes()


def test_such_a_reload_is_refused_until_the_tables_own_rows_are_saved(site):
    put_trained(site)
    table = serve(site, file="mistyped")
    table.set([1], [[4, 4]])
    with pytest.raises(slotfeed.InvalidError, match=r"tables\.t\.file: .* save or clear"):
        configure(site).connect().reload()
    assert len(table) == 1
    table.save()
    site.connect().reload()
    assert len(table) == 3


def test_a_reload_to_a_new_file_keeps_the_rows_as_unsaved(site):
    put_trained(site)
    table = serve(site)
    configure(site, file="new", save_on="stop").connect().reload()
    assert (len(table), table.describe()["unsaved"]) == (3, True)
    site.stop()
    assert (site.folder / "new").read_bytes() == TRAINED.read_bytes()


# ---- Stops and commits ----


def test_a_stop_that_drops_changes_fails_and_the_next_start_says_what_it_has(site):
    put_trained(site)
    serve(site)
    train(site)
    site.stop(status=1)
    assert "were not saved" in site.log()
    site.write("log", "")
    serve(site)
    until(lambda: "3 rows" in site.log() and "commit 1 (dataset 'ctr'" in site.log())


def test_a_table_saves_on_stop(site):
    serve(site, save_on=["stop"]).set([1], [[4, 5]])
    site.stop()
    assert serve(site).get([1]).tolist() == [[4, 5]]


def test_a_private_daemon_has_saved_by_the_time_that_it_is_closed(site):
    configure(site, save_on=["stop"])
    with slotfeed.start(site.config) as daemon:
        daemon.table("t").set([1], [[4, 5]])
    assert serve(site).get([1]).tolist() == [[4, 5]]


def test_a_stop_neither_saves_over_a_foreign_file_nor_hides_that(site):
    serve(site, save_on=["stop"]).set([1], [[4, 5]])
    path = put_trained(site)
    site.stop(status=1)
    assert FOREIGN in site.log()
    assert path.read_bytes() == TRAINED.read_bytes()


def test_a_pass_that_has_ended_survives_a_kill(site):
    serve(site, save_on=["commit"])
    train(site)
    train(site)
    site.kill()
    table = serve(site)
    assert table.describe()["last_commit"]["number"] == 2
    assert table.get([7]).tolist() == [[2, 2]]


def test_every_committer_waits_for_the_save(site, gates):
    table = serve(with_gates(site, gates), save_on=["commit"])
    sets = [site.connect().begin_pass("ctr", rank=rank, world=2, split=True) for rank in (0, 1)]
    with held_at(site, "fsync", lambda: list(ThreadPoolExecutor().map(end, sets))) as (ending, _):
        facts = table.describe()
        assert (facts["last_commit"]["number"], facts["unsaved"]) == (1, True)
        assert not any(each.has_ended for each in sets)
    ending.result()
    assert not table.describe()["unsaved"]


def end(working_set):
    working_set.end()


def test_a_full_disk_fails_the_end_the_status_and_the_stop_and_leaves_the_file(site):
    path = put_trained(site)
    table = serve(site, save_on=["stop", "commit"])
    table.index(np.arange(100_000), grow=True)
    limit_files(site, 1_000_000)
    with pytest.raises(slotfeed.Error, match="written back, but not saved: cannot write"):
        train(site)
    assert "cannot write" in table.describe()["save_error"]
    assert "could not save itself" in site.ctl("status").stdout
    site.stop(status=1)
    assert "could not save itself" in site.log()
    assert path.read_bytes() == TRAINED.read_bytes()


def test_a_later_save_makes_up_for_a_failed_one(site):
    table = serve(site, file="volume/t.rows", save_on=["commit"])
    with pytest.raises(slotfeed.Error, match="not saved"):
        train(site)
    (site.folder / "volume").mkdir()
    train(site)
    assert table.describe()["save_error"] is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"save_on": ["exit"]}, "not one of: stop, commit"), ({"save_on": "stop"}, 'a "file"')],
)
def test_a_wrong_save_on_says_why(site, keys, message):
    site.configure("", {"tables": {"t": {"width": 1} | keys}})
    assert message in site.failure()


# ---- While a save is under way ----


@pytest.mark.parametrize("call", ["flock", "fsync"])
def test_one_thread_serves_batches_lookups_and_writes_while_the_disk_stalls(site, gates, call):
    table = serve(with_gates(site, gates), {"threads": 1})
    table.set([1], [[1, 1]])
    trainer = site.connect()

    def work():
        assert [batch.size for batch in trainer.reader("ctr", keys="rows")] == [1]
        trainer.table("t").set([1, 2], [[5, 5], [6, 6]])
        return trainer.table("t").get([1]).tolist()

    with held_at(site, call, table.save) as (saving, threads):
        assert promptly(threads, work) == [[5, 5]]
    saving.result()
    assert table.describe()["unsaved"]
    table.load()
    assert (len(table), table.get([1]).tolist()) == (1, [[1, 1]])


def test_with_no_memory_for_a_copy_only_writers_wait(site, gates):
    table = serve(with_gates(site, gates), {"memory_limit": "32MiB"}, width=999)
    table.index(np.arange(5000), grow=True)
    writer, reader = site.connect().table("t"), site.connect().table("t")
    with held_at(site, "flock", table.save) as (saving, threads):
        writing = threads.submit(writer.set, [1], np.ones((1, 999)))
        for key in range(5000, 5050):
            assert not promptly(threads, lambda key=key: reader.get([1, key])).any()
        assert not writing.done()
    saving.result(), writing.result()
    site.stop(status=1)
    table = serve(site, width=999)
    assert (len(table), table.get([1]).any()) == (5000, False)


# ---- Files that change while they are read ----


def test_a_stream_that_is_rewritten_during_the_import_is_refused(site, gates):
    table = serve(with_gates(site, gates))
    path = site.folder / "stream"
    table.set([1], [[1, 1]])
    table.save(path, "paddle")
    table.save()
    with held_at(site, "fread", lambda: table.load(path, "paddle")) as (loading, _):
        path.write_bytes(path.read_bytes()[:-4] + bytes(4))
    assert "changed while" in str(loading.exception())
    assert table.get([1]).tolist() == [[1, 1]]


def test_a_rewritten_source_gives_no_more_rows_until_a_reload(site):
    site.write("dense", np.zeros(6, np.float32).tobytes())
    table = serve(site, source="dense", save_on="stop")
    table.get([0])
    site.write("dense", np.ones(6, np.float32).tobytes())
    for call in lambda: table.get([1]), lambda: table.add([2], [[1, 1]]):
        with pytest.raises(slotfeed.DataError, match=r"source .*dense.* has changed.*reload"):
            call()
    assert len(table) == 1
    site.connect().reload()
    assert table.get([1]).tolist() == [[1, 1]]
