"""What the tests of graphs share."""

import json
import random
from collections import Counter


def configure(site, edges, top=None, nodes=None, dataset=None, **keys):
    """`edges` maps a type to its text; a name that ends in * is symmetric."""
    graph = {"edges": {}, **keys}
    for written, text in edges.items():
        name = written.rstrip("*")
        site.write(f"{name}.txt", text)
        graph["edges"][name] = {"files": [f"{name}.txt"], "symmetric": name != written}
    if nodes is not None:
        site.write("nodes.txt", nodes)
        graph["nodes"] = {"files": "nodes.txt", "slots": ["a", {"name": "b"}]}
    datasets = {"ctr": {"graph": graph, **(dataset or {})}}
    site.config.write_text(json.dumps({"threads": 2, "datasets": datasets, **(top or {})}))
    return site


def random_edges(seed, count, sources, targets, weighted=False):
    chance = random.Random(seed)

    def line():
        ends = (nodes[int(len(nodes) * chance.random() ** 2)] for nodes in (sources, targets))
        return " ".join(map(str, [*ends, *[chance.randrange(1, 9)] * weighted])) + "\n"

    return "".join(line() for _ in range(count))


USERS, ITEMS = range(200), range(2**64 - 300, 2**64)


def shop(site, top=None, dataset=None, **keys):
    """Two types of node, three of edge, two paths, dead ends, weights and features."""
    edges = {
        "u2i*": random_edges(1, 1500, USERS, ITEMS, weighted=True),
        "i2i": random_edges(2, 400, ITEMS, ITEMS, weighted=True),
    }
    nodes = "".join(f"u {user} a:{user + 1000} b:{'7,' * (user % 3)}8\n" for user in USERS[::2])
    keys = {"meta_path": "u2i-i2i-i2u;i2u-u2i", "walk_len": 9, "walk_degree": 3, "window": 3} | keys
    return configure(site, edges, top, nodes, dataset, **keys)


def walks_of(site, *arguments):
    lines = site.ctl("walks", "ctr", *arguments).stdout.splitlines()
    return [tuple(map(int, line.split(" "))) for line in lines]


def unsigned(column):
    return column.values.view("u8").ravel().tolist()


def pairs_of(batches):
    ids = [key for batch in batches for key in unsigned(batch["ids"])[: batch.real]]
    return list(zip(ids[::2], ids[1::2], strict=True))


def assert_drawn_from(found, shares):
    """Pearson's chi-square, at five standard deviations by Wilson and Hilferty's formula."""
    found = Counter(found)
    assert found.keys() <= shares.keys()
    scale, freedom = found.total() / sum(shares.values()), len(shares) - 1
    square = sum(
        (found[key] - share * scale) ** 2 / (share * scale) for key, share in shares.items()
    )
    spread = 2 / (9 * freedom)
    assert square < freedom * (1 - spread + 5 * spread**0.5) ** 3
