"""Parquet, Arrow IPC, ORC, JSON Lines and frames give what the same table's CSV does."""

import csv
import gzip
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from arrow_files import WRITERS, dataset, serve, write
from harness import records_of, until

import slotfeed

WORDS = ["Oslo", "a,b", "é", 'say "hi"', "x" * 40, "7", "-7", "0x1f"]


def random_column(random, name):
    """A slot, an Arrow type for it, and what draws one value."""
    bits = random.choice([8, 16, 32, 64])
    whole = getattr(pa, f"int{bits}")(), lambda: random.randrange(-3, 2 ** (bits - 1))
    text = random.choice([pa.string(), pa.large_string()]), lambda: random.choice(WORDS)
    real = random.choice([pa.float32(), pa.float64()]), lambda: random.randrange(-999, 999) / 8
    keys, (kind, draw) = random.choice(
        [
            ({}, whole),
            ({"modulo": 1000}, whole),
            ({"hash": "xxh3"}, whole),
            ({"type": "float"}, whole),
            ({}, (pa.float64(), lambda: float(random.randrange(2**40)))),
            ({"hash": random.choice(["xxh32", "xxh64", "xxh3", "farmhash"])}, text),
            ({"type": "float"}, real),
            ({"buckets": [-5, 0, 5]}, real),
        ]
    )
    slot, nulls = {"name": name, **keys}, random.choice([0, 0, 0.3, 1])
    shape = random.choice(["scalar", "dense", "list"])
    if shape == "dense":
        slot |= {"shape": [1], "default": 3}
    if shape == "list":
        slot |= {"split": "|", **random.choice([{}, {"max_length": 2, "keep": "last"}])}
        kind, one = random.choice([pa.list_, pa.large_list])(kind), draw
        draw = lambda: [one() for _ in range(random.choice([0, 1, 2, 9]))]  # noqa: E731
    return slot, kind, lambda: None if random.random() < nulls else draw()


def write_csv(path, table):
    def cell(value):
        return "|".join(map(str, value)) if isinstance(value, list) else value

    with path.open("w", newline="") as file:
        rows = [list(map(cell, row.values())) for row in table.to_pylist()]
        csv.writer(file).writerows([table.column_names, *rows])


def test_random_tables_give_the_tensors_of_their_csv(site):
    tables, datasets = [], {}
    for seed in range(25):
        random = Random(seed)
        columns = [random_column(random, f"c{n}") for n in range(random.randrange(1, 9))]
        count = random.choice([1, 63, 65, 700])
        arrays = {s["name"]: pa.array([d() for _ in range(count)], k) for s, k, d in columns}
        tables.append(pa.table({"row": range(count), **arrays}))
        slots = [{"name": "row"}, *(slot for slot, _, _ in columns)]
        datasets[f"csv{seed}"] = {"format": "csv", "slots": slots}
        datasets |= {f"{name}{seed}": dataset(name, slots) for name, _ in WRITERS.values()}
    daemon = serve(site, datasets)
    for seed, table in enumerate(tables):
        write_csv(site.folder / "a.csv", table)
        expected = records_of(daemon, daemon.load(f"csv{seed}", site.folder / "a.csv"))
        assert len(expected["row"]) == len(table)
        for suffix, (name, _) in WRITERS.items():
            path = write(site, f"a.{suffix}", table, 100)
            assert records_of(daemon, daemon.load(f"{name}{seed}", path)) == expected, (seed, name)
        encoded = [c.dictionary_encode() if c.type == pa.string() else c for c in table.columns]
        padded = pa.concat_tables([table.slice(0, 3), table]).combine_chunks()
        for frame in (
            pa.table(encoded, table.column_names),
            padded.slice(len(padded) - len(table)),
        ):
            assert records_of(daemon, daemon.load(f"csv{seed}", frame)) == expected, seed


def test_nested_columns(site):
    vector = pa.struct(
        {
            "type": pa.int8(),
            "size": pa.int32(),
            "indices": pa.list_(pa.int32()),
            "values": pa.list_(pa.float64()),
        }
    )
    table = {
        "user": [{"id": 1, "geo": {"city": 7}}, None, {"id": 3, "geo": None}],
        "user.name": [4, 5, 6],
        "cart": [[{"item": 11, "price": 0.5}, {"item": 12, "price": None}], None, [None]],
        "visits": [[[1, 2], [], [3]], [], [[4]]],
        "tags": pa.array([[("a", 1), ("b", 2)], [], [("b", 5)]], pa.map_(pa.string(), pa.int64())),
        "v": pa.array(
            [
                {"type": 0, "size": 3, "indices": [2], "values": [1.5]},
                {"type": 1, "values": [1.0, 2.0, 3.0]},
                {"type": 0, "size": 3, "indices": [], "values": []},
            ],
            vector,
        ),
    }
    real = {"type": "float"}
    cases = {
        "user.id": ({}, [[1], [], [3]]),
        "user.geo.city": ({}, [[7], [], []]),
        "user.name": ({}, [[4], [5], [6]]),
        "cart.item": ({"default": 0}, [[11, 12], [0], [0]]),
        "cart.price": ({**real, "default": -1}, [[0.5, -1], [-1], [-1]]),
        "visits": ({}, [[1, 2, 3], [], [4]]),
        "visits.lengths": ({}, [[2, 0, 1], [], [1]]),
        "tags.values": ({}, [[1, 2], [], [5]]),
        "tags.b": ({}, [[2], [], [5]]),
        "v": ({**real, "shape": [3]}, [[0, 0, 1.5], [1, 2, 3], [0, 0, 0]]),
        "v.indices": ({}, [[2], [0, 1, 2], []]),
        "v.values": (real, [[1.5], [1, 2, 3], []]),
    }
    slots = [{"name": f"s{n}", "from": c, **k} for n, (c, (k, _)) in enumerate(cases.items())]
    expected = {f"s{n}": values for n, (_, values) in enumerate(cases.values())}
    datasets = {name: dataset(name, slots) for name in ("parquet", "arrow", "orc")}
    daemon = serve(site, {**datasets, "whole": dataset("parquet", [{"name": "cart"}])})
    for name in datasets:
        assert records_of(daemon, daemon.load(name, write(site, f"a.{name}", table))) == expected
    assert records_of(daemon, daemon.load("orc", pa.table(table))) == expected
    with pytest.raises(slotfeed.DataError, match=r"names one of: cart.item, cart.price"):
        daemon.load("whole", site.folder / "a.parquet")


def test_partitions_and_files_that_differ(site):
    instant = datetime(2024, 1, 31, tzinfo=UTC)
    files = {
        "day=1/city=New%20York": {
            "id": pa.array([1], pa.int8()),
            "price": [Decimal("1.25")],
            "at": pa.array([instant], pa.timestamp("ms")),
        },
        "day=2/city=__HIVE_DEFAULT_PARTITION__": {
            "at": pa.array([instant], pa.timestamp("ns", "Asia/Tokyo")),
            "other": ["x"],
            "price": pa.array([2.5], pa.float32()),
            "id": [2.0],
        },
        "day=3/city=Oslo": {"ID": ["3"], "price": [True], "at": [date(2024, 1, 31)]},
        "day=4/city=Oslo": {"id": [None], "price": [4], "at": ["2024-01-31T01:00:00+01:00"]},
    }
    for folder, table in files.items():
        write(site, f"logs/{folder}/part-0.parquet", table)
    for marker in ("_SUCCESS", "_committed_1", "_metadata", ".part-0.crc", "_temporary/0/part-0"):
        site.write(f"logs/{marker}", "x")
    slots = [
        {"name": "id"},
        {"name": "price", "type": "float"},
        {"name": "at", "unit": "s"},
        {"name": "day"},
        {"name": "city", "hash": "xxh3"},
    ]
    found = records_of(serve(site, {"ctr": dataset("parquet", slots, files="logs")}))
    york, oslo = (xxhash.xxh3_64_intdigest(name) for name in (b"New York", b"Oslo"))
    assert found == {
        "id": [[1], [2], [3], []],
        "price": [[1.25], [2.5], [1], [4]],
        "at": [[int(instant.timestamp())]] * 4,
        "day": [[1], [2], [3], [4]],
        "city": [[york], [], [oslo], [oslo]],
    }


def test_json_lines_as_people_write_them(site):
    slots = [{"name": "id"}, {"name": "x", "from": "a.x", "type": "float"}]
    daemon = serve(site, {"ctr": dataset("jsonl", slots, max_bad_lines=9)})
    lines = [
        '{"id": 1, "a": {"x": 1}, "other": 1}',
        "",
        '  {"other": "text", "id": 18446744073709551615, "a": {"x": [2.5, 3]}}',
        '{"id": "3", "a": null}',
        '{"a": {"x": "4"}, "id": 9007199254740993}',
    ]
    expected = {"id": [[1], [2**64 - 1], [3], [2**53 + 1]], "x": [[1], [2.5, 3], [], [4]]}
    for name, content in {
        "a": "\n".join(lines).encode(),
        "b": ("\ufeff" + "\r\n".join(lines) + "\r\n\r\n").encode(),
        "c.gz": gzip.compress("\n".join(lines).encode()),
    }.items():
        loaded = daemon.load("ctr", site.write(name, content))
        assert records_of(daemon, loaded) == expected
        assert loaded.describe()["rejected"] == 0

    bad = ["null", "[1]", '{"id": 1} {"id": 2}', '{"id": 1', '{"id": "x"}', '{"id": {"a": 1}}']
    text = "".join(f'{{"id": {n}}}\n{line}\n' for n, line in enumerate(bad))
    loaded = daemon.load("ctr", site.write("d", text))
    assert records_of(daemon, loaded)["id"] == [[n] for n in range(len(bad))]
    assert loaded.describe()["rejected"] == len(bad)
    for content, message in {
        '{"id": 1}\n'.encode("utf-16"): "UTF-16",
        b"[\n" + b'  {"id": 1},\n' * 20 + b"]\n": "jq -c",
    }.items():
        with pytest.raises(slotfeed.DataError, match=message):
            daemon.load("ctr", site.write("e", content))
    daemon.load("ctr", site.write("f", '{"ident": 1, "a": {"x": 2}}'))
    until(lambda: "no record has a value for slot 'id'" in site.log())


def test_bad_files_are_named_and_the_last_pass_serves_on(site):
    table = {"id": range(3000), "price": [n / 7 for n in range(3000)]}
    slots = [{"name": "id"}, {"name": "price", "type": "float"}]
    daemon = serve(site, {name: dataset(name, slots) for name in ("parquet", "arrow", "orc")})
    for name in ("parquet", "arrow", "orc"):
        path = write(site, f"good.{name}", table)
        held = daemon.load(name, path)
        wrong = {**table, "id": [str(n) if n != 2500 else "x" for n in range(3000)]}
        for bad, message in {
            site.write(f"cut.{name}", path.read_bytes()[:-99]): "cannot read it as",
            site.write(f"text.{name}", "id,price\n1,2\n"): "cannot read it as",
            write(site, f"lacks.{name}", {"id": [1]}): "no column 'price'",
            write(site, f"wrong.{name}", wrong): "2501: slot 'id': 'x' is not an id",
        }.items():
            with pytest.raises(slotfeed.DataError, match=f"{bad.name}.*{message}"):
                daemon.load(name, [path, bad])
        assert records_of(daemon, name) == records_of(daemon, held)

    path = site.folder / "damaged.parquet"
    pq.write_table(pa.table(table), path, 1000, write_page_checksum=True)
    content = bytearray(path.read_bytes())
    content[pq.read_metadata(path).row_group(2).column(1).data_page_offset + 200] ^= 1
    path.write_bytes(content)
    with pytest.raises(slotfeed.DataError, match=r"damaged.parquet.*column 'price', from row 2001"):
        daemon.load("parquet", path)
