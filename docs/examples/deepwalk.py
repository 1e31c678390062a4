"""DeepWalk on BlogCatalog (Tang and Liu, 2009), scored as its authors did.

    python deepwalk.py edges.csv group-edges.csv

slotfeed makes the walks. Skip-gram with negative sampling learns from whole walks at a time, which
turns a walk's pairs into one small matrix product.
"""

import sys
from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, logsigmoid, normalize

import slotfeed

EPOCHS, WALK_LEN, WINDOW, WIDTH = 80, 40, 10, 128
NEGATIVES, DRAWN = 5, 16  # A pair's worth, and those that a walk shares.


def embed(edges: str) -> tuple[Any, Any]:
    """The nodes' ids, and a row for each."""
    graph = {"edges": {"n2n": {"files": [edges], "symmetric": True}}, "walk_len": WALK_LEN}
    with slotfeed.start({"threads": 1, "datasets": {"blogs": {"graph": graph}}}) as daemon:
        ids = torch.from_numpy(daemon.find("blogs").keys().ids.astype(np.int64))
        reader = daemon.reader("blogs", 512, shuffle=True, phase="walks")
        centres = torch.nn.Parameter((torch.rand(len(ids), WIDTH) - 0.5) / WIDTH)
        contexts = torch.nn.Parameter(torch.zeros(len(ids), WIDTH))
        optimizer = torch.optim.AdamW([centres, contexts], 0.01, weight_decay=0.3, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, EPOCHS * len(reader))

        # How likely a random window is to reach from one column to another.
        distance = (torch.arange(WALK_LEN) - torch.arange(WALK_LEN)[:, None]).abs()
        near = (WINDOW + 1 - distance).clamp(0).fill_diagonal_(0) / WINDOW
        far = near.sum(1, keepdim=True) * NEGATIVES / DRAWN
        seen = torch.ones(len(ids))
        for epoch in range(EPOCHS):
            reader.set_epoch(epoch)
            for batch in reader:
                walks = torch.searchsorted(ids, batch.torch()["walk"].values).view(-1, WALK_LEN)
                seen += torch.bincount(walks.flatten(), minlength=len(ids))
                noise = torch.multinomial(seen**0.75, len(walks) * DRAWN, replacement=True)
                others = embedding(torch.cat([walks, noise.view(-1, DRAWN)], 1), contexts)
                true, false = (embedding(walks, centres) @ others.mT).split([WALK_LEN, DRAWN], 2)
                loss = -((near * logsigmoid(true)).sum() + (far * logsigmoid(-false)).sum())
                optimizer.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
                optimizer.step()
                schedule.step()
    return ids, centres.detach()


def micro_f1(rows: Any, labels: Any) -> float:
    """One-against-the-rest logistic regression on half, naming as many groups as a node has."""
    known, hidden = torch.randperm(len(rows)).chunk(2)
    model = torch.nn.Linear(WIDTH, labels.shape[1])
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def cost() -> Any:
        optimizer.zero_grad()
        loss = binary_cross_entropy_with_logits(model(rows[known]), labels[known], reduction="sum")
        loss = loss + model.weight.square().sum() / 2
        loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
        return loss

    optimizer.step(cost)  # type: ignore[no-untyped-call, unused-ignore]
    places = model(rows[hidden]).argsort(1, descending=True).argsort(1)
    named = places < labels[hidden].sum(1, keepdim=True)
    return float(100 * (named * labels[hidden]).sum() / named.sum())


def main() -> None:
    torch.manual_seed(0)
    ids, rows = embed(sys.argv[1])
    nodes, groups = torch.from_numpy(np.loadtxt(sys.argv[2], np.int64, delimiter=",").T.copy())
    labels = torch.zeros(len(ids), int(groups.max()))
    labels[torch.searchsorted(ids, nodes), groups - 1] = 1
    scores = [micro_f1(normalize(rows) * 3, labels) for _ in range(10)]
    print(f"micro-F1 with half the nodes labelled: {np.mean(scores):.1f}")


if __name__ == "__main__":
    main()
