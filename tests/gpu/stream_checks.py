"""Checks of batches on streams that are far behind the host."""

import importlib.util
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

import slotfeed

from .rig import Rig, serving, small_criteo

A_SECOND = 2 * 10**9  # Of GPU cycles, roughly.
NTH = 3  # The batch that is used. Memory that was freed before holds other ones.

Use = Callable[[slotfeed.Batch], Any]


def hold_up(stream: Any) -> None:
    with torch.cuda.stream(stream):
        torch.cuda._sleep(A_SECOND)


def on(stream: Any, use: Use) -> Use:
    def use_there(batch: slotfeed.Batch) -> Any:
        with torch.cuda.stream(stream):
            return use(batch)

    return use_there


def warmed_up(
    daemon: slotfeed.Daemon, use: Use, **options: Any
) -> tuple[Iterator[slotfeed.Batch], bytes]:
    """Batches from the NTH on, and its dense slot. An epoch has loaded kernels and allocated
    memory, either of which may wait for the whole GPU."""
    reader = daemon.reader("data", 256, **options)
    for batch in reader:
        use(batch)
    del batch
    for number in range(torch.cuda.device_count() if options["device"] == "pinned:0" else 1):
        torch.cuda.synchronize(number)
    batches = iter(reader)
    for _ in range(NTH):
        next(batches)
    return batches, list(daemon.reader("data", 256))[NTH]["dense"].values.tobytes()


def check(daemon: slotfeed.Daemon, busy: Any, use: Use, **options: Any) -> None:
    """`use` gives the dense slot, by work that comes after `busy` has been held up. Meanwhile the
    ring goes round several times."""
    batches, expected = warmed_up(daemon, use, **options)
    hold_up(busy)
    result = use(next(batches))
    assert not busy.query(), "the stream finished too early to show anything"
    for _ in range(40):
        next(batches)
    torch.cuda.synchronize(result.device)
    assert result.cpu().numpy().tobytes() == expected, f"wrong data with {options}"


def has_torchrec() -> bool:
    return importlib.util.find_spec("torchrec") is not None


def a_batch_on_a_busy_side_stream_is_not_overwritten(rig: Rig) -> None:
    side = torch.cuda.Stream()
    with serving(small_criteo()) as (daemon, _):
        for packer, copy in ("auto", False), ("auto", True), ("host", False), ("trainer", True):
            use = on(side, lambda batch: batch.torch(copy)["dense"].clone())  # noqa: B023
            check(daemon, side, use, device="cuda", packer=packer)


def a_pinned_batch_in_a_prefetcher_is_not_overwritten(rig: Rig) -> None:
    def upload(tensor: Any) -> Any:
        assert tensor.is_pinned()
        return tensor.to("cuda", non_blocking=True)

    side, default = torch.cuda.Stream(), torch.cuda.current_stream()
    with serving(small_criteo()) as (daemon, _):
        for busy, use in (
            (default, lambda batch: upload(torch.from_numpy(batch["dense"].values))),
            (side, on(side, lambda batch: upload(batch.torch()["dense"]))),
            (side, on(side, lambda batch: batch.to("cuda").torch()["dense"])),
        ):
            check(daemon, busy, use, device="pinned")


def a_pinned_batch_is_fenced_on_a_second_gpu(rig: Rig) -> None:
    if torch.cuda.device_count() < 2:
        rig.skip("there is one GPU")
    side, default = torch.cuda.Stream(1), torch.cuda.current_stream(1)
    cases = [
        (default, lambda batch: batch.torch()["dense"].to("cuda:1", non_blocking=True)),
        (side, on(side, lambda batch: batch.to("cuda:1").torch()["dense"])),
    ]
    if has_torchrec():
        cases.append((side, on(side, lambda b: b.torchrec().to("cuda:1", True).dense_features)))
    with serving(small_criteo()) as (daemon, _):
        for busy, use in cases:
            check(daemon, busy, use, device="pinned:0")


def another_stream_waits_for_a_batchs_tensors(rig: Rig) -> None:
    """As in TorchRec's pipelines: they are made behind a step, and read on a stream that is not."""
    side = torch.cuda.Stream()

    def twice(batch: slotfeed.Batch) -> Any:
        batch.torch()
        return on(side, lambda same: same.torch()["dense"].clone())(batch)

    def in_a_pipeline(batch: slotfeed.Batch) -> Any:
        made = batch.torchrec()
        return on(side, lambda _: made.to("cuda", True).dense_features.clone())(batch)

    with serving(small_criteo()) as (daemon, _):
        for packer in "auto", "trainer":
            for use in [in_a_pipeline] * has_torchrec() + [twice]:
                check(daemon, torch.cuda.current_stream(), use, device="cuda", packer=packer)


def a_prefetching_thread_does_not_break_graph_capture(rig: Rig) -> None:
    side = torch.cuda.Stream()
    sizes: list[int] = []
    result = torch.empty(
        (256, 13), dtype=torch.float32, device="cuda"
    )  # The thread may not allocate.
    use = on(side, lambda batch: result.copy_(batch.torch(copy=False)["dense"]))

    def prefetch() -> None:
        hold_up(side)
        use(next(batches))
        sizes.extend(next(batches).size for _ in range(40))

    with serving(small_criteo()) as (daemon, _):
        batches, expected = warmed_up(daemon, use, device="cuda")
        with torch.cuda.graph(torch.cuda.CUDAGraph()):  # It begins by waiting for the whole GPU.
            torch.cuda._sleep(1)
            (thread := threading.Thread(target=prefetch)).start()
            thread.join()
        torch.cuda.synchronize()
        assert len(sizes) == 40 and result.cpu().numpy().tobytes() == expected


def rows_written_on_a_busy_stream_are_committed(rig: Rig) -> None:
    side = torch.cuda.Stream()
    with serving(small_criteo() | {"tables": {"t": {"width": 4}}}) as (daemon, _):
        with daemon.begin_pass("data", "t", device="cuda") as working_set:
            rows = working_set.torch()
            sevens = torch.from_numpy(rows.cpu().numpy() * 0 + 7).to("cuda")
            torch.cuda.synchronize()
            hold_up(side)
            with torch.cuda.stream(side):
                rows.copy_(sevens)
        assert (daemon.table("t").get(daemon.find("data").keys()[0]) == 7).all()
