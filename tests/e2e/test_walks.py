"""Walks, pairs, hops and chunks."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest
from graph_model import assert_drawn_from, configure, pairs_of, shop, unsigned, walks_of
from harness import ROOT, lists_of, until

import slotfeed

STAR = "".join(f"0 {leaf} {leaf}\n{leaf} 0\n" for leaf in range(1, 6))
SAGE = {"samples": "3;2", "get_degree": True, "return_weight": True}


def everything(batches):
    return [{name: batch[name].values.tobytes() for name in batch} for batch in batches]


def epochs(reader, count):
    for number in range(count):
        reader.set_epoch(number)
        yield from reader


def neighbours(site):
    found = {name: {} for name in ("u2i", "i2u", "i2i")}
    for name in "u2i", "i2i":
        for line in (site.folder / f"{name}.txt").read_text().splitlines():
            source, target, weight = map(int, line.split())
            found[name].setdefault(source, []).append((target, weight))
            if name == "u2i":
                found["i2u"].setdefault(target, []).append((source, weight))
    return found


# ---- Walks ----


def test_the_worked_example(site):
    edges = {"u2i": "1 7\n1 8\n2 7\n", "i2i": "7 8\n"}
    configure(site, edges, meta_path="u2i-i2i", walk_degree=3, walk_len=4)
    assert site.ctl("walks", "ctr").stdout == "1 7 8\n1 8\n2 7 8\n"
    assert site.ctl("walks", "ctr", "--format", "paddle").stdout == "1-7-8-0-\n1-8-0-0-\n2-7-8-0-\n"


@pytest.mark.parametrize("weighted", [False, True])
def test_every_step_is_an_edge_of_its_type_and_only_a_dead_end_stops_a_walk(site, weighted):
    walks = walks_of(shop(site, weighted_sample=weighted), "--seed", 3)
    edges, firsts = neighbours(site), {}
    for walk in walks:
        path = itertools.cycle(["u2i", "i2i", "i2u"] if walk[0] < 200 else ["i2u", "u2i"])
        for source, target in itertools.pairwise(walk):
            assert target in dict(edges[next(path)][source])
        assert len(walk) == 9 or walk[-1] not in edges[next(path)]
        firsts.setdefault(walk[0], []).append(walk[1])
    starts = {node: out for node, out in edges["u2i"].items() if node % 2 == 0} | edges["i2u"]
    assert {n: len(out) for n, out in firsts.items()} == {
        n: min(3, len(o)) for n, o in starts.items()
    }
    assert all(Counter(firsts[n]) <= Counter(t for t, _ in out) for n, out in starts.items())
    assert sorted(walks_of(site, "--seed", 3, "--shuffle")) == sorted(walks)
    assert walks != walks_of(site, "--seed", 3, "--epoch", 1) != walks_of(site, "--seed", 4)


def shares_without_replacement(weighted):
    weights = {leaf: leaf if weighted else 1 for leaf in range(1, 6)}
    total, shares = sum(weights.values()), Counter()
    for first, second in itertools.permutations(weights, 2):
        shares[frozenset((first, second))] += (
            weights[first] * weights[second] / (total - weights[first])
        )
    return weights, shares


@pytest.mark.parametrize("weighted", [False, True])
def test_steps_follow_the_weights(site, weighted):
    keys = {"weighted_sample": weighted, "walk_degree": 2, "walk_len": 12}
    daemon = configure(site, {"a2a": STAR}, **keys).start()
    firsts, later = [], []
    for batch in epochs(daemon.reader("ctr", phase="walks"), 1500):
        one, two, *_ = lists_of(batch, "walk")
        firsts.append(frozenset((one[1], two[1])))
        later += itertools.pairwise(one[3::2])
    weights, shares = shares_without_replacement(weighted)
    assert_drawn_from(firsts, shares)
    assert_drawn_from(later, {(a, b): weights[a] * weights[b] for a in weights for b in weights})


# ---- Pairs ----


def test_pairs_are_those_of_one_radius_for_each_centre(site):
    row, seen = (1, 7, 2), set()
    site = configure(site, {"a2a": "1 7\n7 2\n"}, nodes="a 1", walk_len=4, window=2)
    for batch in epochs(site.start().reader("ctr"), 60):
        seen.add(frozenset(pairs_of([batch])))
    possible = {
        frozenset(
            (row[c], row[o]) for c in range(3) for o in range(3) if 0 < abs(c - o) <= radii[c]
        )
        for radii in itertools.product((1, 2), repeat=3)
    }
    assert seen == possible
    assert {(1, 7), (1, 2), (7, 1), (7, 2), (2, 1), (2, 7)} in seen


def test_a_distance_is_as_frequent_as_the_window_says_and_batches_are_full(site):
    ring = "".join(f"{i} {(i + 1) % 1000}\n" for i in range(1000))
    batches = list(configure(site, {"a2a": ring}, walk_len=8, window=4).start().reader("ctr", 100))
    assert {batch.size for batch in batches} == {200}
    offsets = [(context - centre + 500) % 1000 - 500 for centre, context in pairs_of(batches)]
    assert_drawn_from(offsets, {d: (5 - abs(d)) * (8 - abs(d)) for d in range(-4, 5) if d})


@pytest.mark.parametrize("paths", ["u2i-i2u", "u2i-i2u;i2u-u2i"])
def test_pairs_come_from_the_walks_but_for_excluded_types(site, paths):
    daemon = shop(site, meta_path=paths, excluded_train_pair="u2i;i2i", window=1).start()
    wanted = Counter(
        pair
        for walk in walks_of(site, "--seed", 5)
        for step in itertools.pairwise(walk)
        for pair in (step, step[::-1])
        if pair[0] >= 200
    )
    assert Counter(pairs_of(daemon.reader("ctr", 77, seed=5, shuffle=True))) == wanted


@pytest.mark.parametrize("tail", ["spread", "pad"])
def test_ranks_take_equal_steps_and_resume_at_any_world(site, tail):
    daemon = shop(site).start()
    options = {"shuffle": True, "seed": 9, "tail": tail}
    whole = pairs_of(daemon.reader("ctr", 1000, **options))
    ranks = [daemon.reader("ctr", 333, rank=rank, world=3, **options) for rank in range(3)]
    steps = list(zip(*ranks, strict=True))
    assert pairs_of(itertools.chain(*steps)) == whole and len(steps) == len(ranks[0])
    resumed = daemon.reader("ctr", 50, **options)
    resumed.load_state_dict(ranks[1].state_dict(steps=4))
    assert pairs_of(itertools.chain(*steps[:4], resumed)) == whole


@pytest.mark.parametrize("keys", [{}, SAGE | {"weighted_sample": True}])
def test_threads_change_nothing(site, keys):
    def batches(threads):
        with slotfeed.start(shop(site, {"threads": threads}, **keys).config) as daemon:
            return everything(daemon.reader("ctr", 500, shuffle=True, seed=1))

    assert batches(1) == batches(5)


@pytest.mark.parametrize("name", ["plain", "weighted", "sage"])
def test_a_stored_state_goes_on_with_the_same_batch(site, name):
    stored = json.loads((ROOT / "tests/fixtures/graph-state-1.json").read_text())[name]
    reader = shop(site, **stored["keys"]).start().reader("ctr", 6, shuffle=True, seed=7)
    reader.load_state_dict(stored["state"])
    assert next(iter(reader))["ids"].values.tolist() == stored["ids"]


# ---- Hops and inference ----


def test_the_worked_example_of_sage_mode(site):
    keys = {"meta_path": "i2u", "excluded_train_pair": "u2i", "walk_degree": 2, "window": 1}
    configure(site, {"u2i*": "1 7\n1 8\n2 7\n"}, nodes="i 7", samples=2, get_degree=True, **keys)
    found = [
        {name: batch[name].values.ravel().tolist() for name in batch}
        for batch in epochs(site.start().reader("ctr", shuffle=True), 10)
    ]
    assert {
        "ids": [1, 2, 7, 8],
        "a": [],
        "b": [],
        "show": [1] * 4,
        "click": [1] * 4,
        "num_nodes_1": [4],
        "next_num_nodes_1": [3],
        "edges_src_1": [2, 3, 2, 0, 1],
        "edges_dst_1": [0, 0, 1, 2, 2],
        "edges_split_1": [3, 5],
        "inverse_index": [2, 1, 2, 0],
        "degree": [2, 1, 0, 0, 0, 0, 2, 1],
    } in found


@pytest.mark.parametrize("weighted", [False, True])
def test_each_hop_samples_every_listed_node_by_every_type(site, weighted):
    with slotfeed.start(shop(site, weighted_sample=weighted).config) as daemon:
        plain = list(itertools.islice(daemon.reader("ctr", 20), 5))
    daemon = shop(site, weighted_sample=weighted, **SAGE).start()
    edges = list(neighbours(site).values())
    for batch, pairs in zip(daemon.reader("ctr", 20), plain, strict=False):
        ids, listed = unsigned(batch["ids"]), sorted(set(unsigned(pairs["ids"])))
        assert [ids[place] for place in batch["inverse_index"].values] == unsigned(pairs["ids"])
        for hop, fan_out in (1, 3), (2, 2):
            names = "edges_src", "edges_dst", "edges_weight", "edges_split", "next_num_nodes"
            sources, targets, weights, split, before = (batch[f"{n}_{hop}"].values for n in names)
            assert before == len(listed)
            drawn = zip(sources.ravel(), targets.ravel(), weights, strict=True)
            for out, count in zip(edges, np.diff(split, prepend=0), strict=True):
                taken = [[] for _ in listed]
                for source, target, weight in itertools.islice(drawn, count):
                    taken[target].append((ids[source], weight))
                for node, own in zip(listed, taken, strict=True):
                    assert len(own) == min(fan_out, len(out.get(node, [])))
                    assert Counter(own) <= Counter(out.get(node, []))
            listed = list(dict.fromkeys([*listed, *(ids[source] for source in sources.ravel())]))
            assert batch[f"num_nodes_{hop}"].values == len(listed)
        assert ids == listed
        assert batch["degree"].values.tolist() == [
            len(out.get(n, [])) for out in edges for n in ids
        ]
        assert lists_of(batch, "a") == [[n + 1000] * (n < 200 and n % 2 == 0) for n in ids]


@pytest.mark.parametrize("weighted", [False, True])
def test_neighbours_follow_the_weights(site, weighted):
    keys = {"weighted_sample": weighted, "samples": [2], "gpu_graph_training": False}
    daemon = configure(site, {"a2a": STAR}, nodes="a 0", **keys).start()
    drawn = [frozenset(unsigned(batch["ids"])[1:]) for batch in epochs(daemon.reader("ctr"), 1500)]
    assert_drawn_from(drawn, shares_without_replacement(weighted)[1])


def test_inference_gives_each_node_of_its_types_twice(site):
    daemon = shop(site, infer_node_type="u").start()
    assert pairs_of(daemon.reader("ctr", 7, phase="infer")) == [(n, n) for n in range(0, 200, 2)]
    with pytest.raises(slotfeed.InvalidError, match="pairs, walks or infer"):
        daemon.reader("ctr", phase="join")


# ---- Chunks ----


@pytest.mark.parametrize("keys", [{}, SAGE])
def test_a_chunks_keys_are_the_ids_in_its_batches(site, keys):
    keys = keys | {"once_sample_startid_len": 50, "sample_times_one_chunk": 2}
    daemon = shop(site, {"tables": {"t": {"width": 1}}}, {"table": "t"}, **keys).start()
    options, pairs, total = {"shuffle": True, "seed": 2}, [], Counter()
    chunks = list(daemon.chunks("ctr", 700, epoch=3, world=2, **options))
    assert (
        chunks[1].id
        == next(site.connect().chunks("ctr", 700, epoch=3, world=2, start=1, **options)).id
    )
    for chunk in chunks:
        ranks = [daemon.reader(chunk, rank=rank, world=2, keys="rows") for rank in (0, 1)]
        seen = Counter()
        with daemon.begin_pass(chunk) as working:
            for batch in itertools.chain(*zip(*ranks, strict=True)):
                assert working.keys[batch["@rows"].values].tolist() == unsigned(batch["@ids"])
                np.add.at(working.rows, batch["@rows"].values, 1)
                seen.update(unsigned(batch["@ids"]))
                pairs += [] if "samples" in keys else pairs_of([batch])
            assert dict(zip(working.keys.tolist(), working.counts.tolist(), strict=True)) == seen
        total += seen
    assert daemon.table("t").get(list(total))[:, 0].tolist() == list(total.values())
    whole = daemon.reader("ctr", **options)
    whole.set_epoch(3)
    assert len(chunks) == 4 and ("samples" in keys or pairs == pairs_of(whole))
    with pytest.raises(slotfeed.InvalidError, match="world 2"):
        daemon.reader(chunks[0])
    del chunks, chunk, ranks
    until(lambda: len(daemon.status()["passes"]) == 1)
