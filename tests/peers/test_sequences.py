"""Check values of real event logs, which were counted in plain Python, and the models on them."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import movielens
import pytest
from event_model import flat, random_log, serve
from harness import ROOT, lists_of, records_of

EXAMPLES = ROOT / "docs/examples"
DATA = os.environ.get("SLOTFEED_TEST_DATA")


@pytest.fixture
def beauty(site):
    if not DATA:
        pytest.skip("SLOTFEED_TEST_DATA is not set")
    config = json.loads((EXAMPLES / "beauty.json").read_text())
    config["datasets"]["beauty"]["files"] = str(Path(DATA, "events/beauty.txt").resolve())
    return site.configure(top=config).start()


def test_beautys_check_values(beauty):
    whole, train, valid = (records_of(beauty, "beauty", split=s) for s in (None, "train", "valid"))
    test = records_of(beauty, "beauty", split="test", seen={"slot": "item", "by": "user"})
    assert (len(whole["item"]), len(test["item"])) == (198_502, 22_363)
    assert len(flat(whole["past.item"])) == 1_422_884
    assert sum(flat(test["past.item"])) == 739_504_687
    assert len(set(flat(train["item"]))) == 12_068

    def hits(*parts):
        counts = Counter(item for part in parts for (item,) in part["item"])
        ranking = sorted(counts, key=lambda item: (-counts[item], item))
        tops = (
            [i for i in ranking[: 10 + len(seen)] if i not in seen][:10]
            for seen in test["seen.item"]
        )
        return sum(item in top for (item,), top in zip(test["item"], tops, strict=True))

    assert (hits(train), hits(train, valid), hits(whole)) == (258, 301, 339)


def test_movielenss_histories(site):
    config = movielens.config()
    strict = {"by": "user", "order": "time", "of": ["item"], "last": 50}
    config["datasets"]["ratings"]["histories"] = {"strict": strict, "log": strict | {"ties": "log"}}
    found = records_of(
        site.configure(top=config).start(), "ratings", slots=["strict.item", "log.item"]
    )
    assert [sum(map(len, lists)) for lists in found.values()] == [3_845_217, 3_884_900]


def test_lists_of_records_of_groups_and_of_shared_negatives_make_a_kjt_each(site):
    past = {"by": "user", "of": ["item"], "last": 3}
    daemon = serve(
        site, random_log(0), histories={"past": past}, groups={"by": "request", "once": ["past"]}
    )
    negatives = {"slot": "item", "count": 7, "shared": True}
    batch = next(iter(daemon.reader("ctr", 20, grouped=True, negatives=negatives)))
    for of, name, rows in (
        (None, "item.tags", batch.size),
        ("group", "past.item", 20),
        ("negative", "negative.item.tags", 7),
    ):
        kjt = batch.kjt(of=of)
        assert kjt.stride() == rows
        assert [row.tolist() for row in kjt[name].to_dense()] == lists_of(batch, name)


def printed_by(site, script, *arguments):
    command = [sys.executable, EXAMPLES / script, "--socket", site.socket, "--epochs=1", *arguments]
    environment = site.environment | {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output(command, env=environment, text=True, timeout=280).splitlines()


def figure_in(line):
    return float(line.split()[-1])


def test_sasrec_learns(site, beauty):
    assert figure_in(printed_by(site, "sasrec.py", "--steps=25")[-1]) > 0.15  # Chance has 0.1.


def test_two_towers_learn(site, beauty):
    popularity, towers = map(figure_in, printed_by(site, "two_towers.py", "--steps=30"))
    assert min(popularity, towers) > 0.005  # Chance has 0.001.


def test_din_learns_and_serves_its_validation_scores(site):
    site.configure(top=movielens.config()).start()
    auc, served = printed_by(site, "din.py", "--steps=100", movielens.folder() / "ml-100k.inter")
    assert figure_in(auc) > 0.6
    assert served == "served scores are equal: True"
