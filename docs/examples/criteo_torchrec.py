"""Trains TorchRec's DLRM from Criteo's raw TSV, with no converter: criteo_torchrec.py FILE..."""

import argparse
from pathlib import Path

import torch
import torchrec
from torchrec.models.dlrm import DLRM, DLRMTrain

import slotfeed

CONFIG = Path(__file__).parents[2] / "conf/criteo.json"
WIDTH = 8


def train(reader: slotfeed.Reader, epochs: int) -> None:
    torch.manual_seed(0)
    slots = {name: slot for name, slot in reader.schema.items() if name.startswith("C")}
    rows = max(slot.max_id or 0 for slot in slots.values()) + 1
    table = torchrec.EmbeddingBagConfig(rows, WIDTH, "categories", feature_names=list(slots))
    model = DLRMTrain(DLRM(torchrec.EmbeddingBagCollection([table]), 13, [32, WIDTH], [64, 1]))
    optimizer = torch.optim.Adagrad(model.parameters(), 0.02)
    for epoch in range(epochs):
        reader.set_epoch(epoch)
        total = 0.0
        for batch in reader:
            loss, _ = model(batch.torchrec(dense="dense", label="label"))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch} loss {total / len(reader):.6f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--batch-size", type=int, default=4096)
    parser.add_argument("--epochs", type=int, default=1)
    options = parser.parse_args()
    with slotfeed.start(CONFIG) as daemon:
        loaded = daemon.load("criteo", options.files)
        train(daemon.reader(loaded, options.batch_size, shuffle=True), options.epochs)


if __name__ == "__main__":
    main()
