"""A stage is one file and one registry line: tests/extension/stage.c."""

import pytest
from harness import epoch, lists_of, numbered, run

import slotfeed

COUNT = 40_000
WITH_IDS = [i for i in range(COUNT) if i % 4]


@pytest.fixture
def site(site):
    site.program = "tests/extended-slotfeedd"
    return site


@pytest.mark.parametrize("keys", [{}, {"mode": "stream"}, {"uid_slot": "b"}])
def test_it_drops_records_alone_or_after_paddles_rules(site, keys):
    daemon = site.serve(numbered(COUNT), required_slot="a", **keys)
    assert epoch(daemon.reader("ctr", 5000)) == WITH_IDS


def test_it_sees_what_the_stage_before_made(site):
    daemon = site.serve(numbered(3), required_slot="a", dialect="paddle-memory")
    (batch,) = daemon.reader("ctr", 10)
    assert lists_of(batch, "a") == [[0], [10], [20, 21]]


def test_dropped_records_are_counted_and_the_cache_keeps_the_count(site):
    daemon = site.serve(numbered(COUNT), required_slot="a", cache="cache")
    epoch(daemon.reader("ctr", 5000))
    counts = daemon.load("ctr").describe()
    assert counts["cache"]["hits"] == 1
    assert (counts["records"], counts["filtered"]) == (len(WITH_IDS), COUNT - len(WITH_IDS))


def test_a_bad_line_keeps_its_number(site):
    daemon = site.serve(numbered(9) + "bad\n", required_slot="a")
    with pytest.raises(slotfeed.Error, match="part-0:10: slot 'label'"):
        daemon.load("ctr")


def test_its_key_counts_in_the_caches_identity(site):
    daemon = site.serve(numbered(COUNT), required_slot="a", cache="cache")
    assert epoch(daemon.reader("ctr", 5000)) == WITH_IDS
    site.stop()
    daemon = site.serve(files=["part-0"], required_slot="b", cache="cache")
    assert epoch(daemon.reader("ctr", 5000)) == list(range(COUNT))


def test_a_streams_fingerprint_changes_with_its_key_and_only_then(site):
    def state(**keys):
        found = site.serve(numbered(9), mode="stream", **keys).reader("ctr").state_dict()
        site.stop()
        return found

    plain, first, second = state(), state(required_slot="a"), state(required_slot="b")
    assert plain != first != second != plain
    site.program = "bin/slotfeedd"
    assert state() == plain


def test_a_wrong_value_is_refused_with_its_path(site):
    site.configure(numbered(1), required_slot="z")
    said = run(site.program, "--config", site.config, status=1).stderr
    assert "datasets.ctr.required_slot: 'z' is not a slot that is used" in said
