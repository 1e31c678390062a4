"""A batch in sage mode as bipartite graphs."""

from typing import Any, NamedTuple

import torch

from .errors import InvalidError


class Hop(NamedTuple):
    """Messages go from the first `size[0]` nodes of the batch to the first `size[1]`."""

    edge_index: Any
    edge_type: Any
    edge_weight: Any
    size: tuple[int, int]


class Subgraph(NamedTuple):
    """`hops` are outermost first, as layers run; `pairs` index the last layer's output."""

    n_id: Any
    hops: list[Hop]
    pairs: Any


def subgraph(tensors: dict[str, Any]) -> Subgraph:
    if "inverse_index" not in tensors:
        raise InvalidError("only a graph in sage_mode has hops")
    hops: list[Hop] = []
    while f"edges_src_{(number := len(hops) + 1)}" in tensors:
        names = "edges_src", "edges_dst", "edges_split", "num_nodes", "next_num_nodes"
        sources, targets, split, after, before = (tensors[f"{name}_{number}"] for name in names)
        types = torch.bucketize(torch.arange(len(sources), device=split.device), split, right=True)
        edges = torch.stack([sources.flatten(), targets.flatten()])
        weights = tensors.get(f"edges_weight_{number}")
        hops.insert(0, Hop(edges, types, weights, (int(after), int(before))))
    ids = tensors.get("ids")
    return Subgraph(ids and ids.values, hops, tensors["inverse_index"].long().view(-1, 2))
