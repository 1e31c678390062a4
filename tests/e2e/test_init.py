"""slotfeedctl init prints a config that works, and the ones in conf/ are good."""

import gzip
import json

import pytest
from csv_files import hashes
from harness import ROOT, numbered, run
from init_runs import init, init_files, refusal
from tfrecord_writer import example, records

SAMPLES = {
    "multislot": ("1 id-7 " + numbered(1, 3), {"prefix": ["ins_id"]}),
    "name:value": ("click:1 d:.5 d:2 1:7 4:9\nclick:0 1:8 city:Oslo\n", {"format": "name:value"}),
    "value:name": ("1 77:1 55:2 66:2\n0 12:1 13:2\n", {"format": "value:name"}),
    "libsvm": ("# note\n-1 3:1 7:.5\n+1 1:1\n", {"format": "libsvm"}),
    "libffm": ("1 0:3:1 1:7:.5\n", {"format": "libffm"}),
    "tsv": ("1\t5\t68fd1e64\n0\t\t80e26c9b\n", {"delimiter": "\t", "header": False}),
    "excel": (
        "\ufeffClicks;;;\r\nLabel;Price;Tags;When\r\n1;0,5;1|2;2026-01-31 10:00\r\n0;NA;3;\r\n",
        {"delimiter": ";", "decimal": ",", "missing": ["NA"]},
    ),
    "odd names": (',{a},@b,x,x\n0,1,2,"[1, 2]",4\n', {"header": True}),
    "archive": (gzip.compress(b"a,b\n1,x\n"), {"format": "csv"}),
}


@pytest.mark.parametrize(("text", "keys"), SAMPLES.values(), ids=SAMPLES)
def test_the_config_reads_every_line(site, text, keys):
    site.write("day 1/_SUCCESS", "")
    site.write("day 1/part-0", text)
    printed = run("bin/slotfeedctl", "init", "day 1", cwd=site.folder).stdout
    assert keys.items() <= json.loads(printed)["datasets"]["data"].items()
    config = site.write("elsewhere/config.json", printed)
    facts = json.loads(run("bin/slotfeedctl", "--config", config, "check", "data", "--json").stdout)
    assert facts["records"] > 0
    assert facts["unknown_tokens"] == 0


def test_like_columns_become_runs(site):
    site.write("a", "click,I1,I2,C1,C2\n1,3,4,ab,cd\n")
    assert json.loads(run("bin/slotfeedctl", "init", site.folder / "a").stdout)["datasets"]["data"][
        "slots"
    ] == [
        {"name": "click", "type": "uint64", "shape": [1]},
        {"name": "I{1..2}", "type": "float", "shape": [1], "default": 0},
        {"name": "C{1..2}", "type": "uint64", "hash": "xxh3"},
    ]


def test_like_columns_share_a_line_of_the_report(site):
    report = init(site, "click,I1,I2,I3,city,os,x\n1,3,4,5,Oslo,ios,2\n0,1,,2,Rome,bsd,3\n").report
    assert [" ".join(line.split()) for line in report.splitlines()] == [
        "csv with a header, judged by 2 records from 1 of 1 file",
        "click a label",
        "I{1..3} floats, 0 where missing",
        "city, os hashed text",
        "x ids",
        'doubtful: if these whole numbers are counts or amounts, set "type": "float"',
    ]


def test_the_sample_is_spread_over_the_files(site):
    for i in range(100):
        site.write(f"in/part-{i:03}", f"x,item_id\n{i}{'.5' * (i > 90)},7\n")
    site.write("in/part-050", "item_id,X\n7,50\n")
    site.write("in/part-000", "x,item_id\n")
    site.write("in/part-100", "")
    found = init_files(site, "in")
    assert "from 16 of 101 files" in found.report
    assert found.columns["x"] == [[i + 0.5 * (i > 90)] for i in range(1, 100)]


def test_the_sample_is_bounded_and_read_once(site):
    endless = f"""echo >> runs; echo click,note; yes '1,"a\n{"b" * 999}"'"""
    done = run(
        "bin/slotfeedctl", "init", site.write("a", "x"), "--pipe-command", endless, cwd=site.folder
    )
    assert json.loads(done.stdout)["datasets"]["data"]["pipe_command"] == endless
    assert ("doubtful" in done.stderr, site.runs()) == (False, 1)


@pytest.mark.parametrize(
    ("names", "patterns"),
    [
        (["a.csv", "sub/b.csv"], ["*.csv", "*/*.csv"]),
        (["part-0", "part-1"], ["part-*"]),
        (["R0", "R1"], ["R0", "R1"]),
    ],
)
def test_a_folders_documents_are_left_out(site, names, patterns):
    for name in names:
        site.write(f"in/{name}", "click,uid\n1,5\n")
    site.write("in/README.md", "# The data\n")
    site.write("in/meta.json", "{}")
    found = init_files(site, "in")
    assert found.dataset["files"] == [f"{site.folder}/in/{each}" for each in patterns]
    assert found.columns["uid"] == [[5], [5]] and "'README.md'" in found.report


@pytest.mark.parametrize("header", ["click,uid\n", ""])
@pytest.mark.parametrize("way", ["folder", "files"])
def test_partition_folders_are_columns(site, header, way):
    paths = [site.write(f"run=7/day={day}/city=Le%20Mans/a", f"{header}1,5\n") for day in (3, 4)]
    found = init_files(site, *(paths if way == "files" else ["run=7"])).columns
    assert (found["day"], found["city"], len(found)) == ([[3], [4]], [hashes("Le Mans")] * 2, 4)


def test_a_store_is_listed_and_sampled(site):
    site.write("in/a.csv.gz", gzip.compress(b"click,uid\n1,5\n"))
    assert init_files(site, f"file://{site.folder}/in").columns["uid"] == [[5]]


def test_a_few_bad_lines_are_allowed_for_and_named(site):
    found = init(site, "click,uid\n" + "1,5\n" * 40 + "1,5,6\n")
    assert (found.dataset["max_bad_lines"], len(found.columns["uid"])) == (1, 40)
    assert f"{site.folder}/a:42: the row has 3 columns" in found.report


def test_files_that_disagree_give_no_config(site):
    site.write("in/a", "click,uid\n1,5\n0,6\n")
    site.write("in/b", "click,x\n1,5\n")
    assert "in/b: the header lacks the column 'uid'" in refusal(site, "in")
    site.write("in/b", records([example({"click": [1]})]))
    assert "in/b: it is tfrecord, but" in refusal(site, "in")


def test_nothing_is_left_behind(site):
    site.environment["TMPDIR"] = str(site.write("scratch/kept", "").parent)
    site.write("in/day=1/a", "click,uid\n1,5\n")
    init_files(site, "in")
    assert [path.name for path in (site.folder / "scratch").iterdir()] == ["kept"]


def test_features_with_awkward_names_are_read_or_named(site):
    long = "n" * 200
    found = init(site, records([example({"@id": [3], long: [4], "a{b}": [5], "n": [b"12"]})]))
    assert sorted(found.columns.values()) == [[[3]], [[4]], [hashes("12")]]
    assert "left out 'a{b}'" in found.report and "this text is all numbers" in found.report


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.json")), ids=lambda path: path.name)
def test_the_ready_configs_are_good(path):
    assert "is good" in run("bin/slotfeedd", "--config", path, "--check").stdout
