"""CSV as people save it, and what is said where it is ambiguous."""

import csv
import gzip
import io
import random

import pytest
import xxhash

SLOTS = [
    {"name": "label", "shape": [1]},
    {"name": "count"},
    {"name": "price", "type": "float", "shape": [1], "default": -1},
    {"name": "city", "hash": "xxh32"},
]
HEADER = "label,count,price,city\n"
ROWS = "1,260,0.5,New York\n0,,,Oslo\n0,7,2,\n"
CLEAN = HEADER + ROWS
WANTED = {
    "label": [[1], [0], [0]],
    "count": [[260], [], [7]],
    "price": [[0.5], [-1], [2]],
    "city": [[xxhash.xxh32_intdigest(b"New York")], [xxhash.xxh32_intdigest(b"Oslo")], []],
}


def table(site, text, **keys):
    return site.configure(text, **{"format": "csv", "slots": SLOTS, **keys})


def cells(change):
    return "".join(",".join(map(change, row.split(","))) + "\n" for row in CLEAN.splitlines())


VARIANTS = {
    "clean": (CLEAN, {}),
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "byte order mark": ("\ufeff" + cells(lambda cell: f'"{cell}"'), {}),
    "spaces": (cells(lambda cell: f" {cell}\t"), {}),
    "spaces and quotes": (cells(lambda cell: f' " {cell} " '), {}),
    "blank rows": ("\n" + CLEAN.replace("\n", '\n,,,\n \n"","",,\r\n'), {}),
    "title": ("Clicks by city,,,\nExported 2026-01-31\n\n" + CLEAN, {}),
    "header case": (HEADER.upper() + ROWS, {}),
    "260.0": (CLEAN.replace("260", "260.0").replace("\n1,", "\n1.00,"), {}),
    "joined files": (CLEAN.replace("Oslo\n", "Oslo\n\ufeff" + HEADER), {}),
    "no final newline": (CLEAN.rstrip(), {}),
    "index column": ("".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())), {}),
    "tabs": (CLEAN.replace(",", "\t"), {"delimiter": "\t"}),
    "long delimiter": (CLEAN.replace(",", "::"), {"delimiter": "::"}),
    "decimal commas": (
        CLEAN.replace(",", ";").replace(".", ","),
        {"delimiter": ";", "decimal": ","},
    ),
    "words for nothing": (CLEAN.replace("0,,,", "0,NA,\\N,"), {"missing": ["NA", "\\N"]}),
    "no header": (ROWS, {"columns": HEADER.strip().split(",")}),
    "utf-16": (CLEAN.encode("utf-16"), {"pipe_command": "iconv -f UTF-16 -t UTF-8"}),
    "gzip": (gzip.compress(CLEAN.encode()), {}),
    "stream": (
        "title\n" + CLEAN,
        {"mode": "stream", "pipe_command": 'while read -r l; do echo "$l"; sleep .06; done'},
    ),
}


@pytest.mark.parametrize(("text", "keys"), VARIANTS.values(), ids=VARIANTS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(site, text, keys):
    assert table(site, text, **keys).columns() == WANTED
    facts = site.check()
    assert facts["lines"] == facts["records"] + facts["blank"] + facts["headers"]


AMBIGUOUS = {
    "semicolons": (CLEAN.replace(",", ";"), {}, 'it has semicolons: set "delimiter": ";"'),
    "excel's hint": ("sep=;\n" + CLEAN.replace(",", ";"), {}, 'set "delimiter": ";"'),
    "tabs, no header": (
        ROWS.replace(",", "\t"),
        {"columns": HEADER.strip().split(",")},
        'set "delimiter": "\\t"',
    ),
    "decimal comma": (
        CLEAN.replace("0.5", '"0,5"'),
        {},
        "part-0:2: slot 'price': '0,5' is not a number; for a decimal comma set \"decimal\"",
    ),
    "bare decimal comma": (
        CLEAN.replace("0.5", "0,5"),
        {},
        "part-0:2: the row has 5 columns, where 4 were expected; a cell that holds the delimiter",
    ),
    "thousands": (
        CLEAN.replace(",", ";"),
        {"delimiter": ";", "decimal": ","},
        "has no thousands marks",
    ),
    "utf-16": (CLEAN.encode("utf-16"), {}, "UTF-16"),
    "old mac": (CLEAN.replace("\n", "\r"), {}, "lines must end in LF or CRLF"),
    "missing column": (
        CLEAN.replace("price", "cost"),
        {},
        "the header lacks the column 'price'; a slot's \"from\"",
    ),
    "two of one name": (
        "Count," + CLEAN.replace("count", "COUNT"),
        {},
        "columns 0 and 2 are both named 'count'",
    ),
    "no header": (ROWS * 9, {}, 'set "header": false'),
    "record above the header": (
        "1,2,3,x\n" + CLEAN,
        {},
        "line 1 looks like a record, but the header is below it",
    ),
    "unexpected header": (
        CLEAN,
        {"columns": HEADER.strip().split(",")},
        'a header needs "header": true',
    ),
    "short row": (
        CLEAN + "5,0a1b2c3d\n",
        {},
        "part-0:5: the row has 2 columns, where 4 were expected",
    ),
    "no label": (
        CLEAN + ",1,1,x\n",
        {},
        "slot 'label': the value is missing; \"default\" gives it one",
    ),
    "rounded id": (CLEAN.replace("260", "1.23457E+18"), {}, "as by a spreadsheet"),
    "fraction": (CLEAN.replace("260", "260.5"), {}, "is not an id"),
    "list": (CLEAN.replace("260", "2|60"), {}, 'set the slot\'s "split"'),
    "null": (CLEAN.replace("260", "null"), {}, 'list it in "missing"'),
    "stray quote": (CLEAN.replace("Oslo", '"Oslo'), {}, "part-0:3: a cell's quote is not closed"),
    "only a header": (HEADER, {}, "no records"),
}


@pytest.mark.parametrize(("text", "keys", "message"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(site, text, keys, message):
    assert message in table(site, text, **keys).failure()


def test_each_file_has_its_own_order_of_columns(site):
    site.write(
        "other", "".join(",".join(row.split(",")[::-1]) + "\n" for row in CLEAN.splitlines())
    )
    found = table(site, CLEAN, files=["part-0", "other"]).columns()
    assert found == {name: values * 2 for name, values in WANTED.items()}


def test_columns_by_number_run_and_list(site):
    slots = [
        {"name": "x{1..2}", "from": "{1..2}"},
        {"name": "both", "from": [3, "{0..1}"], "shape": [3]},
        {"name": "tags", "from": 4, "split": ","},
    ]
    text = '5,6,7,8,"[1, 2]"\n'
    wanted = {"x1": [[6]], "x2": [[7]], "both": [[8, 5, 6]], "tags": [[1, 2]]}
    assert table(site, text, slots=slots, header=False).columns() == wanted
    assert table(site, "Title,,,,\na,b,c,d,e\n" + text, slots=slots).columns() == wanted
    assert "looks like a record, not a header" in table(site, text * 2, slots=slots).failure()
    assert (
        "column 0 is named '1'"
        in table(site, "1,x,y,z,w\n" + text, slots=[*slots, {"name": "x"}]).failure()
    )


def test_a_gap_never_shifts_the_columns_of_a_dense_slot(site):
    slots = [{"name": "d", "from": ["a", "b"], "shape": [2], "split": "|", "default": [8, 9]}]
    table(site, "a,b\n,1\n2,\n3|4,\n", slots=slots, max_bad_lines=1)
    assert site.columns() == {"d": [[8, 1], [2, 9]]}
    assert site.check()["slots"][0]["filled"] == 2


def test_a_prefix_is_a_column(site):
    table(
        site,
        'ID,Content,label\n"a ""b""",,1\n',
        slots=SLOTS[:1],
        prefix=[{"name": "ins_id", "from": "id"}, "content"],
    )
    assert site.columns() == {"ins_id": ['a "b"'], "content": [""], "label": [[1]]}


def test_a_stray_quote_costs_one_row_or_is_text(site):
    text = CLEAN.replace("New", '"New') + '1,1,1,5" disk\n'
    assert table(site, text, max_bad_lines=1).columns()["label"] == [[0], [0], [1]]
    assert table(site, text, quoting=False).columns()["city"][0] == [
        xxhash.xxh32_intdigest(b'"New York')
    ]


@pytest.mark.parametrize("keys", [{}, {"pipe_command": "cat"}, {"mode": "stream"}], ids=str)
def test_cells_of_many_lines_survive_the_cutting_into_chunks(site, keys):
    out = io.StringIO()
    notes = [f'1,2\n"{n}",\n' * (n % 40) + "." for n in range(20_000)]
    csv.writer(out).writerows([("n", "note"), *enumerate(notes), ("bad", "")])
    slots = [{"name": "n"}, {"name": "note", "hash": "xxh64"}]
    found = table(site, out.getvalue(), slots=slots, max_bad_lines=1, **keys).columns()
    assert found["n"] == [[n] for n in range(20_000)]
    assert found["note"] == [[xxhash.xxh64_intdigest(note.encode())] for note in notes]
    assert site.check()["files"][0]["bad_lines"][0]["line"] == out.getvalue().count("\n")


def test_a_sample_and_a_retry_do_not_count_the_header_or_blank_rows(site):
    rows = [f"{n}\n" for n in range(300_000)]
    keys = {"slots": [{"name": "n"}], "sample_rate": 0.001}
    wanted = table(site, "n\n" + "".join(rows), **keys).columns()
    flaky = "if [ -e seen ]; then cat; else touch seen; head -c 1500000; exit 1; fi"
    table(site, "title\nn\n" + "\n".join(rows), pipe_command=flaky, retries=1, **keys)
    assert site.columns() == wanted


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_the_vector_kernels_read_quotes_and_spaces_as_the_grammar_does(site, delimiter):
    draw = random.Random(1)

    def cell():
        is_wild = draw.random() < 0.05
        letters = 'ab "\t,' if is_wild else "abcdefg " + delimiter * draw.randrange(2)
        text = "".join(draw.choices(letters, k=draw.choice([0, 1, 2, 5, 70])))
        return f'"{text}"' if draw.random() < 0.5 or (delimiter in text and not is_wild) else text

    text = "".join(f"{n}{delimiter}{cell()}{delimiter}{cell()}\n" for n in range(4000))
    slots = [{"name": "n"}, {"name": "a", "hash": "xxh3"}, {"name": "b", "hash": "xxh3"}]
    keys = {"columns": ["n", "a", "b"], "delimiter": delimiter, "max_bad_lines": 4000}
    found = []
    for portable in False, True:
        table(site, text, top={"portable_parser": portable}, slots=slots, **keys)
        found.append(site.columns())
    assert found[0] == found[1]
    assert 3000 < len(found[0]["n"]) < 4000
