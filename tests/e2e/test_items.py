"""A slot's "pair", "unit" and "keep"."""

import json
from datetime import datetime, timedelta, timezone
from random import Random

import pytest
from csv_files import both_parsers, csv_of, hashes, table

IDS = {"name": "ids", "from": "tags", "split": "|", "pair": "key"}
WEIGHTS = {"name": "weights", "type": "float", "from": "tags", "split": "|", "pair": "value"}


def column(site, name, cells, slots, top=None, **keys):
    return table(site, csv_of([["n", name], *enumerate(cells)]), slots, top, **keys)


def reasons(facts):
    return [bad["reason"] for bad in facts["files"][0]["bad_lines"]]


# Pairs.


@both_parsers
def test_the_sides_of_pairs_stay_in_step(site, top):
    cells = ["11:0.5|12 : 0.25", "13", "", "14:2||15:|NA|16:NA|", "NA"]
    column(site, "tags", cells, [IDS, {**WEIGHTS, "default": 1}], top, missing=["NA"])
    assert site.columns() == {
        "ids": [[11, 12], [13], [], [14, 15, 16], []],
        "weights": [[0.5, 0.25], [1], [], [2, 1, 1], []],
    }
    slots = site.check()["slots"]
    assert [(slot["filled"], slot["dropped"]) for slot in slots] == [(0, 3), (3, 3)]


def test_a_missing_side_needs_a_default(site):
    cells = ["1:2|3", ":4", "5:6", ""]
    first, second = reasons(column(site, "tags", cells, [IDS, WEIGHTS], max_bad_lines=2).check())
    assert "the pair with '3' has no value; \"default\"" in first
    assert "the pair with '4' has no key; \"default\"" in second
    ids = {**IDS, "default": 0}
    assert "'weights' needs a default too" in column(site, "tags", cells, [ids, WEIGHTS]).failure()
    assert column(site, "tags", cells, [ids, {**WEIGHTS, "default": 1}]).columns() == {
        "ids": [[1, 3], [0], [5], [0]],
        "weights": [[2, 1], [4], [6], [1]],
    }


def test_pairs_without_pair_name_it_and_split_at_the_last_colon(site):
    assert '"pair"' in column(site, "tags", ["11:0.5|12:1"], [{"name": "tags"}]).failure()
    slots = [{"name": "tags", "pair": "key", "hash": "xxh3"}, {**WEIGHTS, "split": ";"}]
    site.configure("tags:a:b:0.5 tags:c:2\n", format="name:value", slots=slots)
    assert site.columns() == {"tags": [hashes("a:b", "c")], "weights": [[0.5, 2]]}


@pytest.mark.parametrize("write", [repr, json.dumps], ids=["repr", "json"])
def test_a_printed_dictionary_is_a_list_of_pairs(site, write):
    cells = [{11: 0.5, 12: None}, {}, {"a, b": 1, "it's: é": "x:y, z", 7: "p, q:r"}]
    words = {"split": ",", "hash": "xxh3"}
    slots = [{**IDS, **words}, {**IDS, **words, "name": "values", "pair": "value", "default": 0}]
    assert column(site, "tags", map(write, cells), slots).columns() == {
        "ids": [hashes("11", "12"), [], hashes("a, b", "it's: é", "7")],
        "values": [[*hashes("0.5"), 0], [], hashes("1", "x:y, z", "p, q:r")],
    }


# Times.

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@both_parsers
def test_iso_times_are_those_of_python(site, top):
    random = Random(1)
    cells, wanted = [], []
    for _ in range(2000):
        zone = timezone(timedelta(minutes=random.randrange(-900, 900)))
        since = timedelta(microseconds=random.randrange(-6 * 10**16, 25 * 10**16))
        spec = random.choice(["hours", "minutes", "seconds", "milliseconds", "microseconds"])
        text = (EPOCH + since).astimezone(zone).isoformat(random.choice("T "), spec)
        cells.append(random.choice([text, text[:-6], text[:10]]))
        time = datetime.fromisoformat(cells[-1])
        wanted.append(time.replace(tzinfo=time.tzinfo or timezone.utc) - EPOCH)
    units = {"s": 10**6, "ms": 10**3, "us": 1}
    slots = [{"name": unit, "from": "t", "unit": unit, "shape": [1]} for unit in units]
    assert column(site, "t", cells, slots, top).columns() == {
        unit: [[each // timedelta(microseconds=size) % 2**64] for each in wanted]
        for unit, size in units.items()
    }


def test_other_spellings_of_a_time(site):
    second = 1706693400 * 10**9
    times = {
        "2024-01-31T09:30:00Z": second,
        "2024-01-31 09:30:00 UTC": second,
        "2024-01-31 10:30:00 +0100": second,
        "2024-01-31 04:30:00-05": second,
        "20240131T093000Z": second,
        "2024-01-31T09:29:60": second,
        "2024-01-31t09:30:00,1234567899z": second + 123456789,
        "1969-12-31T24:00": 0,
        "1677-09-21T00:12:43.145224192": 2**63,
        "20240131": 20240131,
        "17.0": 17,
        "": 5,
    }
    column(site, "t", times, [{"name": "t", "unit": "ns", "default": 5}])
    assert site.columns() == {"t": [[count] for count in times.values()]}


def test_other_text_is_no_time(site):
    cells = ["01/02/2024", "2023-02-29", "1900-02-29", "2024-00-01", "2024-13-01", "2024-01-00"]
    cells += ["2024-1-2", "2024-0131", "1.5", "2024-01-31T", "2024-01-31T25", "2024-01-31T09:"]
    cells += ["2024-01-31T09:60", "2024-01-31T09:30.5", "2024-01-31 09:30 PM", "2024-01-31 09:30Zx"]
    cells += ["NaT", "2300-01-01", 2**63]
    column(site, "t", [*cells, "2000-02-29"], [{"name": "t", "unit": "ns"}], max_bad_lines=99)
    *malformed, null, late, wide = reasons(site.check())
    assert ["is not a time: an ISO 8601" in each for each in malformed] == [True] * 16
    assert '"missing"' in null and "64 bits as ns" in late and "64 bits as ns" in wide


@pytest.mark.parametrize(
    ("format_name", "text", "keys"),
    [
        ("csv", "t\n1970-01-02|1970-01-01T00:01:00\n", {"split": "|"}),
        ("name:value", "t:1970-01-02 t:1970-01-01T00:01:00\n", {"type": "float"}),
        ("multislot", "2 1970-01-02 1970-01-01T00:01:00\n", {"modulo": 100000}),
    ],
)
def test_a_date_without_a_unit_names_it(site, format_name, text, keys):
    slot = {"name": "t", **keys}
    assert '"unit": "s"' in site.configure(text, format=format_name, slots=[slot]).failure()
    site.configure(text, format=format_name, slots=[{**slot, "unit": "s"}])
    assert site.columns() == {"t": [[86400, 60]]}


def test_a_gap_in_a_list_of_times(site):
    times = {"from": "t", "split": "|", "unit": "s"}
    slots = [{"name": "kept", "default": 9, **times}, {"name": "dropped", **times}]
    assert column(site, "t", ["1970-01-02||7", ""], slots).columns() == {
        "kept": [[86400, 9, 7], [9]],
        "dropped": [[86400, 7], []],
    }


# Which values are kept.

LAST = {"max_length": 3, "keep": "last"}


@both_parsers
def test_keep_takes_either_end_of_several_columns(site, top):
    random = Random(2)
    rows = [[random.sample(range(1, 99), random.randrange(5)) for _ in "ab"] for _ in range(300)]
    text = csv_of([["n", "a", "b"], *([0, *("|".join(map(str, c)) for c in r)] for r in rows)])
    both = {"from": ["a", "b"], "split": "|", "default": 0, **LAST}
    slots = [{"name": "last", **both}, {"name": "first", **both, "keep": "first"}]
    assert table(site, text, slots, top).columns() == {
        "last": [(a + b)[-3:] or [0] for a, b in rows],
        "first": [(a + b)[:3] or [0] for a, b in rows],
    }
    cut = sum(len((a + b)[3:]) for a, b in rows)
    assert [slot["cut"] for slot in site.check()["slots"]] == [cut, cut]


def test_constants_by_value_count_from_the_first_that_is_kept(site):
    slot = {"name": "x", "type": "float", "shape": [3], "split": "|", "scale": [1, 10, 100], **LAST}
    assert column(site, "x", ["1|2|3|4|5"], [slot]).columns() == {"x": [[3, 40, 500]]}


def test_keep_cuts_ids_and_weights_alike(site):
    wanted = {"ids": [[2, 3, 4]], "weights": [[6, 7, 8]]}
    assert column(site, "tags", ["1:5|2:6|3:7|4:8"], [IDS, WEIGHTS | LAST]).columns() == wanted
    slots = [{"name": "ids", **LAST}, {"name": "weights", "type": "float"}]
    assert site.configure("1 1:5 2:6 3:7 4:8\n", format="libsvm", slots=slots).columns() == wanted
    slots[1]["max_length"] = 3
    assert 'need the same "keep"' in site.configure("", format="libsvm", slots=slots).failure()
    assert 'needs "max_length"' in column(site, "x", [], [{"name": "x", "keep": "last"}]).failure()
