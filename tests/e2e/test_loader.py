"""A loader's epochs and states. tests/peers/test_frameworks.py has its tensors."""

import json
import pickle

import numpy as np
import pytest
from harness import epoch, numbered

import slotfeed


def served(batches):
    return [number for batch in batches for number in batch["b"].values.tolist()]


def orders(daemon, count=3, **options):
    reader = daemon.reader("ctr", 8, shuffle=True, **options)
    return [(reader.set_epoch(number), epoch(reader))[1] for number in range(count)]


@pytest.mark.parametrize("mode", ["memory", "stream", "disk"])
def test_each_iteration_is_the_next_epoch(site, mode):
    daemon = site.serve(numbered(50), mode=mode, cache="cache")
    loader, expected = daemon.loader("ctr", 8, shuffle=True), orders(daemon, 4)
    iter(loader)  # One that is never used does not count.
    assert [served(loader), served(loader)] == expected[:2]
    assert served([next(iter(loader))]) == expected[2][:8]
    assert served(loader) == expected[3]
    loader.set_epoch(1)
    assert [served(loader), served(loader)] == expected[1:3]


def test_a_look_at_one_ranks_first_batch_keeps_the_ranks_together(site):
    daemon = site.serve(numbered(50))
    ranks = [daemon.loader("ctr", 8, shuffle=True, rank=rank, world=2) for rank in range(2)]
    next(iter(ranks[0]))
    epochs = [served(ranks[0]) + served(ranks[1]) for _ in range(2)]
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == sorted(epochs[1]) == [*range(50)]


@pytest.mark.parametrize("steps", [0, 3, 7, 8])
def test_a_restored_loader_goes_on_as_the_first_would_have(site, steps):
    daemon = site.serve(numbered(50))
    first, second = (daemon.loader("ctr", size, shuffle=True) for size in (8, 5))
    seen = served(first)
    batches = iter(first)
    seen += served(batch for _, batch in zip(range(steps), batches, strict=False))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    for number in range(second.epoch, 3):
        seen += served(second)
        assert second.epoch == second.state_dict()["epoch"] == number + 1
    assert seen == sum(orders(daemon), [])  # noqa: RUF017


def test_lengths_labels_and_padding(site):
    daemon = site.serve(numbered(20))
    assert [len(daemon.loader("ctr", 8, drop_last=drop)) for drop in (False, True)] == [3, 2]
    *_, (features, label) = daemon.loader("ctr", 8, label="label", tail="pad", pad={"a": 2})
    assert label.ravel().tolist() == [0, 1] * 4 and "label" not in features
    assert features["@real"].tolist() == [True] * 4 + [False] * 4
    assert isinstance(features["a"], np.ndarray) and features["a"].shape == (8, 2)


def test_a_loader_and_its_copies_keep_their_pass(site):
    daemon = site.serve(numbered(20))
    loader = daemon.loader("ctr", 8)
    daemon.load("ctr", site.write("next", numbered(5, start=100)))
    assert served(pickle.loads(pickle.dumps(loader))) == served(loader) == [*range(20)]


def test_under_a_launcher_a_loader_waits_for_the_ranks_and_never_guesses(site, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    loader = site.serve(numbered(20)).loader("ctr", 8)
    with pytest.raises(slotfeed.InvalidError, match="WORLD_SIZE is 2"):
        iter(loader)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"framework": "mxnet"}, "one of numpy, torch"),
        ({"label": "y"}, "'y' is not among label, a"),
        ({"num_workers": 4}, "the daemon's threads"),
        ({"drop_last": True, "tail": "pad"}, "one of drop_last and tail"),
        ({"dense": "d"}, "torchrec"),
    ],
)
def test_a_wrong_option_fails_at_once(site, options, message):
    with pytest.raises(slotfeed.InvalidError, match=message):
        site.serve(numbered(20)).loader("ctr", 8, **options)


def test_several_labels_are_a_dict_and_need_not_be_among_the_slots(site):
    loader = site.serve(numbered(4)).loader("ctr", label=["label", "d"], slots=["b"])
    ((features, labels),) = loader
    assert ([*features], [*labels], labels["d"].shape) == (["b"], ["label", "d"], (4, 2))
