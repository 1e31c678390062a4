"""Feature importance by slot shuffle: how much AUC a model loses when a slot's ids are another's.

The clicks here follow `ad` strongly and `user` weakly; `device` and `hour` are noise.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import slotfeed

RECORDS, HELD_OUT, IDS = 100_000, 20_000, 100
STRENGTHS = {"user": 0.9, "device": 0.0, "ad": 2.0, "hour": 0.0}


def write_click_log(path: Path) -> None:
    random = np.random.default_rng(1)
    ids = random.integers(IDS, size=(len(STRENGTHS), RECORDS))
    logit = sum(each * random.normal(size=IDS)[ids[i]] for i, each in enumerate(STRENGTHS.values()))
    clicks = random.random(RECORDS) < 1 / (1 + np.exp(-np.asarray(logit)))
    np.savetxt(path, np.column_stack([clicks, *ids]), fmt="1 %d")


def score(weights: dict[str, Any], batch: slotfeed.Batch) -> Any:
    return sum(table[batch[name].values] for name, table in weights.items())


def train(reader: slotfeed.Reader) -> dict[str, Any]:
    weights = {name: np.zeros(IDS) for name in STRENGTHS}
    for batch in reader:
        error = 1 / (1 + np.exp(-score(weights, batch))) - batch["click"].values
        for name, table in weights.items():
            table -= 0.05 * np.bincount(batch[name].values, error, IDS)
    return weights


def auc(weights: dict[str, Any], reader: slotfeed.Reader) -> float:
    (batch,) = reader
    clicks = batch["click"].values[np.argsort(score(weights, batch))]
    return float(np.cumsum(1 - clicks)[clicks == 1].mean() / (1 - clicks).sum())


def main(path: Path) -> None:
    write_click_log(path)
    slots = [{"name": name} for name in ("click", *STRENGTHS)]
    with slotfeed.start({"datasets": {"ctr": {"slots": slots, "files": [path]}}}) as daemon:
        weights = train(daemon.reader("ctr", 256, shuffle=True, records=(HELD_OUT, RECORDS)))

        def auc_with(shuffled: list[str]) -> float:
            return auc(
                weights,
                daemon.reader("ctr", HELD_OUT, records=(0, HELD_OUT), shuffle_slots=shuffled),
            )

        untouched = auc_with([])
        print(f"The AUC is {untouched:.4f}. Shuffling a slot loses:")
        for name in STRENGTHS:
            print(f"{name:8}{untouched - auc_with([name]):7.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "clicks"))
