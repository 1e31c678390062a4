"""On every record of public files, Transform gives the reader's tensors."""

import csv
import json
import os
from pathlib import Path

import movielens
import pytest
import torch
from harness import ROOT, tensors_of

import slotfeed

DATA = os.environ.get("SLOTFEED_TEST_DATA")
CRITEO = json.loads((ROOT / "conf/criteo.json").read_text())["datasets"]
COLUMNS = ["label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))]


def assert_same(site, daemon, dataset, lines, records, sizes, header=None):
    daemon.export(dataset, site.folder / "export")
    transform = slotfeed.Transform(site.folder / "export", header=header)
    for size in sizes:
        done = 0
        for batch in daemon.reader(dataset, size):
            for given in lines, records:
                assert tensors_of(transform(given[done : done + batch.size])) == tensors_of(batch)
            done += batch.size
        assert done == len(lines)
    return transform


@pytest.mark.skipif(not DATA, reason="SLOTFEED_TEST_DATA is not set")
@pytest.mark.parametrize(
    "name",
    ["paddlerec_criteo_part-0.tsv", "fleet_criteo_sample_train.tsv", "criteo_train_tiny.csv"],
)
def test_raw_criteo(site, name):
    path, dataset = Path(DATA, "ctr", name).resolve(), "criteo_csv" if ".csv" in name else "criteo"
    datasets = CRITEO | {dataset: CRITEO[dataset] | {"files": str(path)}}
    daemon = site.configure(top={"datasets": datasets}).start()
    lines = path.read_text().splitlines()
    if dataset == "criteo":
        header, records = None, list(csv.DictReader(lines, COLUMNS, delimiter="\t"))
    else:
        records, header = list(csv.DictReader(lines)), lines.pop(0)
    sizes = (77,) if header else (1, 77)
    transform = assert_same(site, daemon, dataset, lines, records, sizes, header)
    with daemon.reader(dataset, 3) as reader:
        ours, theirs = transform(lines[:3]), next(iter(reader))
        assert torch.equal(ours.torch()["dense"], theirs.torch()["dense"])
        assert torch.equal(ours.kjt()["C7"].values(), theirs.kjt()["C7"].values())


def test_movielens(site):
    config = movielens.config()
    del config["datasets"]["ratings"]["histories"]  # A line has none; din.py serves them.
    daemon = site.configure(top=config).start()
    header, *lines = (movielens.folder() / "ml-100k.inter").read_text().splitlines()
    records = [dict(zip(header.split(), map(int, line.split()), strict=True)) for line in lines]
    assert len(lines) == 100_000
    assert_same(site, daemon, "ratings", lines, records, (250,), header)
