"""init on the formats that Arrow's libraries read."""

import gzip
import json
import sys
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from csv_files import hashes
from init_runs import init, init_files, refusal
from pyarrow import orc

NAN = float("nan")
VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def parquet(columns):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def test_every_type_of_column_gets_its_slots(site):
    sparse = {"type": 0, "size": 9, "indices": [2, 7], "values": [1.0, 3.0]}
    columns = {
        "a": [None, 1],
        "is_click": [True, False],
        "item_id": [20000001.0, None],
        "shop_id": [NAN, 3.0],
        "price": [1.5, NAN],
        "stars": pa.array([4, None], pa.float32()),
        "cost": [Decimal("1.25"), Decimal("2.00")],
        "uid": pa.array([2**64 - 1, 5], pa.uint64()),
        "asin": ["0013714", "0013715"],
        "user": ["71", "72"],
        "city": pa.array(["Oslo", None]).dictionary_encode(),
        "genres": ["War|Noir", "War"],
        "blob": [b"\0\xff", b"x"],
        "seen": pa.array([1700000001001, None], pa.timestamp("ms", "UTC")),
        "born": [date(1970, 1, 2), None],
        "never": pa.array([None, None], pa.float64()),
        "gaps": [[0.5, None, 2.5], None],
        "cats": [[[1, 2], [3]], [[4]]],
        "events": [[{"item": 5, "dwell": 0.5}], []],
        "m": pa.array([[("k", 0.5)], []], pa.map_(pa.string(), pa.float64())),
        "features": pa.array([sparse, {"type": 1, "values": [0.5]}], VECTOR),
    }
    found = init(site, parquet(columns))
    assert found.columns.pop("blob")[1] == hashes("x")
    assert repr(found.columns) == repr(
        {
            "a": [[], [1]],
            "is_click": [[1], [0]],
            "item_id": [[20000001], []],
            "shop_id": [[], [3]],
            "price": [[1.5], [0.0]],
            "stars": [[4.0], [0.0]],
            "cost": [[1.25], [2.0]],
            "uid": [[2**64 - 1], [5]],
            "asin": [hashes("0013714"), hashes("0013715")],
            "user": [[71], [72]],
            "city": [hashes("Oslo"), []],
            "genres": [hashes("War", "Noir"), hashes("War")],
            "seen": [[1700000001001], []],
            "born": [[86400], []],
            "never": [[], []],
            "gaps": [[0.5, 0.0, 2.5], [0.0]],
            "cats": [[1, 2, 3], [4]],
            "cats.lengths": [[2, 1], [1]],
            "events.item": [[5], []],
            "events.dwell": [[0.5], []],
            "m.keys": [hashes("k"), []],
            "m.values": [[0.5], []],
            "features.indices": [[2, 7], [0]],
            "features.values": [[1.0, 3.0], [0.5]],
        }
    )
    assert found.dataset["missing"] == ["nan"] and "this text is all numbers" in found.report


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_folder_as_spark_and_nvtabular_leave_it(site, scheme):
    second = pa.array([1], pa.timestamp("ms"))
    site.write("in/day=1/part-0.parquet", parquet({"click": [1], "at": second, "extra": [1]}))
    site.write(
        "in/day=2/part-0.parquet", parquet({"at": second.cast("timestamp[us]"), "Click": [0]})
    )
    for name in "_SUCCESS", "_metadata", "_file_list.txt", "day=1/.part-0.parquet.crc":
        site.write(f"in/{name}", "1\n")
    site.write("in/schema.pbtxt", "feature {}\n")
    site.write("in/_temporary/0/part-0.parquet", parquet({"click": [1]}))
    found = init_files(site, f"{scheme}{site.folder}/in")
    assert found.columns == {"click": [[1], [0]], "at": [[1000], [1000]], "day": [[1], [2]]}
    assert "left out 'extra': not every file has it" in found.report


def write_ipc(new):
    def write(table, path):
        with new(path, table.schema) as writer:
            writer.write(table)

    return write


WRITERS = {
    "orc": orc.write_table,
    "arrow": write_ipc(pa.ipc.new_file),
    "arrow stream": write_ipc(pa.ipc.new_stream),
    "parquet in gzip": lambda table, path: path.write_bytes(gzip.compress(parquet(table))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_format_is_found_by_its_first_bytes(site, name):
    embeddings = [[i + 0.5] * 300 for i in range(16)]
    WRITERS[name](pa.table({"click": [1, 0] * 8, "emb": embeddings}), site.folder / "a")
    found = init_files(site, "a")
    assert (found.dataset["format"], found.columns["emb"]) == (name.split()[0], embeddings)
    assert [slot["shape"] for slot in found.dataset["slots"]] == [[1], [300]]


def test_json_lines_whose_keys_and_types_vary(site):
    lines = [
        {"user": "A1", "rating": 5.0, "time": 1700000001, "at": "1970-01-02", "uid": 7, "o": None},
        {"user": "A2", "rating": 3, "uid": "8", "o": {"tags": ["a", "b"]}},
        {"user": "A1", "big_id": 2**64 - 2},
    ]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))
    found = init(site, gzip.compress(text.encode()))
    assert found.dataset["format"] == "jsonl"
    assert repr(found.columns) == repr(
        {
            "user": [hashes("A1"), hashes("A2"), hashes("A1")],
            "rating": [[5.0], [3.0], [0.0]],
            "time": [[1700000001], [], []],
            "at": [[86400], [], []],
            "uid": [[7], [8], []],
            "o.tags": [[], hashes("a", "b"), []],
            "big_id": [[], [], [2**64 - 2]],
        }
    )


def test_the_file_that_is_damaged_is_named(site):
    site.write("in/a", parquet({"click": [1]}))
    site.write("in/b", parquet({"click": [1]})[:-9])
    assert "in/b: cannot read it as Parquet" in refusal(site, "in")


def test_columns_that_share_a_name_are_refused(site):
    path = site.write("a", parquet(pa.table([[1], [2]], names=["x", "x"])))
    assert "several columns are named 'x'" in refusal(site, path)
    path = site.write("a", parquet({"a": [{"b": 1}], "a.b": [2]}))
    assert "are named 'a.b'" in refusal(site, path)


def test_lines_that_are_nearly_json_get_their_cause(site):
    causes = {
        '{"a": 1}\r{"a": 2}': "carriage return",
        '{"a": NaN}': "NaN and Infinity are not JSON",
        '{"a": 1,}': "no comma before",
    }
    text = "\n".join([*causes, '{"a": 3}'])
    keys = {"format": "jsonl", "python": sys.executable, "max_bad_lines": 3}
    (file,) = site.configure(text, slots=[{"name": "a"}], **keys).check()["files"]
    for bad, cause in zip(file["bad_lines"], causes.values(), strict=True):
        assert cause in bad["reason"]
