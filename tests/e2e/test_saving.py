"""Tables in files."""

import os
import resource
import shutil
import threading

import numpy as np
import pytest
from harness import ROOT, until

import slotfeed

STREAM = bytes.fromhex(
    "00000000 0200000000000000 0500000000000000 0200000000000000 0a00000000000000"
    "00000000 06000000 080510021001 0000803f00000040"
)


def serve(site, **keys):
    tables = {"t": {"width": 2, "state_width": 1, "file": "t.rows"} | keys}
    return site.serve("2 7 8\n", {"tables": tables}, slots=[{"name": "a"}], table="t").table("t")


def contents(table):
    keys, rows = table.items(state=True)
    return list(zip(keys.tolist(), rows.tolist(), strict=True))


def test_a_restart_goes_on_from_the_save(site):
    table = serve(site, l2=0.5, learning_rate=1)
    with site.connect().begin_pass("ctr") as working:
        working.rows += 4
    table.push([2**64 - 1], [[1, 1]])
    assert table.describe()["unsaved"]
    site.ctl("save", "t")
    before = table.describe()
    table.catch_up()
    wanted = contents(table)
    site.stop(status=1)
    assert "were not saved" in site.log()
    table = site.start().table("t")
    assert table.describe() == before
    assert (before["last_commit"]["number"], before["unsaved"]) == (1, False)
    table.catch_up()
    assert contents(table) == wanted
    table.save()


def test_version_1_opens_and_is_what_a_save_writes(site):
    fixture = ROOT / "tests/fixtures/table-1.rows"
    shutil.copy(fixture, site.folder / "t.rows")
    table = serve(site)
    assert contents(table) == [(7, [1, 2, 3]), (8, [1, 2, 3]), (2**64 - 1, [-1, 0.5, 0])]
    facts = table.describe()
    assert (facts["steps"], facts["last_commit"]["dataset"]) == (1, "ctr")
    table.save(site.folder / "again")
    assert (site.folder / "again").read_bytes() == fixture.read_bytes()


def test_any_damage_is_refused_and_leaves_the_table(site):
    table = serve(site)
    table.set([1, 2], np.ones((2, 3)))
    table.save()
    good = (site.folder / "t.rows").read_bytes()
    table.set([3], [[5, 5]])
    before = contents(table)
    flipped = [good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :] for i in range(len(good))]
    for bad in [*flipped, good[:-1], good[:20], good + b"\0", b""]:
        site.write("t.rows", bad)
        with pytest.raises(slotfeed.DataError, match=r"t\.rows"):
            table.load()
    assert contents(table) == before
    table.save()


def test_a_table_whose_file_did_not_load_neither_looks_empty_nor_writes_over_it(site):
    site.write("t.rows", "something else")
    table = serve(site)
    for call in table.save, table.items, lambda: table.get([1]):
        with pytest.raises(slotfeed.DataError, match=r"not a saved table.*load or clear"):
            call()
    assert "error: " in site.ctl("status").stdout
    table.clear()
    assert len(table) == 0


def test_a_full_disk_and_a_kill_leave_the_last_save_whole(site):
    table = serve(site)
    table.set([1], [[1, 2, 3]])
    table.save()
    table.index(np.arange(400_000), grow=True)
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (100_000, unlimited))
    with pytest.raises(slotfeed.Error, match="cannot write"):
        table.save()
    assert not (site.folder / "t.rows.part").exists()
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    site.ctl("restore", "t")
    assert len(table) == 1
    table.index(np.arange(400_000), grow=True)

    def save_until_killed():
        with pytest.raises(slotfeed.DisconnectedError):
            while True:
                table.save()

    saver = threading.Thread(target=save_until_killed)
    saver.start()
    until(lambda: os.path.exists(site.folder / "t.rows.part"))
    site.kill()
    saver.join()
    table = site.start().table("t")
    assert len(table) in (1, 400_000)
    table.save()
    assert not (site.folder / "t.rows.part").exists()


def test_the_selected_rows_example(site):
    table = serve(site, width=1, height=10, init_state=9)
    path = site.write("paddle", STREAM)
    site.ctl("restore", "t", "paddle", "--format", "paddle", cwd=site.folder)
    assert contents(table) == [(5, [1, 9]), (2, [2, 9])]
    path.unlink()
    table.save(path, "paddle")
    assert path.read_bytes() == STREAM
    table.save()


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (STREAM[:-1], "not a whole"),
        (b"\1" + STREAM[1:], "version 0"),
        (STREAM.replace(b"\x08\x05", b"\x08\x06"), "type 6"),
        (STREAM.replace(b"\x10\x01", b"\x10\x02"), "width of 2"),
        (STREAM[:4] + b"\xff" * 8 + STREAM[12:], "not a whole"),
    ],
)
def test_a_wrong_stream_says_why(site, stream, message):
    with pytest.raises(slotfeed.DataError, match=message):
        serve(site, width=1).load(site.write("paddle", stream), "paddle")
