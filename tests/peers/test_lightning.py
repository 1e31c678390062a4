"""A reader as the data loader of Lightning's Trainer."""

import json
import subprocess
import sys
from pathlib import Path

import lightning
import pytest
import torch
from harness import epoch, numbered, numbers

import slotfeed

EPOCHS = 3
pytestmark = pytest.mark.filterwarnings("error:epoch . was announced")


class Model(lightning.LightningModule):
    """Notes the records that it trains on in each epoch."""

    def __init__(self, socket):
        super().__init__()
        self.socket = socket
        self.layer = torch.nn.Linear(2, 1)
        self.seen = [[] for _ in range(EPOCHS)]

    def train_dataloader(self):
        return slotfeed.connect(self.socket).reader("ctr", 8, shuffle=True)

    def training_step(self, batch):
        self.seen[self.current_epoch] += numbers(batch)
        return self.layer(batch.torch()["d"]).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


def trainer(max_epochs=EPOCHS, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options.setdefault("enable_checkpointing", False)
    return lightning.Trainer(accelerator="cpu", max_epochs=max_epochs, **quiet, **options)


def plain_orders(daemon, **options):
    reader = daemon.reader("ctr", 8, shuffle=True, **options)
    orders = [(reader.set_epoch(number), epoch(reader))[1] for number in range(EPOCHS)]
    assert len(set(map(tuple, orders))) == EPOCHS
    return orders


@pytest.mark.parametrize("mode", ["memory", "stream"])
@pytest.mark.parametrize("reload_every", [0, 1])
def test_each_epoch_has_its_own_order(site, mode, reload_every):
    daemon, model = site.serve(numbered(48), mode=mode), Model(site.socket)
    trainer(reload_dataloaders_every_n_epochs=reload_every).fit(model)
    assert model.seen == plain_orders(daemon)


def test_a_second_fit_starts_from_the_first_order(site):
    daemon = site.serve(numbered(48))
    reader = daemon.reader("ctr", 8, shuffle=True)
    for _ in range(2):
        trainer().fit(model := Model(site.socket), reader)
        assert model.seen == plain_orders(daemon)


@pytest.mark.parametrize(
    ("mode", "saved_on", "steps"),
    [
        ("memory", {"every_n_epochs": 1}, 6),
        ("memory", {"every_n_epochs": 1}, 12),
        ("memory", {"every_n_train_steps": 1}, 6),
        ("memory", {"every_n_train_steps": 1}, 8),
        ("stream", {"every_n_train_steps": 1}, 6),
    ],
)
def test_a_resumed_fit_goes_on_as_if_it_had_never_stopped(site, mode, saved_on, steps):
    daemon = site.serve(numbered(48), mode=mode)
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        site.folder / "saved", "{step}", save_top_k=-1, **saved_on
    )
    trainer(callbacks=[saver], enable_checkpointing=True).fit(Model(site.socket))
    trainer().fit(model := Model(site.socket), ckpt_path=site.folder / f"saved/step={steps}.ckpt")
    orders = plain_orders(daemon)
    assert model.seen == [order[max(steps * 8 - n * 48, 0) :] for n, order in enumerate(orders)]


class AdvisedModel(Model):
    def train_dataloader(self):
        reader = super().train_dataloader()
        reader.set_epoch(self.trainer.fit_loop.epoch_progress.current.processed)
        return reader


def test_a_stream_that_is_read_before_its_epoch_is_announced_warns_with_advice_that_works(site):
    """Lightning prefetches where there is no length, and restores no loader at an epoch's end."""
    daemon = site.serve(numbered(48), mode="stream")
    trainer(1, enable_checkpointing=True, default_root_dir=site.folder).fit(Model(site.socket))
    (saved,) = site.folder.glob("checkpoints/*")
    with pytest.warns(RuntimeWarning, match=r"epoch 1 was announced after.*set_epoch"):
        trainer().fit(Model(site.socket), ckpt_path=saved)
    trainer().fit(model := AdvisedModel(site.socket), ckpt_path=saved)
    assert model.seen[1:] == plain_orders(daemon)[1:]


def test_each_rank_has_its_share_of_each_epochs_order(site):
    daemon = site.serve(numbered(48))
    subprocess.run([sys.executable, __file__, site.socket], check=True, timeout=280)
    for rank in range(2):
        seen = json.loads((site.folder / f"seen-{rank}").read_text())
        assert seen == plain_orders(daemon, rank=rank, world=2)


if __name__ == "__main__":
    ranks, replica = trainer(devices=2, strategy="ddp"), Model(sys.argv[1])
    ranks.fit(replica)
    Path(sys.argv[1]).with_name(f"seen-{ranks.global_rank}").write_text(json.dumps(replica.seen))
