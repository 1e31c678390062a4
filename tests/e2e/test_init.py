"""slotfeedctl init prints a config that works, and the ones in conf/ are good."""

import gzip
import json

import pytest
from harness import ROOT, numbered, run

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


@pytest.mark.parametrize(
    ("text", "message"), [("", "no records"), ("a,b\n1,2\n".encode("utf-16"), "UTF-16")]
)
def test_it_says_when_it_cannot_tell(site, text, message):
    done = run("bin/slotfeedctl", "init", site.write("a", text), status=1)
    assert (done.stdout, message in done.stderr) == ("", True)


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.json")), ids=lambda path: path.name)
def test_the_ready_configs_are_good(path):
    assert "is good" in run("bin/slotfeedd", "--config", path, "--check").stdout
