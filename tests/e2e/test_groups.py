"""Requests as the unit of a batch, and steps that are dealt out by cost."""

import itertools
import random

import pytest
from event_model import Event, flat, random_log, serve
from harness import lists_of, records_of

import slotfeed

PAST = {"by": "user", "order": "time", "of": ["n", "item"], "last": 1000}
GROUPS = {"by": "request", "once": ["user", "past", "item"]}


@pytest.mark.parametrize("split", [None, "valid", "train"])
def test_a_batch_has_whole_groups_and_some_columns_once_for_each(site, split):
    log = random_log(4)
    splits = {"valid": {"fraction": 0.3}, "train": {}}
    daemon = serve(site, log, histories={"past": PAST}, groups=GROUPS, splits=splits)
    plain, valid = records_of(daemon), flat(records_of(daemon, split="valid")["n"])
    expected = {}
    for (n,) in records_of(daemon, split=split)["n"]:
        request = log[n].request
        expected.setdefault((-1 - n if request is None else request, n in valid), []).append(n)

    groups = []
    options = {"split": split, "shuffle": True, "grouped": True, "pad": {"past.item": 2}}
    negatives = {"slot": "label", "count": 3, "shared": True}
    for rank in range(2):
        for batch in daemon.reader("ctr", 9, rank=rank, world=2, negatives=negatives, **options):
            numbers, offsets = flat(lists_of(batch, "n")), lists_of(batch, "group_offsets")
            own = [numbers[start:stop] for start, stop in itertools.pairwise(offsets)]
            groups += own
            assert len(own) <= 9
            assert lists_of(batch, "group") == [i for i, group in enumerate(own) for _ in group]
            assert batch["past.item.mask"].values.shape == (len(own), 2)
            assert batch["negative.label"].values.shape == (3,)
            for name in ("user", "past.n", "item.tags", "past.item.brand"):
                assert lists_of(batch, name) == [plain[name][group[0]] for group in own]
    assert sorted(groups) == sorted(expected.values())
    with pytest.raises(slotfeed.InvalidError, match="shuffle_slots cannot go with groups"):
        daemon.reader("ctr", grouped=True, shuffle_slots="user")


def costs_by_step(daemon, world, batch_size, **options):
    """For each step and rank, its real records and their lengths."""
    readers = [
        daemon.reader("ctr", batch_size, rank=r, world=world, shuffle=True, **options)
        for r in range(world)
    ]
    return [
        [
            dict(
                zip(flat(lists_of(b, "n"))[: b.real], map(len, lists_of(b, "past.n")), strict=False)
            )
            for b in step
        ]
        for step in zip(*readers, strict=True)
    ]


@pytest.mark.parametrize("tail", ["spread", "drop", "pad"])
@pytest.mark.parametrize("unit", [{}, {"sequences": "past"}, {"split": "some"}])
def test_balance_keeps_each_steps_records_and_each_ranks_count(site, tail, unit):
    draw = random.Random(0)
    users = [int(400 * draw.random() ** 3) for _ in range(1501)]
    log = [Event(n, user, 1, n, 0, 0, 0, 0) for n, user in enumerate(users)]
    daemon = serve(site, log, histories={"past": PAST}, splits={"some": {"fraction": 0.7}})
    plain = costs_by_step(daemon, 4, 32, tail=tail, **unit)
    balanced = costs_by_step(
        daemon, 4, 32, tail=tail, balance={"slot": "past.n", "power": 2}, **unit
    )

    def dearest(step):
        return max(sum(length**2 for length in rank.values()) for rank in step)

    for before, after in zip(plain, balanced, strict=True):
        assert list(map(len, before)) == list(map(len, after))
        assert sorted(flat(before)) == sorted(flat(after))
    bounds = []
    for step in balanced[:-2]:
        costs = sorted(length**2 for rank in step for length in rank.values())
        bounds.append(max(sum(costs) / 4, costs[-1] + sum(costs[:31])))
    assert sum(map(dearest, balanced[:-2])) <= 1.02 * sum(bounds)
    assert sum(map(dearest, balanced)) < sum(map(dearest, plain))
