"""Batches in real Paddle."""

import paddle
from harness import numbered


def test_tensors_are_views_that_a_model_takes(site):
    batch = next(iter(site.serve(numbered(4)).reader("ctr")))
    tensors = batch.paddle()
    assert tensors["d"].data_ptr() == batch["d"].values.ctypes.data
    assert (tensors["d"].shape, tensors["a"].offsets.tolist()) == ([4, 2], [0, 0, 1, 3, 6])
    table = paddle.arange(100, dtype="float32").reshape([100, 1])
    looked_up = paddle.nn.functional.embedding(tensors["a"].values, table)
    assert looked_up.flatten().tolist() == [10, 20, 21, 30, 31, 32]


def test_loans_last_as_long_as_the_tensors_and_no_longer(site):
    reader = site.serve(numbered(100)).reader("ctr", 1)
    for number, batch in enumerate(reader):  # `a` is often empty, and so has the address of `b`.
        assert batch.paddle()["a"].values.shape == batch.paddle()["a"].values.shape == [number % 4]
    assert reader.counters()["copies"] == 0
    kept = [batch.paddle()["b"].values for batch in reader]
    assert paddle.concat(kept).tolist() == list(range(100))


def test_feed_shares_on_the_same_device_and_makes_sparse_tensors(site):
    (batch,) = site.serve(numbered(3)).reader("ctr")
    shared = batch.feed(3, framework="paddle", device="cpu")
    assert shared.data_ptr() == batch["d"].values.ctypes.data
    assert batch.feed("a", "coo", framework="paddle").to_dense().tolist() == [
        [0, 0],
        [10, 0],
        [20, 21],
    ]
    (empty,) = site.connect().reader("ctr", records=(0, 1))
    assert empty.feed("label", "coo", framework="paddle").nnz() == 0
