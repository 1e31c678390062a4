"""Files, archives and pipe commands."""

import gzip
import os
import subprocess

import pytest
from harness import GOOD, epoch, is_running, numbered, until

import slotfeed


def zstd(data):
    return subprocess.run(["zstd", "-q"], input=data, capture_output=True, check=True).stdout


COMPRESS = {".gz": lambda data: gzip.compress(data, 1), ".zst": zstd}
BIG = numbered(80_000).encode()


@pytest.mark.parametrize("command", ["", "cat"])
@pytest.mark.parametrize("suffix", COMPRESS)
def test_archives_of_several_members_read_whole(site, suffix, command):
    members = [BIG[:1_000_001], b"", BIG[1_000_001:]]
    site.write("part" + suffix, b"".join(map(COMPRESS[suffix], members)))
    daemon = site.serve(files=["part" + suffix], pipe_command=command, batch_size=5000)
    assert epoch(daemon.reader("ctr")) == list(range(80_000))


def frames_of_every_kind():
    """Many times the text that one job takes, so that several run at once."""
    halves = numbered(200_000).encode(), numbered(200_000, 200_000).encode()
    first, second = (
        [zstd(text[at : at + 1_100_001]) for at in range(0, len(text), 1_100_001)]
        for text in halves
    )
    skippable = b"\x50\x2a\x4d\x18\x03\0\0\0abc"
    too_large, tiny = zstd((b" " * 1023 + b"\n") * (65 << 10)), zstd(b"\n")
    return [skippable, *first, too_large, *[tiny] * 3000, *second, zstd(b""), skippable]


@pytest.mark.parametrize("top", [{"threads": 4}, {"threads": 2, "memory_limit": "64MiB"}])
def test_threads_share_the_frames_of_a_zstd_file(site, top):
    frames = frames_of_every_kind()
    site.write("part.zst", b"".join(frames))
    daemon = site.serve(files=["part.zst"], batch_size=50_000, max_bad_lines=10**6, top=top)
    assert epoch(daemon.reader("ctr")) == list(range(400_000))
    daemon.release("ctr", wait=True)

    damaged = bytearray(frames[3])
    damaged[len(damaged) // 2] ^= 1
    for last, complaint in (damaged + frames[4], "damaged"), (frames[3][:-1], "cut off"):
        with pytest.raises(slotfeed.DataError, match=f"zstd archive is {complaint}"):
            daemon.load("ctr", site.write("bad.zst", b"".join(frames[:3]) + last))


def test_a_gzip_header_may_straddle_any_read(site):
    def member(number):
        plain = gzip.compress(numbered(1, number).encode())
        name = b"n" * (1 + number % 300) + b"\0"
        return plain[:3] + b"\x08" + plain[4:10] + name + plain[10:]

    site.write("part.gz", b"".join(map(member, range(20_000))) + bytes(1000))
    assert epoch(site.serve(files=["part.gz"], batch_size=5000).reader("ctr")) == list(
        range(20_000)
    )


@pytest.mark.parametrize("suffix", COMPRESS)
def test_an_archive_needs_no_suffix_unless_a_command_might_want_it_raw(site, suffix):
    archive = COMPRESS[suffix](GOOD.encode())
    assert site.configure(archive).dump()[0]["size"] == 1
    unpack = {".gz": "gzip -d", ".zst": "zstd -d"}[suffix]
    assert site.configure(archive, pipe_command=unpack).dump()[0]["size"] == 1
    assert "looks compressed" in site.configure(archive, pipe_command="cat").failure()


@pytest.mark.parametrize("command", ["", "cat"])
@pytest.mark.parametrize("suffix", COMPRESS)
def test_a_cut_off_or_damaged_archive_fails_the_load(site, suffix, command):
    daemon = site.serve(pipe_command=command)
    whole = COMPRESS[suffix](numbered(300).encode())
    for cut in (0, 1, 5, len(whole) // 2, len(whole) - 8, len(whole) - 1):
        for before in (b"", whole) if cut else (b"",):
            with pytest.raises(
                slotfeed.DataError, match=f"part{suffix}: the .* archive is cut off"
            ):
                daemon.load("ctr", site.write("part" + suffix, before + whole[:cut]))
    for damaged in (whole[:-2] + b"!!", whole + b"this is no archive", GOOD.encode()):
        with pytest.raises(slotfeed.DataError, match="archive is damaged"):
            daemon.load("ctr", site.write("part" + suffix, damaged))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("head -c 14; exit 137", "status 137 (SIGKILL)"),
        (
            "head -c 26; echo 'no GPU memory' >&2; exit 1",
            "status 1; its stderr ends: no GPU memory",
        ),
        ("cat; kill -SEGV $$", "status 139 (SIGSEGV)"),
        ("cat; kill -KILL 0", "status 137"),
        ("no_such_reader", "no_such_reader: command not found"),
        ("false | cat", "status 1; its stderr is empty"),
        ("seq 100000 >&2; exit 3", r"99999\n100000"),
        ("true", "no records"),
        ("echo starting; cat", "messages go to stderr (line: 'starting')"),
        ("yes", "'y' is not a count"),
    ],
)
def test_a_failed_command_fails_the_load(site, command, message):
    failure = site.configure(GOOD, pipe_command=command).failure()
    assert message in failure
    assert "part-0" in failure


def test_a_command_runs_in_the_configs_folder_and_gets_the_path_as_text(site):
    path = site.write("data/$(touch hacked) `x` 'q\" \n*.txt", GOOD)
    site.configure(files=["data"], pipe_command='printf %s "$SLOTFEED_FILE" > seen; cat')
    assert site.dump()[0]["size"] == 1
    assert (site.folder / "seen").read_text() == str(path)
    assert not (site.folder / "hacked").exists()


def test_a_command_may_stop_reading_an_archive(site):
    site.write("part.gz", COMPRESS[".gz"](BIG))
    assert site.configure(files=["part.gz"], pipe_command="head -n 3").dump()[0]["size"] == 3


def test_a_stalled_command_blocks_no_worker(site):
    daemon = site.serve(
        numbered(100), {"threads": 1}, pipe_command="cat; [ ! -e stall ] || sleep 600"
    )
    reader = daemon.reader("ctr")
    site.write("stall", "")
    stalled = daemon.load("ctr", wait=False)
    with pytest.raises(TimeoutError):
        stalled.wait(0.2)
    assert epoch(reader) == list(range(100))


@pytest.mark.parametrize("ending", ["cancel", "stop", "kill"])
@pytest.mark.parametrize("wrapper", ["", "timeout 600"])  # It makes a process group of its own.
def test_no_process_of_a_pipeline_is_left_behind(site, ending, wrapper):
    daemon = site.serve(
        pipe_command=f"sleep 600 | {wrapper} sh -c 'echo $$ > new; mv new pid; exec sleep 600'"
    )
    loading = daemon.load("ctr", site.write("part", GOOD), wait=False)
    until((site.folder / "pid").exists)
    pid = int((site.folder / "pid").read_text())
    if ending == "cancel":
        loading.cancel()
        with pytest.raises(slotfeed.CancelledError):
            loading.wait()
    else:
        getattr(site, ending)()
    until(lambda: not is_running(pid))


def test_commands_run_side_by_side_up_to_the_cap(site):
    for number in range(6):
        site.write(f"data/{number}", GOOD)
    # Each waits until three have started, so with fewer at once the load would never end.
    meet = "echo + >> log; until [ $(grep -c + log) -ge 3 ]; do sleep .01; done; cat; echo - >> log"
    site.configure(files=["data"], pipe_command=meet, top={"max_commands": 3}).dump()
    marks = site.log().split()
    assert max(marks[:i].count("+") - marks[:i].count("-") for i in range(len(marks))) == 3


def test_patterns_keep_their_order_and_expand_in_sorted_order(site):
    for number, name in enumerate(["z[1]", "g/p-10", "g/p-9", "f/B", "f/a/x", "f/b"]):
        site.write(name, numbered(1, number))
    site.write("f/.b.crc", "junk")
    site.write("f/_SUCCESS", "")
    assert epoch(site.serve(files=["z[1]", "g/p-*", "f"]).reader("ctr")) == list(range(6))


def test_a_pattern_that_matches_nothing_is_an_error(site):
    assert "no file matches" in site.configure(GOOD, files=["part-0", "prat-*"]).failure()
    os.mkfifo(site.folder / "fifo")
    assert "not a regular file" in site.configure(files=["fifo"]).failure()


def test_output_is_the_same_at_1_and_8_threads(site):
    site.write("data/big", BIG)
    site.write("data/big.gz", COMPRESS[".gz"](BIG))
    for number in range(40):
        site.write(f"data/small-{number}", numbered(number, number * 100))

    def served(threads):
        reader = site.serve(files=["data"], top={"threads": threads}).reader(
            "ctr", 4000, shuffle=True
        )
        result = epoch(reader), reader.state_dict()
        site.stop()
        return result

    assert served(1) == served(8)
