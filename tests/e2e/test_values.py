"""Text that could pass for other values than it means: stray quotes, lists, labels and ids."""

import json
from random import Random

import pytest
from csv_files import both_parsers, csv_of, hashes, table
from harness import run

# Stray quotes.

TITLES = [{"name": "item"}, {"name": "title", "hash": "xxh3"}, {"name": "genre"}]
STRAY = 'item,title,genre\n1,"Night Owl,3\n2,Plain,4\n\n3,Seven Inch 7",5\n4,Last,6\n'


@pytest.mark.parametrize("delimiter", ["\t", ",", "::"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_stray_quotes_do_not_swallow_rows(site, delimiter, newline):
    text = STRAY.replace(",", delimiter).replace("\n", newline)
    failure = table(site, text, TITLES, delimiter=delimiter).failure()
    assert "part-0:2: " in failure and '"quoting": false' in failure
    found = table(site, text, TITLES, delimiter=delimiter, quoting=False).columns()
    assert found["genre"] == [[3], [4], [5], [6]]
    found = table(site, text, TITLES, delimiter=delimiter, quoting=True).columns()
    assert found["genre"] == [[5], [6]]


def test_init_turns_quoting_off_for_stray_quotes(site):
    path = site.write("titles.tsv", STRAY.replace(",", "\t"))
    site.config.write_text(run("bin/slotfeedctl", "init", path).stdout.replace('"data"', '"ctr"'))
    assert site.columns()["genre"] == [[3], [4], [5], [6]]


def test_a_cell_of_several_lines_with_delimiters_in_it_is_no_stray(site):
    address = "12 Main St, Apt 4\nSpringfield, IL"
    found = table(site, csv_of([["item", "title", "genre"], [1, address, 3]]), TITLES).columns()
    assert found["title"] == [hashes(address)]


# Lists.


@both_parsers
def test_a_gap_in_a_list_gets_the_default(site, top):
    slots = [
        {"name": "items", "split": "|", "default": 9},
        {"name": "prices", "type": "float", "split": "|", "default": -1, "scale": 2},
        {
            "name": "dense",
            "from": "prices",
            "type": "float",
            "split": "|",
            "shape": [3],
            "default": [4, 5, 6],
        },
        {
            "name": "words",
            "from": "items",
            "split": "|",
            "hash": {"function": "xxh3", "empty": True},
        },
    ]
    text = "n,items,prices\n0,11||13,1.5|NA|3.5\n1,|12||,|2|NA\n2,,\n"
    assert table(site, text, slots, top, missing=["NA"]).columns() == {
        "items": [[11, 9, 13], [9, 12, 9], [9]],
        "prices": [[3, -1, 7], [-1, 4, -1], [-1]],
        "dense": [[1.5, 5, 3.5], [4, 2, 6], [4, 5, 6]],
        "words": [hashes("11", "", "13"), hashes("", "12", ""), hashes("")],
    }
    assert [slot["filled"] for slot in site.check()["slots"]] == [4, 4, 6, 4]


@both_parsers
def test_a_trailing_separator_is_counted_and_adds_no_item(site, top):
    slots = [
        {"name": "ids", "split": "|", "default": 9},
        {"name": "pair", "type": "float", "split": "|", "shape": [2], "default": 0},
        {"name": "printed", "split": ",", "default": 9},
    ]
    rows = [["3|7|", "1.5|2.5|", "[1, 2, ]"], ["|", "1.5||", "[1, None]"], ["", "1|2", "[1, '']"]]
    assert table(site, csv_of([["ids", "pair", "printed"], *rows]), slots, top).columns() == {
        "ids": [[3, 7], [9], [9]],
        "pair": [[1.5, 2.5], [1.5, 0], [1, 2]],
        "printed": [[1, 2], [1, 9], [1, 9]],
    }
    assert site.check()["dropped_gaps"] == {"ids": 2, "pair": 2, "printed": 1}


def test_without_a_default_a_gap_is_counted_but_never_moves_a_float(site):
    slots = [{"name": "items", "split": "|"}, {"name": "prices", "type": "float", "split": "|"}]
    table(site, "items,prices\n11||13,1.5|3.5|\n1||3,1.5||3.5\n", slots, max_bad_lines=1)
    assert site.columns() == {"items": [[11, 13]], "prices": [[1.5, 3.5]]}
    facts = site.check()
    assert facts["dropped_gaps"] == {"items": 1, "prices": 1}
    assert [slot["dropped"] for slot in facts["slots"]] == [1, 1]
    assert (
        "slot 'prices': an item of the list is missing"
        in facts["files"][0]["bad_lines"][0]["reason"]
    )
    assert "slot 'items': 1 gaps dropped" in site.ctl("check", "ctr").stdout


def test_named_tokens_keep_the_places_of_their_gaps(site):
    slots = [{"name": "p", "type": "float", "default": 0}, {"name": "q"}]
    site.configure(
        "p:1 p: p:3 q:\np:NA q:7 p:2\n", format="name:value", slots=slots, missing=["NA"]
    )
    assert site.columns() == {"p": [[1, 0, 3], [0, 2]], "q": [[], [7]]}
    site.configure("p:1 p: p:3 q:\n", format="name:value", slots=slots)
    assert site.columns() == {"p": [[1, 0, 3]], "q": [[]]}


def test_a_run_of_spaces_is_no_gap(site):
    slots = [{"name": "ids", "split": " ", "default": 9}]
    assert table(site, 'ids\n"[  1  20\n 300]"\n[ ]\n', slots).columns() == {
        "ids": [[1, 20, 300], [9]]
    }


@both_parsers
@pytest.mark.parametrize(
    "write", [repr, json.dumps, lambda words: repr(tuple(words))], ids=["repr", "json", "tuple"]
)
def test_a_printed_list_gives_the_ids_of_its_words(site, top, write):
    random = Random(1)
    words = [
        "b",
        "a, b",
        "it's",
        'say "hi"',
        "'\"",
        "é",
        "😀",
        "a\\b",
        "a\tb",
        "\x7f",
        "[x]",
        "None",
    ]
    lists = [random.choices(words, k=random.randrange(4)) for _ in range(300)]
    slots = [{"name": "tags{1..2}", "from": ["tags", "tags"], "split": ",", "hash": "xxh3"}]
    found = table(
        site, csv_of([["tags"], *([write(each)] for each in lists)]), slots, top
    ).columns()
    assert found["tags1"] == found["tags2"] == [hashes(*each) for each in lists]


@pytest.mark.parametrize(
    ("cell", "keys", "wanted"),
    [
        ("['1', \"2\", 3]", {}, [1, 2, 3]),
        ("[1, None, null, '']", {"default": 0}, [1, 0, 0, 0]),
        ('{a,"b c",NULL}', {"hash": "xxh3", "default": 0}, [*hashes("a", "b c"), 0]),
        ("['a' 'b c'\n 'd']", {"hash": "xxh3", "split": " "}, hashes("a", "b c", "d")),
        ("['Tis, 5\"]", {"hash": "xxh3"}, hashes("'Tis", '5"')),
        ("'a',(b)", {"hash": "xxh3"}, hashes("'a'", "(b)")),
        ("(no genres)", {"hash": "xxh3"}, hashes("(no genres)")),
    ],
)
def test_quotes_go_with_the_brackets(site, cell, keys, wanted):
    table(site, csv_of([["tags"], [cell]]), [{"name": "tags", "split": ",", **keys}])
    assert site.columns() == {"tags": [wanted]}


# Labels.

SVM = [{"name": "ids"}, {"name": "weights", "type": "float"}]


@pytest.mark.parametrize("keys", [{"shape": [1], "default": 0}, {"shape": [1]}, {}], ids=str)
def test_a_label_with_a_weight_is_no_feature(site, keys):
    slots = [{"name": "label", "type": "float", **keys}, *SVM]
    text = "1:2.5 3:1 7:0.5\n0 2:1\n"
    failure = site.configure(text, format="libsvm", slots=slots).failure()
    assert "label:weight" in failure
    advised, _ = json.JSONDecoder().raw_decode(failure.partition("add the slot ")[2])
    assert site.configure(text, format="libsvm", slots=[*slots, advised]).columns() == {
        "label": [[1], [0]],
        "ids": [[3, 7], [2]],
        "weights": [[1, 0.5], [1]],
        "label_weight": [[2.5], []],
    }


def test_a_line_may_still_have_no_label(site):
    assert site.configure("3:1\n", format="libsvm", slots=SVM).columns()["ids"] == [[3]]
    site.configure(
        "1,2 3:1\n 4:1\n", format="libsvm", slots=[{"name": "label", "split": ","}, *SVM]
    )
    assert site.columns() == {"label": [[1, 2], []], "ids": [[3], [4]], "weights": [[1], [1]]}


# Ids.


@pytest.mark.parametrize(
    "keys", [{}, {"modulo": 10}, {"parse": "decimal", "hash": "xxh3"}], ids=str
)
def test_an_id_that_a_float_has_rounded_is_refused(site, keys):
    rounded = [
        f"{2**53}.0",
        f"-{2**53 + 4}.00",
        f"{2**63}.",
        f"{2**60:.18e}",
        "1.23457E+11",
        "1e+05",
    ]
    text = "".join(f"{cell}\n" for cell in ["uid", *rounded, 2**53])
    facts = table(site, text, [{"name": "uid", **keys}], max_bad_lines=9).check()
    assert facts["records"] == 1
    assert ["was rounded" in bad["reason"] for bad in facts["files"][0]["bad_lines"]] == [True] * 6


def test_an_id_that_a_float_holds_exactly_loads(site):
    ids = [0, 1, 250, 2**53 - 1]
    text = "a b\n" + "".join(f"{n:.18e} {n}.0\n" for n in ids)
    found = table(site, text, [{"name": "a"}, {"name": "b"}], delimiter=" ").columns()
    assert found["a"] == found["b"] == [[n] for n in ids]
    for cell in "2.55e+01", "12e0", "1x+0", "1.0e", "1.0e-01":
        assert "is not an id" in table(site, f"a\n{cell}\n", [{"name": "a"}]).failure()


NEGATIVE = {
    "multislot": ("1 -1 2 -2 -3 1 -.5 1 -4\n1 1 2 -0 -5 1 -1 1 6\n1 -7 x\n", {}),
    "csv": ("a,b,f,unused\n-1,-2|-3.0,-.5,-4\n1,-0|-5,-1,6\n-7,x,,\n", {"split": "|"}),
    "name:value": ("a:-1 b:-2 b:-3 f:-.5 unused:-4\na:1 b:-0 b:-5\na:-7 b:x\n", {"modulo": 7}),
}


@both_parsers
@pytest.mark.parametrize("format_name", NEGATIVE)
def test_negative_ids_are_counted_for_each_slot_and_through_the_cache(site, top, format_name):
    text, keys = NEGATIVE[format_name]
    slots = [
        {"name": "a"},
        {"name": "b", **keys},
        {"name": "f", "type": "float"},
        {"name": "unused", "used": False},
    ]
    site.serve(text, top, format=format_name, slots=slots, cache="cache", max_bad_lines=1)
    site.dump()
    assert "slot 'b': 3 negative ids wrapped" in site.ctl("status").stdout
    facts = site.check()
    assert facts["cache"]["hits"] == 1
    assert facts["wrapped_ids"] == {"a": 1, "b": 3}
    assert [slot["wrapped"] for slot in facts["slots"]] == [1, 3, 0, 0]
    assert "slot 'a': 1 negative ids wrapped" in site.ctl("check", "ctr").stdout
