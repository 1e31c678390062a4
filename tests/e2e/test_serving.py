"""An export, applied with no daemon, gives the reader's tensors bit for bit."""

import datetime
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import feature_model as model
import numpy as np
import pyarrow as pa
import pytest
from harness import BUILD, GOOD, ROOT, SLOTS, lists_of, logkey, numbered, python, run, tensors_of

import slotfeed

FIXTURE = ROOT / "tests/fixtures/export-1.features"

# The fixture was exported from these.
FILES = {
    "clicks.csv": "ann,7,7|8,2.5,30,1\nbob,8,,,41,0\nann,9,8|8,10,,0\ncy,7,9,4,19,1\n",
    "items.csv": "item,genres,brand\n7,jazz|pop,acme\n8,,zed\n9,pop,nobody\n",
    "brands.csv": "brand,size\nacme,1.5\nzed,20\n",
}
DATASETS = {
    "clicks": {
        "files": "clicks.csv",
        "format": "csv",
        "columns": ["user", "item", "cart", "price", "age", "label"],
        "slots": [
            {"name": "user", "vocabulary": {}},
            {"name": "item", "shape": [1], "vocabulary": {"min_count": 3}},
            {"name": "cart", "split": "|", "vocabulary": "item"},
            {"name": "price", "type": "float", "shape": [1], "standardize": True, "default": 0},
            {"name": "age", "buckets": {"quantiles": 2}},
            {"name": "label", "type": "float", "shape": [1]},
            {"name": "pair", "cross": ["user", "item"], "modulo": 1000},
        ],
        "join": [{"on": name, "dataset": "items", "key": "item"} for name in ("item", "cart")],
    },
    "items": {
        "files": "items.csv",
        "format": "csv",
        "slots": [
            {"name": "item", "shape": [1]},
            {"name": "genres", "split": "|", "vocabulary": {}},
            {"name": "brand", "shape": [1], "vocabulary": {}},
        ],
        "join": [{"on": "brand", "dataset": "brands"}],
    },
    "brands": {
        "files": "brands.csv",
        "format": "csv",
        "slots": [
            {"name": "brand", "shape": [1], "vocabulary": {}},
            {"name": "size", "type": "float", "shape": [1], "default": -1},
        ],
    },
}


def serve_clicks(site, **keys):
    for name, text in FILES.items():
        site.write(name, text)
    return site.configure(top={"datasets": DATASETS | {"clicks": DATASETS["clicks"] | keys}})


def read(daemon, source, slots=None):
    (batch,) = daemon.reader(source, 100_000, **({"slots": slots} if slots else {}))
    return tensors_of(batch)


def exported(site, daemon, source="ctr", **options):
    daemon.export(source, site.folder / "export")
    return slotfeed.Transform(site.folder / "export", **options)


@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_random_configs_give_the_readers_tensors_from_every_kind_of_input(site, mode):
    model.write_csv(site.folder / "items.csv", model.ITEMS)
    datasets = {"items": {"format": "csv", "files": "items.csv", "slots": model.ITEM_SLOTS}}
    cases = {}
    for seed in range(12):
        random = Random(f"serving {mode} {seed}")
        config = model.random_config(random, mode == "stream")
        events = model.random_events(random, 2500 if seed == 0 else 150)
        events = [event for event in events if event["cart"] or "explode" not in config]
        model.write_csv(site.folder / f"{seed}.csv", events)
        if model.expected(config, events):
            fit = config.get("fit", {}) | {"file": f"{seed}.fit"}
            datasets[f"d{seed}"] = config | {"mode": mode, "fit": fit, "files": f"{seed}.csv"}
            datasets[f"unfiltered{seed}"] = {"like": f"d{seed}", "where": []}
            cases[seed] = random, events
    daemon = site.configure(top={"datasets": datasets}).start()
    assert len(cases) > 8
    for seed, (random, events) in cases.items():
        transform = exported(site, daemon, f"d{seed}")
        text = (site.folder / f"{seed}.csv").read_text()
        records = [{k: v[0] if len(v) == 1 else v or None for k, v in e.items()} for e in events]
        some = random.sample(transform(text).keys(), 3)
        for slots in None, some:
            wanted = read(daemon, f"unfiltered{seed}", slots)
            for given in text, text.splitlines(), events, records, pa.Table.from_pylist(events):
                assert tensors_of(transform(given, slots)) == wanted, (seed, slots)
            assert tensors_of(transform.json(map(json.dumps, records), slots)) == wanted, seed


def test_the_fixture_of_version_1_gives_what_todays_daemon_does(site):
    daemon, transform = serve_clicks(site).start(), slotfeed.Transform(FIXTURE)
    for slots in None, ["cart.genres", "cart.genres.lengths", "item.brand.size", "pair"]:
        assert tensors_of(transform(FILES["clicks.csv"], slots)) == read(daemon, "clicks", slots)
    batch = transform("dee,9,7|5,2.5,99,0")
    names = "user", "item", "cart", "cart.genres", "cart.brand.size", "age"
    assert [lists_of(batch, name)[0] for name in names] == [
        [1],
        [1],
        [3, 1],
        [3, 2],
        [1.5, -1],
        [1],
    ]


def test_a_record_needs_only_the_columns_of_the_slots_that_are_named():
    transform, record = slotfeed.Transform(FIXTURE), {"user": "ann", "item": 7, "cart": [8]}
    for given in record, "ann,7,8,,,", pa.table({key: [value] for key, value in record.items()}):
        with pytest.raises(slotfeed.DataError, match="name the slots"):
            transform(given)
        batch = transform(given, ["pair", "item.brand.size", "cart"])
        assert (batch.keys(), lists_of(batch, "cart")) == (
            ["pair", "item.brand.size", "cart"],
            [[2]],
        )
    assert lists_of(slotfeed.Transform(FIXTURE, "cart")(pa.table({"cart": [7]})), "cart") == [[3]]
    assert lists_of(transform({"price": "?", "USER": "bob"}, ["user"]), "user") == [[3]]
    assert (transform([]).size, transform("")["cart"].offsets.tolist()) == (0, [0])
    with pytest.raises(slotfeed.NotFoundError, match="no slot 'itme'"):
        transform(record, ["itme"])


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"price": 1}, {"price": "cheap"}], "record 2: slot 'price': 'cheap' is not a number"),
        ([{"price": 1}, {"item": [1, 2]}], "record 2: slot 'item': there are 2 values"),
        ([{"price": 1j}], "record 1: column 'price': no slot can hold 1j"),
        ([{"price": {"a": 1}}], "record 1: column 'price': it has several parts"),
        ([{}, 7], "record 2 is not an object"),
        (pa.table({"item": [1] * 70, "price": [1] * 69 + [np.nan]}), "record 70: slot 'price'"),
        (["a,1,,1,,", "a,1,,x,,"], "line 2: slot 'price', from column 3: 'x' is not a number"),
        (["a,1,,1,,", "a,1"], "line 2: the row has 2 columns"),
        (["a,1,,1,,"] * 5 + [",,,,,", "a,1,,1,,", ""], "line 6: it is blank"),
    ],
)
def test_a_bad_record_fails_the_call_and_is_named(records, message):
    transform = slotfeed.Transform(FIXTURE, ["item", "price"])
    with pytest.raises(slotfeed.DataError, match=message):
        transform(records)
    assert transform("a,1,,1,,").size == transform({}).size == 1


def test_exploding_an_empty_list_is_an_error(site):
    slots = [{"name": "user", "shape": [1]}, {"name": "item", "shape": [1]}]
    daemon = site.serve(
        '{"user": 1, "item": [2, 3]}\n',
        format="jsonl",
        python=sys.executable,
        slots=slots,
        explode="item",
    )
    transform = exported(site, daemon, slots=["user"])
    assert transform('{"user": 4, "item": [5, 6]}')["user"].values.tolist() == [[4], [4]]
    with pytest.raises(slotfeed.DataError, match="record 2: it gives no record"):
        transform([{"user": 1, "item": [1]}, {"user": 1, "item": []}, {"user": 1, "item": [1]}])
    with pytest.raises(slotfeed.DataError, match="record 2: a line must be one JSON object"):
        transform('{"user": 1, "item": 1}\n\n{"user": 1, "item": 1}')


def test_paths_and_values_mean_what_they_do_in_json_lines(site):
    slots = [
        {"name": "id"},
        {"name": "token", "from": "id", "hash": "xxh3"},
        {"name": "time", "shape": [1], "unit": "s"},
        {"name": "sku", "from": "cart.sku", "default": 9},
        {"name": "sizes", "from": "grid.lengths"},
        {"name": "grid", "type": "float"},
        {"name": "flag", "from": "user.is.new"},
    ]
    records = [
        {"id": 2**64 - 1, "time": "2024-01-31T09:30:00Z", "cart": [{"sku": 1}, {}, {"sku": 3}]},
        {
            "id": 5,
            "CART": {"sku": 2},
            "time": "2024-02-01",
            "grid": [[1, 2.5], [], [3]],
            "user": {"is.new": True},
        },
    ]
    text = "".join(json.dumps(record) + "\n" for record in records)
    daemon = site.serve(text, format="jsonl", python=sys.executable, slots=slots)
    transform = exported(site, daemon)
    records[1] |= {"id": np.int8(5), "time": datetime.date(2024, 2, 1)}
    records[1]["grid"] = (np.array([1, 2.5]), (), [np.float32(3)])
    assert tensors_of(transform(text)) == tensors_of(transform(records)) == read(daemon, "ctr")

    mixed = [{"id": value} for value in (2**64 - 1, -3, 2.0, 2**53 + 1, "12", None, [1, None, 2])]
    for size in range(2, len(mixed) + 1):
        for first in range(len(mixed) - size + 1):
            some = mixed[first : first + size]
            for slot in "id", "token":
                alone = [lists_of(transform(record, slot), slot)[0] for record in some]
                assert lists_of(transform(some, slot), slot) == alone


@pytest.mark.parametrize(
    ("text", "keys", "slots"),
    [
        (numbered(9), {}, ["d", "a"]),
        ("1 id " + GOOD, {"prefix": ["ins_id"], "dialect": "paddle-queue"}, ["b"]),
        (f"1 {logkey(7)} {GOOD}", {"prefix": ["logkey"]}, ["search_id", "a"]),
        ("2 1 2\n", {"input_type": 1, "slots": SLOTS[:1]}, ["label"]),
        ("label:1 a:3 a:4 d:1 d:2\n", {"format": "name:value"}, ["a"]),
        (
            "x,y\n1:.5|2:.25,7\n",
            {
                "format": "csv",
                "slots": [
                    {"name": "x", "split": "|", "pair": "key", "max_length": 1},
                    {"name": "w", "from": "x", "type": "float", "split": "|", "pair": "value"},
                ],
            },
            ["w"],
        ),
    ],
)
def test_other_formats_and_rules(site, text, keys, slots):
    daemon = site.serve(text, **keys)
    transform = exported(site, daemon)
    assert tensors_of(transform(text)) == read(daemon, "ctr")
    assert tensors_of(transform(text, slots)) == read(daemon, "ctr", slots)


def test_a_header_is_given_once_or_with_each_text(site):
    daemon = serve_clicks(site).start()
    wanted = read(daemon, "items", ["genres"])
    transform = exported(site, daemon, "items", slots=["genres"], header="other,genres")
    for _ in range(2):
        assert tensors_of(transform(["1,jazz|pop", "1,", "1,pop"])) == wanted
    with pytest.raises(slotfeed.DataError, match=r"line 2: .* a second header"):
        transform("1,pop\nother,genres")
    with pytest.raises(slotfeed.DataError, match="the header lacks"):
        exported(site, daemon, "items")("7,pop,acme")
    with pytest.raises(slotfeed.InvalidError, match="for CSV that has one"):
        slotfeed.Transform(FIXTURE, header="a,b,c,d,e,f")


def test_many_threads_share_one_transform():
    transform, lines = slotfeed.Transform(FIXTURE), FILES["clicks.csv"].splitlines()
    calls = [(lines[n % 4 :] * (1 + n**2), ["cart.genres"] if n % 3 else None) for n in range(16)]
    wanted = [tensors_of(transform(*call)) for call in calls]
    with ThreadPoolExecutor(8) as threads:
        batches = list(threads.map(lambda call: transform(*call), calls * 30))
    assert [tensors_of(batch) for batch in batches] == wanted * 30


def test_dicts_need_no_pyarrow_and_a_trainer_loads_no_parser():
    script = """
        import sys, slotfeed
        sys.modules["pyarrow"] = None
        assert "slotfeed._serving" not in sys.modules
        print(slotfeed.Transform(sys.argv[1], ["user"])({"user": "ann"})["user"].values)
    """
    assert python(script, FIXTURE).communicate()[0] == "[2]\n"
    assert "jansson" not in subprocess.check_output(
        ["ldd", BUILD / "lib/libslotfeed.so"], text=True
    )


def test_the_command_writes_no_secret_and_the_c_example_serves_it(site):
    secrets = {"pipe_command": "cat # secret", "cache": "secret", "fit": {"file": "secret.fit"}}
    serve_clicks(site, **secrets, where=[["user", "!=", "secret"]])
    path = site.write("export", "old")
    assert "exported" in site.ctl("export", "clicks", path).stdout
    assert b"secret" not in path.read_bytes() and b".csv" not in path.read_bytes()
    printed = run("tests/serve", path, "cart.genres", input="a,,7|9,,,\na\n").stdout.splitlines()
    assert printed[0] == "3 2 2 " and printed[1].startswith("line 1: the row has 1 columns")
    assert "cannot write" in site.ctl("export", "clicks", site.folder / "no/file", status=1).stderr


def test_an_export_keeps_its_side_tables_and_fails_with_them(site):
    daemon = serve_clicks(site).start()
    before = exported(site, daemon, "clicks", slots=["item.brand.size"])
    site.write("brands.csv", "brand,size\nacme,3\n")
    daemon.load("brands")
    after = exported(site, daemon, "clicks", slots=["item.brand.size"])
    assert [lists_of(each({"item": 7}), 0) for each in (before, after)] == [[[1.5]], [[3]]]
    daemon.release("brands")
    site.write("brands.csv", "brand,size\nacme,3\nacme,4\n")
    daemon.load("brands", wait=False)
    with pytest.raises(slotfeed.DataError, match=r"the joined dataset 'brands'.*duplicate"):
        daemon.export("clicks", site.folder / "export")
    assert slotfeed.Transform(site.folder / "export")("a,7,,,,1").size == 1


def test_a_damaged_file_is_refused(site):
    good = FIXTURE.read_bytes()
    for content, message in (
        (b"", "not an export"),
        (good[:-8], "damaged or cut off"),
        (good[:-1] + bytes([good[-1] ^ 1]), "damaged or cut off"),
        (good[:4] + b"\2" + good[5:], "has version 2"),
    ):
        with pytest.raises(slotfeed.DataError, match=message):
            slotfeed.Transform(site.write("export", content))
