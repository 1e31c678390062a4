"""What real machines do to the GPU path: other drivers, compute modes, busy streams and limits.
Checks that need PyTorch's streams are in tests/gpu/stream_checks.py."""

import threading

import numpy as np
import pytest
from gpu.stand_in import cuda
from harness import BUILD, epoch, numbered, python, trainer_environment, until

import slotfeed

ROOMY = {"resident_limit": "1GiB"}
READ_ALL = """
    import sys, slotfeed
    reader = slotfeed.connect(sys.argv[1]).reader("ctr", 7, device="cuda")
    print(sum(int(batch.cpu()["b"].values.sum()) for batch in reader))
"""
needs_kernels = pytest.mark.skipif(
    not (BUILD / "gpu/kernels.fatbin").exists(), reason="built without nvcc"
)


def packers_of(daemon):
    return [reader["packer"] for reader in daemon.status()["readers"]]


class Trace:
    def __init__(self, site):
        self.path = site.write("trace", "")

    def count(self, call):
        return self.path.read_text().splitlines().count(call)


@needs_kernels
@pytest.mark.parametrize("variables", [{"HOST_DRIVER_PTX": "6"}, {"HOST_DRIVER_ARCH": "61"}])
def test_auto_copies_where_the_kernels_do_not_load(gpu, variables):
    gpu.environment |= variables
    daemon = gpu.serve(numbered(50), ROOMY)
    reader = daemon.reader("ctr", device="cuda")
    assert (epoch(reader), packers_of(daemon)) == (list(range(50)), ["copy"])
    until(lambda: "falls back to packer copy: the kernels do not load" in gpu.log())
    for packer in "staged", "trainer":
        with pytest.raises(slotfeed.DeviceError, match='packer "copy" needs none'):
            daemon.reader("ctr", device="cuda", packer=packer)


@needs_kernels
def test_a_gpu_newer_than_the_compiler_runs_the_ptx(gpu):
    gpu.environment["HOST_DRIVER_ARCH"] = "200"
    daemon = gpu.serve(numbered(50), ROOMY)
    reader = daemon.reader("ctr", device="cuda")
    assert (epoch(reader), packers_of(daemon)) == (list(range(50)), ["resident"])


@pytest.mark.parametrize("who_knows", ["both", "only the daemon"])
def test_the_trainer_copies_where_the_daemon_can_have_no_context(gpu, who_knows):
    if who_knows == "both":
        own = {"HOST_DRIVER_EXCLUSIVE": str(gpu.folder / "lock")}
        gpu.environment |= own
    else:
        own, gpu.environment["CUDA_VISIBLE_DEVICES"] = {}, ""
    gpu.serve(numbered(50))
    trainer = python(READ_ALL, gpu.socket, env=trainer_environment(**own))
    assert trainer.communicate()[0] == f"{sum(range(50))}\n"
    reason = "compute mode allows only one process" if own else "CUDA failed in cuInit"
    until(lambda: "falls back to packer host" in gpu.log())
    assert reason in gpu.log()


@pytest.mark.parametrize("packer", ["resident", "trainer"])
def test_the_context_and_the_copy_outlast_their_readers_but_not_the_pass(gpu, packer):
    trace = Trace(gpu)
    gpu.environment["HOST_DRIVER_TRACE"] = str(trace.path)
    daemon = gpu.serve(numbered(50), ROOMY)
    uploads = []
    for _ in range(3):
        with daemon.reader("ctr", device="cuda", packer=packer) as reader:
            assert epoch(reader) == list(range(50))
        until(lambda: not packers_of(daemon))
        uploads.append(trace.count("cuMemHostAlloc") - sum(uploads))
    assert (trace.count("a new context"), trace.count("cuModuleLoadData")) == (1, 1)
    if packer == "trainer":
        assert uploads == [2, 1, 1]  # The records once, and each reader's tables.

    def kept():
        made = trace.count("cuMemAlloc_v2") + trace.count("cuMemMap")
        return made - trace.count("cuMemFree_v2") - trace.count("cuMemUnmap")

    assert kept() == 1
    daemon.release("ctr", wait=True)
    assert kept() == 0


def test_batches_that_are_held_do_not_wait_for_the_default_stream_or_allocate(gpu, monkeypatch):
    trace = Trace(gpu)
    reader = gpu.serve(numbered(12)).reader("ctr", 1, device="cuda", entries=4)
    assert epoch(list(reader)) == list(range(12))
    monkeypatch.setenv("HOST_DRIVER_TRACE", str(trace.path))
    assert epoch(list(reader)) == list(range(12))
    assert trace.count("cuMemcpyAsync") >= 10
    assert (trace.count("cuMemAlloc_v2"), trace.count("cuMemFree_v2")) == (0, 0)

    cuda.call(0, "host_driver_sleep", None, 3000)
    assert epoch(list(reader)) == list(range(12))
    assert cuda.status(0, "cuStreamQuery", None) == cuda.NOT_READY
    cuda.call(0, "cuCtxSynchronize")


def test_a_ring_is_mapped_when_its_reader_opens(gpu, monkeypatch):
    trace = Trace(gpu)
    reader = gpu.serve(numbered(100)).reader("ctr", 1, device="cuda")
    monkeypatch.setenv("HOST_DRIVER_TRACE", str(trace.path))
    assert epoch(reader) == list(range(100))
    assert trace.count("cuMemcpyAsync") and not trace.count("cuMemSetAccess")


@pytest.mark.parametrize("stream", ["another thread's own", "another GPU's", "this one's"])
def test_a_raw_stream_is_fenced_where_it_runs(gpu, stream):
    device = int(stream == "another GPU's")
    batches = iter(
        gpu.serve(numbered(100)).reader(
            "ctr", 1, device="cuda:0" if not device else "pinned:0", entries=4
        )
    )
    copied, held = cuda.made(device, "cuMemAlloc_v2", cuda.SIZE(8)), [next(batches)]

    def use():
        handle = cuda.PER_THREAD
        if "thread" not in stream:
            handle = cuda.made(device, "cuStreamCreateWithPriority", cuda.NON_BLOCKING, 0)
        values = held[0]["b"].values
        if device:
            address = values.ctypes.data
            held[0].record_stream(handle)
        else:
            address = cuda.tensor_in(values.__dlpack__(stream=handle))[0]
        cuda.call(device, "host_driver_sleep", cuda.P(handle), 500)
        cuda.copy(device, copied, address, 8, handle)

    (thread := threading.Thread(target=use)).start()
    thread.join()
    held.clear()
    assert sum(batch.size for batch in batches) == 99
    cuda.call(device, "cuCtxSynchronize")
    found = np.int64([-1])
    cuda.copy(device, found.ctypes.data, copied, 8, None)
    assert found == 0


def test_dlpack_has_strides_and_the_version_that_is_asked_for(gpu):
    batch = next(iter(gpu.serve(numbered(3)).reader("ctr", device="cuda")))
    array = batch["d"].values
    assert '"dltensor_versioned"' in repr(array.__dlpack__(max_version=(1, 2)))
    assert '"dltensor"' in repr(array.__dlpack__(max_version=(0, 8)))

    class OnHost:
        def __dlpack__(self, **options):
            return batch.cpu()._loan.dlpack(*array._place, True)

    assert np.array_equal(np.from_dlpack(OnHost()), batch.cpu()["d"].values)


@pytest.mark.parametrize("packer", ["copy", "staged"])
def test_a_devices_ring_and_its_staging_count_against_the_limit(gpu, packer):
    daemon = gpu.serve(numbered(10), {"memory_limit": "64MiB"})
    with pytest.raises(slotfeed.LimitError, match="memory_limit"):
        list(daemon.reader("ctr", 1_000_000, tail="pad", device="cuda", packer=packer))


def test_the_stand_in_keeps_the_host_out_of_device_memory(gpu):
    script = """
        import ctypes
        from gpu.stand_in import cuda
        print(ctypes.string_at(cuda.made(0, "cuMemAlloc_v2", cuda.SIZE(8)), 1))
    """
    assert python(script, env=trainer_environment()).wait() == -11


@pytest.mark.parametrize(("memory", "fault"), [("host", 700), ("misaligned", 716), ("good", 0)])
def test_the_stand_in_checks_a_kernels_loads(gpu, memory, fault):
    script = """
        import ctypes, sys
        from gpu.stand_in import cuda
        zeros, task = bytes(4096), cuda.made(0, "cuMemAlloc_v2", cuda.SIZE(4096))
        host = ctypes.cast(zeros, cuda.P).value
        cuda.copy(0, task, host, 4096, None)
        module = cuda.P(cuda.made(0, "cuModuleLoadData", zeros))
        kernel = cuda.P(cuda.made(0, "cuModuleGetFunction", module, b"sf_scan_kernel"))
        tasks = cuda.P({"host": host, "misaligned": task + 2, "good": task}[sys.argv[1]])
        if sys.argv[1] == "good":  # A task with no rows, whose other pointers are null.
            kernel = cuda.P(cuda.made(0, "cuModuleGetFunction", module, b"sf_locate_kernel"))
        arguments = (cuda.P * 1)(ctypes.addressof(tasks))
        cuda.call(0, "cuLaunchKernel", kernel, 1, 1, 1, 256, 1, 1, 0, None, arguments, None)
        print(cuda.status(0, "cuCtxSynchronize"))
    """
    environment = trainer_environment(HOST_DRIVER_ANY_IMAGE="1")
    assert python(script, memory, env=environment).communicate()[0] == f"{fault}\n"
