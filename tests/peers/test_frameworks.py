"""A loader in each real framework and trainer."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from harness import ROOT
from torch.utils.data import DataLoader, IterableDataset

import slotfeed

RECORDS = 100
EVERY = [*range(RECORDS)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("frameworks") / "clicks.parquet"
    columns = {
        "label": [i % 2 for i in EVERY],
        "user": EVERY,
        "price": [i % 2 - 0.5 for i in EVERY],
        "cart": [[i] * (i % 3) for i in EVERY],
    }
    pq.write_table(pa.table(columns), path)
    return path


@pytest.fixture(scope="module")
def data(path):
    with slotfeed.open(path) as opened:
        yield opened


def users(batches):
    return [user for batch in batches for user in batch["user"].ravel().tolist()]


def train(trainer, path, *arguments, launcher=(), **variables):
    """Runs one of trainers.py in a process of its own, and returns what each rank noted."""
    out = path.with_name(f"{trainer}-out")
    out.mkdir(exist_ok=True)
    script = [ROOT / "tests/peers/trainers.py", trainer, path, out, *arguments]
    subprocess.run(
        [sys.executable, *launcher, *script], env=os.environ | variables, check=True, timeout=280
    )
    return [json.loads(file.read_text()) for file in sorted(out.glob("rank-*"))]


def shares(data, epochs, world=2):
    loaders = [data.loader(8, shuffle=True, rank=rank, world=world) for rank in range(world)]
    return [[users(loader) for _ in range(epochs)] for loader in loaders]


def test_lightning_resumes_two_ranks_in_mid_epoch(data, path):
    stopped, resumed = train("lightning", path, "stop"), train("lightning", path, "resume")
    for before, after, expected in zip(stopped, resumed, shares(data, 3), strict=True):
        assert before == expected[0] + expected[1][:24]
        assert after == expected[1][24:] + expected[2]


def test_accelerate_on_two_ranks(data, path):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    assert train("accelerate", path, launcher=[*launcher, "--nproc-per-node=2"]) == shares(data, 2)


@pytest.mark.parametrize("backend", ["jax", "torch", "tensorflow"])
def test_keras_fits_evaluates_and_predicts(path, backend):
    (noted,) = train("keras", path, KERAS_BACKEND=backend)
    assert [sorted(order) for order in noted["orders"]] == [EVERY] * 3
    assert noted["orders"][0] != noted["orders"][1]
    assert noted["loss"] < 0.2 and noted["predicted"] == [user % 2 for user in EVERY]


def test_tensorflow_gets_ragged_tensors(path):
    assert train("tensorflow", path) == [[[i] * (i % 3) for i in EVERY]]


def test_a_jitted_step_compiles_once_and_ids_are_never_cut(path):
    (noted,) = train("jax", path)
    assert noted["traces"] == 1 and noted["sums"] == [sum(i * (i % 3) for i in EVERY)] * 2
    assert "'user' has ids beyond JAX's 32 bits" in noted["refusal"]


def test_torch_compile_makes_one_graph(data):
    graphs = []
    table = torch.nn.Embedding(RECORDS, 1)

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    def step(batch):
        return (table(batch["cart"])[..., 0] * batch["cart.mask"] * batch["@real"][:, None]).sum()

    for batch in data.loader(8, shuffle=True, framework="torch", tail="pad", pad={"cart": 2}):
        step(batch).backward()
    assert len(graphs) == 1 and table.weight.grad.ravel().tolist() == [i % 3 for i in EVERY]


def test_torchrec_gets_dense_ids_and_lists_in_one_tensor(data):
    batch = next(iter(data.loader(3, framework="torchrec")))
    sparse = batch.sparse_features.to_dict()
    assert {key: [each.tolist() for each in sparse[key].to_dense()] for key in sparse} == {
        "user": [[0], [1], [2]],
        "cart": [[], [1], [2, 2]],
    }
    assert batch.labels.tolist() == [0, 1, 0]
    assert batch.dense_features.tolist() == [[-0.5], [0.5], [-0.5]]


def test_paddle(data):
    import paddle

    paddle.disable_static()
    *_, last = data.loader(8, framework="paddle", tail="pad")
    assert isinstance(last["cart"].values, paddle.Tensor)
    assert np.array(last["user"][last["@real"]]).ravel().tolist() == EVERY[96:]


@pytest.mark.parametrize(
    "options", [{}, {"persistent_workers": True}, {"multiprocessing_context": "spawn"}]
)
def test_a_dataloaders_workers_serve_each_record_once_in_new_orders(data, options):
    loader = data.loader(7, shuffle=True, framework="torch")
    workers = DataLoader(loader, batch_size=None, num_workers=2, **options)
    first, second = users(workers), users(workers)
    assert first != second and sorted(first) == sorted(second) == EVERY


def test_the_workers_of_several_ranks_need_the_epoch(data):
    loaders = [data.loader(7, shuffle=True, framework="torch", rank=r, world=2) for r in range(2)]
    ranks = [DataLoader(loader, batch_size=None, num_workers=2) for loader in loaders]
    with pytest.raises(slotfeed.InvalidError, match="call set_epoch"):
        users(ranks[0])
    for loader in loaders:
        loader.set_epoch(1)
    assert sorted(users(ranks[0]) + users(ranks[1])) == EVERY


def test_workers_that_each_make_a_loader_are_refused(data):
    class Own(IterableDataset):
        def __iter__(self):
            return iter(slotfeed.connect(data.daemon.socket).loader("data"))

    with pytest.raises(slotfeed.InvalidError, match="would serve every record"):
        next(iter(DataLoader(Own(), batch_size=None, num_workers=2)))
