"""Each raises if what its name says is not so."""

import os
import shutil
import subprocess
import sys
import time
from typing import Any

import numpy as np
import torch
from bench.workloads import DATA, WORKLOADS

import slotfeed

from .rig import SOCKET, Rig, serving, small_criteo


def the_machine(rig: Rig) -> None:
    """`auto` falls back in silence, so this says whether the kernels load."""
    cards, name = torch.cuda.device_count(), torch.cuda.get_device_name()
    rig.record({"card": name, "cards": cards, "pytorch": torch.__version__})
    if rig.real and shutil.which("nvidia-smi"):
        rig.record(
            {
                "nvidia-smi": subprocess.getoutput(
                    "nvidia-smi --query-gpu=driver_version,compute_mode --format=csv"
                )
            }
        )
    with serving(small_criteo()) as (daemon, _), daemon.reader("data", device="cuda"):
        assert daemon.status()["readers"][0]["packer"] == "resident"


def through_torch(batch: slotfeed.Batch, copy: bool) -> list[bytes]:
    columns = batch.torch(copy).values()
    parts = (part for each in columns for part in (each if isinstance(each, tuple) else [each]))
    return [part.cpu().numpy().tobytes() for part in parts]


def arrays_of(batch: slotfeed.Batch, *kinds: str) -> list[bytes]:
    batch = batch.cpu()
    arrays = (getattr(batch[name], kind) for name in batch for kind in kinds)
    return [array.tobytes() for array in arrays if array is not None]


def compare(daemon: slotfeed.Daemon, packer: str, **options: Any) -> None:
    options = {"shuffle": True, "index": True} | options
    on_device = daemon.reader("data", device="cuda", packer=packer, **options)
    with on_device, daemon.reader("data", **options) as on_host:
        for step, (theirs, ours) in enumerate(zip(on_host, on_device, strict=True)):
            values = through_torch(ours, copy=step % 2 == 0) == arrays_of(
                theirs, "values", "offsets"
            )
            lengths = arrays_of(ours, "lengths") == arrays_of(theirs, "lengths")
            assert values and lengths, f"batch {step} differs with {packer} and {options}"


def compare_workloads(rig: Rig, *packers: str) -> None:
    for workload in WORKLOADS.values():
        config = workload.config(4, files=[workload.file(30 if rig.real else 1, 1)])
        with serving(config) as (daemon, _):
            for packer in packers:
                compare(daemon, packer)
                size = 2048 if rig.real else 70
                compare(
                    daemon, packer, batch_size=size, records=(0, size), tail="pad", rank=1, world=2
                )
                compare(daemon, packer, batch_size=3, records=(0, 40), slots=["C2", "click"])


def the_daemons_packers_give_the_cpus_bytes(rig: Rig) -> None:
    compare_workloads(rig, "host", "copy", "staged", "resident")


def the_trainers_packer_gives_the_cpus_bytes(rig: Rig) -> None:
    compare_workloads(rig, "trainer")
    with serving(small_criteo()) as (daemon, _):
        compare(daemon, "trainer", stack={"ids": "C*"}, int32_ids=True)
        compare(daemon, "trainer", keys="rows", omit="offsets")


def events_config(count: int) -> dict[str, Any]:
    chance = np.random.default_rng(1)
    events = np.column_stack([chance.zipf(1.3, (count, 2)) % 400, np.arange(count)])
    np.savetxt(DATA / "events.csv", events, "%d", ",", header="user,item,time", comments="")
    items = "".join(f"1 {n} {n % 4}{f' {n % 9}' * (n % 4)} 1 {n / 7}\n" for n in range(300))
    (DATA / "items.txt").write_text(items)
    price = {"name": "price", "type": "float", "shape": [1]}
    user, item, time_ = ({"name": name, "shape": [1]} for name in ("user", "item", "time"))
    data = {
        "files": ["events.csv"],
        "format": "csv",
        "header": True,
        "slots": [user, item | {"vocabulary": {}}, time_],
        "splits": {"valid": {"fraction": 0.2}, "train": {}},
        "join": [{"on": "item", "dataset": "items"}],
        "histories": {"past": {"by": "user", "order": "time", "of": ["item"], "last": 20}},
    }
    side = {"files": ["items.txt"], "slots": [item, {"name": "tags"}, price]}
    return {"threads": 4, "datasets": {"items": side, "data": data}}


def the_trainers_packer_joins_and_draws_as_the_cpu_does(rig: Rig) -> None:
    negatives = {"slot": "item", "count": 4, "exclude_by": "user"}
    with serving(events_config(200_000 if rig.real else 2000)) as (daemon, _):
        for pad in None, {"past.item": 8, "past.item.tags": 8}:
            compare(daemon, "trainer", batch_size=5000, split="train", negatives=negatives, pad=pad)


def compare_graph(rig: Rig, weighted: bool, samples: list[int], under: list[str]) -> int:
    path, edges = DATA / "graph.txt", 200_000 if rig.real else 5000
    ends = np.random.default_rng(1).random((edges, 3)) ** 3 * (edges // 10)
    np.savetxt(path, ends, "%d")
    graph = {"edges": {"n2n": {"files": [path]}}, "walk_degree": 2, "return_weight": True}
    graph |= {"weighted_sample": weighted, "samples": samples}
    with serving({"threads": 4, "datasets": {"data": {"graph": graph}}}, under) as (
        daemon,
        process,
    ):
        for phase in "walks", "pairs", "infer":
            size = edges // 60
            compare(
                daemon, "resident", phase=phase, index=False, batch_size=size, records=(0, 3 * size)
            )
    return process.returncode


def graph_kernels_draw_what_the_cpu_does(rig: Rig) -> None:
    for weighted in False, True:
        for samples in [], [5, 3]:
            compare_graph(rig, weighted, samples, [])


def compute_sanitizer_finds_nothing(rig: Rig) -> None:
    program = rig.real and shutil.which("compute-sanitizer")
    if not program:
        rig.skip("compute-sanitizer is not on the PATH")
    script = "import sys; from gpu.checks import *; compare(slotfeed.connect(SOCKET), 'trainer')"
    for name, tool in (("wide", "memcheck"), ("mlperf", "memcheck"), ("wide", "racecheck")):
        workload, under = WORKLOADS[name], [program, "--tool", tool, "--error-exitcode", "9"]
        with serving(workload.config(2, files=[workload.file(2, 1)]), under) as (daemon, process):
            for packer in ("staged", "resident"):
                compare(daemon, packer, batch_size=100)
            subprocess.run([*under, sys.executable, "-c", script], check=True)
        assert process.returncode == 0, f"{tool} on {name} exited with {process.returncode}"
    under[2] = "memcheck"
    assert compare_graph(rig, True, [5], under) == 0


def views_outlive_a_killed_daemon(rig: Rig) -> None:
    for packer in "auto", "trainer":
        with serving(small_criteo()) as (daemon, process):
            batches = iter(daemon.reader("data", 256, device="cuda", packer=packer))
            batch = next(batches)
            before = through_torch(batch, copy=False)
            process.kill()
            process.wait()
            assert through_torch(batch, copy=False) == before
            try:
                list(batches)
            except slotfeed.DisconnectedError:
                continue
        raise AssertionError("the reader did not notice")


def a_killed_trainers_device_memory_returns(rig: Rig) -> None:
    """The ring is far larger than the trainer's context, and the daemon's is there before."""
    if not rig.real:
        rig.skip("the host driver counts each process's memory apart")
    script = (
        "import slotfeed, sys; r = slotfeed.connect(sys.argv[1]).reader("
        "'data', 3000000, tail='pad', device='cuda'); b = next(iter(r)); print(flush=True); input()"
    )
    with serving(small_criteo()) as (daemon, _):
        compare(daemon, "auto")
        before = torch.cuda.mem_get_info()[0]
        command = [sys.executable, "-c", script, str(SOCKET)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trainer:
            assert trainer.stdout and trainer.stdout.readline()
            assert torch.cuda.mem_get_info()[0] < before - 1.7e9
            trainer.kill()
        deadline = time.monotonic() + 20
        while torch.cuda.mem_get_info()[0] < before - 100e6:
            assert time.monotonic() < deadline, "the memory is still taken"
            time.sleep(0.1)


def a_full_device_fails_only_the_reader_that_needs_more(rig: Rig) -> None:
    with serving(small_criteo()) as (daemon, _):
        modest = daemon.reader("data", 256, device="cuda")
        steps = sum(1 for _ in modest)
        spare = torch.cuda.mem_get_info()[0] - 2**29 if rig.real else 1
        _hog = torch.empty(spare, dtype=torch.uint8, device="cuda")
        try:
            list(daemon.reader("data", 3_000_000, tail="pad", device="cuda"))
        except slotfeed.DeviceError as error:
            assert "out of memory" in str(error)
        else:
            raise AssertionError("the batch fitted")
        assert sum(1 for _ in modest) == steps


def the_two_sides_may_see_different_devices(rig: Rig) -> None:
    """The daemon has the GPUs in reverse, and then has none."""
    count = torch.cuda.device_count()
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    for visible, packer in (",".join(names[::-1]), "resident"), ("", "host"):
        with serving(small_criteo(), CUDA_VISIBLE_DEVICES=visible) as (daemon, _):
            compare(daemon, "auto")
            with daemon.reader("data", device="cuda"):
                assert daemon.status()["readers"][0]["packer"] == packer
