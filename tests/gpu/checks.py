"""Each raises if what its name says is not so."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from bench.workloads import DATA, WORKLOADS

import slotfeed

from .rig import SOCKET, Rig, serving

CRITEO = WORKLOADS["criteo"]
A_SECOND = 2 * 10**9  # Of GPU cycles, roughly.


def small_criteo() -> dict[str, Any]:
    return CRITEO.config(4, files=[CRITEO.file(20, 1)])


def flat(batch: slotfeed.Batch, copy: bool = True) -> Any:
    """Every byte of every column, on the host."""
    columns = batch.torch(copy).values()
    parts = [part for c in columns for part in (c if isinstance(c, tuple) else [c])]
    lengths = batch["@ids" if "@ids" in batch else "walk"].lengths
    parts.append(torch.from_dlpack(lengths))
    return torch.cat([part.flatten().view(torch.uint8) for part in parts]).cpu()


def compare(rig: Rig, daemon: slotfeed.Daemon, packer: str, **options: Any) -> None:
    options = {"shuffle": True, "index": True} | options
    on_device = daemon.reader("data", device=rig.device, packer=packer, **options)
    with on_device, daemon.reader("data", **options) as on_host:
        for step, (theirs, ours) in enumerate(zip(on_host, on_device, strict=True)):
            if not torch.equal(flat(theirs), flat(ours, copy=step % 2 == 0)):
                raise AssertionError(f"batch {step} differs with {packer} and {options}")


def device_batches_equal_host_batches(rig: Rig) -> None:
    for workload in WORKLOADS.values():
        config = workload.config(4, files=[workload.file(30 if rig.real else 2, 1)])
        with serving(config) as (daemon, _):
            for packer in rig.packers:
                compare(rig, daemon, packer)
                compare(rig, daemon, packer, batch_size=2048, tail="pad", rank=1, world=2)
                compare(rig, daemon, packer, batch_size=3, records=(0, 40), slots=["C2", "click"])


def graph_config(**keys: Any) -> dict[str, Any]:
    path = DATA / "graph.txt"
    ends = torch.rand(200_000, 3, generator=torch.manual_seed(1)) ** 3 * 20_000
    path.write_text("".join(f"{a} {b} {weight}\n" for a, b, weight in ends.long().tolist()))
    graph = {"edges": {"n2n": {"files": [path]}}, "walk_degree": 2, "return_weight": True, **keys}
    return {"threads": 4, "datasets": {"data": {"graph": graph}}}


def compare_graph(rig: Rig, daemon: slotfeed.Daemon) -> None:
    packer = "resident" if rig.real else "auto"
    for phase in "walks", "pairs", "infer":
        compare(rig, daemon, packer, phase=phase, index=False, batch_size=3000, records=(0, 10_000))


def graph_kernels_draw_what_the_cpu_does(rig: Rig) -> None:
    for weighted in False, True:
        for samples in [], [5, 3]:
            with serving(graph_config(weighted_sample=weighted, samples=samples)) as (daemon, _):
                compare_graph(rig, daemon)


def compute_sanitizer_finds_nothing(rig: Rig) -> None:
    for name, tool in (("wide", "memcheck"), ("mlperf", "memcheck"), ("wide", "racecheck")):
        workload = WORKLOADS[name]
        under = [str(shutil.which("compute-sanitizer")), "--tool", tool, "--error-exitcode", "9"]
        with serving(workload.config(2, files=[workload.file(2, 1)]), under) as (daemon, process):
            for packer in ("staged", "resident"):
                compare(rig, daemon, packer, batch_size=100)
        assert process.returncode == 0, f"{tool} on {name} exited with {process.returncode}"
    under[2] = "memcheck"
    with serving(graph_config(weighted_sample=True, samples=[5]), under) as (daemon, process):
        compare_graph(rig, daemon)
    assert process.returncode == 0, f"memcheck on a graph exited with {process.returncode}"


def a_working_set_trains_on_the_device(rig: Rig) -> None:
    config = small_criteo() | {"tables": {"t": {"width": 4}}}
    with serving(config) as (daemon, _):
        with daemon.begin_pass("data", "t", device=rig.device) as working_set:
            rows = working_set.torch()
            for batch in daemon.reader("data", device=rig.device, keys="rows"):
                places = batch.torch()["@rows"]
                rows.index_add_(0, places, rows.new_ones(len(places), 4))
        keys, counts = daemon.find("data").keys()
        assert (daemon.table("t").get(keys)[:, 0] == counts).all()


def survives_a_busy_stream(device: str, use: Callable[[slotfeed.Batch], Any]) -> None:
    with serving(small_criteo()) as (daemon, _):
        expected = next(iter(daemon.reader("data", 256))).torch()["dense"].clone()
        batches, side = iter(daemon.reader("data", 256, device=device)), torch.cuda.Stream()
        with torch.cuda.stream(side):
            use(next(iter(daemon.reader("data", 256, device=device))))  # Loads kernels, allocates.
            side.synchronize()
            torch.cuda._sleep(3 * A_SECOND)
            result = use(next(batches))
        for _ in range(50):
            next(batches)
        assert not side.query(), "the stream finished too early to show anything"
        side.synchronize()
        assert torch.equal(result.cpu(), expected)


def a_batch_on_a_busy_side_stream_is_not_overwritten(rig: Rig) -> None:
    survives_a_busy_stream("cuda", lambda batch: batch.torch(copy=False)["dense"].clone())
    survives_a_busy_stream("cuda", lambda batch: batch.torch()["dense"])


def a_pinned_batch_in_a_non_blocking_copy_is_not_overwritten(rig: Rig) -> None:
    def upload(batch: slotfeed.Batch) -> Any:
        dense = batch.torch()["dense"]
        assert dense.is_pinned()
        return dense.to("cuda", non_blocking=True)

    survives_a_busy_stream("pinned", upload)


def a_killed_trainers_device_memory_returns(rig: Rig) -> None:
    script = (
        "import slotfeed, sys; r = slotfeed.connect(sys.argv[1]).reader("
        "'data', 500000, tail='pad', device='cuda'); b = next(iter(r)); print(flush=True); input()"
    )
    with serving(small_criteo()):
        before = torch.cuda.mem_get_info()[0]
        command = [sys.executable, "-c", script, str(SOCKET)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trainer:
            assert trainer.stdout and trainer.stdout.readline()
            assert torch.cuda.mem_get_info()[0] < before - 250e6
            trainer.kill()
        deadline = time.monotonic() + 20
        while torch.cuda.mem_get_info()[0] < before - 50e6:
            assert time.monotonic() < deadline, "the memory is still taken"
            time.sleep(0.1)


def views_outlive_a_killed_daemon(rig: Rig) -> None:
    with serving(small_criteo()) as (daemon, process):
        batches = iter(daemon.reader("data", 256, device=rig.device))
        batch = next(batches)
        before = flat(batch, copy=False)
        process.kill()
        process.wait()
        assert torch.equal(flat(batch, copy=False), before)
        try:
            list(batches)
        except slotfeed.DisconnectedError:
            return
    raise AssertionError("the reader did not notice")


def a_full_device_fails_only_the_reader_that_needs_more(rig: Rig) -> None:
    with serving(small_criteo()) as (daemon, _):
        modest = daemon.reader("data", 256, device="cuda")
        steps = sum(1 for _ in modest)
        hog = torch.empty(torch.cuda.mem_get_info()[0] - 2**29, dtype=torch.uint8, device="cuda")
        try:
            list(daemon.reader("data", 3_000_000, tail="pad", device="cuda"))
        except slotfeed.DeviceError as error:
            assert "out of memory" in str(error)
        else:
            raise AssertionError("the batch fitted")
        finally:
            del hog
            torch.cuda.empty_cache()
        assert sum(1 for _ in modest) == steps


def the_two_sides_may_see_different_devices(rig: Rig) -> None:
    """With several GPUs, the daemon has them in reverse; with one, by UUID instead of number."""
    count = torch.cuda.device_count()
    uuids = [f"GPU-{torch.cuda.get_device_properties(n).uuid}" for n in range(count)]
    assert ",".join(uuids[::-1]) != os.environ.get("CUDA_VISIBLE_DEVICES")
    with serving(small_criteo(), CUDA_VISIBLE_DEVICES=",".join(uuids[::-1])) as (daemon, _):
        compare(rig, daemon, "auto")
    with serving(small_criteo(), CUDA_VISIBLE_DEVICES="") as (daemon, _):
        try:
            daemon.reader("data", device="cuda")
        except slotfeed.DeviceError:
            return
    raise AssertionError("a daemon that sees no GPU served one")


ANYWHERE = [
    device_batches_equal_host_batches,
    graph_kernels_draw_what_the_cpu_does,
    a_working_set_trains_on_the_device,
    views_outlive_a_killed_daemon,
]
ON_A_GPU = [
    a_batch_on_a_busy_side_stream_is_not_overwritten,
    a_pinned_batch_in_a_non_blocking_copy_is_not_overwritten,
    a_killed_trainers_device_memory_returns,
    a_full_device_fails_only_the_reader_that_needs_more,
    the_two_sides_may_see_different_devices,
]
