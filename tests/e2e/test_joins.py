"""Side tables: their versions, their keys and their misses."""

import pytest
from harness import records_of

import slotfeed

ONE = {"shape": [1]}
DATASETS = {
    "brands": {
        "files": "brands",
        "format": "csv",
        "slots": [{"name": "id", "vocabulary": {}}, {"name": "country", **ONE, "default": 99}],
    },
    "items": {
        "files": "items",
        "format": "csv",
        "slots": [
            {"name": "item"},
            {"name": "brand", **ONE, "vocabulary": {"max_size": 1}},
            {"name": "tags", "split": "|"},
        ],
        "join": [{"on": "brand", "dataset": "brands", "key": "id"}],
    },
    "ctr": {
        "files": "events",
        "format": "csv",
        "pipe_command": "echo >> runs; cat",
        "slots": [
            {"name": "item", **ONE, "vocabulary": {"min_count": 2}},
            {"name": "pair", "from": ["item", "other"], "shape": [2]},
        ],
        "join": [
            {"on": "item", "dataset": "items"},
            {"on": "pair", "dataset": "items", "key": "item"},
        ],
    },
}


@pytest.fixture
def shop(site):
    site.write("brands", "id,country\nacme,47\nzeta,46\n")
    site.write("items", "item,brand,tags\n1,acme,5|6\n2,zeta,\n3,acme,7\n")
    site.write("events", "item,other\n1,3\n2,1\n1,9\n9,2\n")
    return site.configure(top={"datasets": DATASETS})


def test_columns_shapes_chains_and_misses(shop):
    found = shop.columns()  # A private daemon loads the sides by itself.
    assert found["item"] == [[2], [1], [2], [1]]
    assert found["item.brand"] == [[2], [1], [2], [0]]
    assert found["item.brand.country"] == [[47], [46], [47], [99]]
    assert found["pair.brand.country"] == [[47, 47], [46, 47], [47, 99], [99, 46]]
    assert found["pair.tags"] == [[5, 6, 7], [5, 6], [5, 6], []]

    daemon = shop.start()
    with daemon.reader("ctr", slots=["pair.tags.lengths", "item.tags"], int32_ids=True) as reader:
        (batch,) = reader
        assert batch["@ids"].values.tolist() == [2, 1, 0, 2, 2, 0, 0, 0, 5, 6, 5, 6]
    joins = daemon.find("ctr").describe()["joins"]
    assert [(join["on"], join["misses"] / join["lookups"]) for join in joins] == [
        ("item", 1 / 4),
        ("pair", 2 / 8),
    ]
    schema = daemon.reader("ctr").schema
    assert schema["pair.brand.country"] == slotfeed.Slot("pair.brand.country", "uint64", (2,), 99)
    with pytest.raises(slotfeed.InvalidError, match=r"leave 'item\.tags' out"):
        daemon.reader("ctr", keys="unique")


def test_a_new_side_table_parses_no_events_and_open_readers_keep_theirs(shop):
    def countries(batches):
        return next(batches)["item.brand.country"].values.ravel().tolist()

    daemon = shop.start()
    old = daemon.reader("ctr")
    running = iter(old)
    shop.write("brands", "id,country\nzeta,1\n")
    daemon.reload()
    assert countries(iter(daemon.reader("ctr"))) == [99, 1, 99, 99]
    assert countries(iter(old)) == countries(running) == countries(iter(old)) == [47, 46, 47, 99]
    assert shop.runs() == 1

    for text, message in (
        ("zeta,1\nacme,2\nzeta,3\n", "records 1 and 3 have the duplicate key"),
        (",1\n", "record 1 has no value"),
    ):
        with pytest.raises(slotfeed.DataError, match=message):
            daemon.load("brands", shop.write("bad", "id,country\n" + text))
    assert records_of(daemon)["item.brand.country"][1] == [1]


def test_a_side_that_fails_is_named_unless_its_columns_are_not_wanted(shop):
    shop.write("items", "item,brand,tags\n1,a,\n1,b,\n")
    daemon = shop.start()
    with pytest.raises(slotfeed.DataError, match=r"joined dataset 'items'.*duplicate key 1"):
        daemon.reader("ctr")
    assert len(records_of(daemon, slots=["item"])["item"]) == 4
