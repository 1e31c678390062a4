"""Retrieval on Amazon Beauty: two towers, and a sampled softmax with the logQ correction.

slotfeedd --config beauty.json &
python two_towers.py
"""

import argparse
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import slotfeed

LAST, WIDTH = 8, 64
PAD: dict[str, Any] = {"pad": {"past.item": LAST}, "pad_side": "left"}


class Towers(nn.Module):  # type: ignore[misc, unused-ignore]
    """A user is a weighted sum of the last items."""

    def __init__(self, items: int) -> None:
        super().__init__()
        self.items = nn.Parameter(torch.randn(items, WIDTH) / 20)
        self.weights = nn.Parameter(torch.linspace(0.2, 1, LAST))

    def user(self, batch: dict[str, Any]) -> Tensor:
        weights = self.weights * batch["past.item.mask"]
        total = (self.items[batch["past.item"]] * weights[..., None]).sum(1)
        return 10 * nn.functional.normalize(total)

    def item(self, ids: Any) -> Tensor:
        return nn.functional.normalize(self.items[ids])

    def loss(self, batch: dict[str, Any]) -> Tensor:
        user = self.user(batch)
        own = (user * self.item(batch["item"][:, 0])).sum(1, keepdim=True) - batch["item.log_q"]
        others = user @ self.item(batch["negative.item"]).T - batch["negative.log_q"]
        return -torch.cat([own, others], 1).log_softmax(1)[:, 0].mean()


def hit_rate(daemon: slotfeed.Daemon, score: Callable[[Any], Tensor], steps: int | None) -> float:
    """At 10, among all items that the user has not seen."""
    hits = []
    with daemon.reader(
        "beauty", 512, split="test", seen={"slot": "item", "by": "user"}, **PAD
    ) as test:
        for batch in map(slotfeed.Batch.torch, itertools.islice(test, steps)):
            scores, seen = score(batch).detach(), batch["seen.item"]
            scores[torch.repeat_interleave(seen.offsets.diff()), seen.values] = -torch.inf
            hits.append((scores.topk(10).indices == batch["item"]).any(1))
    return float(torch.cat(hits).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--socket")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--steps", type=int, help="at most, in an epoch")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    daemon = slotfeed.connect(arguments.socket, wait=30)
    negatives = {"slot": "item", "count": 512, "power": 0.75, "shared": True}
    train = daemon.reader("beauty", 1024, split="train", shuffle=True, negatives=negatives, **PAD)
    items = (train.schema["item"].max_id or 0) + 1
    counts = sum(batch.torch()["item"][:, 0].bincount(minlength=items) for batch in train)
    rate = hit_rate(daemon, lambda batch: torch.ones(batch["item"].shape) * counts, arguments.steps)
    print(f"popularity: test HR@10 {rate:.4f}")

    model = Towers(items)
    optimizer = torch.optim.Adam(model.parameters(), 0.005, fused=True)
    for epoch in range(arguments.epochs):
        train.set_epoch(epoch)
        for batch in itertools.islice(train, arguments.steps):
            optimizer.zero_grad()
            torch.autograd.backward(model.loss(batch.torch()))
            optimizer.step()
    every = model.item(slice(None)).T
    rate = hit_rate(daemon, lambda batch: model.user(batch) @ every, arguments.steps)
    print(f"two towers: test HR@10 {rate:.4f}")


if __name__ == "__main__":
    main()
