"""TorchRec's own pipelines, on a model whose step is much slower than feeding it."""

import importlib.util
import itertools
from typing import Any

import torch
from bench.workloads import DATA

from .rig import Rig, serving, small_criteo

ROWS, STEPS = 1_000_003, 12
SLOTS = ["C1", "C2"]


def model_of(rig: Rig) -> Any:
    """Every row of its tables is its own number modulo 251, so sums show which ids came."""
    import torchrec

    def number_rows(weights: Any) -> None:
        if not weights.is_meta:
            weights.data.copy_(torch.arange(ROWS, device=weights.device)[:, None] % 251)

    class Sums(torch.nn.Module):  # type: ignore[misc, unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            tables = [
                torchrec.EmbeddingBagConfig(
                    ROWS, 4, name, feature_names=[name], init_fn=number_rows
                )
                for name in SLOTS
            ]
            self.bags = torchrec.EmbeddingBagCollection(tables, device=torch.device("meta"))
            self.weight = torch.nn.Parameter(torch.zeros(1, device=rig.device))

        def forward(self, batch: Any) -> Any:
            pooled = self.bags(batch.sparse_features).values()
            return self.weight.sum(), (pooled.detach().sum(), batch.labels.sum())

    return torchrec.distributed.DistributedModelParallel(Sums(), device=torch.device(rig.device, 0))


def torchrecs_pipelines_see_whole_batches(rig: Rig) -> None:
    if not importlib.util.find_spec("torchrec"):
        rig.skip("TorchRec is not installed")
    from torchrec.distributed.train_pipeline import train_pipelines as pipelines

    backend = "nccl" if rig.real else "gloo"
    torch.distributed.init_process_group(backend, f"file://{DATA}/group", rank=0, world_size=1)
    kinds = [pipelines.TrainPipelineBase, pipelines.TrainPipelineSparseDist]
    kinds += [pipelines.EvalPipelineSparseDist] * rig.real  # Its thread needs a GPU's streams.
    ways = (
        [("cuda", "auto"), ("cuda", "trainer"), ("pinned", "auto")]
        if rig.real
        else [("cpu", "auto")]
    )
    options: dict[str, Any] = {"slots": ["click", "dense", *SLOTS], "records": (0, 256 * STEPS)}
    with serving(small_criteo()) as (daemon, _):
        expected = [
            [4 * int((batch["@ids"].values % 251).sum()), int(batch["click"].values.sum())]
            for batch in daemon.reader("data", 256, **options)
        ]
        for kind, (device, packer) in itertools.product(kinds, ways):
            model = model_of(rig)
            optimizer = torch.optim.SGD([model.module.weight], 0)
            pipeline = kind(model, optimizer, torch.device(rig.device, 0))
            reader = daemon.reader("data", 256, device=device, packer=packer, **options)
            batches, found = (batch.torchrec() for batch in reader), []
            for _step in range(STEPS):
                if rig.real:
                    torch.cuda._sleep(10**8)
                found.append(pipeline.progress(batches))
            assert [list(map(int, each)) for each in found] == expected, (kind, device, packer)
