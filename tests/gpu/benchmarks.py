"""Rates into a PyTorch process, and what feeding costs a training step."""

import contextlib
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
TABLE_ROWS = 2**20


def per_second(rig: Rig, work: Callable[[], object]) -> float:
    """Calls a second, after a warm-up."""
    rate = 0.0
    for seconds in (0.5, 1.5) if rig.real else (0.01, 0.05):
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


def staging_limits(rig: Rig, record_bytes: int, batch_size: int) -> dict[str, float]:
    """In records a second."""
    torch.set_num_threads(THREADS)
    words = record_bytes // 4
    pool = torch.ones((2**30 if rig.real else 2**22) // words, words, dtype=torch.int32)
    picks = itertools.cycle(torch.randperm(len(pool)).split(batch_size)[:-1])
    staged = torch.empty(batch_size, words, dtype=torch.int32, pin_memory=rig.real)
    remote = torch.empty_like(staged, device=rig.device)
    gather = per_second(rig, lambda: torch.index_select(pool, 0, next(picks), out=staged))
    copy = per_second(rig, lambda: remote.copy_(staged, non_blocking=True))
    torch.set_num_threads(1)
    return {"host gather": gather * batch_size, "pinned copy": copy * batch_size}


def inputs(batch: slotfeed.Batch) -> tuple[Any, ...]:
    tensor = _torch.maker(batch, copy=True)
    ids = batch["@ids"]
    assert ids._lengths
    places = (ids._values, ids._lengths, batch["dense"]._values, batch["click"]._values)
    return tuple(map(tensor, places))


def feeding_rate(rig: Rig, reader: slotfeed.Reader) -> float:
    """As a trainer takes them: all of a batch, in PyTorch's own memory."""
    batches = epochs(reader)
    return per_second(rig, lambda: _torch.maker(next(batches), copy=True)) * reader.batch_size


def index_select_rate(rig: Rig, model: slotfeed.Batch, records: int) -> float:
    """The same tensors from resident ones, each slot's of int32: a gather and a widening."""
    size, columns = model.size, (model[name].values for name in model)
    pools = [
        torch.ones(
            records,
            each.size // size,
            dtype=torch.int32 if each.dtype == "int64" else torch.float32,
            device=rig.device,
        )
        for each in columns
    ]
    picks = itertools.cycle(torch.randperm(records, device=rig.device).split(size)[:-1])

    def gather() -> list[Any]:
        rows = next(picks)
        taken = (pool.index_select(0, rows) for pool in pools)
        return [each if each.is_floating_point() else each.long() for each in taken]

    return per_second(rig, gather) * size


def device_copy_rate(rig: Rig) -> float:
    """In bytes read and written."""
    source = torch.ones(2**30 if rig.real else 2**20, dtype=torch.uint8, device=rig.device)
    target = torch.empty_like(source)
    return per_second(rig, lambda: target.copy_(source)) * 2 * len(source)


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


def size_for_five_milliseconds(rig: Rig, daemon: slotfeed.Daemon, step: Callable[..., None]) -> int:
    size = 8192 if rig.real else 64
    with daemon.reader("data", size, device=rig.device) as reader:
        frozen = inputs(next(iter(reader)))
        seconds = 1 / per_second(rig, lambda: step(*frozen))
    return min(max(round(size * 0.005 / seconds / 256) * 256, size), 65_536) if rig.real else size


def the_cost_to_a_training_step(rig: Rig) -> None:
    step = training_step(rig)
    with loaded(rig, WORKLOADS["mlperf"], 8) as (daemon, _):
        size = size_for_five_milliseconds(rig, daemon, step)
        for packer in rig.packers("trainer", "resident", "staged", "copy"):
            with daemon.reader(
                "data", size, shuffle=True, tail="drop", device=rig.device, packer=packer
            ) as reader:
                batches = epochs(reader)
                frozen = inputs(next(batches))
                alone = per_second(rig, lambda: step(*frozen))  # noqa: B023
                fed = per_second(rig, lambda: step(*inputs(next(batches))))  # noqa: B023
            rig.record(
                {packer: {"step in ms": 1000 / alone, "added": alone / fed - 1, "target": 0.01}}
            )


@contextlib.contextmanager
def loaded(
    rig: Rig, workload: Workload, copies: int
) -> Iterator[tuple[slotfeed.Daemon, dict[str, Any]]]:
    files = [workload.file(250, 1)] * copies if rig.real else [workload.file(2, 1)]
    with serving(workload.config(THREADS)) as (daemon, _):
        yield daemon, daemon.load("data", files).describe()


def measure_rates(rig: Rig, workload: Workload, copies: int) -> None:
    """In records a second, but for the share of a copy."""
    size = 65_536 if rig.real else 32
    options: dict[str, Any] = {"shuffle": True, "tail": "drop"}
    with loaded(rig, workload, copies) as (daemon, facts):
        stored = facts["bytes"] // facts["records"]
        with daemon.reader("data", size, entries=4, **options) as reader:
            model = next(iter(reader))
        moved, copied = stored + model._loan.data_bytes / size, device_copy_rate(rig)
        peers = staging_limits(rig, stored, size)
        limit = min(peers.values())
        if workload.name == "mlperf":
            peers["index_select"] = index_select_rate(rig, model, facts["records"])
        rig.record({"pass in bytes": facts["bytes"], "copy in bytes a second": copied, **peers})
        for packer in rig.packers("trainer", "resident", "staged", "copy"):
            with daemon.reader("data", size, device=rig.device, packer=packer, **options) as reader:
                rate = feeding_rate(rig, reader)
            found = {"rate": rate, "of a copy": rate * moved / copied, "of staging": rate / limit}
            if "index_select" in peers:
                found["of index_select"] = rate / peers["index_select"]
            rig.record({packer: found})


def rates_with_fixed_lengths(rig: Rig) -> None:
    rig.record({"targets": {"rate": 250e6, "of index_select": 2, "staged, of staging": 0.7}})
    measure_rates(rig, WORKLOADS["mlperf"], 40)


def rates_with_varying_lengths(rig: Rig) -> None:
    rig.record({"targets": {"of a copy": 0.4}})
    measure_rates(rig, WORKLOADS["wide"], 40)
