"""tests/extension/kind.c adds a kind of pass with one file and one line in the registry."""

import pytest
from harness import numbered, numbers

import slotfeed


def serve(site, **keys):
    site.program = "tests/extended-slotfeedd"
    return site.serve(numbered(250), mode="recent", **keys)


def test_its_readers_get_what_it_chooses(site):
    daemon = serve(site)
    reader = daemon.reader("ctr", 32, shuffle=True)
    served = [number for batch in reader for number in numbers(batch)]
    assert sorted(served) == list(range(150, 250)) != served
    [status] = daemon.status()["passes"]
    assert (status["mode"], status["records"], status["old"]) == ("recent", 250, 150)


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"keys": "rows"}, "the mode recent has no pass keys"),
        ({"shuffle_slots": ["b"]}, "the mode recent has no slots to shuffle"),
    ],
)
def test_what_it_cannot_do_is_refused(site, options, refusal):
    with pytest.raises(slotfeed.Error, match=refusal):
        serve(site).reader("ctr", 32, **options)
