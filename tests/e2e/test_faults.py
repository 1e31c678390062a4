"""Fails the first allocation, mapping or spawn of a task, then the second, and so on.

Descriptors, mappings and the memory account are checked each time. The heap is checked when the
daemon exits, by the sanitized build.
"""

import gzip
import itertools
import mmap
import re
import shutil
import struct
import subprocess

import pytest
from event_model import datasets_for, random_log
from graph_model import configure
from harness import GOOD, PROGRAMS, ROOT, SLOTS, epoch, logkey, numbered, until

import slotfeed

RECORDS = list(range(40))
CALLS = [
    *re.findall(r"(?m)^FAULTY\(.*?, (\w+)", (ROOT / "tests/faults/faults.c").read_text()),
    "asprintf",
]
# Without memory, a fast parser leaves its lines to the plain one, and a save makes no copy.
WITH_FALLBACK = {"lib/format/multislot/fast.c", "lib/format/csv/csv.c", "lib/table/snapshot.c"}
# A window that could not be read ahead is read when it is needed, and a file is parsed again.
WITH_FALLBACK |= {"lib/disk/window.c", "lib/disk/window_cache.c", "lib/cache/cache.c"}
SPARE_THREAD = {"lib/runtime/workers.c"}  # Without one, tasks only wait longer.
# The last step of reading a window, which is a tail call and so leaves no frame of window.c.
WINDOW_INDEX = {"lib/block/blocks.c", "lib/runtime/phases.c", "lib/runtime/sigbus.c", *SPARE_THREAD}


class Switchboard:
    """The other side of tests/faults/faults.c."""

    def __init__(self, site):
        path = site.write("faults", bytes(256))
        site.environment["SLOTFEED_FAULTS"] = str(path)
        with path.open("r+b") as file:
            self._shared = mmap.mmap(file.fileno(), 0)

    def each_turn(self, task):
        """Yields the name of the call that failed, if one did, and what became of the task."""
        for on_worker, name in itertools.product((False, True), CALLS):
            for turn in itertools.count(1):
                self._shared[8:] = struct.pack("q48s192x", on_worker, name.encode())
                self._shared[:8] = struct.pack("q", turn)
                try:
                    outcome = task()
                except slotfeed.Error as error:
                    outcome = error.with_traceback(None)
                failed = struct.unpack_from("q", self._shared)[0] <= 0
                self._shared[:8] = bytes(8)
                yield name * failed, outcome
                if not failed:
                    break

    def callers(self):
        """The source files on the stack of the call that failed last."""
        offsets = [hex(each) for each in struct.unpack_from("24Q", self._shared, 64) if each]
        command = ["addr2line", "--inlines", "--exe", PROGRAMS / "tests/faulty-slotfeedd"]
        printed = subprocess.check_output([*command, *offsets], text=True)
        return set(re.findall(r"((?:lib|daemon)/[\w/]+\.c):", printed))


@pytest.fixture
def board(site):
    site.write("data/a", numbered(10))
    site.write("data/b.gz", gzip.compress(numbered(10, 10).encode()))
    site.write("c.zst", subprocess.check_output("zstd", input=numbered(10, 20).encode()))
    site.write("remote", numbered(10, 30))
    return Switchboard(site)


SOURCES = {"files": ["data", "c.z*", "s3://b/k"], "download_command": "cat remote #"}


def fail_in_turn(site, board, task, undo=lambda daemon, error: None):
    """Returns the calls that were failed. Each failure must be an error, and leave nothing."""
    watcher = site.connect()

    def holdings():
        status = watcher.status()
        memory = [status["memory"][key] for key in ("passes", "rings", "streams", "tables")]
        return site.holdings(), memory, len(status["passes"]), len(status["readers"])

    def attempt():
        with slotfeed.connect(site.socket) as daemon:
            return task(daemon)

    until(lambda: all(each["state"] == "ready" for each in watcher.status()["passes"]))
    before, calls = holdings(), set()
    for failed, outcome in board.each_turn(attempt):
        if failed and not isinstance(outcome, slotfeed.Error):
            callers = board.callers()
            assert callers & WITH_FALLBACK or callers in (SPARE_THREAD, WINDOW_INDEX), (
                failed,
                callers,
            )
        else:
            assert isinstance(outcome, slotfeed.Error) == bool(failed), outcome
        undo(watcher, outcome)
        until(lambda: holdings() == before)
        calls.add(failed)
    return calls


def start(site, **keys):
    site.program = "tests/faulty-slotfeedd"
    return site.serve(top={"threads": 1, "recycle_limit": 0}, **keys)


@pytest.mark.parametrize("command", ["", "cat"])
def test_in_a_load(site, board, command):
    daemon = start(site, pipe_command=command, download_command=SOURCES["download_command"])
    files = [site.folder / "data", site.folder / "c.z*", "s3://b/k"]
    calls = fail_in_turn(
        site, board, lambda each: each.load("ctr", files), lambda d, _: d.release("ctr")
    )
    assert {"malloc", "realloc", "mmap", "posix_spawnp", "scandir", "ZSTD_createDCtx"} <= calls
    assert epoch(daemon.reader(daemon.load("ctr", files))) == RECORDS


@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_in_an_attach_and_an_epoch(site, board, mode):
    start(site, mode=mode, shuffle_window=8, **SOURCES)

    def read(daemon):
        assert sorted(epoch(daemon.reader("ctr", 16, shuffle=True, job="j", index=True))) == RECORDS

    assert {"calloc", "memfd_create", "mmap", "socketpair"} <= fail_in_turn(site, board, read)


@pytest.mark.parametrize("dataset", ["shuffled", "mixed"])
def test_in_an_epoch_of_shuffled_files_and_of_a_mixture_from_disk(site, board, dataset):
    base = {"slots": SLOTS, "files": "data", "shuffle_window": 8}
    datasets = {
        "shuffled": {**base, "mode": "stream", "shuffle_files": True},
        "disk": {**base, "mode": "disk", "cache": "cache"},
        "mixed": {"mix": {"disk": 1}},
    }
    site.program = "tests/faulty-slotfeedd"
    site.configure(top={"threads": 1, "recycle_limit": 0, "datasets": datasets}).start()

    def read(daemon):
        reader = daemon.reader(dataset, 16, shuffle=True, index=dataset == "mixed")
        assert sorted(epoch(reader)) == RECORDS[:20]

    assert "aligned_alloc" in fail_in_turn(site, board, read)


def test_in_a_load_on_disk(site, board):
    keys = {"splits": {"valid": {"last": 1, "by": "label"}}, "mode": "disk", "cache": "cache"}
    daemon = start(site, **keys)

    def undo(daemon, outcome):
        daemon.release("ctr")
        shutil.rmtree(site.folder / "cache", ignore_errors=True)

    daemon.load("ctr", site.folder / "data/a").release(wait=True)  # The disk's threads stay.
    fail_in_turn(site, board, lambda each: each.load("ctr", site.folder / "data/a"), undo)
    assert epoch(daemon.reader(daemon.load("ctr", site.folder / "data/a"), split="valid")) == [8, 9]


def test_in_a_description(site, board):
    start(site, **SOURCES)

    def describe(daemon):
        found = daemon.find("ctr")
        assert [each["records"] for each in found.describe()["files"]] == [10] * 4
        return found

    assert {"malloc", "ZSTD_createDCtx"} <= fail_in_turn(site, board, describe)


def test_in_merging_grouping_and_shuffling_slots(site, board):
    start(
        site,
        prefix=["logkey"],
        dialect="paddle-memory",
        merge_by_ins_id={"size": 1},
        page_views=True,
    )
    path = site.write("keyed", "".join(f"1 {logkey(n // 2, rank=n)} {GOOD}" for n in range(6)))

    def read(daemon):
        loaded = daemon.load("ctr", path)
        assert [b.size for b in daemon.reader(loaded, phase="join", shuffle_slots="a")] == [6]
        return loaded

    assert "aligned_alloc" in fail_in_turn(site, board, read, lambda d, _: d.release("ctr"))


def test_in_fits_joins_histories_and_negatives(site, board):
    keys = {
        "splits": {"valid": {"last": 1, "by": "user"}, "train": {}},
        "histories": {"past": {"by": "user", "order": "time", "of": ["item"], "last": 3}},
        "groups": {"by": "request", "once": ["past"]},
    }
    datasets = datasets_for(site, random_log(0, 40, users=3), vocabularies=True, **keys)
    site.program = "tests/faulty-slotfeedd"
    daemon = site.configure(top={"threads": 1, "recycle_limit": 0, "datasets": datasets}).start()
    negatives = {"slot": "item", "exclude_by": "user"}
    options = {"slots": ["past.item", "negative.item.brand"], "pad": {"past.item": 2}}

    def read(daemon):
        assert [
            b.size for b in daemon.reader("ctr", grouped=True, negatives=negatives, **options)
        ] == [40]

    assert "mmap" in fail_in_turn(site, board, read)
    daemon.release("ctr")
    calls = fail_in_turn(site, board, lambda d: d.fit("ctr"), lambda d, _: d.release("ctr"))
    assert {"calloc", "mmap"} <= calls


@pytest.mark.parametrize("format_name", ["csv", "name:value"])
def test_in_a_format_with_a_mapping(site, board, format_name):
    slots = [{"name": "a", "split": "|", "default": 0}, {"name": "b", "buckets": [1]}]
    start(site, format=format_name, slots=slots, max_bad_lines=1)
    path = site.write(
        "raw",
        "b,a\n\"1\",1||-2\n2,['\\x31']\nx,\n" if format_name == "csv" else "a:1|2 a: b:1\nb:2\nx\n",
    )
    assert "calloc" in fail_in_turn(
        site, board, lambda each: each.load("ctr", path), lambda d, _: d.release("ctr")
    )


@pytest.mark.parametrize("is_cached", [False, True])
def test_in_a_cache_a_failure_at_most_costs_the_entry(site, board, is_cached):
    daemon = start(site, cache="cache")
    data, survived = site.folder / "data", set()

    def load():
        with slotfeed.connect(site.socket) as each:
            return each.load("ctr", data).id

    def reset():
        assert epoch(daemon.reader(daemon.load("ctr", data))) == RECORDS[:20]
        daemon.release("ctr", wait=True)
        if not is_cached:
            shutil.rmtree(site.folder / "cache")

    reset()
    before = site.holdings()
    for failed, outcome in board.each_turn(load):
        in_cache = failed and any(re.search("cache|entry|shelf", each) for each in board.callers())
        if isinstance(outcome, slotfeed.Error):
            assert failed and not in_cache, (failed, outcome, board.callers())
        else:
            assert epoch(daemon.reader(outcome)) == RECORDS[:20]
            survived |= {failed} if in_cache else set()
        reset()
        until(lambda: site.holdings() == before)
    assert {"malloc", "mmap" if is_cached else "reallocarray"} <= survived


def test_in_a_reload(site, board):
    daemon = start(site, files=["data/a"])
    old = site.config.read_text()
    changed = {"slots": SLOTS, "readers": ["root", 7], "roots": "data", **SOURCES}
    datasets = {"ctr": changed, "added": {"like": "ctr", "files": "remote"}}
    new = site.configure(
        top={"threads": 2, "recycle_limit": 0, "datasets": datasets}
    ).config.read_text()

    def all_or_nothing(watcher, error):
        until(lambda: not watcher.status()["reloads"]["under_way"])
        applied = "added" in watcher.status()["datasets"]
        assert watcher.reader("ctr").records == (40 if applied else 10)
        if applied:  # Nothing failed, or only the answer.
            assert "changed nothing" not in str(error)
            site.config.write_text(old)
            watcher.reload()
            site.config.write_text(new)

    calls = fail_in_turn(site, board, slotfeed.Daemon.reload, all_or_nothing)
    assert {"pthread_create", "asprintf", "strdup"} <= calls
    daemon.reload()
    assert epoch(daemon.reader("ctr")) == RECORDS


def test_in_the_client(site, board):
    site.serve(numbered(2))
    wanted = site.ctl("dump", "ctr").stdout
    command = [PROGRAMS / "tests/faulty-slotfeedctl", "--socket", site.socket, "dump", "ctr"]
    options = {"env": site.environment, "capture_output": True, "text": True, "timeout": 60}
    calls = set()
    for failed, done in board.each_turn(lambda: subprocess.run(command, **options)):
        if failed == "malloc" and (done.returncode, done.stdout) == (0, wanted):
            continue  # Jansson's parser ignores a buffer that cannot grow.
        assert (done.returncode, done.stderr.count("\n")) == (bool(failed),) * 2, (
            failed,
            done.stderr,
        )
        assert wanted.startswith(done.stdout)
        calls.add(failed)
    assert {"malloc", "mmap", "aligned_alloc"} <= calls


def test_in_keys_and_tables(site, board):
    site.program = "tests/faulty-slotfeedd"
    tables = {"t": {"width": 1, "learning_rate": 1, "shards": 2, "file": "t.rows"}}
    top = {"threads": 1, "recycle_limit": 0, "tables": tables}
    watcher = site.serve(numbered(3), top, keys={"shards": 2})
    watcher.find("ctr").keys()

    def train(daemon):
        table, loaded = daemon.table("t"), daemon.load("ctr")
        table.clear()
        for keys in "rows", "unique":
            assert epoch(daemon.reader(loaded, keys=keys)) == [0, 1, 2]
        with daemon.begin_pass(loaded, "t") as working:
            working.rows += 1
        table.push([1, 99], [[1], [1]])
        for arguments in (), (site.folder / "stream", "paddle"):
            table.save(*arguments)
            table.load(*arguments)
        assert table.get([0, 1, 99]).tolist() == [[1], [0], [-1]]
        return loaded  # Dropping it would be one more request, whose failure no one hears of.

    def reset(daemon, outcome=None):
        until(lambda: not daemon.status()["tables"][0]["open_pass"])
        daemon.table("t").clear()
        daemon.release("ctr", wait=True)

    reset(watcher)
    watcher.close()
    assert {"malloc", "mmap", "memfd_create"} <= fail_in_turn(site, board, train, reset)


def test_in_a_graph(site, board):
    site.program = "tests/faulty-slotfeedd"
    top, dataset = {"threads": 1, "recycle_limit": 0}, {"keys": {"shards": 1}}
    keys = {"samples": [1], "return_weight": True, "walk_len": 3, "dataset": dataset}
    daemon = configure(site, {"u2i*": "1 7 2\n2 7\n"}, top, "u 1 a:5", **keys).start()
    daemon.release("ctr", wait=True)

    def read(each):
        loaded = each.load("ctr")
        (chunk,) = each.chunks(loaded)
        assert [b["a"].values.tolist() for b in each.reader(chunk, keys="rows")] == [[5]]
        return loaded, chunk

    calls = fail_in_turn(site, board, read, lambda each, _: each.release("ctr", wait=True))
    assert {"malloc", "calloc", "mmap"} <= calls
