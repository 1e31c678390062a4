"""Merging, page views and slot shuffle, against worked examples and plain models."""

import random
from collections import defaultdict
from itertools import islice, pairwise

import pytest
from harness import ROOT, lists_of, logkey, numbered, python

import slotfeed

PAIR = [{"name": "x"}, {"name": "y"}]
DENSE = {"name": "d", "type": "float", "shape": [2]}


def test_merging_follows_paddles_rules_and_counts_what_it_drops(site):
    lines = [
        *["k 1 5 1 0 2 1 2", "alone 1 1 1 1 2 0 0", "clash 1 1 1 0 2 0 0", "k 1 0 1 9 2 0 1e-7"],
        *["clash 1 2 1 0 2 0 0", "last 1 0 2 3 4 2 1 1", "last 1 0 1 0 2 0 7"],
        *["three 1 0 1 0 2 0 0"] * 3,
    ]
    keys = {"prefix": ["ins_id"], "dialect": "paddle-memory", "merge_by_ins_id": {"size": 2}}
    daemon = site.serve("".join(f"1 {line}\n" for line in lines), slots=[*PAIR, DENSE], **keys)
    (batch,) = daemon.reader("ctr")
    assert batch["ins_id"].strings() == ["k", "last"]
    assert [lists_of(batch, name) for name in "xyd"] == [
        [[5], [0]],
        [[9], [3, 4]],
        [[1, 2], [0, 7]],
    ]
    assert daemon.status()["passes"][0]["merge"] == {
        "records_read": 10,
        "merged": 2,
        "wrong_size": {"groups": 2, "records": 4},
        "conflicting": {"groups": 1, "records": 2},
    }
    assert "dropped 2 groups of the wrong size and 1 that conflict" in site.log()
    assert "10 records merged into 2" in site.ctl("check", "ctr").stdout


def test_merging_everything_away_is_an_error(site):
    site.configure("1 a 1 1 1 1\n", slots=PAIR, prefix=["ins_id"], merge_by_ins_id=True)
    assert "dropped every group: 1 for not having 2 members" in site.failure()


@pytest.mark.parametrize("threads", [1, 5])
def test_merging_many_blocks_equals_a_dictionary(site, threads):
    chance, groups, lines = random.Random(3), defaultdict(list), []
    for _ in range(90_000):
        name = f"request-{chance.randrange(50_000)}"
        lists = [[chance.getrandbits(40) for _ in range(chance.choice([0, 0, 1, 3]))] for _ in "xy"]
        groups[name].append(lists)
        lines.append(" ".join(map(str, [1, name, *(n for ids in lists for n in (len(ids), *ids))])))
    wanted = {
        name: [[n for member in slot for n in member] for slot in zip(*members, strict=True)]
        for name, members in groups.items()
        if all(sum(map(bool, slot)) <= 1 for slot in zip(*members, strict=True))
    }
    keys = {"slots": PAIR, "prefix": ["ins_id"], "merge_by_ins_id": {"size": 0}}
    (batch,) = site.serve("\n".join(lines), {"threads": threads}, **keys).reader("ctr", 10**5)
    got = zip(batch["ins_id"].strings(), lists_of(batch, "x"), lists_of(batch, "y"), strict=True)
    assert [(name, [x, y]) for name, x, y in got] == list(wanted.items())


def serve_views(site, records, **options):
    text = "".join(f"1 {logkey(*record)} 1 {number}\n" for number, record in enumerate(records))
    return site.serve(text, slots=[{"name": "n"}], prefix=["logkey"], page_views=options)


def test_rank_offset_is_paddles_worked_example(site):
    daemon = serve_views(site, [(10, 222, 2), (11, 222, 3), (10, 223, 1), (10, 100, 1)])
    (batch,) = daemon.reader("ctr", phase="join")
    assert (batch["n"].values.tolist(), batch["pv_offsets"].values.tolist()) == (
        [0, 2, 3, 1],
        [0, 3, 4],
    )
    matrix = [[2, 1, 1, 2, 0, -1, -1], [1, 1, 1, 2, 0, -1, -1], [-1] * 7, [3, -1, -1, -1, -1, 3, 3]]
    assert batch["rank_offset"].values.tolist() == matrix
    assert site.dump("--phase", "join")[0]["columns"]["rank_offset"]["values"][:7] == matrix[0]
    (update,) = daemon.reader("ctr")
    assert update["n"].values.tolist() == [0, 1, 2, 3] and "rank_offset" not in update


def views_of(batch):
    numbers = batch["n"].values.tolist()
    return [numbers[start:stop] for start, stop in pairwise(batch["pv_offsets"].values.tolist())]


def test_views_are_shuffled_whole_over_ranks_and_resume(site):
    chance, wanted = random.Random(4), defaultdict(list)
    records = [(chance.randrange(20_001) << 44, 222, chance.randrange(5)) for _ in range(60_000)]
    for number, (search_id, *_) in enumerate(records):
        wanted[search_id].append(number)
    daemon = serve_views(site, records, pv_batch_size=500)
    options = {"phase": "join", "shuffle": True, "seed": 2}
    ranks = [daemon.reader("ctr", rank=r, world=3, **options) for r in range(3)]
    views = [
        view for step in zip(*ranks, strict=True) for batch in step for view in views_of(batch)
    ]
    assert sorted(views) == list(wanted.values()) != views
    assert ranks[0].records == len(wanted) == daemon.status()["passes"][0]["page_views"]

    list(islice(ranks[0], 2))
    resumed = daemon.reader("ctr", 7, **options)
    resumed.load_state_dict(ranks[0].state_dict())
    assert views_of(next(iter(resumed))) == views[3000:3007]
    with pytest.raises(slotfeed.InvalidError, match="phase"):
        daemon.reader("ctr", shuffle=True, seed=2).load_state_dict(ranks[0].state_dict())


def test_padding_is_whole_views_and_views_may_be_single_records(site):
    daemon = serve_views(site, [(1,), (1,), (2,)])
    (batch,) = daemon.reader("ctr", 3, phase="join", tail="pad")
    assert (views_of(batch), batch.real) == ([[0, 1], [2], [0, 1]], 3)
    site.stop()
    (batch,) = serve_views(site, [(1,), (1,)], merge_by_sid=False).reader("ctr", phase="join")
    assert views_of(batch) == [[0], [1]]


def test_shuffled_slots_come_from_one_donor_that_depends_on_seed_and_record_alone(site):
    daemon = site.serve(numbered(60_000))

    def donors(**options):
        options = {"shuffle_slots": ["a", "b"], "candidates": 50, "index": True} | options
        found = {}
        for batch in daemon.reader("ctr", **options):
            own, given = batch["index"].values.tolist(), batch["b"].values.tolist()
            assert batch["d"].values[:, 0].tolist() == [i + 0.5 for i in own]
            assert lists_of(batch, "a") == [[i * 10 + k for k in range(i % 4)] for i in given]
            found |= zip(own, given, strict=True)
        return found

    plain = iter(daemon.reader("ctr", 3))
    first = donors(batch_size=5000)
    assert len(set(first.values())) == 50 and max(first.values()) > 30_000
    assert first == donors(batch_size=777, shuffle=True) != donors(batch_size=5000, seed=1)
    assert next(plain)["b"].values.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle_slots": "d"}, "only ids can be shuffled"),
        ({"shuffle_slots": ["z"]}, "no slot 'z'"),
        ({"phase": "join"}, "needs a dataset with page_views"),
        ({"phase": "both"}, "phase is join or update"),
    ],
)
def test_wrong_options_are_refused(site, options, message):
    with pytest.raises(slotfeed.Error, match=message):
        site.serve(numbered(3)).reader("ctr", **options)


def test_the_importance_example_finds_the_planted_signal():
    example = python(
        "import runpy; runpy.run_path('importance.py', run_name='__main__')",
        cwd=ROOT / "docs/examples",
    )
    losses = {
        name: float(loss)
        for name, loss in map(str.split, example.communicate()[0].splitlines()[1:])
    }
    assert losses["ad"] > 0.1 and losses["user"] > 0.02
    assert max(abs(losses["device"]), abs(losses["hour"])) < 0.01
