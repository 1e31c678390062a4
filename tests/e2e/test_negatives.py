"""Negatives: their distribution, their exclusions, and what they are a function of."""

import math
from collections import Counter

import numpy as np
import pytest
from event_model import Event, brand_of, events_of, flat, random_log, serve, tags_of
from harness import records_of

PAST = {"by": "user", "order": "time", "of": ["n", "item"], "last": 4}
KEYS = {
    "splits": {
        "test": {"where": [["n", ">=", 260]]},
        "valid": {"where": [["n", ">=", 200]]},
        "train": {},
    },
    "fit": {"split": "train"},
    "histories": {"past": PAST},
}
LOG = random_log(5)


def chances(ids, power, without=()):
    """Of the known values among the training events'."""
    weights = {id_: count**power for id_, count in Counter(ids).items() if id_ not in without}
    return {id_: weight / sum(weights.values()) for id_, weight in weights.items()}


def assert_drawn_with(expected, draws, log_q):
    """Pearson's test, at about four standard deviations."""
    counts, freedom = Counter(draws), len(expected) - 1
    assert counts.keys() <= expected.keys()
    statistic = sum(
        (counts[i] - p * len(draws)) ** 2 / (p * len(draws)) for i, p in expected.items()
    )
    assert statistic <= freedom + 5 * math.sqrt(2 * freedom) + 1e-9
    np.testing.assert_allclose(log_q, np.log([expected[i] for i in draws]), atol=1e-5)


@pytest.mark.parametrize("vocabularies", [False, True])
@pytest.mark.parametrize("power", [0, 0.75])
def test_draws_follow_the_fitted_splits_counts(site, vocabularies, power):
    daemon = serve(site, LOG, vocabularies=vocabularies, **KEYS)
    ids = flat(records_of(daemon)["item"])
    expected = chances(ids[:200], power, [1] * vocabularies)
    tokens = dict(zip(ids, (event.item for event in LOG), strict=True))
    for more in ({"count": 200}, {"count": 5000, "shared": True}):
        found = records_of(
            daemon, batch_size=50, negatives={"slot": "item", "power": power, **more}
        )
        draws, log_q = (np.ravel(found[f"negative.{name}"]).tolist() for name in ("item", "log_q"))
        assert np.shape(found["negative.item"]) == ((30_000,) if "shared" in more else (300, 200))
        assert_drawn_with(expected, draws, log_q)
        assert np.ravel(found["negative.item.brand"]).tolist() == [
            brand_of(tokens[i]) for i in draws
        ]
        assert flat(found["negative.item.tags"]) == flat(tags_of(tokens[i]) for i in draws)
        rarest = min(expected.values())
        positives = [math.log(expected.get(i, rarest)) for i in ids]
        assert flat(found["item.log_q"]) == pytest.approx(positives, abs=1e-5)


@pytest.mark.parametrize("vocabularies", [False, True])
def test_exclusion_leaves_out_what_the_user_has_here_or_in_the_fitted_split(site, vocabularies):
    daemon = serve(site, LOG, vocabularies=vocabularies, **KEYS)
    ids = flat(records_of(daemon)["item"])
    negatives = {"slot": "item", "count": 3000, "power": 0.5, "exclude_by": "user"}
    found = records_of(
        daemon, split="test", negatives=negatives, seen={"slot": "item", "by": "user"}
    )
    for row, (n,) in enumerate(found["n"]):
        own = [event.n for event in events_of(LOG, LOG[n].user, {})]
        without = {ids[m] for m in own if not 200 <= m < 260} | {*[1] * vocabularies}
        expected = chances(ids[:200], 0.5, without)
        assert_drawn_with(expected, found["negative.item"][row], found["negative.log_q"][row])
        assert found["seen.item"][row] == sorted({ids[m] for m in own if m < 260})


def test_a_user_who_has_seen_all_or_all_but_one(site):
    pairs = [
        (user, item) for user in (1, 2) for item in range(1, 20_000) if (user, item) != (2, 77)
    ]
    daemon = serve(site, [Event(n, *pair, 0, 0, 0, 0, 0) for n, pair in enumerate(pairs)])
    negatives = {"slot": "item", "count": 2, "exclude_by": "user"}
    found = records_of(daemon, negatives=negatives, slots=["negative.item", "negative.log_q"])
    assert found["negative.item"] == [[0, 0] if user == 1 else [77, 77] for user, _ in pairs]
    assert flat(found["negative.log_q"]) == pytest.approx([0] * 2 * len(pairs), abs=1e-5)


def test_exclusion_is_exact_however_much_a_user_has_seen(site):
    """User u has seen the u commonest items: from full hash sets to lists."""
    pairs = [(user, item) for user in range(1, 60) for item in range(1, user + 1)]
    daemon = serve(site, [Event(n, *pair, 0, 0, 0, 0, 0) for n, pair in enumerate(pairs)])
    negatives = {"slot": "item", "count": 4000, "power": 1, "exclude_by": "user"}
    for user in range(1, 59, 3):
        first = pairs.index((user, 1))
        found = records_of(daemon, negatives=negatives, records=(first, first + 1))
        expected = chances([item for _, item in pairs], 1, range(user + 1))
        assert_drawn_with(expected, found["negative.item"][0], found["negative.log_q"][0])


def test_draws_depend_on_the_seed_the_epoch_and_the_record_alone(site):
    daemon = serve(site, LOG, **KEYS)

    def draws(epoch=0, seed=1, world=1, batch_size=64, shuffle=False, **more):
        found = {}
        for rank in range(world):
            negatives = {"slot": "item", "count": 6, "exclude_by": "user", **more}
            options = {"seed": seed, "rank": rank, "world": world, "shuffle": shuffle}
            with daemon.reader("ctr", batch_size, negatives=negatives, **options) as reader:
                reader.set_epoch(epoch)
                for batch in reader:
                    found |= zip(
                        batch["n"].values.ravel().tolist(),
                        batch["negative.item"].values.tolist(),
                        strict=True,
                    )
        return found

    first = draws()
    assert first[0] == [24, 21, 10, 30, 14, 9]  # A stored format.
    assert first == draws(world=3, batch_size=7, shuffle=True)
    assert all(first[n] != other[n] for other in (draws(epoch=1), draws(seed=2)) for n in range(20))
    assert draws(epoch=3, fixed=True) == draws(fixed=True)


def test_shared_negatives_are_a_steps_on_every_rank(site):
    daemon = serve(site, LOG, **KEYS)
    options = {"negatives": {"slot": "item", "count": 8, "shared": True}, "shuffle": True}
    one, *others = (
        records_of(daemon, batch_size=60 // world, rank=rank, world=world, **options)[
            "negative.item"
        ]
        for rank, world in ((0, 1), (0, 3), (2, 3))
    )
    assert others == [one, one]
    assert one[:8] != one[8:16]


def test_a_sequence_has_negatives_for_each_position(site):
    daemon = serve(site, LOG, **KEYS)
    negatives = {"slot": "item", "count": 2, "exclude_by": "user"}
    pad = {"next.item": 4, "negative.item": 4, "negative.item.brand": 4}
    options = {"sequences": "past", "split": "train", "pad_side": "left"}
    found = records_of(daemon, negatives=negatives, pad=pad, **options)
    drawn, mask = np.array(found["negative.item"]), np.array(found["next.item.mask"])
    assert drawn.shape[1:] == (4, 2)
    assert found["negative.item.mask"] == found["next.item.mask"]
    assert ((drawn > 0) == mask[..., None]).all()
    assert found["negative.item.brand"] == np.vectorize(brand_of)(drawn).tolist()
    assert list(map(len, found["next.item.log_q"])) == mask.sum(1).tolist()
    for (n,), row in zip(found["n"], drawn, strict=True):
        assert not {*row.flat} & {e.item for e in events_of(LOG[:200], LOG[n].user, {})}
    shared = records_of(daemon, negatives={"slot": "item", "count": 9, "shared": True}, **options)
    assert np.shape(shared["negative.item"]) == (9,)
