"""multislot-binary, and slotfeedctl convert."""

import gzip
import struct
import subprocess

import pytest
from harness import PROGRAMS, epoch, lists_of, logkey, numbered

EXAMPLE = bytes.fromhex("0100 0700000000000000  0300 0100000000000000 0000803f 00000040")
SLOTS = [{"name": "s"}, {"name": "d", "type": "float", "shape": [2]}]
BINARY = {"format": "multislot-binary"}


def convert(site, *arguments, **options):
    command = [PROGRAMS / "bin/slotfeedctl", "--config", site.config, "convert", "ctr", *arguments]
    return subprocess.check_output(command, timeout=120, **options)


@pytest.mark.parametrize(("shape", "values"), [([2], [[1, 2]]), ([-1, 2], [[[1, 2]]])])
def test_paddles_worked_example(site, shape, values):
    (batch,) = site.serve(EXAMPLE, slots=[SLOTS[0], SLOTS[1] | {"shape": shape}], **BINARY).reader(
        "ctr"
    )
    assert (lists_of(batch, "s"), lists_of(batch, "d")) == ([[7]], values)


def test_convert_writes_the_worked_example(site):
    site.configure("1 7 2 1 2\n", slots=[SLOTS[0], SLOTS[1] | {"shape": [-1, 2]}])
    assert convert(site, "--format", "multislot-binary") == EXAMPLE


@pytest.mark.parametrize(
    "keys", [{}, {"pipe_command": "cat", "mode": "stream"}, {"files": "part.gz"}]
)
def test_a_large_file_reads_back_in_order(site, keys):
    data = convert(site.configure(numbered(60_000)), "--format", "multislot-binary")
    site.write("part.gz", gzip.compress(data, 1))
    assert epoch(site.serve(data, **BINARY | keys).reader("ctr", 4096)) == list(range(60_000))


def test_both_formats_keep_every_bit_and_leave_out_unused_and_computed_slots(site):
    slots = [
        {"name": "u", "used": False},
        {"name": "w", "type": "float"},
        {"name": "m", "shape": [-1, 2]},
    ]
    head = f"1 é 1 {logkey(9)}"
    text = f"{head} 1 x 3 0.1 1e-45 -0 2 -1 0\n{head} 0 0 4 1 2 3 4\n"
    keys = {"prefix": ["ins_id", "logkey"], "batch_size": 1}
    wanted = site.configure(text, slots=slots, **keys).dump()
    written = {name: convert(site, "--format", name) for name in ("multislot", "multislot-binary")}
    assert written["multislot"].decode().endswith(f"{head} 0 4 1 2 3 4\n")
    for name, data in written.items():
        assert site.configure(data, slots=slots[1:], format=name, **keys).dump() == wanted


def test_convert_takes_its_file_on_standard_input(site):
    with site.write("other", numbered(4)).open() as file:
        text = convert(site.configure(), "-", "--rank", "1", "--world", "2", stdin=file)
    assert text.decode() == numbered(2, 2)
    assert convert(site, "-", "--tail", "pad", input=text) == text


def test_a_count_that_looks_like_gzip_is_a_count(site):
    data = struct.pack("<HQ", 0x8B1F, 8) + bytes(8 * 0x8B1E)
    assert site.serve(data, slots=SLOTS[:1], **BINARY).reader("ctr").records == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (EXAMPLE + EXAMPLE[:-1], "part-0: the last record is cut off"),
        (EXAMPLE + b"\xff", "part-0: the last record is cut off"),
        (b"1 7 2 1 2\n", "the file is not multislot-binary"),
        (
            EXAMPLE + struct.pack("<HHf", 0, 1, 1),
            "part-0:2: slot 'd': the count is '1', but its shape holds 2",
        ),
        (struct.pack("<HHQff", 0, 3, 5, 1, 2), "part-0:1: slot 'd': the count is '3'"),
        (
            struct.pack("<HHff", 0, 2, 1, float("nan")),
            "part-0:1: slot 'd': a value is not a finite",
        ),
    ],
)
def test_damage_is_reported(site, data, message):
    assert message in site.configure(data, slots=SLOTS, **BINARY).failure()


def test_a_list_too_long_for_the_format_is_refused(site):
    site.configure("70000" + " 1" * 70_000, slots=SLOTS[:1])
    assert (
        "holds 65535" in site.ctl("convert", "ctr", "--format", "multislot-binary", status=1).stderr
    )
