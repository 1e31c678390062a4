"""CSV whose last column takes the rest of the line, and CSV in partition folders."""

import json

import pytest
from csv_files import both_parsers, hashes, table

# The rest of a line.

LISTS = [{"name": "user", "shape": [1]}, {"name": "items"}]
REST = {"columns": ["user", "items..."]}
ADJACENCY = {
    "spaces": ("0 11 12 13\n1\n2 14\n", {"delimiter": " "}),
    "untidy spaces": ("  0  11 12  13 \r\n1 \n\n2 14", {"delimiter": " "}),
    "commas": ("0,11,12,13\n1\n2,14\n", {}),
    "a spreadsheet's padding": ("0,11, 12,13\n1,,,\n2,14,,\n", {}),
    "quotes": ('"0","11",12,"13"\n"1",""\n2,"14"\n', {}),
    "one quoted list": ('0,"11,12,13"\n1,[]\n2,[14]\n', {}),
    "a long delimiter": ("0::11::12::13\n1::\n2::14\n", {"delimiter": "::"}),
    "a header": ("user,items\n0,11,12,13\n1\n2,14\n", {"header": True}),
}


@both_parsers
@pytest.mark.parametrize(("text", "keys"), ADJACENCY.values(), ids=ADJACENCY)
def test_the_rest_of_a_line_is_a_list(site, top, text, keys):
    assert table(site, text, LISTS, top, **REST, **keys).columns() == {
        "user": [[0], [1], [2]],
        "items": [[11, 12, 13], [], [14]],
    }


def test_the_rest_may_be_one_value_have_its_own_separator_or_go_unread(site):
    words = {"from": "title", "hash": "xxh3"}
    slots = [
        {"name": "whole", "shape": [1], **words},
        {"name": "parts", **words},
        {"name": "own", "split": "|", **words},
        {"name": "last", "shape": [1], "max_length": 1, "keep": "last", **words},
    ]
    assert table(site, "1,Up, up|away\n", slots, columns=["id", "title..."]).columns() == {
        "whole": [hashes("Up, up|away")],
        "parts": [hashes("Up", "up|away")],
        "own": [hashes("Up, up", "away")],
        "last": [hashes("up|away")],
    }
    found = table(site, "1,a,b\n2\n", LISTS[:1], columns=["user", "..."]).columns()
    assert found == {"user": [[1], [2]]}


@pytest.mark.parametrize(
    ("text", "keys", "key"),
    [
        ("0 5 11\n", REST, "delimiter"),
        ("0  5 11\n", {"delimiter": " ", "columns": ["user", "n", "items..."]}, "pipe_command"),
        ('0,"a,b",11\n', REST, "quoting"),
        ('0,"a\n1,b",11\n', REST, "quoting"),
        ("user,items\n0,11\n", REST, "header"),
    ],
)
def test_an_ambiguous_rest_gets_advice_that_works(site, text, keys, key):
    slots = [LISTS[0], {"name": "items", "hash": "xxh3"}]
    failure = table(site, text, slots, **keys).failure()
    advised, _ = json.JSONDecoder().raw_decode(failure.partition(f'"{key}": ')[2])
    found = table(site, text, slots, **keys, **{key: advised}).columns()
    assert found["user"][0] == [0] and found["items"][-1][-1:] == hashes("11")


def test_only_the_rest_may_be_absent_and_only_the_last_name_takes_it(site):
    columns = ["user", "n", "items..."]
    assert "the row has 1 columns" in table(site, "0\n", LISTS, columns=columns).failure()
    assert "only the last name" in table(site, "0\n", LISTS, columns=columns[::-1]).failure()


# Partition folders.

PARTITIONS = [
    {"name": "click"},
    {"name": "day", "shape": [1]},
    {"name": "city", "hash": "xxh3"},
    {"name": "time", "from": "at:", "unit": "s", "default": 9},
]


@both_parsers
@pytest.mark.parametrize("header", ["click,item\n", ""])
def test_a_column_that_is_not_in_the_file_comes_from_its_folder(site, top, header):
    rows = header + '1,11\n"0", 12\n'
    site.write("day=7/t/day=1/city=S%C3%A3o%2F100%/at%3A=1970-01-01 00%3A01/day=8", rows)
    site.write("day=7/t/day=2/City=__HIVE_DEFAULT_PARTITION__/at%3A=NA/part", rows)
    keys = {"files": "day=7/t", "missing": ["NA"], "cache": "cache"}
    table(site, None, PARTITIONS, top, **keys, **({} if header else {"columns": ["click", "item"]}))
    for _ in "parsed", "cached":
        assert site.columns() == {
            "click": [[1], [0], [1], [0]],
            "day": [[1], [1], [2], [2]],
            "city": [hashes("São/100%")] * 2 + [[]] * 2,
            "time": [[60], [60], [9], [9]],
        }


def test_the_files_own_column_wins_and_a_file_with_neither_is_refused(site):
    site.write("day=1/a", "day,click\n5,1\n")
    site.write("day=1/b", "click\n0\n")
    site.write("c", "click\n0\n")
    assert table(site, None, PARTITIONS[:2], files="day=1").columns()["day"] == [[5], [1]]
    assert table(site, None, PARTITIONS[1:2], files="day=1").columns()["day"] == [[5], [1]]
    failure = table(site, None, PARTITIONS[:2], files="day=1/../c").failure()
    assert "the header lacks the column 'day'" in failure
    failure = table(site, None, PARTITIONS[:2], files="c", columns=["click"]).failure()
    assert "no header names the column 'day', and no partition folder" in failure
