"""Scripts as users write them, for test_frameworks.py: trainers.py NAME FILE FOLDER [WORD]."""

import json
import os
import sys
from pathlib import Path

import pyarrow as pa

import slotfeed

NAME, FILE, FOLDER, *WORDS = sys.argv[1:]


def with_lightning(data):
    import lightning
    import torch

    seen = []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            seen.extend(batch["user"].ravel().tolist())
            return self.layer(batch["price"]).mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    stops = WORDS == ["stop"]
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=3,
        max_steps=10 if stops else -1,
        callbacks=lightning.pytorch.callbacks.ModelCheckpoint(FOLDER, "at", every_n_train_steps=10),
        logger=False,
        enable_progress_bar=False,
    )
    loader = data.loader(8, shuffle=True, framework="torch")  # Before there are ranks.
    trainer.fit(Model(), loader, ckpt_path=None if stops else f"{FOLDER}/at.ckpt")
    return seen


def with_accelerate(data):
    import torch
    from accelerate import Accelerator

    accelerator, model = Accelerator(cpu=True), torch.nn.Linear(1, 1)
    loader = data.loader(8, shuffle=True, framework="torch", device=accelerator.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    orders = [[], []]
    for order in orders:
        for batch in loader:
            accelerator.backward(model(batch["price"]).mean())
            optimizer.step()
            order.extend(batch["user"].ravel().tolist())
    accelerator.end_training()
    return orders


def with_keras(data):
    import keras

    framework = "tensorflow" if keras.backend.backend() == "tensorflow" else "keras"
    options = {"framework": framework, "label": "label", "slots": ["label", "user", "price"]}
    loader, orders = data.loader(8, shuffle=True, **options), [[]]
    fetch = type(loader).__getitem__

    def noting(self, index):
        batch = fetch(self, index)
        orders[-1].extend(map(int, batch[0]["user"][:, 0]))
        return batch

    type(loader).__getitem__ = noting
    type(loader).on_epoch_end = lambda self: orders.append([])
    inputs = {name: keras.Input((1,), name=name) for name in ("price", "user")}
    mixed = inputs["price"] + 0 * inputs["user"]
    model = keras.Model(inputs, keras.layers.Dense(1, activation="sigmoid")(mixed))
    model.compile(keras.optimizers.Adam(0.3), "binary_crossentropy")
    model.fit(loader, epochs=3, verbose=0)
    # Keras first takes a few batches to learn their shapes.
    whole = [order[-len(data) :] for order in orders if len(order) >= len(data)]
    return {
        "orders": whole,
        "loss": model.evaluate(data.loader(8, tail="pad", **options), verbose=0),
        "predicted": model.predict(data.loader(8, **options), verbose=0).round().ravel().tolist(),
    }


def with_tensorflow(data):
    return [
        row for batch in data.loader(8, framework="tensorflow") for row in batch["cart"].to_list()
    ]


def with_jax(data):
    import jax

    traces = []

    @jax.jit
    def step(batch):
        traces.append(1)
        return (batch["cart"] * batch["@real"][:, None]).sum()

    loader = data.loader(8, shuffle=True, framework="jax", tail="pad", pad={"cart": 2})
    sums = [sum(int(step(batch)) for batch in loader) for _ in range(2)]
    try:
        list(slotfeed.open(pa.table({"user": [2**32 + 5]})).loader(framework="jax"))
    except slotfeed.InvalidError as refusal:
        return {"traces": len(traces), "sums": sums, "refusal": str(refusal)}


with slotfeed.open(FILE) as opened:
    noted = globals()[f"with_{NAME}"](opened)
Path(FOLDER, f"rank-{os.environ.get('LOCAL_RANK', 0)}").write_text(json.dumps(noted))
