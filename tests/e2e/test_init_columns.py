"""The slot that init chooses for a column, and its doubts."""

import re

import pytest
from csv_files import csv_of, hashes
from init_runs import init, load, refusal


def with_column(name, cells):
    return csv_of([["row_id", name], *enumerate(cells, start=10)])


# A column's name and cells, its values, and part of the doubt, if there must be one.
COLUMNS = [
    ("label", ["1", "-1"], [[1.0], [-1.0]], None),
    ("label", ["1", ""], [[1], []], "label that is missing"),
    ("label", ["yes", "no"], [hashes("yes"), hashes("no")], "label that is text"),
    ("play_time_ms", ["1385", "0"], [[1385.0], [0.0]], None),
    ("numReviews", ["3", ""], [[3.0], [0.0]], None),
    ("event_time", ["1700000001", "1700000002"], [[1700000001], [1700000002]], None),
    ("job", ["0", "", "1"], [[0], [], [1]], "counts or amounts"),
    ("delta", ["-3", "4"], [[-3.0], [4.0]], None),
    ("shop_id", ["-1", "4"], [[2**64 - 1], [4]], "wrap around"),
    ("movieId", ["20000001.0", "7.0"], [[20000001], [7]], None),
    ("shop", ["20000001.0", "7.0"], [[20000001], [7]], "counts or amounts"),
    ("shop", ["3.0", "", "0.0"], [[3], [], [0]], "counts or amounts"),
    ("stars", ["3.0", "4.0"], [[3.0], [4.0]], None),
    ("zip", ["007", "7"], [[7], [7]], "zeros in front"),
    ("price", ["9.5", "\u2014", "2"], [[9.5], [0.0], [2.0]], "listed in"),
    ("x", ["0.5"] * 200 + ["?"], [[0.5]] * 200 + [[0.0]], "listed in"),
    ("x", ["0.5", "tbd", "1e2"], [[0.5], [0.0], [100.0]], "'tbd' is no number"),
    ("uid", ["5", "-", "6"], [[5], [], [6]], "listed in"),
    ("x", ["0.5", "NaN", "\\N"], [[0.5], [0.0], [0.0]], None),
    ("x", ["0.5", "inf"], [[0.5], ["inf"]], "infinity"),
    ("size", ["38", "40", "XL"], [hashes("38"), hashes("40"), hashes("XL")], "'XL' is not"),
    ("uid", ["1" * 30], [hashes("1" * 30)], "looks like a number"),
    ("x", ["$1.50", "$2"], [hashes("$1.50"), hashes("$2")], "looks like a number"),
    ("x", ["68fd1e64", "1234e567"], [hashes("68fd1e64"), hashes("1234e567")], "numbers"),
    ("x", ["", ""], [[], []], "no value"),
    ("land", ["NO", "NA"], [hashes("NO"), []], "may be a value"),
    ("day", ["1970-01-02", ""], [[86400], []], None),
    ("day", ["1969-12-31"], [[2**64 - 86400]], "before 1970"),
    ("price", ["0,5", "12,25"], [[0.5], [12.25]], "decimal mark"),
    ("hist", ["101,102,103", "104"], [[101, 102, 103], [104]], None),
    ("hist", ["[101 102\n 103]", "[1]"], [[101, 102, 103], [1]], None),
    ("hist", ["N1 N2", "", "N3-0"], [hashes("N1", "N2"), [], hashes("N3-0")], None),
    ("tags", ['["a b", "c"]', "[]"], [hashes("a b", "c"), []], None),
    ("tags", ["a,b", "c"], [hashes("a", "b"), hashes("c")], None),
    ("title", ["End, The", "Up 2"], [hashes("End, The"), hashes("Up 2")], None),
    ("prices", ["1.5||3.5", "2"], [[1.5, 0.0, 3.5], [2.0]], "keeps its place"),
]


@pytest.mark.parametrize(("name", "cells", "values", "doubt"), COLUMNS)
def test_a_column_gets_its_slot(site, name, cells, values, doubt):
    found = init(site, with_column(name, cells))
    assert repr(found.columns[name]) == repr(values)  # which tells 1 from 1.0
    assert re.search(f"doubtful: .*{doubt}", found.report) if doubt else "doubt" not in found.report


def test_a_label_is_dense_wherever_it_stands(site):
    slots = init(site, "user_id,is_click,flag\n1,0,1\n0,1,0\n").dataset["slots"]
    assert [slot.get("shape") for slot in slots] == [None, [1], None]


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["11:0.5|12:0.25", "", "11:2"], [[11, 12], [], [11]]),
        (["a:0.5 b:0.25", "", "a:2"], [hashes("a", "b"), [], hashes("a")]),
        (["{11: 0.5, 12: 0.25}", "{}", "{11: 2}"], [[11, 12], [], [11]]),
    ],
)
def test_pairs_become_two_slots(site, cells, keys):
    found = init(site, with_column("tags", cells)).columns
    assert (found["tags"], found["tags_values"]) == (keys, [[0.5, 0.25], [], [2]])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["12.5", "1,234.75"]),
        ("x", ["12,5", "1.234,75"]),
        ("x", ["12", "1 234.5"]),
        ("x", ["12", "1,000"]),
        ("views", ["12", "1,234"]),
    ],
)
def test_thousands_marks_are_not_taken_for_a_list(site, name, cells):
    message = refusal(site, site.write("a", with_column(name, cells)))
    assert f"'{cells[1]}', a number with thousands marks" in message


@pytest.mark.parametrize("number", ["(0.5)", "0.5-", "\u22120.5", "\uff11\uff0e\uff15"])
def test_a_typeset_number_is_neither_hashed_nor_missing(site, number):
    message = refusal(site, site.write("a", with_column("x", ["1.5"] * 30 + [number])))
    assert f"'{number}', a number in a form that is not read" in message


def test_the_offset_that_it_advises_keeps_times_apart(site):
    found = init(site, with_column("timestamp", ["1700000001.25", "1700000002.5"]))
    offset = re.search(r'float32 .* "offset": (-\d+)', found.report)[1]
    found.dataset["slots"][1]["offset"] = int(offset)
    assert load(site, found.dataset)["timestamp"] == [[0.25], [1.5]]


def test_no_column_is_lost_to_its_name(site):
    found = init(site, b",{a},@b,x,x,column_1,\xe9,\n2,3,4,5,6,7,8,\n")
    assert list(found.columns.values()) == [[[n]] for n in range(2, 9)]
    assert "left out column 7, which has no name and no values" in found.report


def test_numbers_without_names_are_counts_beside_many_categories_of_text(site):
    found = init(site, "".join(f"{i}\t{i + 4}" + "\tab12cd" * 12 + "\n" for i in range(2)))
    assert repr([found.columns["c0"], found.columns["c1"]]) == "[[[0], [1]], [[4.0], [5.0]]]"
