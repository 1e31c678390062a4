"""SASRec (Kang and McAuley, 2018) on Amazon Beauty.

slotfeedd --config beauty.json &
python sasrec.py
"""

import argparse
import itertools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import slotfeed

LENGTH, WIDTH, HEADS = 50, 64, 2


class Layer(nn.Module):  # type: ignore[misc, unused-ignore]
    """Most places are padding, so all but attention runs on the events alone."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Dropout(0.5))
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(),
            nn.Linear(4 * WIDTH, WIDTH),
            nn.Dropout(0.5),
        )

    def forward(self, events: Tensor, mask: Tensor) -> Tensor:
        padded = events.new_zeros(*mask.shape, 3 * WIDTH).index_put_((mask,), self.project(events))
        query, key, value = padded.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        events = events + self.merge(attended.transpose(1, 2)[mask].flatten(1))
        return torch.add(events, self.feed(events))


class SASRec(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, items: int) -> None:
        super().__init__()
        self.items, self.places = nn.Embedding(items, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.enter = nn.Sequential(nn.LayerNorm(WIDTH), nn.Dropout(0.5))
        self.layers, self.leave = nn.ModuleList([Layer(), Layer()]), nn.LayerNorm(WIDTH)
        for table in (self.items, self.places):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, items: Tensor, mask: Tensor) -> Tensor:
        """A state for each event. Places count back from the last."""
        places = (mask.sum(1, keepdim=True) - mask.cumsum(1))[mask]
        events = self.enter(self.items(items[mask]) + self.places(places))
        for layer in self.layers:
            events = layer(events, mask)
        states: Tensor = self.leave(events)
        return states


def loss_of(model: SASRec, batch: dict[str, Any]) -> Tensor:
    states = model(batch["past.item"], batch["past.item.mask"])
    targets = torch.stack([batch["next.item"].values, batch["negative.item"].values], 1)
    scores = (model.items(targets) * states[:, None]).sum(2)
    return functional.softplus(scores * torch.tensor([-1, 1])).sum(1).mean()


def hit_rate(model: SASRec, daemon: slotfeed.Daemon, split: str, steps: int | None) -> float:
    """At 10, against 99 items that the user never had."""
    negatives = {"slot": "item", "count": 99, "exclude_by": "user", "fixed": True}
    negatives["splits"] = ["train", "valid", "test"]
    hits = []
    with daemon.reader(
        "beauty", 512, split=split, pad={"past.item": LENGTH}, negatives=negatives
    ) as reader:
        for batch in map(slotfeed.Batch.torch, itertools.islice(reader, steps)):
            mask = batch["past.item.mask"]
            last = model.eval()(batch["past.item"], mask)[mask.sum(1).cumsum(0) - 1].detach()
            candidates = torch.cat([batch["item"], batch["negative.item"]], 1)
            scores = (model.items(candidates) * last[:, None]).sum(2)
            hits.append((scores[:, 1:] >= scores[:, :1]).sum(1) < 10)
    return float(torch.cat(hits).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--socket")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--steps", type=int, help="at most, in an epoch")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    daemon = slotfeed.connect(arguments.socket, wait=30)
    train = daemon.reader(
        "beauty",
        256,
        split="train",
        shuffle=True,
        sequences="past",
        pad={"past.item": LENGTH},
        negatives={"slot": "item", "count": 1, "exclude_by": "user"},
    )
    model = SASRec((train.schema["item"].max_id or 0) + 1)
    optimizer = torch.optim.Adam(model.parameters(), 0.002, fused=True)
    for epoch in range(arguments.epochs):
        train.set_epoch(epoch)
        for batch in itertools.islice(train, arguments.steps):
            optimizer.zero_grad()
            torch.autograd.backward(loss_of(model.train(), batch.torch()))
            optimizer.step()
        if epoch % 10 == 9:
            rate = hit_rate(model, daemon, "valid", arguments.steps)
            print(f"epoch {epoch + 1}: valid HR@10 {rate:.4f}", flush=True)
    print(f"test HR@10 {hit_rate(model, daemon, 'test', arguments.steps):.4f}")


if __name__ == "__main__":
    main()
