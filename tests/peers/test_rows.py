"""Row tables with real PyTorch and real Paddle."""

import random
import subprocess
import sys

import numpy as np
import paddle
import pytest
import torch
from harness import ROOT

from slotfeed import InvalidError
from slotfeed.nn import EmbeddingBag, PulledEmbeddingBag

SLOTS = [{"name": "click", "shape": [1]}, {"name": "user"}, {"name": "item"}]


def clicks(seed, count=512):
    """Users and items each have a sign, and a click is when those agree."""
    ids = [0, 2**64 - 1, *(random.Random(n).getrandbits(64) for n in range(28))]
    chance, lines = random.Random(seed), []
    for _ in range(count):
        user, item = chance.randrange(15), chance.randrange(15, 30)
        rare = [chance.getrandbits(64)] * chance.randrange(3)
        items = " ".join(map(str, [ids[item], *rare]))
        lines.append(f"1 {(user + item + 1) % 2} 1 {ids[user]} {len(rare) + 1} {items}\n")
    return "".join(lines)


class Dictionary:
    """Plain PyTorch: a parameter and an optimizer for each id."""

    def __init__(self, initial, optimizer):
        self.rows, self.optimizers, self.initial, self.optimizer = {}, [], initial, optimizer

    def row(self, key):
        if key not in self.rows:
            self.rows[key] = torch.nn.Parameter(torch.from_numpy(self.initial.get([key])[0]))
            self.optimizers.append(self.optimizer([self.rows[key]]))
        return self.rows[key]

    def bags(self, column):
        parts = np.split(column.values, column.offsets[1:-1])
        return torch.stack([sum(map(self.row, part.tolist())) for part in parts])

    def step(self, *batches):
        losses = [loss_of(b, self.bags(b["user"]), self.bags(b["item"])) for b in batches]
        (sum(losses) / len(losses)).backward()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return losses[0].item()


def loss_of(batch, user, item):
    wanted = batch.torch()["click"].float().flatten()
    return torch.nn.functional.binary_cross_entropy_with_logits((user * item).sum(1), wanted)


def serve(site, **keys):
    spec = {"width": 8, "init_range": 0.5, "learning_rate": 2}
    tables = {"initial": spec, "t": spec}
    return site.serve(clicks(0), {"tables": tables}, slots=SLOTS, table="t", batch_size=64, **keys)


def test_two_ranks_with_adagrad_and_a_restart_match_a_dictionary(site):
    files = [site.write(f"hour-{hour}", clicks(hour)) for hour in range(3)]
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]

    def run(*paths):
        printed = subprocess.check_output(
            [
                sys.executable,
                *torchrun,
                "--nproc-per-node=2",
                ROOT / "docs/examples/passes.py",
                *paths,
            ],
            cwd=site.folder,
            env=site.environment | {"GLOO_SOCKET_IFNAME": "lo"},
            text=True,
            timeout=280,
        )
        return [float(line.split()[1]) for line in printed.splitlines() if line.startswith("loss")]

    found = run(*files[:2]) + run(*files)
    daemon = serve(site)
    model = Dictionary(daemon.table("initial"), lambda rows: torch.optim.Adagrad(rows, 0.1))
    wanted = []
    for path in files:
        loaded = daemon.load("ctr", path)
        readers = [daemon.reader(loaded, shuffle=True, rank=rank, world=2) for rank in (0, 1)]
        wanted += [model.step(*batches) for batches in zip(*readers, strict=True)]
    assert found == pytest.approx(wanted, abs=1e-4)
    assert len(found) == 12 and found[-1] < 0.7 * found[0]


@pytest.mark.parametrize("way", ["rows", "unique"])
def test_both_ways_to_train_match_sgd_on_a_dictionary(site, way):
    daemon = serve(site)
    model = Dictionary(daemon.table("initial"), lambda rows: torch.optim.SGD(rows, 2))
    bags = EmbeddingBag(8, 2) if way == "rows" else PulledEmbeddingBag(daemon.table("t"))
    with daemon.begin_pass("ctr", frozen=way == "unique") as working:
        if way == "rows":
            bags.attach(working)
        for batch in daemon.reader("ctr", keys=way):
            loss = loss_of(batch, *bags(batch).unbind(1))
            loss.backward()
            if way == "rows":
                bags.step()
            assert loss.item() == pytest.approx(model.step(batch), abs=1e-5)
    wanted = torch.stack(list(model.rows.values())).detach().numpy()
    assert daemon.table("t").get(list(model.rows), frozen=True) == pytest.approx(wanted, abs=1e-5)


def test_the_module_refuses_rows_that_are_not_its_batchs(site):
    daemon, bags = serve(site), EmbeddingBag(8, 1)
    old = next(iter(daemon.reader("ctr", keys="rows")))
    with daemon.begin_pass(daemon.load("ctr")) as working:
        with pytest.raises(InvalidError, match="a width of 8 and a state_width of 0"):
            EmbeddingBag(4, 1).attach(working)
        bags.attach(working)
        with pytest.raises(InvalidError, match="another pass"):
            bags(old)
    with pytest.raises(InvalidError, match="attach the working set of each pass"):
        bags(next(iter(daemon.reader("ctr", keys="rows"))))


def test_padding_counts_in_no_bag_and_evaluation_adds_no_key(site):
    daemon = serve(site, keys={"padding": 0})
    table = daemon.table("t")
    (batch,) = daemon.reader(daemon.load("ctr", site.write("one", "1 1 2 0 5 1 0")), keys="unique")
    bags = PulledEmbeddingBag(table, "mean")
    assert not bags.eval()(batch).any() and len(table) == 0
    assert bags.train()(batch).tolist() == [[table.get([5])[0].tolist(), [0] * 8]]


def test_paddle_loads_our_export_and_we_load_its_file(site):
    table = site.serve(top={"tables": {"t": {"width": 3, "height": 300}}}).table("t")
    values = np.arange(600, dtype=np.float32).reshape(200, 3)
    table.set(np.arange(299, 99, -1), values)
    table.save(site.folder / "ours", "paddle")
    loaded = paddle.load(str(site.folder / "ours"))
    assert (loaded.rows(), loaded.height()) == (list(range(299, 99, -1)), 300)
    assert (np.array(loaded.get_tensor()) == values).all()

    theirs = paddle.base.core.SelectedRows([7, 2, 7], 10)
    theirs.get_tensor().set(values[:4], paddle.CPUPlace())
    paddle.save(theirs, str(site.folder / "theirs"), use_binary_format=True)
    table.load(site.folder / "theirs", "paddle")
    assert [part.tolist() for part in table.items()] == [[7, 2], [[6, 8, 10], [3, 4, 5]]]
