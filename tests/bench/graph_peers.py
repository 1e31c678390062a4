"""torch-cluster's and pyg-lib's turn. It runs in a Python of its own, which has no slotfeed.

graph_peers.py EDGES.npy WALK_LEN BATCH BATCHES FAN_OUT...
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyg_lib
import torch
import torch_cluster  # noqa: F401


def rate(work: Callable[[], int]) -> float:
    work()
    start = time.perf_counter()
    return work() / (time.perf_counter() - start)


def main() -> None:
    walk_len, batch, batches, *fan_outs = map(int, sys.argv[2:])
    sources, targets = np.load(sys.argv[1])
    offsets = torch.from_numpy(np.append(0, np.bincount(sources).cumsum()))
    columns = torch.from_numpy(targets[np.argsort(sources, kind="stable")].astype(np.int64))
    starts = torch.randperm(len(offsets) - 1)

    def walks(walk: Callable[[Any], Any]) -> float:
        parts = starts[:400_000].split(8000)
        return rate(lambda: sum(len(walk(part)) * (walk_len - 1) for part in parts))

    def sampled(seeds: Any) -> int:
        found = pyg_lib.sampler.neighbor_sample(
            offsets, columns, seeds, fan_outs, return_edge_id=False
        )
        return len(found[0])

    def sampled_by_cluster(seeds: Any) -> int:
        total = 0
        for fan_out in fan_outs:
            edges = torch.ops.torch_cluster.neighbor_sampler(seeds, offsets, fan_out, -1.0)
            seeds, _ = torch.cat([seeds, columns[edges]]).unique(return_inverse=True)
            total += len(edges)
        return total

    steps, seeds = walk_len - 1, starts[: batch * batches].split(batch)
    figures = {
        "walks": max(
            walks(lambda part: pyg_lib.sampler.random_walk(offsets, columns, part, steps)),
            walks(
                lambda part: torch.ops.torch_cluster.random_walk(
                    offsets, columns, part, steps, 1, 1
                )[0]
            ),
        ),
        "edges": max(
            rate(lambda: sum(map(sampled, seeds))),
            rate(lambda: sum(map(sampled_by_cluster, seeds))),
        ),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
