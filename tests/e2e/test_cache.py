"""A cache skips the command and the parser, and never changes a result."""

import os
import resource
import shutil
import subprocess

import pytest
from harness import GATE, GOOD, ROOT, SLOTS, epoch, numbered, until

import slotfeed

COUNTED = "echo >> runs; cat"
LARGE = numbered(90_000)  # Several chunks.


def entries(site, suffix=".blocks"):
    return sorted((site.folder / "cache").glob("*" + suffix))


def outcome(daemon, *files):
    counts = daemon.load("ctr", *files).describe()["cache"]
    return counts["hits"], counts["written"], counts["warnings"]


@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_a_restart_skips_the_command_and_keeps_every_count(site, mode):
    slots = [*SLOTS[:1], SLOTS[1] | {"default": 0}, *SLOTS[2:]]
    site.configure(
        "\nbad\n" + LARGE,
        slots=slots,
        cache="cache",
        pipe_command=COUNTED,
        max_bad_lines=1,
        mode=mode,
    )
    first, second = site.check(), site.check()
    assert (site.runs(), first["cache"]["written"], second["cache"]["hits"]) == (1, 1, 1)
    assert first["slots"][1]["filled"] == 22_500
    for key in "fingerprint", "files", "slots", "lines", "file_bytes_read":
        assert first[key] == second[key]
    site.configure(files="part-0", slots=slots, cache="cache", pipe_command=COUNTED, mode=mode)
    assert "part-0:2: slot 'label'" in site.failure()
    assert site.runs() == 1


def test_a_pass_maps_its_entries_and_outlives_their_removal(site):
    site.configure(LARGE, cache="cache").dump("--batch-size", 90_000, "--start", 89_999)
    daemon = site.start()
    reader = daemon.reader("ctr", 5000)
    assert daemon.status()["memory"]["passes"] == 0
    shutil.rmtree(site.folder / "cache")
    assert epoch(reader) == list(range(90_000))
    reader.close()
    daemon.release("ctr", wait=True)
    with open(f"/proc/{site.process.pid}/maps") as maps:
        assert ".blocks" not in maps.read()


def test_a_changed_file_is_noticed_even_with_its_size_and_time_kept(site):
    daemon = site.serve(cache="cache")
    path = site.folder / "part-0"
    for number in range(4, 8):
        site.write("part-0", numbered(1, 4 * number))
        os.utime(path, (0, 0))
        assert epoch(daemon.reader(daemon.load("ctr", path))) == [4 * number]
    assert (len(entries(site)), outcome(daemon, path)) == (1, (1, 0, 0))


@pytest.mark.parametrize(
    ("change", "is_noticed"),
    [
        ({"pipe_command": COUNTED + " -"}, True),
        ({"slots": [*SLOTS[:3], SLOTS[3] | {"scale": 2}]}, True),
        ({"slots": [*SLOTS[:3], SLOTS[3] | {"used": False}]}, True),
        ({"dialect": "paddle-memory"}, True),
        ({"batch_size": 7, "mode": "stream", "retries": 1}, False),
    ],
    ids=str,
)
def test_a_change_of_keys_is_noticed_if_it_bears_on_the_records(site, change, is_noticed):
    keys = {"files": "part-0", "cache": "cache", "pipe_command": COUNTED}
    site.configure(GOOD, **keys).dump()
    site.configure(**keys | change).dump()
    assert site.runs() == 1 + is_noticed


def test_a_changed_dependency_is_noticed_also_by_a_reload(site):
    site.write("reader.sh", "head -n 2")
    daemon = site.serve(
        numbered(5), cache="cache", pipe_command="bash reader.sh", cache_depends="*.sh"
    )
    assert epoch(daemon.reader("ctr")) == [0, 1]
    site.write("reader.sh", "head -n 3 ")
    daemon.reload()
    assert epoch(daemon.reader("ctr")) == [0, 1, 2]


def test_a_sample_is_the_same_when_its_file_moves_in_the_list(site):
    site.write("a", numbered(50))
    for files in ["a"], ["a", "a"]:
        wanted = site.configure(files=files, sample_rate=0.5).dump()
        assert site.configure(files=files, sample_rate=0.5, cache="cache").dump() == wanted


def test_a_failed_attempt_is_not_cached(site):
    flaky = "if [ -e seen ]; then cat; else touch seen; head -c 2500000; exit 1; fi"
    daemon = site.serve(cache="cache", pipe_command=flaky)
    with pytest.raises(slotfeed.DataError):
        daemon.load("ctr", site.write("a", LARGE))
    assert entries(site, "") == []
    (site.folder / "seen").unlink()
    site.configure(files="a", cache="cache", pipe_command=flaky, retries=1)
    daemon.reload()
    assert outcome(daemon) == (1, 0, 0)
    assert epoch(daemon.reader("ctr", 5000)) == list(range(90_000))


@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_damage_in_the_last_block_is_found_before_the_first_is_served(site, mode):
    site.configure(LARGE, cache="cache", mode=mode).check()
    (entry,) = entries(site)
    damaged = bytearray(entry.read_bytes())
    damaged[-2000] ^= 1
    entry.unlink()
    entry.write_bytes(damaged)
    assert epoch(site.start().reader("ctr", 5000)) == list(range(90_000))
    until(lambda: site.connect().status() and "is damaged, and is rebuilt" in site.log())
    assert site.check()["cache"]["hits"] == 1


def test_a_kill_while_it_writes_changes_no_later_result(site):
    site.serve(LARGE, cache="cache", pipe_command=f"head -c 2500000; {GATE}; cat")
    until(lambda: any(part.stat().st_size for part in entries(site, ".part")))
    site.kill()
    site.write("go", "")
    daemon = site.start()
    assert epoch(daemon.reader("ctr", 5000)) == list(range(90_000))
    assert "was half-written, and is rebuilt" in site.log()
    assert (entries(site, ".part"), outcome(daemon)) == ([], (1, 0, 0))


def test_two_loads_of_one_file_at_once_leave_one_entry(site):
    daemon = site.serve(cache="cache", pipe_command=f"echo >> runs; {GATE}; cat")
    site.write("runs", "")
    loads = [
        daemon.load("ctr", site.write("a", GOOD) if n == 0 else site.folder / "a", wait=False)
        for n in range(2)
    ]
    until(lambda: site.runs() == 2)
    site.write("go", "")
    for each in loads:
        each.wait()
    assert sorted(each.describe()["cache"]["written"] for each in loads) == [0, 1]
    assert (len(entries(site, "")), outcome(daemon, site.folder / "a")) == (1, (1, 0, 0))


def test_a_disk_that_takes_no_more_costs_only_the_cache(site):
    daemon = site.serve(cache="cache")
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
    facts = daemon.load("ctr", site.write("a", LARGE)).describe()
    assert (facts["records"], entries(site, "")) == (90_000, [])
    assert "is not cached" in facts["cache"]["last_warning"]


def test_a_folder_that_cannot_be_made_costs_only_the_cache(site):
    facts = site.configure(GOOD, cache="part-0/cache").check()
    assert (facts["records"], "Not a directory" in facts["cache"]["last_warning"]) == (1, True)


def test_the_limit_evicts_the_least_used_but_never_the_loads_own(site):
    files = [site.write(f"day/{n}", numbered(2000)) for n in range(5)]
    site.configure(files="day/0", cache="cache").check()
    size = entries(site)[0].stat().st_size
    other = site.write("cache/notes.blocks", "not ours")
    daemon = site.serve(top={"threads": 1}, cache="cache", cache_limit=size * 7 // 2)
    assert outcome(daemon, files) == (1, 2, 2)
    assert outcome(daemon, files) == (3, 0, 2)
    for entry in entries(site):
        os.utime(entry, (0, 0))
    assert outcome(daemon, [files[1], files[4]]) == (1, 1, 0)
    assert (len(entries(site)), other.exists(), outcome(daemon, files[1])) == (4, True, (1, 0, 0))


REMOTE = {
    "files": "s3://logs/day-1",
    "cache": "cache",
    "download_command": "echo >> runs; cat remote #",
    "max_bad_lines": 1,
}


def test_a_remote_file_is_cached_only_on_request(site):
    site.write("remote", GOOD)
    for runs, is_asked in (1, False), (2, False), (3, True), (3, True):
        site.configure(**REMOTE, cache_remote=is_asked).dump()
        assert site.runs() == runs


def test_an_entry_of_version_1_still_opens(site):
    subprocess.run(["cp", "-r", ROOT / "tests/fixtures/cache-1", site.folder / "cache"], check=True)
    slots = [SLOTS[0], SLOTS[1] | {"max_length": 9, "default": 0}, *SLOTS[2:]]
    site.configure(**REMOTE, cache_remote=True, slots=slots)
    assert site.columns()["a"] == [[0], [10], [20, 21]]
    facts = site.check()
    assert (facts["slots"][1]["filled"], facts["files"][0]["bad_lines"][0]["line"]) == (1, 4)


def test_an_entry_of_version_2_still_opens(site):
    subprocess.run(["cp", "-r", ROOT / "tests/fixtures/cache-2", site.folder / "cache"], check=True)
    slots = [{"name": "a", "split": "|"}, {"name": "b", "default": 7}]
    site.configure(**REMOTE, cache_remote=True, format="csv", slots=slots)
    assert site.columns() == {"a": [[1, 2**64 - 2], [3, 4]], "b": [[7], [5]]}
    facts = site.check()
    assert (facts["slots"][0]["wrapped"], facts["slots"][1]["filled"]) == (1, 1)
    assert not (site.folder / "runs").exists()
