"""What a job leaves beside its output is no input."""

import struct
import subprocess

import pytest
from harness import epoch, numbered, run


@pytest.fixture
def output(site):
    site.write("out/day=1/part-0", numbered(1))
    site.write("out/_hour=2/part-0", numbered(1, 1))
    site.write("out/_temporary/0/part-0", numbered(1, 2))
    site.write("out/day=1/_committed_7", numbered(1, 3))
    return site


@pytest.mark.parametrize(
    ("pattern", "records"),
    [
        ("out", [1, 0]),
        ("out/*", [1, 0]),
        ("out//*/*", [1, 0]),
        ("out/day=1/*", [0]),
        ("out/day=1/_committed_7", [3]),
        ("out/day=1/_*", [3]),
        ("out/_temporary", [2]),
        ("out/_temporary/*/part-?", [2]),
    ],
)
def test_names_that_start_with_an_underscore_are_skipped_unless_spelt_out(output, pattern, records):
    assert output.configure(files=pattern).columns()["b"] == [[n] for n in records]


def test_finding_only_such_names_is_explained(output):
    assert "start with _" in output.configure(files="out/*/*_7").failure()


def test_init_skips_them(site):
    site.write("out/_metadata", b"\0binary")
    site.write("out/part-0", "a,b\n1,2\n")
    assert '"csv"' in run("bin/slotfeedctl", "init", site.folder / "out").stdout


def test_a_command_still_depends_on_them(site):
    site.write("code/__init__.py", "")
    site.write("code/main.py", "")
    site.configure(
        numbered(1), pipe_command="echo >> runs; cat", cache="cache", cache_depends="code"
    ).dump()
    site.write("code/__init__.py", "changed")
    site.dump()
    assert site.runs() == 2


def test_an_empty_marker_keeps_its_place_in_samples_and_stored_states(site):
    names = ["out/_SUCCESS", "out/a", "out/z/_SUCCESS"]
    for name, text in zip(names, ["", numbered(200), ""], strict=True):
        site.write(name, text)
    keys = {"mode": "stream", "sample_rate": 0.5}
    daemon = site.serve(files=names, **keys)
    before = daemon.reader("ctr")
    records, state = epoch(before), before.state_dict()["fingerprint"]
    site.configure(files="out", **keys)
    daemon.reload()
    after = daemon.reader("ctr")
    assert (epoch(after), after.state_dict()["fingerprint"]) == (records, state)
    assert len(site.check()["files"]) == 1


def test_zstd_that_starts_with_a_skippable_frame_is_recognised_under_any_name(site):
    frame = subprocess.run(
        ["zstd", "-q"], input=numbered(2).encode(), capture_output=True, check=True
    ).stdout
    for magic in 0x184D2A50, 0x184D2A5F:
        site.configure(struct.pack("<III", magic, 4, len(frame)) + frame)
        assert site.columns()["b"] == [[0], [1]]
