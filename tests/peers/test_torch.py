"""Batches in real PyTorch and TorchRec."""

import io
import json
import subprocess
import sys

import pytest
import torch
import torchrec
from harness import BUILD, ROOT, numbered
from torchrec.distributed.train_pipeline import TrainPipelineBase
from torchrec.models.dlrm import DLRM, DLRMTrain

import slotfeed
from slotfeed import _torch
from slotfeed.batch import BYTE, DeviceArray, Place


@pytest.fixture
def daemon(site):
    return site.serve(numbered(200), batch_size=4)


def test_tensors_are_views_that_embedding_bag_takes(daemon):
    batch = next(iter(daemon.reader("ctr")))
    tensors = batch.torch()
    assert tensors["d"].data_ptr() == batch["d"].values.ctypes.data
    weights = torch.arange(100.0).reshape(100, 1)
    bag = torch.nn.EmbeddingBag.from_pretrained(weights, mode="sum", include_last_offset=True)
    assert bag(*tensors["a"]).flatten().tolist() == [0, 10, 41, 93]
    torch.save(tensors, io.BytesIO())


def test_tensors_hold_their_loan_after_the_batch_is_gone(daemon):
    kept = [batch.torch()["b"].values for batch in daemon.reader("ctr")]
    assert torch.cat(kept).tolist() == list(range(200))


def test_the_gpus_way_to_tensors_works_on_host_memory(daemon):
    """One DLPack import of the whole batch, cut into columns."""
    kept = []
    for batch in daemon.reader("ctr", 1):
        whole = torch.from_dlpack(
            DeviceArray(batch._loan, Place(0, BYTE, (batch._loan.data_bytes,)))
        )
        kept.append(batch._convert(lambda place, whole=whole: _torch.part_of(whole, place)))
    assert [t["d"].tolist() for t in kept] == [[[i + 0.5, -1]] for i in range(200)]
    assert [t["a"].values.tolist() for t in kept[:3]] == [[], [10], [20, 21]]
    weight = torch.ones(2, requires_grad=True)
    loss = (kept[1]["d"] * weight).sum()
    kept[1]["a"].values.remainder_(7)
    loss.backward()
    assert weight.grad.tolist() == [1.5, -1]


def test_kjt_is_a_view_with_its_host_lists_filled_in(daemon):
    batch = next(iter(daemon.reader("ctr")))
    kjt = batch.kjt()
    assert (kjt.keys(), kjt.stride()) == (["a", "b"], 4)
    assert (kjt.length_per_key_or_none(), kjt.offset_per_key_or_none()) == ([6, 4], [0, 6, 10])
    assert kjt.values().data_ptr() == batch["a"].values.ctypes.data
    assert [row.tolist() for row in kjt["a"].to_dense()] == [[], [10], [20, 21], [30, 31, 32]]
    with pytest.raises(slotfeed.InvalidError, match="is a list"):
        batch.torchrec(dense="d", label="a")


def test_torchrecs_pipeline_trains_dlrm(daemon):
    torch.manual_seed(0)
    reader = daemon.reader("ctr", 50, shuffle=True)
    tables = [
        torchrec.EmbeddingBagConfig(reader.schema[name].max_id + 1, 8, name, feature_names=[name])
        for name in ("a", "b")
    ]
    model = DLRMTrain(DLRM(torchrec.EmbeddingBagCollection(tables), 2, [8], [8, 1]))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    pipeline = TrainPipelineBase(model, optimizer, torch.device("cpu"))

    def batches():
        while True:
            reader.set_epoch(reader.epoch + 1)
            for batch in reader:
                batch["d"].values[:] /= 200
                yield batch.torchrec(dense="d", label="label")

    feed = batches()
    losses = [float(pipeline.progress(feed)[0]) for _ in range(120)]
    assert losses[-1] < losses[0] / 10


def test_ranks_come_from_torch_distributed(site, daemon):
    script = """
import json, sys, torch.distributed as dist, harness, slotfeed
rank, meeting = int(sys.argv[2]), f"file://{sys.argv[1]}.meet"
dist.init_process_group("gloo", init_method=meeting, rank=rank, world_size=2)
reader = slotfeed.connect(sys.argv[1]).reader("ctr", 33, shuffle=True, job="train")
seen = []
for batch in reader:
    seen += harness.numbers(batch)
    dist.barrier()
print(json.dumps([seen, reader.state_dict()]))
dist.destroy_process_group()
"""
    command = [sys.executable, "-c", script, site.socket]
    environment = site.environment | {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = [subprocess.Popen([*command, r], stdout=subprocess.PIPE, env=environment) for r in "01"]
    outputs = [rank.communicate(timeout=200)[0].splitlines()[-1] for rank in ranks]
    (first, state), (second, same) = map(json.loads, outputs)
    assert (sorted(first + second), state) == (list(range(200)), same)


def test_the_gpu_bundle_runs_elsewhere_in_rehearsal(site):
    bundle = site.folder / "bundle"
    subprocess.run([ROOT / "tests/gpu/bundle.sh", BUILD, bundle], check=True)
    assert sum(path.stat().st_size for path in bundle.rglob("*")) < 60e6
    moved = bundle.rename(site.folder / "moved")
    environment = {"PATH": "/usr/bin:/bin", "PYTHON": sys.executable, "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [moved / "run", "--rehearse"],
        env=environment,
        cwd=site.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and f"slotfeed from {moved}" in done.stdout, done.stdout
    steps = json.loads((site.folder / "report/report.json").read_text())["steps"]
    assert [name for name, step in steps.items() if step["verdict"] != "ok"] == [
        "a_killed_trainers_device_memory_returns",
        "compute_sanitizer_finds_nothing",
    ]
    assert "listening" in (site.folder / "report" / steps["the_machine"]["log"]).read_text()


def test_feed_shares_on_the_same_device_and_copies_to_another(site):
    (batch,) = site.serve(numbered(3)).reader("ctr")
    assert batch.feed("d", framework="torch").data_ptr() == batch["d"].values.ctypes.data
    assert batch.feed("a", framework="torch", device="meta").offsets.is_meta
    assert batch.feed("a", "coo", framework="torch").to_dense().tolist() == [
        [0, 0],
        [10, 0],
        [20, 21],
    ]


@pytest.mark.parametrize("rank", [0, 2])  # The last one's batch is empty.
def test_every_kind_of_column_is_a_tensor_on_its_views_memory(site, rank):
    text = "".join(f"1 id {line}\n" for line in numbered(2, 2).splitlines())
    daemon = site.serve(text, prefix=["ins_id"])
    options = {"pad": {"a": 2}, "stack": {"m": "label"}, "int32_ids": True, "index": True}
    (batch,) = daemon.reader("ctr", 2, rank=rank, world=3, **options)
    tensors = batch.torch()
    assert list(tensors) == batch.keys() and batch.size == (rank == 0)
    for name, found in tensors.items():
        views = [view for view in (batch[name].values, batch[name].offsets) if view is not None]
        for tensor, view in zip(found if len(views) == 2 else [found], views, strict=True):
            assert (tensor.numpy().dtype, tuple(tensor.shape)) == (view.dtype, view.shape)
            assert not view.size or tensor.data_ptr() == view.ctypes.data
