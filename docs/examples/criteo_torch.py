"""Trains a click model in PyTorch from Criteo's raw TSV, with no converter, on any number of ranks.

torchrun --standalone --nproc-per-node 2 criteo_torch.py train.txt --stop-after 100
torchrun --standalone --nproc-per-node 2 criteo_torch.py train.txt      # Goes on from there.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

import slotfeed

CONFIG = Path(__file__).parents[2] / "conf/criteo.json"
CATEGORIES = [f"C{number}" for number in range(1, 27)]
ROWS, WIDTH = 1_000_001, 8


class Model(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """One table serves every column, since each is hashed with its own prefix."""

    def __init__(self) -> None:
        super().__init__()
        self.table = torch.nn.Embedding(ROWS, WIDTH, sparse=True)
        torch.nn.init.normal_(self.table.weight, std=0.01)
        inputs = 13 + len(CATEGORIES) * WIDTH
        layers = torch.nn.Linear(inputs, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)
        self.layers = torch.nn.Sequential(*layers)

    def forward(self, batch: dict[str, Any]) -> Any:
        ids = torch.stack([batch[name].values for name in CATEGORIES], dim=1)
        dense = batch["dense"].clamp(0).log1p()
        return self.layers(torch.cat([dense, self.table(ids).flatten(1)], dim=1))


def open_reader(stack: ExitStack, files: list[Path], batch_size: int) -> slotfeed.Reader:
    """Rank 0 starts a daemon for all. Where one runs as a service, each rank only connects."""
    found: list[Any] = [None, None]
    if dist.get_rank() == 0:
        daemon = stack.enter_context(slotfeed.start(CONFIG))
        loaded = daemon.load("criteo", files)
        found = [daemon.socket, loaded.id]
    dist.broadcast_object_list(found)
    if dist.get_rank() != 0:
        daemon = stack.enter_context(slotfeed.connect(found[0]))
    return daemon.reader(found[1], batch_size, shuffle=True, seed=7)


def train(reader: slotfeed.Reader, options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(Model())
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    step = 0
    if options.checkpoint.exists():
        saved = torch.load(options.checkpoint)
        model.load_state_dict(saved["model"])
        reader.load_state_dict(saved["reader"])
        step = saved["step"]

    for epoch in range(reader.epoch, options.epochs):
        reader.set_epoch(epoch)
        for batch in reader:
            tensors = batch.torch()
            wanted = tensors["label"].float()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(model(tensors), wanted)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            if dist.get_rank() == 0:
                print(f"epoch {epoch} step {step} loss {loss.item():.6f}", flush=True)
            if step == options.stop_after:
                if dist.get_rank() == 0:
                    state = {
                        "model": model.state_dict(),
                        "reader": reader.state_dict(),
                        "step": step,
                    }
                    torch.save(state, options.checkpoint)
                return


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--checkpoint", type=Path, default=Path("criteo.pt"))
    parser.add_argument("--stop-after", type=int, metavar="STEPS")
    options = parser.parse_args()
    dist.init_process_group("gloo")
    with ExitStack() as stack:
        train(open_reader(stack, options.files, options.batch_size), options)
        dist.barrier()  # The daemon ends with rank 0.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
