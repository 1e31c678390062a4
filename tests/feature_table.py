"""The manual's table of what goes with what, and a config for each of its rows and columns."""

import re

from harness import ROOT

ID, WORD = {"name": "a"}, {"name": "w", "vocabulary": {}}
TEXT = "a,w,list\n" + "".join(f"{n % 9},w{n % 3},{n + 1}\n" for n in range(40))
PLAIN = [{"name": "a", "shape": [1]}, {"name": "list", "split": "|"}]
# By the table's row: a dataset's keys, and a reader's options.
FEATURES = {
    "`where`": ({"where": [["a", ">", 2]]}, {}),
    "`explode`": ({"explode": ["list"]}, {}),
    "`cross`": ({"slots": [*PLAIN, {"name": "c", "cross": ["a", "w"]}]}, {}),
    "fitted transforms": ({"slots": [*PLAIN, WORD]}, {}),
    "splits by `where`, or by a `fraction` of `by`": (
        {"splits": {"s": {"fraction": 0.5, "by": "a"}}},
        {"split": "s"},
    ),
    "splits by `last`, or by a `fraction` alone": (
        {"splits": {"s": {"last": 1, "by": "a"}}},
        {"split": "s"},
    ),
    "`downsample`": ({"downsample": {"rate": 0.5}}, {}),
    "`join`": ({"join": [{"on": "a", "dataset": "side"}]}, {}),
    "`histories`": ({"histories": {"h": {"by": "a", "order": "list", "of": ["a"], "last": 2}}}, {}),
    "`groups`": ({"groups": {"by": "a", "once": ["list"]}}, {"grouped": True}),
    "`pad`": ({}, {"pad": {"list": 2}}),
    "`negatives`, `seen`": ({}, {"negatives": {"slot": "a", "count": 3, "shared": True}}),
    "`balance`": ({}, {"balance": {"slot": "list"}}),
}
SETTINGS = {
    "memory": {},
    "disk": {"mode": "disk", "cache": "cache"},
    "stream": {"mode": "stream"},
    "several hosts": {"share": {"host": 0, "hosts": 1}},
    "merging": {"prefix": [{"name": "ins_id", "from": "list"}], "merge_by_ins_id": {"size": 1}},
    "a dialect": {"dialect": "paddle-memory"},
}


def table():
    page = (ROOT / "docs/features.md").read_text()
    lines = re.search(r"## What goes with what\n.*?((?:^\|[^\n]*\n)+)", page, re.S | re.M)[1]
    (_, *columns), _, *rows = (
        [c.strip() for c in line.split("|")[1:-1]] for line in lines.splitlines()
    )
    return {row: dict(zip(columns, cells, strict=True)) for row, *cells in rows}


def datasets_for(site, feature, **more):
    site.write("events", TEXT)
    site.write("side", "a,tags\n1,5|6\n2,7\n")
    side = {"format": "csv", "files": "side", "slots": [ID, {"name": "tags", "split": "|"}]}
    keys = {"format": "csv", "files": "events", "slots": PLAIN, **FEATURES[feature][0], **more}
    return {"ctr": keys, "side": side}
