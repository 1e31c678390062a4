"""A file that changes under a load or a stream, and a cache entry that changes under a pass."""

import gzip
import os
import resource
import shutil
import struct

import pytest
from harness import GATE, GOOD, SLOTS, epoch, numbered, until
from plugins import by_line

import slotfeed

RECORDS = 400_000  # Several chunks.
ONE_ID = [{"name": "n", "shape": [1]}]


def rows(form, first):
    """Of one width, so that a cut falls between two."""
    ids = range(10**8 + first, 10**8 + first + RECORDS)
    if form == "binary":
        return b"".join(struct.pack("<HQ", 1, i) for i in ids)
    start = {"csv": "", "plugin": "", "name:value": "n:"}.get(form, "1 ")
    text = "".join(f"{start}{i}\n" for i in ids).encode()
    return gzip.compress(text, 0) if form == "gzip" else text


def keys_of(site, form):
    return {"slots": ONE_ID} | {
        "multislot": lambda: {},
        "gzip": lambda: {},
        "csv": lambda: {"format": "csv", "header": False, "columns": ["n"]},
        "name:value": lambda: {"format": "name:value"},
        "binary": lambda: {"format": "multislot-binary"},
        "sampled": lambda: {"sample_rate": 0.999},
        "command": lambda: {"pipe_command": "cat"},
        "plugin": lambda: by_line(site, ""),
    }[form]()


def overwrite(path, other):
    with path.open("r+b") as file:
        file.write(other)


def overwrite_keeping_time(path, other):
    before = path.stat()
    overwrite(path, other)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(path, other):
    path.with_name("new").write_bytes(other)
    path.with_name("new").replace(path)


CHANGES = {
    "cut": lambda path, other: os.truncate(path, len(other) // 2),
    "overwritten": overwrite,
    "overwritten-keeping-time": overwrite_keeping_time,
    "appended": lambda path, other: path.write_bytes(path.read_bytes() + other),
}
HARMLESS = {
    "renamed-over": rename_over,
    "deleted": lambda path, other: path.unlink(),
    "renamed": lambda path, other: path.rename(path.with_name("elsewhere")),
    "made-read-only": lambda path, other: path.chmod(0o400),
}
FORMS = ["multislot", "gzip", "csv", "name:value", "binary", "sampled", "command", "plugin"]


def read_around(site, form, change):
    """Back-pressure holds a stream in mid-file while the file changes."""
    path = site.write("part", rows(form, 0) * (1 if form == "gzip" else 2))
    keys = keys_of(site, form) | {"mode": "stream", "stream_buffer": 1}
    batches = iter(site.serve(files=["part"], **keys).reader("ctr", 1000))
    yield from next(batches)["n"].values.ravel().tolist()
    change(path, rows(form, RECORDS) * (1 if form == "gzip" else 2))
    for batch in batches:
        yield from batch["n"].values.ravel().tolist()


@pytest.mark.parametrize(
    ("form", "change"),
    [(form, "overwritten") for form in FORMS] + [("csv", each) for each in CHANGES],
)
def test_a_stream_serves_no_record_of_a_changed_file(site, form, change):
    served = []
    with pytest.raises(slotfeed.DataError, match="part: the file changed while it was being read"):
        served.extend(read_around(site, form, CHANGES[change]))
    assert max(served) < 10**8 + RECORDS


def load_around(site, change):
    path = site.write("part", rows("multislot", 0))
    command = f"head -c 1200; touch began; {GATE}; cat"
    loading = site.serve(slots=ONE_ID, pipe_command=command).load("ctr", [path], wait=False)
    until((site.folder / "began").exists)
    change(path, rows("multislot", RECORDS))
    site.write("go", "")
    return loading


@pytest.mark.parametrize("change", CHANGES)
def test_a_load_fails_if_its_file_changes(site, change):
    with pytest.raises(slotfeed.DataError, match="part: the file changed while it was being read"):
        load_around(site, CHANGES[change]).wait()


@pytest.mark.parametrize("change", HARMLESS)
def test_a_load_keeps_the_version_that_it_opened(site, change):
    load_around(site, HARMLESS[change]).wait()
    (batch,) = site.connect().reader("ctr", RECORDS + 1)
    assert batch["n"].values.ravel().tolist() == list(range(10**8, 10**8 + RECORDS))


@pytest.mark.parametrize("in_place", [True, False])
def test_a_file_that_awaits_its_turn_may_be_replaced_but_not_cut(site, in_place):
    files = [site.write(name, GOOD * 4) for name in "ab"]
    daemon = site.serve(top={"max_commands": 1}, pipe_command=f"touch began; {GATE}; cat")
    loading = daemon.load("ctr", files, wait=False)
    until((site.folder / "began").exists)
    (CHANGES["cut"] if in_place else rename_over)(files[1], GOOD.encode() * 2)
    site.write("go", "")
    if in_place:
        with pytest.raises(slotfeed.DataError, match="b: the file changed"):
            loading.wait()
    else:
        assert loading.records == 6


# ---- Cache entries ----

DAMAGE = {
    "cut": lambda path: os.truncate(path, 5000),
    "overwritten": lambda path: overwrite(path, b"\xff" * path.stat().st_size),
    "copied-over": lambda path: shutil.copyfile(path.parent.parent / "part-0", path),
}


def cached(site, records, top=None, **keys):
    """A daemon that has loaded from the cache, and the entry."""
    site.configure(numbered(records), cache="cache").ctl("bench", "ctr")
    (entry,) = (site.folder / "cache").iterdir()
    entry.chmod(0o600)
    return site.serve(top=top, files=["part-0"], cache="cache", **keys), entry


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_pass_outlives_damage_to_an_entry_that_it_maps(site, damage):
    daemon, entry = cached(site, 90_000)
    reader = daemon.reader("ctr", 1000)
    assert daemon.status()["memory"]["passes"] == 0
    DAMAGE[damage](entry)
    assert epoch(reader) == list(range(90_000))
    assert daemon.status()["memory"]["passes"] > 0


@pytest.mark.parametrize("damage", DAMAGE)
def test_with_no_room_for_a_copy_only_that_pass_fails(site, damage):
    daemon, entry = cached(site, 200_000, {"memory_limit": "4MiB"})
    reader = daemon.reader("ctr", 1000)
    DAMAGE[damage](entry)
    with pytest.raises(slotfeed.DataError, match=r"cache entry .* load the dataset again"):
        epoch(reader)
    assert "cache entry" in daemon.status()["passes"][0]["error"]
    with pytest.raises(slotfeed.DataError, match="cache entry"):
        daemon.reader("ctr")
    assert epoch(daemon.reader(daemon.load("ctr", [site.write("few", numbered(3))]))) == [0, 1, 2]


def test_a_stream_never_serves_an_entry_that_is_damaged_under_it(site):
    daemon, entry = cached(site, 400_000, mode="stream", stream_buffer=1)
    with pytest.raises(slotfeed.DataError, match="its cache entry was changed"):
        for step, batch in enumerate(daemon.reader("ctr", 1000)):
            assert batch["b"].values[0] == step * 1000
            if step == 0:
                DAMAGE["overwritten"](entry)


def test_an_entry_that_is_open_for_writing_is_copied(site):
    site.configure(numbered(1000), cache="cache").dump()
    (entry,) = (site.folder / "cache").iterdir()
    entry.chmod(0o600)
    with entry.open("r+b", buffering=0) as writer:
        reader = site.start().reader("ctr", 100)
        writer.write(b"\xff" * entry.stat().st_size)
        assert epoch(reader) == list(range(1000))


@pytest.mark.unsanitized
def test_an_entry_that_cannot_be_mapped_is_kept(site):
    slots = [{"name": "e", "type": "float", "shape": [1000], "expand": True}, {"name": "n"}]
    keys = {"slots": slots, "dialect": "paddle-slotrecord", "cache": "cache"}
    file = site.write("part", "1 0 1 1\n" * 25_000)
    site.configure(files=["part"], **keys).ctl("bench", "ctr")
    (entry,) = (site.folder / "cache").iterdir()
    before = entry.stat().st_ino
    daemon = site.serve(**keys)
    with open(f"/proc/{site.process.pid}/statm") as sizes:
        mapped = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.prlimit(site.process.pid, resource.RLIMIT_AS, (mapped + (40 << 20), -1))
    with pytest.raises(slotfeed.Error):
        daemon.load("ctr", [file])
    assert entry.stat().st_ino == before


def test_past_the_cap_on_maps_entries_are_copied(site):
    files = [site.write(f"data/{i}", GOOD) for i in range(100)]
    site.configure(files=["data"], cache="cache").dump()
    site.configure(cache="cache")
    daemon = site.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    passes = [daemon.load("ctr", files) for _ in range(4)]
    assert [each.describe()["cache"]["hits"] for each in passes] == [100] * 4
    with open(f"/proc/{site.process.pid}/maps") as maps:
        assert maps.read().count(".blocks") == 64


@pytest.mark.parametrize("more", [{"keys": {}}, {"table": "t"}, {"share": True}])
def test_keys_that_do_not_change_blocks_still_hit(site, more):
    site.configure(GOOD, cache="cache").dump()
    top = {"tables": {"t": {"width": 1}}}
    daemon = site.serve(top=top, files=["part-0"], cache="cache", slots=SLOTS, **more)
    until(lambda: daemon.status()["passes"][0]["state"] == "ready")
    assert daemon.status()["passes"][0]["cache"]["hits"] == 1
    assert len(list((site.folder / "cache").iterdir())) == 1
