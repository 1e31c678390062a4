"""Mixtures of datasets, by weight."""

import json
import random
from itertools import islice

import numpy as np
import pytest
from event_model import brand_of, datasets_for, flat, random_log
from harness import ROOT, SLOTS, epoch, numbered, numbers, records_of, run

import slotfeed

SIZES = {"a": 700, "b": 53, "c": 2}
STARTS = {"a": 0, "b": 1000, "c": 2000}
DISK = {"mode": "disk", "cache": "cache", "shuffle_window": 40, "shuffle_slice": 3}


def configure(site, weights, sources=None, **keys):
    datasets = {"ctr": {"mix": weights, **keys}}
    for name, size in SIZES.items():
        site.write(name, numbered(size, STARTS[name]))
        datasets[name] = {"files": name, "slots": SLOTS, **(sources or {}).get(name, {})}
    return site.configure(top={"datasets": datasets})


def epochs(reader, count):
    found = []
    for number in range(count):
        reader.set_epoch(number)
        found += epoch(reader)
    return found


@pytest.mark.parametrize("on_disk", ["", "b", "abc"])
@pytest.mark.parametrize(
    "weights", [{"a": 3, "b": 1}, {"b": 0.3, "a": 0.7}, {"a": 5, "b": 7, "c": 1 / 3}, {"c": 1}]
)
def test_shares_are_exact_and_each_source_cycles_by_its_own_epochs(site, weights, on_disk):
    daemon = configure(site, weights, dict.fromkeys(on_disk, DISK)).start()
    reader = daemon.reader("ctr", 100, shuffle=True)
    assert reader.records == daemon.find("ctr").records == sum(SIZES[name] for name in weights)
    order = np.array(epochs(reader, 5))
    for name, weight in weights.items():
        is_own = order // 1000 == STARTS[name] // 1000
        ahead = np.cumsum([0, *is_own]) - np.arange(len(order) + 1) * weight / sum(weights.values())
        assert abs(ahead).max() < 1
        assert np.ptp(ahead) < (1 if len(weights) < 3 else 2)  # The worst of all stretches.
        own, size = (order[is_own] - STARTS[name]).tolist(), SIZES[name]
        rounds = [own[at : at + size] for at in range(0, len(own) - size + 1, size)]
        assert rounds and all(sorted(each) == list(range(size)) for each in rounds)
        assert size == 2 or len({*map(tuple, rounds), tuple(range(size))}) == len(rounds) + 1


def test_its_columns_name_each_records_source_and_place(site):
    daemon = configure(site, {"b": 1, "a": 2}, {"a": DISK}, epoch_records=90).start()
    found = records_of(daemon, index=True, pad={"a": 3})
    assert flat(found["b"])[:6] == [0, 1000, 1, 2, 1001, 3]
    assert found["source"] == [int(n < 1000) for n in flat(found["b"])]
    assert found["index"] == [n % 1000 for n in flat(found["b"])]
    assert np.shape(found["a"]) == (90, 3)
    assert daemon.reader("ctr").schema["b"].max_id == 1052
    assert site.columns()["source"][:3] == [[1], [0], [1]]


@pytest.mark.parametrize("seed", range(4))
def test_it_resumes_at_any_point_and_world_size(site, seed):
    draw = random.Random(seed)
    daemon = configure(site, {"a": 2, "b": 3, "c": 1}, {"b": DISK}).start()
    first = daemon.reader("ctr", draw.randint(1, 90), shuffle=True, seed=seed)
    first.set_epoch(draw.choice([0, 3, 2**63]))
    whole = epoch(first)
    before = epoch(islice(first, draw.randrange(len(first))))
    site.stop()
    daemon, world = site.start(), draw.randint(1, 5)
    options = {
        "shuffle": True,
        "seed": seed,
        "world": world,
        "tail": draw.choice(["spread", "pad"]),
    }
    readers = [daemon.reader("ctr", 7, rank=rank, **options) for rank in range(world)]
    for reader in readers:
        reader.load_state_dict(first.state_dict())
    steps = zip(*readers, strict=True)
    assert before + flat(numbers(batch)[: batch.real] for step in steps for batch in step) == whole
    configure(site, {"a": 2, "b": 3, "c": 2}, {"b": DISK})
    daemon.reload()
    with pytest.raises(slotfeed.InvalidError, match="fingerprint"):
        daemon.reader("ctr", shuffle=True, seed=seed).load_state_dict(first.state_dict())


def test_a_mixtures_state_of_version_1_still_resumes(site):
    """Holds the pattern, the sources' seeds and the fingerprint still. Never regenerate it."""
    fixture = json.loads((ROOT / "tests/fixtures/mix-state-1.json").read_text())
    daemon = configure(site, fixture["weights"]).start()
    reader = daemon.reader("ctr", len(fixture["next"]), shuffle=True, seed=7)
    reader.load_state_dict(fixture["state"])
    assert numbers(next(iter(reader))) == fixture["next"]


def test_sources_with_their_own_conditions_share_a_fit_splits_and_joins(site):
    log = random_log(2, 900)
    keys = {"fit": {"file": "fit"}, "splits": {"valid": {"where": [["n", "<", 100]]}, "train": {}}}
    datasets = datasets_for(site, log, True, **keys)
    datasets["all"] = datasets.pop("ctr")
    datasets["clicks"] = {"like": "all", "where": [["label", "==", 1], ["price", ">=", 0]], **DISK}
    datasets["ctr"] = {"mix": {"all": 1, "clicks": 1}}
    daemon = site.configure(top={"datasets": datasets}).start()
    plain, found = records_of(daemon, "all"), records_of(daemon, split="train", shuffle=True)
    for name in plain:
        assert found[name] == [plain[name][n] for n in flat(found["n"])], name
    assert flat(found["item.brand"]) == [brand_of(log[n].item) for n in flat(found["n"])]
    assert min(flat(found["n"])) == 100 and set(flat(found["label"][1::2])) == {1}
    assert len(daemon.reader("ctr").vocabulary("item")) == len(
        daemon.reader("all").vocabulary("item")
    )
    with pytest.raises(
        slotfeed.NotFoundError, match=r"the mixture's source 'all'.*no split 'test'"
    ):
        daemon.reader("ctr", split="test")


def test_a_reader_keeps_the_passes_that_it_began_with(site):
    daemon = configure(site, {"b": 1, "c": 1}).start()
    old = daemon.reader("ctr", 999)
    site.write("c", numbered(1, 5000))
    daemon.load("c")
    assert max(epoch(old)) == 2001
    assert max(epoch(daemon.reader("ctr", 999))) == 5000


@pytest.mark.parametrize(
    ("weights", "source", "message"),
    [
        ({}, {}, "mix: takes 1 to 64 datasets"),
        ({"a": 1, "z": 1}, {}, "mix.z: there is no such dataset"),
        ({"a": 1, "b": 0}, {}, "mix.b: must be above 0"),
        ({"a": 1e9, "b": 1}, {}, "mix.b: must be at least a millionth"),
        ({"a": 1, "ctr": 1}, {}, "mix.ctr: 'ctr' is a mixture, and a source needs the mode memory"),
        ({"a": 1, "b": 1}, {"mode": "stream"}, "mix.b: 'b' is a stream"),
        ({"a": 1, "b": 1}, {"slots": SLOTS[:3]}, "mix.b: dataset 'a' has the slot 'd', and 'b'"),
        ({"a": 1, "b": 1}, {"downsample": {"rate": 0.5}}, "mix.b: a source has no share"),
        (
            {"a": 1, "b": 1},
            {"slots": [*SLOTS[:3], SLOTS[3] | {"standardize": True}]},
            "mix.b: the ids and scales of 'a' and 'b' would differ",
        ),
    ],
)
def test_a_mixture_that_cannot_work_is_refused(site, weights, source, message):
    configure(site, weights, {"b": source})
    failure = run("bin/slotfeedd", "--config", site.config, "--check", status=1).stderr
    assert f"datasets.ctr.{message}" in failure


def test_a_source_that_fails_is_named(site):
    configure(site, {"a": 1, "b": 1}).write("b", "bad\n")
    assert "the mixture's source 'b': " in site.failure()


def test_the_ranks_of_a_job_mix_the_same_passes_in_each_of_their_readers(site):
    daemon = configure(site, {"b": 1, "c": 1}).start()

    def reader_after_a_load(rank, start):
        site.write("c", numbered(start // 1000, start))
        daemon.load("c")
        return daemon.reader("ctr", 4, job="j", rank=rank, world=2)

    firsts = [reader_after_a_load(0, start) for start in (3000, 9000)]
    seen = [(len(reader), reader.state_dict()) for reader in firsts]
    firsts[0].close()
    seconds = [reader_after_a_load(1, start) for start in (20_000, 30_000)]
    assert [(len(reader), reader.state_dict()) for reader in seconds] == seen
    assert 3000 <= max(epoch(seconds[0])) < 3003
    assert max(epoch(reader_after_a_load(1, 40_000))) >= 40_000


def test_a_source_that_was_released_is_not_loaded_behind_the_users_back(site):
    daemon = configure(site, {"b": 1, "c": 1}).start()
    daemon.find("ctr").wait()
    daemon.release("c")
    daemon.reload()
    with pytest.raises(slotfeed.NotFoundError, match=r"source 'c'.*has no pass"):
        daemon.reader("ctr")
    assert "weight 1: dataset c, which has no pass" in site.ctl("status").stdout
    daemon.load("c")
    assert max(epoch(daemon.reader("ctr", 999))) == 2001
    assert "weight 1: dataset c, pass " in site.ctl("check", "ctr").stdout
