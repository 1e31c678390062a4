"""Trains a small click model through a slotfeedd, with NumPy alone. `make demo` runs it."""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import slotfeed

RECORDS, HELD_OUT, FILES = 400_000, 40_000, 4
SPARSE = {"user": 3000, "ad": 500, "interests": 200}
WANTED_AUC, MOST_EPOCHS = 0.85, 10


def write_click_logs(folder: Path) -> None:
    """Every id and both dense features hide a weight, and clicks follow their sum."""
    random = np.random.default_rng(1)
    hidden = {name: random.normal(size=count) for name, count in SPARSE.items()}
    size = RECORDS // FILES
    for part in range(FILES):
        user, ad = (random.integers(SPARSE[name], size=size) for name in ("user", "ad"))
        interests = random.integers(SPARSE["interests"], size=(size, 4))
        counts, dense = random.integers(5, size=size), random.normal(size=(size, 2))
        logit = hidden["user"][user] + hidden["ad"][ad] + dense @ [0.8, -0.5] - 1
        logit += (hidden["interests"][interests] * (np.arange(4) < counts[:, None])).sum(axis=1)
        clicked = random.random(size) < 1 / (1 + np.exp(-logit))
        columns = (clicked, dense, user, ad, counts, interests)
        with (folder / f"part-{part}").open("w") as out:
            for click, (x, y), u, a, n, ids in zip(*(c.tolist() for c in columns), strict=True):
                print(f"1 {click:d} 2 {x:.5f} {y:.5f} 1 {u} 1 {a} {n}", *ids[:n], file=out)


class Model:
    """Logistic regression, trained by Adagrad."""

    def __init__(self, schema: dict[str, slotfeed.Slot]) -> None:
        sizes = {name: (schema[name].max_id or 0) + 1 for name in SPARSE} | {"dense": 2, "bias": 1}
        self.weights = {name: np.zeros(size) for name, size in sizes.items()}
        self.squares = {name: np.full(size, 1e-3) for name, size in sizes.items()}

    def predict(self, batch: slotfeed.Batch) -> Any:
        logit = batch["dense"].values @ self.weights["dense"] + self.weights["bias"]
        for name in SPARSE:
            rows = np.repeat(np.arange(batch.size), batch[name].lengths)
            logit += np.bincount(rows, self.weights[name][batch[name].values], batch.size)
        return 1 / (1 + np.exp(-logit))

    def learn(self, batch: slotfeed.Batch) -> None:
        error = self.predict(batch) - batch["click"].values[:, 0]
        gradients = {"dense": error @ batch["dense"].values, "bias": error.sum()}
        for name in SPARSE:
            each = np.repeat(error, batch[name].lengths)
            gradients[name] = np.bincount(batch[name].values, each, len(self.weights[name]))
        for name, gradient in gradients.items():
            self.squares[name] += gradient**2
            self.weights[name] -= 0.05 * gradient / np.sqrt(self.squares[name])


def auc(model: Model, reader: slotfeed.Reader) -> float:
    pairs = [(model.predict(batch), batch["click"].values[:, 0]) for batch in reader]
    scores, clicks = map(np.concatenate, zip(*pairs, strict=True))
    positive, negative = scores[clicks == 1], np.sort(scores[clicks == 0])
    below = np.searchsorted(negative, positive) + np.searchsorted(negative, positive, "right")
    return float(below.mean() / 2 / len(negative))


def train(folder: Path) -> bool:
    slots = [
        {"name": "click", "type": "uint64", "shape": [1]},
        {"name": "dense", "type": "float", "shape": [2]},
        *({"name": name, "type": "uint64"} for name in SPARSE),
    ]
    with slotfeed.start({"datasets": {"ctr": {"slots": slots, "batch_size": 2048}}}) as daemon:
        facts = daemon.load("ctr", folder).describe()
        print(f"slotfeedd loaded {facts['records']:,} records in {facts['load_seconds']:.3f} s")
        training = daemon.reader("ctr", shuffle=True, seed=7, records=(HELD_OUT, RECORDS))
        unseen = daemon.reader("ctr", records=(0, HELD_OUT))
        model = Model(training.schema)
        print(f"before:  AUC {auc(model, unseen):.3f} on {HELD_OUT:,} unseen records")
        for epoch in range(MOST_EPOCHS):
            training.set_epoch(epoch)
            start = time.perf_counter()
            for batch in training:
                model.learn(batch)
            seconds, score = time.perf_counter() - start, auc(model, unseen)
            print(
                f"epoch {epoch}: AUC {score:.3f} after {len(training)} batches in {seconds:.2f} s"
            )
            if score >= WANTED_AUC:
                return True
    return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_click_logs(Path(scratch))
        sys.exit(0 if train(Path(scratch)) else f"the AUC never reached {WANTED_AUC}")
