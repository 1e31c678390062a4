"""Public graphs, and PyTorch Geometric's layers."""

import itertools
import os
from collections import Counter
from pathlib import Path

import pytest
import torch
from graph_model import assert_drawn_from, configure, pairs_of, shop, unsigned, walks_of
from torch_geometric.nn import RGCNConv, SAGEConv

DATA = os.environ.get("SLOTFEED_TEST_DATA")
needs_data = pytest.mark.skipif(not DATA, reason="SLOTFEED_TEST_DATA is not set")


def public(name):
    text = Path(DATA, "graph", name).read_bytes()
    return text, [tuple(map(int, line.replace(b",", b" ").split())) for line in text.splitlines()]


@needs_data
def test_blogcatalog_gives_its_walks_along_its_edges_and_evenly(site):
    text, edges = public("blogcatalog-edges.csv")
    walks = walks_of(configure(site, {"n2n*": text}, walk_degree=80, walk_len=6))
    assert len(walks) == len({walk[:2] for walk in walks}) == 333_216
    steps = Counter(step for walk in walks for step in itertools.pairwise(walk))
    both_ways = {*edges, *(edge[::-1] for edge in edges)}
    assert steps.keys() <= both_ways and steps.total() == 5 * len(walks)
    for hub, _ in Counter(source for source, _ in both_ways).most_common(3):
        found = [b for walk in walks for a, b in itertools.pairwise(walk[1:]) if a == hub]
        assert_drawn_from(found, {b: 1 for a, b in both_ways if a == hub})


@needs_data
def test_windows_over_blogcatalog(site):
    configure(site, {"n2n*": public("blogcatalog-edges.csv")[0]}, walk_len=6, window=3)
    walks, found = walks_of(site), Counter(pairs_of(site.start().reader("ctr")))
    places = {}
    for walk in walks:
        for centre, context in itertools.permutations(range(6), 2):
            places.setdefault((walk[centre], walk[context]), []).append(context - centre)
    assert found.keys() <= places.keys()
    once = {pair: offsets[0] for pair, offsets in places.items() if len(offsets) == 1}
    shares = Counter()
    for offset in once.values():
        shares[offset] += max(4 - abs(offset), 0)
    assert_drawn_from([once[pair] for pair in found.elements() if pair in once], +shares)


@needs_data
def test_users_and_groups_take_turns(site):
    text, friends = public("blogcatalog-edges.csv")
    groups = {(user, group + 100_000) for user, group in public("blogcatalog-groups.csv")[1]}
    edges = {"u2u*": text, "u2g*": "".join(f"{user},{group}\n" for user, group in groups)}
    walks = walks_of(configure(site, edges, meta_path="u2g-g2u-u2u", walk_len=10))
    wanted = [groups, {edge[::-1] for edge in groups}, {*friends, *(e[::-1] for e in friends)}]
    assert len(walks) == 10_312
    for walk in walks:
        assert len(walk) == 10
        assert all(step in wanted[n % 3] for n, step in enumerate(itertools.pairwise(walk)))


@needs_data
def test_cora_has_dead_ends(site):
    text, edges = public("cora.cites")
    walks = walks_of(configure(site, {"cited2citing*": text}, meta_path="citing2cited"))
    assert len(walks) == 2708 - 486
    walks = walks_of(configure(site, {"p2p": text}))
    sources = {source for source, _ in edges}
    assert len(walks) == len(sources) == 2708 - 1143
    assert {step for walk in walks for step in itertools.pairwise(walk)} <= set(edges)
    assert all(len(walk) == 20 or walk[-1] not in sources for walk in walks)


def test_sampled_hops_give_what_layers_give_on_the_whole_graph(site):
    daemon = shop(site, samples=[1000, 1000]).start()
    ids = {key: place for place, key in enumerate(daemon.find("ctr").keys().ids.tolist())}
    lines = {n: (site.folder / f"{n}.txt").read_text().splitlines() for n in ("u2i", "i2i")}
    bought, similar = (
        torch.tensor([[ids[int(word)] for word in line.split()[1::-1]] for line in part]).T
        for part in lines.values()
    )
    parts = [bought, bought.flip(0), similar]
    edges = torch.cat(parts, 1)
    types = torch.cat([torch.full([part.shape[1]], number) for number, part in enumerate(parts)])
    torch.manual_seed(0)
    features, first, second = torch.randn(len(ids), 4), SAGEConv(4, 4), RGCNConv(4, 4, 3)
    wanted = second(first(features, edges), edges, types)

    batch = next(iter(daemon.reader("ctr", 8, phase="infer")))
    sampled = batch.pyg()
    places = torch.tensor([ids[key] for key in unsigned(batch["ids"])])
    outer, inner = sampled.hops
    hidden = features[places]
    hidden = first((hidden, hidden[: outer.size[1]]), outer.edge_index, size=outer.size)
    found = second((hidden, hidden[: inner.size[1]]), inner.edge_index, inner.edge_type)
    assert torch.allclose(found[sampled.pairs], wanted[places[sampled.pairs]], atol=1e-5)
    assert sampled.n_id.tolist() == batch["ids"].values.tolist() and len(sampled.pairs)
