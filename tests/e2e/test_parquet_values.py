"""Parquet columns that could pass for other values than they mean."""

import shutil
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from harness import ROOT

INSTANT = datetime(2023, 11, 14, 22, 13, 21, tzinfo=UTC)


def write(site, name, columns, **options):
    path = site.write(f"in/{name}.parquet", "")
    pq.write_table(pa.table(columns), path, **options)


def parquet(site, slots, **keys):
    return site.configure(format="parquet", python=sys.executable, files="in", slots=slots, **keys)


def test_a_folder_as_spark_leaves_it(site):
    write(site, "part-0", {"n": [1]})
    write(site, "_temporary/0/part-0", {"n": [1]})
    site.write("in/_SUCCESS", "")
    assert parquet(site, [{"name": "n"}]).columns() == {"n": [[1]]}


@pytest.mark.parametrize(
    "kind",
    [
        pa.uint64(),
        pa.int8(),
        pa.bool_(),
        pa.float16(),
        pa.float64(),
        pa.string(),
        pa.decimal128(22, 2),
    ],
    ids=str,
)
def test_a_null_in_a_list_gets_the_default(site, kind):
    rows = pa.array([[1, None, 1], None, [], [None], [None, 0]] * 30, pa.list_(pa.int64()))
    write(site, "a", {"x": rows.cast(pa.list_(kind))}, row_group_size=100)
    slots = [
        {"name": "ids", "from": "x", "default": 7},
        {"name": "floats", "from": "x", "type": "float", "default": -1},
        {"name": "bag", "from": "x"},
    ]
    assert parquet(site, slots).columns() == {
        "ids": [[1, 7, 1], [7], [7], [7], [7, 0]] * 30,
        "floats": [[1, -1, 1], [-1], [-1], [-1], [-1, 0]] * 30,
        "bag": [[1, 1], [], [], [], [0]] * 30,
    }


def test_without_a_default_a_null_is_counted_but_never_moves_a_float(site):
    ids = pa.array([[2**64 - 1, None, 3], [4]], pa.list_(pa.uint64()))
    write(site, "a", {"ids": ids, "prices": [[1.5, 2.5], [1.5, None, 3.5]]})
    parquet(site, [{"name": "ids"}, {"name": "prices", "type": "float"}], max_bad_lines=1)
    assert site.columns() == {"ids": [[2**64 - 1, 3]], "prices": [[1.5, 2.5]]}
    facts = site.check()
    assert facts["dropped_gaps"] == {"ids": 1}
    assert '"default"' in facts["files"][0]["bad_lines"][0]["reason"]


@pytest.mark.parametrize(("kind", "bits"), [(np.float16, 11), (np.float32, 24), (np.float64, 53)])
def test_an_id_that_a_float_has_rounded_is_refused(site, kind, bits):
    write(site, "a", {"id": np.array([2**bits - 1, 2**bits, -(2**bits), -3], kind)})
    facts = parquet(site, [{"name": "id"}], max_bad_lines=2).check()
    assert ["was rounded" in bad["reason"] for bad in facts["files"][0]["bad_lines"]] == [True] * 2
    assert facts["wrapped_ids"] == {"id": 1}
    assert site.columns() == {"id": [[2**bits - 1], [2**64 - 3]]}


def test_a_decimal_is_exact_and_a_hash_wraps_nothing(site):
    write(site, "a", {"id": [Decimal(f"{2**60 + 1}.00")], "n": [-5]})
    parquet(site, [{"name": "id"}, {"name": "n"}, {"name": "h", "from": "n", "hash": "xxh3"}])
    assert site.columns() == {
        "id": [[2**60 + 1]],
        "n": [[2**64 - 5]],
        "h": [[xxhash.xxh3_64_intdigest(b"-5")]],
    }
    assert site.check()["wrapped_ids"] == {"n": 1}


@pytest.mark.parametrize("keys", [{}, {"mode": "stream"}, {"cache": "cache"}], ids=str)
def test_files_whose_units_of_time_differ_need_a_unit(site, keys):
    slots = [{"name": "n"}, {"name": "ts"}]
    write(site, "a", {"n": [0], "ts": pa.array([INSTANT], pa.timestamp("ms"))})
    assert parquet(site, slots, **keys).columns()["ts"] == [[1700000001000]]
    write(site, "b", {"n": [0], "ts": pa.array([INSTANT], pa.timestamp("us", "Asia/Tokyo"))})
    for _ in range(2):  # The second time, from the cache.
        assert "slot 'ts': the files' units of time differ (ms and us)" in site.failure()
    write(site, "c", {"n": [0], "ts": [INSTANT]}, use_deprecated_int96_timestamps=True)
    slots[1]["unit"] = "us"
    assert parquet(site, slots, **keys).columns()["ts"] == [[1700000001000000]] * 3


def test_a_unit_rounds_down_and_never_overflows(site):
    times = pa.array([[1999, None, -1]], pa.list_(pa.timestamp("ms")))
    write(site, "a", {"day": [date(9999, 1, 1)], "times": times})
    slots = [
        {"name": "day", "unit": "s"},
        {"name": "times", "type": "float", "unit": "s", "default": 5},
    ]
    assert parquet(site, slots).columns() == {"day": [[253370764800]], "times": [[1, 5, -1]]}
    assert "do not fit in 64 bits as ns" in parquet(site, [{"name": "day", "unit": "ns"}]).failure()


STORED = {
    "plain": ({"x": [7]}, {}, [[7]], 0),
    "nulls": ({"x": [[1, None, 3]]}, {"default": 0}, [[1, 0, 3]], 1),
    "times": ({"x": pa.array([INSTANT], pa.timestamp("ms"))}, {}, [[1700000001000]], 1),
}


def stored(site, name):
    columns, keys = STORED[name][:2]
    pq.write_table(pa.table(columns), site.folder / "remote")
    shutil.copytree(ROOT / "tests/fixtures/cache-1-parquet", site.folder / "cache")
    site.write("runs", "")
    return site.configure(
        format="parquet",
        python=sys.executable,
        slots=[{"name": "x", **keys}],
        files=f"s3://logs/{name}",
        download_command="echo >> runs; cat remote #",
        cache="cache",
        cache_remote=True,
    )


@pytest.mark.parametrize("name", STORED)
def test_a_cache_entry_of_version_1_is_parsed_again_only_if_it_may_be_wrong(site, name):
    values, runs = STORED[name][2:]
    assert stored(site, name).columns()["x"] == site.columns()["x"] == values
    assert site.runs() == runs
