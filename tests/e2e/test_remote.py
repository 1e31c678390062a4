"""Downloads, stalls and retries. The remote stores are scripts that read the test's folder."""

import gzip
import subprocess
import time

import pytest
from harness import GATE, GOOD, SLOTS, epoch, numbered, until

import slotfeed

STORE = 'cat "store/${SLOTFEED_FILE##*/}"'
MANY = 100_000
BIG = numbered(MANY)


def script(site, name, text):
    site.write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)


def test_hadoop_reads_hdfs_and_afs_unless_told_otherwise(site):
    script(site, "home/bin/hadoop", '[ "$1 $2" = "fs -cat" ] && cat "store/${3##*/}"')
    site.environment["HADOOP_HOME"] = str(site.folder / "home")
    for number, name in enumerate(["store/a b", "local", "store/$(c)"]):
        site.write(name, numbered(2, 2 * number))
    daemon = site.serve(files=["hdfs://nn:9000/a b", "local", "afs:/x/$(c)"])
    assert epoch(daemon.reader("ctr")) == list(range(6))


def test_a_download_command_gets_the_path_as_one_argument(site):
    script(site, "fetch", f'[ $# = 2 ] && printf %s "$2" > seen && echo {GOOD}')
    path = "s3://bucket/it's $(touch hacked); *"
    site.configure(files=[path], download_command="./fetch -q").dump()
    assert (site.folder / "seen").read_text() == path
    assert not (site.folder / "hacked").exists()


@pytest.mark.parametrize("mode", ["memory", "stream"])
@pytest.mark.parametrize("command", ["", "cat"])
@pytest.mark.parametrize("suffix", ["", ".gz", ".zst"])
def test_a_download_is_decompressed_and_piped(site, suffix, command, mode):
    compress = {".gz": gzip.compress, ".zst": lambda b: subprocess.check_output("zstd", input=b)}
    halves = numbered(20_000).encode(), numbered(20_000, 20_000).encode()
    site.write(f"store/part{suffix}", b"".join(map(compress.get(suffix, bytes), halves)))
    in_drips = f"{STORE} | {{ for n in 1 4 9000; do dd bs=1 count=$n; sleep .02; done; cat; }}"
    keys = {"download_command": in_drips, "pipe_command": command, "mode": mode}
    daemon = site.serve(files=[f"s3://b/part{suffix}"], **keys)
    assert epoch(daemon.reader("ctr", 4096)) == list(range(40_000))


@pytest.mark.parametrize("command", ["", "cat"])
def test_a_failed_download_fails_the_load_though_its_text_parses(site, command):
    site.write("store/part", GOOD)
    download = f"{STORE}; echo 403 >&2; exit 7"
    site.configure(files=["gs://b/part"], download_command=download, pipe_command=command)
    assert "gs://b/part: the download_command exited with status 7" in site.failure()
    assert "403" in site.failure()


def test_a_command_may_stop_reading_a_download(site):
    site.write("store/part", numbered(9))
    download = f"{STORE}; sleep 600"
    site.configure(files=["s3://b/part"], download_command=download, pipe_command="head -n 3")
    assert site.dump()[0]["size"] == 3


@pytest.mark.parametrize(
    "first_time",
    ["head -n 1; exit 1", "tac | head -c 2500000; kill -9 $$", "yes oops | head -n 500000; exit 1"],
)
def test_a_retry_neither_repeats_nor_loses_a_record(site, first_time):
    flaky = f"echo >> runs; if [ -e seen ]; then cat; else touch seen; {first_time}; fi"
    daemon = site.serve(BIG, pipe_command=flaky, retries=3)
    assert epoch(daemon.reader("ctr", 4096)) == list(range(MANY))
    facts = daemon.status()["passes"][0]
    assert (site.runs(), facts["retries"], facts["lines"], facts["rejected"]) == (2, 1, MANY, 0)
    assert "1 commands were run again" in site.log()


def test_retries_back_off_and_run_out(site):
    started = time.monotonic()
    message = site.configure(GOOD, pipe_command="echo >> runs; exit 9", retries=3).failure()
    assert "after 3 retries: the pipe_command exited with status 9" in message
    assert site.runs() == 4 and time.monotonic() - started >= 0.1 + 0.2 + 0.4


def test_a_bad_line_is_not_retried(site):
    assert (
        "part-0:1" in site.configure("x\n", pipe_command="echo >> runs; cat", retries=3).failure()
    )
    assert site.runs() == 1


def test_a_stalled_command_times_out_and_is_retried(site):
    site.configure(GOOD, pipe_command="cat; while sleep .05; do echo . >&2; done", timeout="200ms")
    assert "no output for its timeout of 0.2 s" in site.failure()
    once = "[ -e seen ] || { touch seen; sleep 600; }; cat"
    assert site.configure(GOOD, pipe_command=once, timeout=1, retries=9).dump()[0]["size"] == 1


@pytest.mark.timed
def test_a_slow_command_is_not_stalled(site):
    slow = 'while read -r line; do echo "$line"; sleep .05; done'
    assert site.configure(numbered(60), pipe_command=slow, timeout=2).dump()[1]["size"] == 28


def test_the_cap_on_commands_holds_across_loads_and_a_waiting_load_can_be_cancelled(site):
    dataset = {"slots": SLOTS, "pipe_command": f"echo + >> marks; {GATE}; cat; echo - >> marks"}
    daemon = site.serve(top={"max_commands": 1, "datasets": {"a": dataset}})
    files = [site.write("part", GOOD)] * 3
    loads = [daemon.load("a", files, wait=False) for _ in range(2)]
    until((site.folder / "marks").exists)
    waiting = daemon.load("a", files, wait=False)
    until(lambda: waiting.describe()["slowest"] == "command")
    waiting.cancel()
    with pytest.raises(slotfeed.CancelledError):
        waiting.wait()
    site.write("go", "")
    assert [each.records for each in loads] == [3, 3]
    assert (site.folder / "marks").read_text().split() == ["+", "-"] * 6


def test_hung_commands_do_not_keep_another_dataset_from_loading(site):
    hung = {"slots": SLOTS, "pipe_command": f"echo >> runs; {GATE}; cat"}
    healthy = {"slots": SLOTS, "pipe_command": "cat"}
    daemon = site.serve(top={"max_commands": 2, "datasets": {"hung": hung, "healthy": healthy}})
    files = [site.write("part", GOOD)] * 5
    stuck = daemon.load("hung", files, wait=False)
    until(lambda: (site.folder / "runs").exists() and site.runs() == 2)
    loading = daemon.load("healthy", files, wait=False)
    until(lambda: loading.describe()["state"] == "ready")
    assert (loading.records, site.runs()) == (5, 2)
    site.write("go", "")
    assert stuck.records == 5


@pytest.mark.timed
def test_a_free_command_goes_to_the_dataset_that_has_fewest(site):
    command = 'echo NAME >> marks; until [ -e "$SLOTFEED_FILE.go" ]; do sleep .01; done; cat'
    datasets = {
        name: {"slots": SLOTS, "pipe_command": command.replace("NAME", name)} for name in "ab"
    }
    daemon = site.serve(top={"max_commands": 4, "datasets": datasets})
    files = {name: [site.write(f"{name}{i}", GOOD) for i in range(9)] for name in "ab"}
    marks = site.write("marks", "")
    loads = [daemon.load("a", files["a"], wait=False)]
    until(lambda: len(marks.read_text().split()) == 4)
    loads.append(daemon.load("b", files["b"], wait=False))
    until(lambda: "b" in marks.read_text())  # After its wait, above the limit.
    site.write("a0.go", "")
    until(lambda: len(marks.read_text().split()) == 6)
    assert marks.read_text().split() == [*"aaaabb"]
    for file in files["a"] + files["b"]:
        site.write(f"{file.name}.go", "")
    assert [each.records for each in loads] == [9, 9]


@pytest.mark.timed
def test_a_load_that_waits_for_other_datasets_commands_says_so(site):
    gated = {"slots": SLOTS, "pipe_command": f"touch began; {GATE}; cat"}
    daemon = site.serve(top={"max_commands": 1, "datasets": {"a": gated, "b": gated}})
    file = site.write("part", GOOD)

    def waits_and_says_so():  # Only a pause of seconds between the two loads spares it the wait.
        (site.folder / "began").unlink(missing_ok=True)
        loads = [daemon.load("a", [file], wait=False)]
        until((site.folder / "began").exists)
        loads.append(daemon.load("b", [file], wait=False))
        until(lambda: loads[1].describe()["slowest"] in ("command", "max_commands"))
        slowest = loads[1].describe()["slowest"]
        for each in loads:
            each.cancel()
            with pytest.raises(slotfeed.CancelledError):
                each.wait()
        return slowest == "max_commands"

    assert any(waits_and_says_so() for _ in range(3))
