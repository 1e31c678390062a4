"""Trains on 64-bit ids with no hashing, a pass for each file, by Adagrad on all ranks.

    torchrun --standalone --nproc-per-node=2 passes.py hour-0 hour-1 hour-2

Each line of a file is `1 CLICK N USER_ID... N ITEM_ID...`. The table is saved after every pass, and
a new run goes on after the last pass that the saved table has.
"""

import sys
from contextlib import ExitStack
from typing import Any

import torch
import torch.distributed as dist

import slotfeed
from slotfeed.nn import EmbeddingBag

WIDTH = 8
CONFIG = {
    "tables": {
        "ids": {"width": WIDTH, "state_width": WIDTH, "init_range": 0.5, "file": "ids.rows"}
    },
    "datasets": {
        "clicks": {
            "slots": [{"name": "click", "shape": [1]}, {"name": "user"}, {"name": "item"}],
            "batch_size": 64,
            "table": "ids",
        }
    },
}


def from_rank_0(value: Any) -> Any:
    found = [value]
    dist.broadcast_object_list(found)
    return found[0]


def train(daemon: slotfeed.Daemon, pass_id: int, bags: EmbeddingBag) -> None:
    with (
        daemon.reader(pass_id, shuffle=True, keys="rows") as reader,
        daemon.begin_pass(reader) as working_set,
    ):
        bags.attach(working_set)
        for batch in reader:
            user, item = bags(batch).unbind(1)
            clicks = batch.torch()["click"].float().flatten()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                (user * item).sum(1), clicks
            )
            loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
            bags.step()
            if dist.get_rank() == 0:
                print(f"loss {loss.item():.6f}", flush=True)


def lead(daemon: slotfeed.Daemon, files: list[str], bags: EmbeddingBag) -> None:
    table = daemon.table("ids")
    commit = table.describe()["last_commit"]
    files = files[commit["number"] if commit else 0 :]
    following = daemon.load("clicks", files.pop(0), wait=False) if files else None
    while current := following:
        # This one loads, and its keys are found, while the current one trains.
        following = daemon.load("clicks", files.pop(0), wait=False) if files else None
        train(daemon, from_rank_0(current.id), bags)
        table.save()
    from_rank_0(None)


def main() -> None:
    dist.init_process_group("gloo")
    bags = EmbeddingBag(WIDTH, learning_rate=0.1)
    with ExitStack() as stack:
        if dist.get_rank() == 0:
            daemon = stack.enter_context(slotfeed.start(CONFIG))
            from_rank_0(daemon.socket)
            lead(daemon, sys.argv[1:], bags)
        else:
            daemon = stack.enter_context(slotfeed.connect(from_rank_0(None)))
            while pass_id := from_rank_0(None):
                train(daemon, pass_id, bags)
        dist.barrier()  # The daemon ends with rank 0.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
