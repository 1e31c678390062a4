"""Rates into a PyTorch process, and what feeding costs a training step."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from bench.workloads import WORKLOADS, Workload

import slotfeed
from slotfeed import _torch

from .rig import Rig, serving

THREADS = max(len(os.sched_getaffinity(0)) - 2, 1)
RESIDENT_TARGETS = {"criteo": 300e6, "mlperf": 62e6}
TABLE_ROWS = 2**20


def per_second(rig: Rig, work: Callable[[], object]) -> float:
    """Calls a second, after a warm-up."""
    rate = 0.0
    for seconds in (1.0, 3.0) if rig.real else (0.01, 0.05):
        rig.synchronize()
        start, calls = time.perf_counter(), 0
        while not calls or time.perf_counter() - start < seconds:
            work()
            calls += 1
        rig.synchronize()
        rate = calls / (time.perf_counter() - start)
    return rate


def epochs(reader: slotfeed.Reader) -> Iterator[slotfeed.Batch]:
    for epoch in itertools.count():
        reader.set_epoch(epoch)
        yield from reader


def staging_limit(rig: Rig, record_bytes: int, batch_size: int) -> float:
    """Records a second: the lower of the pinned copy rate and the host's gather rate."""
    torch.set_num_threads(THREADS)
    words = record_bytes // 4
    pool = torch.ones((2**30 if rig.real else 2**22) // words, words, dtype=torch.int32)
    picks = itertools.cycle(torch.randperm(len(pool)).split(batch_size)[:-1])
    staged = torch.empty(batch_size, words, dtype=torch.int32, pin_memory=rig.real)
    remote = torch.empty_like(staged, device=rig.device)
    gather = per_second(rig, lambda: torch.index_select(pool, 0, next(picks), out=staged))
    copy = per_second(rig, lambda: remote.copy_(staged, non_blocking=True))
    torch.set_num_threads(1)
    print(
        f"  host gather {gather * batch_size / 1e6:.1f}, pinned copy {copy * batch_size / 1e6:.1f}"
    )
    return min(gather, copy) * batch_size


def inputs(batch: slotfeed.Batch) -> tuple[Any, ...]:
    tensor = _torch.maker(batch, copy=True)
    ids = batch["@ids"]
    assert ids._lengths
    places = (ids._values, ids._lengths, batch["dense"]._values, batch["click"]._values)
    return tuple(map(tensor, places))


def summing_rate(rig: Rig, reader: slotfeed.Reader) -> float:
    batches = epochs(reader)

    def sum_a_batch() -> None:
        batch = next(batches)
        torch.from_dlpack(batch["@ids"].values).sum()
        torch.from_dlpack(batch["dense"].values).sum()

    return per_second(rig, sum_a_batch) * reader.batch_size


def training_step(rig: Rig) -> Callable[..., None]:
    """DLRM in outline: pooled embeddings, their pairwise products, and two MLPs."""
    nn = torch.nn
    table = nn.EmbeddingBag(TABLE_ROWS, 16, mode="sum", include_last_offset=True)
    bottom = nn.Sequential(nn.Linear(13, 512), nn.ReLU(), nn.Linear(512, 16))
    top = nn.Sequential(
        nn.Linear(27 * 27, 1024), nn.ReLU(), nn.Linear(1024, 512), nn.Linear(512, 1)
    )
    optimizer = torch.optim.SGD(
        nn.ModuleList([table, bottom, top]).to(rig.device).parameters(), 1e-4
    )

    def step(ids: Any, lengths: Any, dense: Any, click: Any) -> None:
        offsets = nn.functional.pad(lengths.cumsum(0), (1, 0))
        pooled = table(ids % TABLE_ROWS, offsets).view(26, -1, 16)
        features = torch.cat([pooled, bottom(dense)[None]]).transpose(0, 1)
        logit = top((features @ features.transpose(1, 2)).flatten(1))
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logit, click.float()).backward()
        optimizer.step()

    return step


def cost_to_training(rig: Rig, reader: slotfeed.Reader) -> str:
    step, batches = training_step(rig), epochs(reader)
    frozen = inputs(next(batches))
    alone = per_second(rig, lambda: step(*frozen))
    fed = per_second(rig, lambda: step(*inputs(next(batches))))
    return f"a {1000 / alone:.2f} ms step takes {alone / fed - 1:+.1%} when fed (target +3%)"


def measure(rig: Rig, workload: Workload) -> None:
    batch_size, step_size = (65_536, 8192) if rig.real else (256, 64)
    files = [workload.file(250, 1)] * 96 if rig.real else [workload.file(2, 1)]
    with serving(workload.config(THREADS)) as (daemon, _):
        facts = daemon.load("data", files).describe()
        print(f"{workload.name}: a pass of {facts['bytes'] / 1e9:.1f} GB, in M records/s")
        limit = staging_limit(rig, facts["bytes"] // facts["records"], batch_size)
        targets = {"resident": RESIDENT_TARGETS[workload.name], "staged": 0.7 * limit}
        for packer in rig.packers:
            options: dict[str, Any] = {"shuffle": True, "tail": "drop", "packer": packer}
            with daemon.reader(
                "data", batch_size, device=rig.device, entries=32, **options
            ) as fast:
                target = f" (target {targets[packer] / 1e6:.1f})" if packer in targets else ""
                print(f"  {packer}: {summing_rate(rig, fast) / 1e6:.1f}{target}")
            with daemon.reader("data", step_size, device=rig.device, **options) as steady:
                print(f"  {packer}: {cost_to_training(rig, steady)}")


def benchmarks(rig: Rig) -> None:
    for name in RESIDENT_TARGETS:
        measure(rig, WORKLOADS[name])
