"""slotfeed.open: inference, overrides, and what a person sees."""

import ast
import datetime
import json
import os
import pty
import re
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import numbered, records_of

import slotfeed

ROWS = [
    {"label": i % 2, "user": 100 + i, "city": f"town{i % 3}", "price": i / 2, "cart": [7] * (i % 3)}
    for i in range(40)
]
SHAPES = {"label": (1,), "user": (1,), "city": (1,), "price": (1,), "cart": None}
CSV = "label,user,city,price,cart\n" + "".join(
    "{label},{user},{city},{price},".format(**row) + "|".join(map(str, row["cart"])) + "\n"
    for row in ROWS
)
TOKENS = {"city": {"vocabulary": {}}}


@pytest.fixture(autouse=True)
def in_folder(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    pq.write_table(pa.Table.from_pylist(ROWS), "clicks.parquet")
    site.write("clicks.csv", CSV)
    site.write("logs/a.jsonl", "".join(json.dumps(row) + "\n" for row in ROWS))


@pytest.mark.parametrize(
    "source",
    [
        lambda: "clicks.parquet",
        lambda: [b"clicks.csv"],
        lambda: "logs/",
        lambda: "*.parquet",
        lambda: pa.Table.from_pylist(ROWS),
        lambda: pa.Table.from_pylist(ROWS).to_reader(max_chunksize=7),
    ],
)
def test_every_source_gives_the_same_records(source):
    with slotfeed.open(source(), slots=TOKENS) as data:
        assert {name: slot.shape for name, slot in data.schema.items()} == SHAPES
        assert (len(data), data.head(99)) == (40, ROWS)


def test_a_stream_longer_than_the_sample_loses_no_row():
    table = pa.table({"user": range(1, 30_001)})
    with slotfeed.open(table.to_reader(max_chunksize=1000)) as data:
        (batch,) = data.loader(50_000)
    assert batch["user"].ravel().tolist() == table["user"].to_pylist()


def test_a_dict_changes_drops_and_adds_slots():
    changes = {
        "c*y": {"modulo": 5},
        "price": {"buckets": [1, 2]},
        "user": {"type": "float"},
        "cart": None,
        "again": {"from": "user", "shape": [1]},
    }
    with slotfeed.open("clicks.csv", slots=changes, where=[["label", "==", 1]], threads=1) as data:
        first = data.head(2)[1]
        assert 0 <= first.pop("city") < 5
        assert first == {"label": 1, "user": 103.0, "price": 1, "again": 103}
        assert (len(data), data.config["threads"]) == (20, 1)


def test_a_list_replaces_the_slots_and_keeps_the_format():
    with slotfeed.open("clicks.csv", slots=[{"name": "user"}]) as data:
        assert data.head(1) == [{"user": [100]}]


@pytest.mark.parametrize(
    ("text", "keys", "first"),
    [
        ("1\t5\t6\n0\t7\t8\n", {"columns": ["y", "f{1..2}"]}, {"y": 1, "f1": 5, "f2": 6}),
        ("4 5 6\n7 8\n", {"columns": ["user", "items..."]}, {"user": 4, "items": [5, 6]}),
        (
            "4::5::6\n7::8\n",
            {"columns": ["user", "items..."], "delimiter": "::"},
            {"user": 4, "items": [5, 6]},
        ),
        ("10,20\n3,4\n", {"header": True}, {"10": 3, "20": 4}),
        ("a#b\n3#4\n", {"delimiter": "#"}, {"a": 3, "b": 4}),
        ("a,b\n4,5\n3,x9\n", {"missing": ["x9"]}, {"a": 4, "b": 5}),
        ("7:1 8:2\n", {"format": "value:name"}, {"1": [7], "2": [8]}),
        ("b,a\n4,3\n", {"pipe_command": "rev"}, {"a": 3, "b": 4}),
    ],
)
def test_inference_obeys_the_keys_that_it_is_given(site, text, keys, first):
    with slotfeed.open(site.write("odd", text), **keys) as data:
        assert data.head(1) == [first]


@pytest.mark.parametrize(
    ("source", "keys", "error", "message"),
    [
        ("nothing.csv", {}, slotfeed.DataError, "no file matches .*/nothing.csv"),
        (7, {}, slotfeed.InvalidError, "a path, a list of paths or one frame, not 7"),
        ([], {}, slotfeed.InvalidError, "empty"),
        ("clicks.csv", {"colour": 1}, slotfeed.InvalidError, "colour"),
        ("clicks.csv", {"slots": {"usr": {}}}, slotfeed.InvalidError, "'usr'.* are label, user"),
        ("clicks.csv", {"slots": {"user": 5}}, slotfeed.InvalidError, "dict of slot keys"),
        ("clicks.csv", {"columns": ["a"]}, slotfeed.DataError, "1 names, but most rows have 5"),
        ("clicks.csv", {"columns": [1]}, slotfeed.DataError, "list of different names"),
        ("clicks.parquet", {"format": "orc"}, slotfeed.DataError, "is parquet, and not orc"),
    ],
)
def test_a_mistake_is_named(source, keys, error, message):
    with pytest.raises(error, match=message):
        slotfeed.open(source, **keys)


def test_a_bad_line_is_skipped_only_on_request(site):
    site.write("clicks.csv", CSV + "1,2\n")
    with pytest.raises(slotfeed.DataError, match=r"clicks\.csv:42"):
        slotfeed.open("clicks.csv")
    with slotfeed.open("clicks.csv", max_bad_lines=1) as data:
        assert "40 records, 1 bad lines skipped" in repr(data)


def test_a_column_that_is_left_out_is_warned_of():
    with pytest.warns(UserWarning, match="left out 'a{b'") as caught:
        slotfeed.open(pa.table({"a{b": [1], "user": [2]})).close()
    assert caught[0].filename == __file__


def test_a_missing_id_never_passes_for_the_id_0():
    with slotfeed.open(pa.table({"user": [0, None, 2], "item": [1, None, 2]})) as data:
        assert data.head()[1] == {"user": [], "item": 0}
        assert "1 missing" in repr(data)


def test_the_config_serves_the_same_from_a_shared_daemon_elsewhere(site):
    site.write("towns.csv", "city,people\ntown0,5.5\ntown1,6.5\n")
    with slotfeed.open(
        "clicks.parquet",
        name="ctr",
        slots=TOKENS,
        datasets={"towns": {"files": "towns.csv", "slots": TOKENS}},
        join=[{"on": "city", "dataset": "towns"}],
        fit={"file": "clicks.fit"},
        cache=site.folder / "cache",
    ) as data:
        site.config = site.write("elsewhere/config.json", "")
        site.socket = site.config.with_name("slotfeed.sock")
        data.save_config(site.config)
        shared = site.start()
        assert records_of(shared) == records_of(data.daemon)
        assert shared.dataset("ctr").head(2) == data.head(2)
        assert data.head(2)[1]["city.people"] == 6.5
    assert sorted(os.listdir("elsewhere")) == ["config.json", "slotfeed.sock"]
    with pytest.raises(slotfeed.InvalidError, match="shared daemon"):
        _ = shared.dataset("ctr").config


def test_a_side_table_may_be_a_frame_and_a_condition_a_date():
    days = [datetime.datetime(2024, 1, day) for day in (1, 2)]
    with slotfeed.open(
        pa.table({"item": [4, 5], "time": days}),
        datasets={"items": pa.table({"item": [5], "price": [2.5]})},
        join=[{"on": "item", "dataset": "items"}],
        where=[["time", ">=", days[1]]],
    ) as data:
        assert [record["item.price"] for record in data.head()] == [2.5]


def test_names_and_tokens_stay_text_when_they_are_shown():
    table = pa.table({"<b>": ["\x1b[2J<script>", "x" * 99]})
    with slotfeed.open(table, slots={"*": {"vocabulary": {}}}) as data:
        head, page = data.head(), data._repr_html_()
    assert repr(head).splitlines() == ["<b>", "\\x1b[2J<script>", "x" * 29 + "..."]
    assert "<b>" not in page and "&lt;b&gt;" in page and "<script>" not in head._repr_html_()
    assert repr(data) == "<slotfeed.Dataset 'data', closed>"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_load_has_a_bar_only_in_a_terminal(site, is_terminal):
    site.write("part", numbered(9))
    script = "import slotfeed; slotfeed.open('part', pipe_command='sleep .6; cat')"
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    size = {"TQDM_NCOLS": "100", "TQDM_NROWS": "20"}  # A new pty has none.
    subprocess.run([sys.executable, "-c", script], stderr=theirs, env=os.environ | size, check=True)
    os.write(theirs, b".")
    assert (b"9 records" in os.read(ours, 65536)) == is_terminal
    os.close(ours)
    os.close(theirs)


@pytest.mark.filterwarnings("ignore:.version.")
def test_a_typed_string_stays_text_unless_it_is_a_time_or_named_like_an_amount():
    columns = {
        "version": ["1.1", "1.10", "-"],
        "country": ["US", "NA", None],
        "price": ["1.5", "2", "3"],
        "day": ["1970-01-02"] * 3,
        "__index_level_0__": [4, 8, 9],
    }
    with slotfeed.open(columns) as data:
        records = data.head()
        assert "times, in s" in repr(data) and "missing" not in data.config["datasets"]["data"]
    assert len({record.pop("version") for record in records} - {0}) == 3
    assert [bool(record.pop("country")) for record in records] == [True, True, False]
    assert records[0] == {"price": 1.5, "day": 86400}


def test_a_vocabulary_makes_a_column_with_gaps_dense():
    with slotfeed.open(
        {"x": [7] * 3, "kind": [0, None, 2]}, slots={"kind": TOKENS["city"]}
    ) as data:
        assert [record["kind"] for record in data.head()] == [0, None, 2]


def test_an_infinity_is_warned_of_and_can_be_made_missing():
    columns = {"x": [1.0, float("inf"), 3.0]}
    with pytest.warns(UserWarning, match="'x': it has NaN or infinity"):
        slotfeed.open(columns).close()
    with slotfeed.open(columns, slots={"x": {"standardize": True}}, missing=["inf"]) as data:
        assert [record["x"] for record in data.head()] == [-1, 0, 1]


@pytest.mark.parametrize("city", [{}, {"vocabulary": {}}, {"modulo": 1009}])
def test_a_sides_key_is_read_as_the_events_is_and_a_join_that_misses_warns(city, recwarn):
    keys = {"slots": {"city": city}, "join": [{"on": "city", "dataset": "towns"}]}
    towns = pa.table({"city": ["town1"], "people": [6.5]})
    with slotfeed.open("clicks.csv", datasets={"towns": towns}, **keys) as data:
        assert [record["city.people"] for record in data.head(2)] == [0, 6.5]
    assert not recwarn
    towns = towns.set_column(0, "city", [["Town1"]])
    with pytest.warns(UserWarning, match="none of the first 40 of 'city' is in 'towns'"):
        slotfeed.open("clicks.csv", datasets={"towns": towns}, **keys).close()


def test_parquet_is_read_by_a_python_that_lacks_memfds_as_condas_does(site, monkeypatch):
    removal = "import fcntl, os; del os.memfd_create, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW"
    folder = site.write("older/sitecustomize.py", f"{removal}; open('removed', 'w')").parent
    monkeypatch.setenv("PYTHONPATH", str(folder))
    with slotfeed.open("clicks.parquet") as data:
        assert len(data) == 40 and os.path.exists("removed")


def test_more_paths_than_a_command_line_holds_in_a_folder_named_like_a_glob(site, monkeypatch):
    folder = site.write(f"[day] {'x' * 240}/part", "user\n7\n").parent
    monkeypatch.chdir(folder)
    count = os.sysconf("SC_ARG_MAX") // 250 + 1
    with slotfeed.open(["part"] * count) as data:
        assert len(data) == count


def test_dates_that_would_be_hashed_are_warned_of_and_a_refusals_advice_works(site):
    site.write("odd.csv", "user,day\r1,31.01.2024\r2,01.02.2024\r")
    with pytest.raises(slotfeed.DataError, match="Pass pipe_command=") as refusal:
        slotfeed.open("odd.csv")
    command = re.search(r'pipe_command="(.*?)", which', str(refusal.value))[1]
    with pytest.warns(UserWarning, match=r"'day': '31\.01\.2024' looks like"):
        assert len(slotfeed.open("odd.csv", pipe_command=ast.literal_eval(f'"{command}"'))) == 2
