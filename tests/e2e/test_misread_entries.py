"""Cache entries of version 1, which the first release made of these texts, right or wrong."""

import shutil

import pytest
import xxhash
from harness import ROOT

LABEL = {"name": "x", "from": "label", "type": "float", "shape": [1], "default": 9}
A = xxhash.xxh3_64_intdigest(b"a")

# The text, the dataset's keys, and the values of slot x or else a part of the failure.
WRONG = {
    "gap": ("x\n1||3\n", {"slots": [{"name": "x", "split": "|", "default": 0}]}, [[1, 0, 3]]),
    "quoted": ("x\n['a']\n", {"slots": [{"name": "x", "split": ",", "hash": "xxh3"}]}, [[A]]),
    "stray": ('x,y\n1,"a\n2,b"\n', {}, '"quoting": false'),
    "rounded": ("x\n9007199254740996.0\n", {}, "was rounded"),
    "weighted": ("1:2.5 3:1\n", {"format": "libsvm", "slots": [LABEL]}, "label:weight"),
}
RIGHT = {
    "ids": ('x\n"7"\n9007199254740993\n', {}, [[7], [2**53 + 1]]),
    "bag": ("x\n1||3\n", {"slots": [{"name": "x", "split": "|"}]}, [[1, 3]]),
    "words": ("x\na\n", {"slots": [{"name": "x", "hash": "xxh3", "default": 0}]}, [[A]]),
    "labelled": ("1 3:1\n", {"format": "libsvm", "slots": [LABEL]}, [[1]]),
}


def cached(site, name, text, keys):
    shutil.copytree(ROOT / "tests/fixtures/cache-1-texts", site.folder / "cache")
    site.write("remote", text)
    site.write("runs", "")
    remote = {"files": f"s3://logs/{name}", "download_command": "echo >> runs; cat remote #"}
    keys = {"format": "csv", "slots": [{"name": "x"}], **keys}
    return site.configure(**remote, cache="cache", cache_remote=True, **keys)


@pytest.mark.parametrize("name", WRONG)
def test_an_entry_that_may_be_wrong_is_parsed_again_once(site, name):
    text, keys, wanted = WRONG[name]
    cached(site, name, text, keys)
    if isinstance(wanted, str):
        assert wanted in site.failure()
    else:
        assert site.columns()["x"] == site.columns()["x"] == wanted
    assert site.runs() == 1


@pytest.mark.parametrize("name", RIGHT)
def test_any_other_still_hits(site, name):
    text, keys, wanted = RIGHT[name]
    assert (cached(site, name, text, keys).columns()["x"], site.runs()) == (wanted, 0)
