"""memory_limit bounds the daemon and its helpers, whatever the input and the threads."""

import gzip
import os
import random
import re
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from harness import numbered, until
from plugins import by_line

import slotfeed

pytestmark = pytest.mark.unsanitized

MIB = 1 << 20
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30, "TiB": 1 << 40}


def sizes_of(pid):
    text = Path(f"/proc/{pid}/status").read_text()
    return {name: int(size) << 10 for name, size in re.findall(r"(\w+):\s+(\d+) kB", text)}


def memory_of_tree(pid):
    """Anonymous and shared, of a process and all below it."""
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError, KeyError):
        sizes = sizes_of(pid)
        total = sizes["RssAnon"] + sizes["RssShmem"]
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                # Between vfork and exec, a child shows its parent's memory.
                if Path(f"/proc/{child}/cmdline").read_bytes().find(b"--config") < 0:
                    total += memory_of_tree(child)
    return total


@contextmanager
def bounded(site, limit, threads, **keys):
    """A daemon with nothing loaded. The kernel gives its own peak, and its helpers are sampled."""
    daemon = site.serve(top={"memory_limit": limit * MIB, "threads": threads}, **keys)
    pid, samples, done = site.process.pid, [0], threading.Event()

    def sample():
        while not done.wait(0.02):
            samples.append(memory_of_tree(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield daemon
    finally:
        done.set()
        sampler.join()
    sizes = sizes_of(pid)
    assert max(sizes["VmHWM"] - sizes["RssFile"], *samples) / MIB <= limit * 1.1 + 32


def size_after(words, text):
    number, unit = re.search(words + r" ([\d.]+) (\w+)", text).groups()
    return float(number) * UNITS[unit]


def one_hot(width):
    return [{"name": "n"}, {"name": "e", "type": "float", "shape": [width], "expand": True}]


def one_hot_lines(count):
    return "".join(f"1 {i} 1 {i % 7}\n" for i in range(count))


def numbers_in(reader):
    return np.concatenate([batch["n"].values.ravel().copy() for batch in reader]).tolist()


@pytest.mark.parametrize("threads", [2, 64])
def test_a_pass_that_does_not_fit_says_what_it_needs_and_that_advice_works(site, threads):
    file = site.write("part", one_hot_lines(100_000))
    keys = {"slots": one_hot(1000), "dialect": "paddle-slotrecord"}
    with (
        bounded(site, 64, threads, **keys) as daemon,
        pytest.raises(slotfeed.LimitError) as refusal,
    ):
        daemon.load("ctr", [file])
    said = str(refusal.value)
    assert 10_000 < int(re.search(r"had read (\d+) records", said)[1]) < 17_000
    assert size_after("would take about", said) == pytest.approx(100_000 * 4004, rel=0.25)
    for mode, more in (("stream", {"shuffle_window": 1024}), ("disk", {"cache": "cache"})):
        assert f'"mode": "{mode}"' in said
        site.stop()
        with bounded(site, 64, threads, mode=mode, **more, **keys) as daemon:
            reader = daemon.reader(daemon.load("ctr", [file]), 256, shuffle=True)
            assert sorted(numbers_in(reader)) == list(range(100_000))


@pytest.mark.parametrize("threads", [1, 2, 64, 1024])
def test_a_pass_that_only_just_fits_loads_on_any_number_of_threads(site, threads):
    records = 61 * MIB // 4004
    files = [site.write(f"part-{i}", one_hot_lines(records // 8)) for i in range(8)]
    with bounded(site, 64, threads, slots=one_hot(1000), dialect="paddle-slotrecord") as daemon:
        for _ in range(2):  # The second time, into recycled memory.
            assert daemon.load("ctr", files).records == records // 8 * 8
            daemon.release("ctr")
            until(lambda: not daemon.status()["passes"])


@pytest.mark.parametrize("way", ["ranges", "pipe", "gzip", "csv", "plugin"])
def test_long_lines_are_parsed_one_at_a_time_where_no_more_fit(site, way):
    ids = 20 * MIB // 20
    line = " 1234567890123456789" * ids
    keys = {"slots": [{"name": "n"}]}
    if way == "csv":
        keys = {"slots": [{"name": "n", "split": " ", "max_length": 9}], "format": "csv"}
    elif way == "plugin":
        keys = by_line(site, "")
    elif way == "pipe":
        keys["pipe_command"] = "cat"
    text = ("n\n" + line if way == "csv" else f"{ids}{line}").encode() + b"\n"
    first = site.write("part-0", gzip.compress(text, 1) if way == "gzip" else text)
    files = [first]
    for i in range(1, 8):
        files.append(site.folder / f"part-{i}")
        os.link(first, files[-1])
    with bounded(site, 128, 16, **keys) as daemon:
        assert daemon.load("ctr", files).records == 8


def test_a_line_that_cannot_be_parsed_within_the_limit_is_named(site):
    file = site.write("part", "n\n" + "1 " * (20 * MIB) + "\n")
    with (
        bounded(site, 64, 2, slots=[{"name": "n", "split": " "}], format="csv") as daemon,
        pytest.raises(slotfeed.LimitError, match=r"part: .* a long line .* raise memory_limit"),
    ):
        daemon.load("ctr", [file])


def long_window_archive(site, name, megabytes, window_log):
    line = b"1 7" + b" " * 1020 + b"\n"
    done = subprocess.run(
        ["zstd", f"--long={window_log}", "-1"],
        input=line * 1024 * megabytes,
        capture_output=True,
        check=True,
    )
    return site.write(name, done.stdout)


def test_archives_windows_are_counted_and_taken_in_turn(site):
    fitting = long_window_archive(site, "fits.zst", 40, 25)
    too_long = long_window_archive(site, "long.zst", 200, 31)
    with bounded(site, 64, 8, slots=[{"name": "n"}]) as daemon:
        assert daemon.load("ctr", [fitting] * 8).records == 8 * 40 * 1024
        with pytest.raises(slotfeed.LimitError, match=r"long\.zst: .* an archive's window"):
            daemon.load("ctr", [too_long])


@pytest.mark.parametrize("options", [{"keys": "unique"}, {"shuffle_slots": ["n"]}, {}])
def test_a_huge_batch_is_refused_before_its_scratch_is_taken(site, options):
    file = site.write("part", "1 7\n" * (1 << 23))
    with bounded(site, 64, 2, slots=[{"name": "n"}]) as daemon:
        loaded = daemon.load("ctr", [file])
        with pytest.raises(slotfeed.LimitError, match="memory_limit"):
            next(iter(daemon.reader(loaded, 1 << 24, **options)))
        assert next(iter(daemon.reader(loaded, 4096, **options))).size == 4096


def test_a_private_daemon_leaves_room_for_its_trainer(site):
    shared = site.serve(numbered(1)).status()["memory"]["limit"]
    with slotfeed.start(site.config) as private:
        assert private.status()["memory"]["limit"] < 0.75 * shared


def random_dataset(draw):
    """Keys, one file's bytes, and its records. The first slot, `n`, is the record's number."""
    form = draw.choice(["multislot", "multislot-binary", "name:value", "libsvm", "csv"])
    width = draw.choice([1, 30, 300, 5000])
    length = draw.choice([1, 1, 1, 50, 60_000])  # Of one list.
    expand = draw.choice([0, 0, 1000, 100_000]) if form.startswith("multislot") else 0
    stored = width * 4 + length * 4 + expand * 4
    text = length * 4 + (0 if form in ("name:value", "libsvm") else width * 2)
    records = max(min(draw.choice([8, 40, 300]) * MIB // stored, 6 * MIB // text, 200_000), 1)
    keys = {"format": form}
    lists = {"name": f"s{{1..{width}}}"}
    keys["slots"] = [{"name": "n", "shape": [1]}, {"name": "list"}, lists]
    if expand:
        keys["slots"].append({"name": "e", "type": "float", "shape": [expand], "expand": True})
        keys["dialect"] = "paddle-slotrecord"

    if form == "multislot-binary":
        rest = struct.pack(f"<H{length}Q", length, *[5] * length) + b"\0\0" * width
        rest += struct.pack("<Hf", 1, 2) * bool(expand)
        rows = [struct.pack("<HQ", 1, i) + rest for i in range(records)]
        return keys, b"".join(rows), records
    head, start = "", "{}"
    if form == "multislot":
        start, rest = "1 {}", f" {length}" + " 5" * length + " 0" * width + " 1 2" * bool(expand)
    elif form == "name:value":
        start, rest = "n:{}", " list:5" * length
        lists["default"] = 3
    elif form == "libsvm":
        rest = "".join(f" {i}:1" for i in range(length))
        keys["slots"] = [
            {"name": "n", "shape": [1], "from": 0},
            {"name": "ids"},
            *({"name": f"s{i}", "from": "qid", "default": 3} for i in range(width)),
        ]
    else:
        head = "n,list," + ",".join(f"s{i + 1}" for i in range(width)) + "\n"
        rest = "," + " 5" * length + "," * width
        keys["slots"][1]["split"] = " "
        lists["default"] = 3
    lines = "".join(start.format(i) + rest + "\n" for i in range(records))
    return keys, (head + lines).encode(), records


@pytest.mark.parametrize("seed", range(int(os.environ.get("SLOTFEED_MEMORY_SEEDS", 24))))
def test_any_dataset_is_served_whole_or_refused_within_the_bound(site, seed):
    draw = random.Random(seed)
    keys, data, records = random_dataset(draw)
    way = draw.choice(["plain", "plain", "gzip", "pipe"])
    if way == "pipe":
        keys["pipe_command"] = "cat"
    if way == "gzip":
        data = gzip.compress(data, 1)
    copies = draw.choice([1, 3])
    files = [site.write("part.gz" if way == "gzip" else "part", data)] * copies
    streams = draw.random() < 0.3
    if streams:
        keys |= {"mode": "stream", "shuffle_window": 16}
    limit = draw.choice([48, 128])
    with bounded(site, limit, draw.choice([1, 2, 8, 64]), **keys) as daemon:
        try:
            loaded = daemon.load("ctr", files)
        except slotfeed.LimitError as refusal:
            assert size_after("would take about", str(refusal)) > 0.9 * limit * MIB
            return
        reader = daemon.reader(loaded, 16 if streams else 4096, slots=["n"])
        assert numbers_in(reader) == list(range(records)) * copies
