"""Parquet, through real pyarrow in a child process."""

import json
import sys
from datetime import date
from decimal import Decimal
from random import Random

import cell_model
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import run
from pyarrow import csv

import slotfeed


def parquet(site, table, slots, row_group_size=None, **keys):
    pq.write_table(table, site.folder / "a.parquet", row_group_size)
    keys = {"format": "parquet", "python": sys.executable, "files": "a.parquet", **keys}
    return site.configure(slots=slots, **keys)


def test_slots_get_what_the_model_gives(site):
    for seed in range(10):
        random = Random(seed)
        slots = cell_model.random_slots(random)
        rows = cell_model.random_rows(random, slots, 300)
        columns = {}
        for slot, lists in zip(slots, zip(*rows, strict=True), strict=True):
            is_text = "hash" in slot or "parse" in slot
            kind = (
                pa.float64()
                if cell_model.is_real(slot)
                else pa.string()
                if is_text
                else pa.uint64()
            )
            if max(map(len, lists)) > 1:
                columns[slot["name"]] = pa.array([each or None for each in lists], pa.list_(kind))
            else:
                columns[slot["name"]] = pa.array(
                    [each[0] if each else None for each in lists], kind
                )
        parquet(site, pa.table(columns), slots, 70, max_bad_lines=999)
        cell_model.assert_as_expected(site, slots, rows)


@pytest.mark.parametrize(
    "keys", [{}, {"mode": "stream", "pipe_command": "cat"}, {"sample_rate": 0.5}], ids=str
)
def test_nulls_lists_and_row_groups_give_the_tensors_of_the_same_csv(site, keys):
    random, count = Random(1), 60_000

    def some(make, kind):
        return pa.array([None if random.random() < 0.2 else make() for _ in range(count)], kind)

    table = pa.table(
        {
            "ins_id": range(count),
            "Label": [n % 3 == 0 for n in range(count)],
            "count": some(lambda: random.randrange(-3, 999), pa.int16()),
            "gappy": some(lambda: random.randrange(999), pa.float64()),
            "price": some(random.random, pa.float64()),
            "city": some(
                lambda: random.choice(["Oslo", " a,b ", "", "é"]), pa.string()
            ).dictionary_encode(),
            "tags": some(
                lambda: random.choices([1, 2**63, None], k=random.randrange(4)),
                pa.large_list(pa.uint64()),
            ),
        }
    )
    slots = [
        {"name": "label", "shape": [1]},
        {
            "name": "dense",
            "from": ["count", "price"],
            "type": "float",
            "shape": [2],
            "offset": 4,
            "log": True,
            "default": 0,
        },
        {"name": "count", "hash": "xxh32"},
        {"name": "gappy", "hash": "xxh3"},
        {"name": "city", "hash": {"function": "xxh64", "empty": True}},
        {"name": "tags", "split": "|"},
    ]
    found = parquet(site, table, slots, 7000, prefix=["ins_id"], **keys).columns()
    tags = [each and "|".join(str(tag or "") for tag in each) for each in table["tags"].to_pylist()]
    flat = table.drop_columns(["tags", "Label"]).append_column(
        "tags", pa.array([each or None for each in tags])
    )
    csv.write_csv(
        flat.append_column("label", table["Label"].cast(pa.int8())), site.folder / "a.csv"
    )
    assert (
        found
        == site.configure(
            format="csv", files="a.csv", slots=slots, prefix=["ins_id"], **keys
        ).columns()
    )
    assert len(found["label"]) > count / 3


def test_other_types_and_columns_by_number(site):
    table = pa.table(
        {
            "day": [date(1970, 1, 3)],
            "price": [Decimal("1.25")],
            "matrix": pa.array([[[1, 2], [3, 4]]], pa.list_(pa.list_(pa.float32(), 2))),
            "nothing": [None],
            "skipped": [{"a": 1}],
        }
    )
    slots = [
        {"name": "day", "from": 0},
        {"name": "price", "type": "float"},
        {"name": "matrix", "type": "float", "shape": [2, 2]},
        {"name": "nothing"},
        {"name": "skipped", "used": False},
    ]
    assert parquet(site, table, slots).columns() == {
        "day": [[2]],
        "price": [[1.25]],
        "matrix": [[1, 2, 3, 4]],
        "nothing": [[]],
    }


@pytest.mark.parametrize(
    ("slot", "keys", "message"),
    [
        ({"name": "nope"}, {}, "there is no column 'nope'"),
        ({"name": "pair"}, {}, "names one of: pair.a"),
        ({"name": "x"}, {}, "a.parquet:2: slot 'x': '0.5' is not an id"),
        ({"name": "x"}, {"pipe_command": "head -c 99"}, "cannot read it as Parquet"),
        ({"name": "x"}, {"python": "/usr/bin/python3"}, "pip install 'slotfeed[arrow]'"),
    ],
)
def test_what_cannot_be_read_is_named(site, slot, keys, message):
    site.write("json.py", "raise SystemExit('a stray file was imported')")
    site.write("blocked/pyarrow.py", "raise ImportError(name='pyarrow')")
    if "python" in keys:
        site.environment["PYTHONPATH"] = str(site.folder / "blocked")
    table = pa.table({"x": [1, 0.5], "pair": [{"a": 1}] * 2})
    assert message in parquet(site, table, [slot], **keys).failure()


def test_init_and_a_private_daemon_use_the_python_that_they_are_given(site, monkeypatch):
    monkeypatch.delenv("SLOTFEED_PYTHON", raising=False)
    table = pa.table({"click": [1], "price": [0.5], "city": ["Oslo"], "tags": [[1, 2]]})
    pq.write_table(table, site.folder / "a.parquet")
    environment = site.environment | {"SLOTFEED_PYTHON": sys.executable}
    printed = run("bin/slotfeedctl", "init", site.folder / "a.parquet", env=environment).stdout
    with slotfeed.start(json.loads(printed)) as daemon:
        (batch,) = daemon.reader("data")
        assert (batch["price"].values.tolist(), batch["tags"].values.tolist()) == ([[0.5]], [1, 2])
