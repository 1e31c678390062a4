"""A format is one file and one registry line: tests/extension/format.c."""

import gzip

import pytest
from harness import epoch, lists_of

import slotfeed


@pytest.fixture
def site(site):
    site.program = "tests/extended-slotfeedd"
    return site


def logfmt(count):
    """The records of `numbered`."""
    return "".join(
        f"b={i} d={i}.5 label={i % 2} {' '.join(f'a={i * 10 + k}' for k in range(i % 4))} d=-1\n"
        for i in range(count)
    )


@pytest.mark.parametrize("mode", ["memory", "stream"])
@pytest.mark.parametrize("name", ["part", "part.gz"])
def test_a_file_of_several_splits_gives_its_records_in_order(site, mode, name):
    text = logfmt(50_000).encode()
    assert len(text) > 2 << 20
    site.write(name, gzip.compress(text, 1) if name.endswith(".gz") else text)
    daemon = site.serve(files=name, format="logfmt", mode=mode)
    assert epoch(daemon.reader("ctr", 5000)) == list(range(50_000))


def test_slots_have_their_transforms_and_every_line_is_counted(site):
    slots = [{"name": "x", "from": "user", "modulo": 10, "default": 77}]
    text = "user=123 other=1\n\nother=2\noops\nuser=5  user=16\n"
    daemon = site.serve(text, format="logfmt", slots=slots, max_bad_lines=1)
    (batch,) = daemon.reader("ctr", 10)
    assert lists_of(batch, "x") == [[3], [77], [5, 6]]
    counts = daemon.load("ctr").describe()
    assert [counts[key] for key in ("lines", "blank", "rejected", "unknown_tokens")] == [5, 1, 1, 2]


def test_a_bad_line_is_named(site):
    daemon = site.serve(logfmt(2) + "b=2 oops\n", format="logfmt")
    with pytest.raises(slotfeed.Error, match=r"part-0:3: a word is not name=value \(line: 'b=2"):
        daemon.load("ctr")


def test_the_ordinary_daemon_lacks_it(site):
    assert "'logfmt' is not one of" in site.configure(logfmt(1), format="logfmt").failure()
