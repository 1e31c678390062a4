"""A model like DIN (Zhou and others, 2018) of who likes which film, and then serving it.

slotfeedd --config movielens.json &
python din.py ml-100k.inter
"""

import argparse
import csv
import itertools
import tempfile
from typing import Any

import torch
from torch import Tensor, nn

import slotfeed

WIDTH = 16
SINGLE = ["user", "user.age", "user.gender", "user.occupation", "item", "item.year"]
INPUTS = [*SINGLE, "item.genres", "past.item", "past.item.year"]
PAD = {"item.genres": 6, "past.item": 50, "past.item.year": 50}


def perceptron(inputs: int) -> Any:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 1))


class Din(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, schema: dict[str, slotfeed.Slot]) -> None:
        super().__init__()
        sizes = [(schema[name].max_id or 0) + 1 for name in (*SINGLE, "item.genres")]
        self.tables = nn.ModuleList(nn.Embedding(size, WIDTH) for size in sizes)
        self.attention, self.top = perceptron(3 * WIDTH), perceptron(9 * WIDTH)
        for weights in self.tables.parameters():
            nn.init.normal_(weights, std=0.02)

    def forward(self, batch: dict[str, Any]) -> Tensor:
        *_, items, years, genres = self.tables
        parts = [table(batch[name][:, 0]) for name, table in zip(SINGLE, self.tables, strict=False)]
        parts.append((genres(batch["item.genres"]) * batch["item.genres.mask"][..., None]).sum(1))
        target, mask = parts[4] + parts[5], batch["past.item.mask"][..., None]
        past = items(batch["past.item"]) + years(batch["past.item.year"])
        pairs = torch.cat([past, target[:, None].expand_as(past), past * target[:, None]], 2)
        interest = (self.attention(pairs) * mask * past).sum(1) / mask.sum(1).clamp(1).sqrt()
        scores: Tensor = self.top(torch.cat([*parts, interest, interest * target], 1))
        return scores[:, 0]


def auc(scores: Tensor, labels: Tensor) -> float:
    misses_below = (1 - labels)[scores.argsort()].cumsum(0)
    return float(misses_below[labels[scores.argsort()] > 0].mean() / misses_below[-1])


def request_for(event: dict[str, str], log: list[dict[str, str]]) -> dict[str, Any]:
    """What a service would look up: the films that the user has liked so far, oldest first."""
    user, time, rating = "user_id:token", "timestamp:float", "rating:float"
    own = (e for e in log if e[user] == event[user] and float(e[time]) < float(event[time]))
    liked = sorted((e for e in own if float(e[rating]) >= 4), key=lambda e: float(e[time]))
    return {user: event[user], "item_id:token": event["item_id:token"], "past": liked}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("ratings", help="the raw file, from which requests are made")
    parser.add_argument("--socket")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--steps", type=int, help="at most, in an epoch")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    daemon = slotfeed.connect(arguments.socket, wait=30)
    options: dict[str, Any] = {"slots": [*INPUTS, "liked"], "pad": PAD, "index": True}
    train = daemon.reader("ratings", 256, split="train", shuffle=True, **options)
    valid = [batch.torch() for batch in daemon.reader("ratings", 32, split="valid", **options)]
    model = Din(train.schema)
    optimizer = torch.optim.Adam(model.parameters(), 0.001)
    for epoch in range(arguments.epochs):
        train.set_epoch(epoch)
        for batch in map(slotfeed.Batch.torch, itertools.islice(train, arguments.steps)):
            optimizer.zero_grad()
            loss = nn.functional.binary_cross_entropy_with_logits(
                model(batch), batch["liked"][:, 0]
            )
            torch.autograd.backward(loss)
            optimizer.step()
        scores = torch.cat([model(batch).detach() for batch in valid])
        labels = torch.cat([batch["liked"][:, 0] for batch in valid])
        print(f"epoch {epoch + 1}: valid AUC {auc(scores, labels):.4f}")

    with tempfile.NamedTemporaryFile() as export:
        daemon.export("ratings", export.name)
        transform = slotfeed.Transform(export.name, INPUTS, pad=PAD)
    with open(arguments.ratings) as file:
        log = list(csv.DictReader(file, delimiter="\t"))
    requests = [request_for(log[index], log) for index in valid[0]["index"].tolist()]
    print("served scores are equal:", model(transform(requests).torch()).equal(model(valid[0])))


if __name__ == "__main__":
    main()
