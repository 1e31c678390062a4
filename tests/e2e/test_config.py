"""The config file and the two programs' command lines."""

import json
import os
import pty
import subprocess

import pytest
from harness import GOOD, PROGRAMS, ROOT, SLOTS, numbered, run


def refusal(site):
    return run("bin/slotfeedd", "--config", site.config, "--check", status=1).stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"batchsize": 1}, "datasets.ctr.batchsize: unknown key"),
        ({"batch_size": 2**32 + 1}, "datasets.ctr.batch_size: must be a whole number from 1 to"),
        ({"batch_size": "32"}, "without quotes"),
        ({"dialect": "paddle"}, "datasets.ctr.dialect: 'paddle' is not one of"),
        ({"sample_rate": 0}, "datasets.ctr.sample_rate: must be a number above 0"),
        ({"uid_slot": "d"}, "datasets.ctr.uid_slot: 'd' is not a uint64 slot"),
        ({"merge_by_ins_id": {"size": 2}}, "datasets.ctr.merge_by_ins_id: needs ins_id"),
        ({"page_views": True}, "datasets.ctr.page_views: needs logkey"),
        ({"page_views": True, "mode": "stream"}, "datasets.ctr.page_views: needs the mode memory"),
        ({"format": "plugin"}, "datasets.ctr.plugin: is required"),
        ({"format": "xml"}, "datasets.ctr.format: 'xml' is not one of"),
        ({"slots": []}, "datasets.ctr.slots: is required"),
        ({"slots": [{"name": "a", "shpae": [1]}]}, "datasets.ctr.slots[0].shpae: unknown key"),
        (
            {"slots": [{"name": "a", "shape": [-1, -1]}]},
            "datasets.ctr.slots[0]: a shape is one record's, and has one -1 at most",
        ),
        ({"slots": [{"name": "a", "type": "int"}]}, "'int' is not one of: uint64, float"),
        ({"slots": [{"name": "C{1..3}"}, {"name": "C2"}]}, "two slots are named 'C2'"),
        ({"slots": [{"name": "C{3..1}"}]}, "is not a run: write"),
        ({"slots": [{"name": "C{1..999999999}"}]}, "at most 32768 slots"),
        ({"slots": [{"name": "a", "used": False}]}, "at least one slot that is used"),
        ({"like": "other"}, "datasets.ctr.like: there is no dataset 'other'"),
        ({"like": "ctr"}, "in a circle"),
        ({"files": ["missing"]}, "datasets.ctr.files: no file matches"),
        ({"top": {"memory_limit": "16G"}}, "memory_limit: '16G' is not a size"),
        ({"top": {"threads": 0}}, "threads: must be"),
    ],
)
def test_a_wrong_key_is_named_by_its_path(site, keys, message):
    assert message in refusal(site.configure(**keys))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"datasets": {"x": {"slots": [{}, {"name": "a", "name": "b"}]}}}',
            "x.slots[1].name: the",
        ),
        ('{"datasets": {},\n}', "line 2, column 1"),
        ('{"datasets": {}}'.encode("utf-16"), "save the config as UTF-8"),
        ("{}", "datasets: is required"),
        ("[]", "the config: must be an object"),
    ],
)
def test_a_malformed_config_is_explained(site, text, message):
    site.write("config.json", text)
    assert message in refusal(site)


def test_like_runs_and_a_config_saved_by_notepad(site):
    site.write("part-0", "1 5 1 6 6 1 2 3 4 5 6\n")
    slots = [{"name": "C{09..10}x"}, {"name": "m", "type": "float", "shape": [2, 3]}]
    datasets = {"ctr": {"like": "base", "files": ["part-0"]}, "base": {"slots": slots, "files": []}}
    text = json.dumps({"datasets": datasets, "memory_limit": "1.5 gib"}, indent=1)
    site.write("config.json", "\ufeff" + text.replace("\n", "\r\n"))
    columns = site.dump()[0]["columns"]
    assert list(columns) == ["C09x", "C10x", "m"]
    assert columns["m"]["shape"] == [1, 2, 3]


def test_the_example_configs_are_good():
    for config in (ROOT / "conf").glob("*.json"):
        run("bin/slotfeedd", "--config", config, "--check")
    sample = ROOT / "conf/slotfeed.json"
    assert "part-0" in run("bin/slotfeedctl", "--config", sample, "check", "ctr").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["frobnicate"],
        ["dump"],
        ["dump", "ctr", "--batch-size", "0"],
        ["dump", "ctr", "--seed", "-1"],
        ["dump", "ctr", "--tail", "cut"],
        ["dump", "ctr", "--rank", "2", "--world", "2"],
        ["dump", "ctr", "--wait"],
        ["status", "--socket", "both"],
        ["status", "--nonsense"],
    ],
)
def test_wrong_usage_exits_with_2(site, arguments):
    assert "usage:" in site.configure(GOOD).ctl(*arguments, status=2).stderr


def test_the_daemon_wants_a_config_and_ctl_a_daemon(site):
    assert "usage:" in run("bin/slotfeedd", status=2).stderr
    assert (
        "cannot connect"
        in run("bin/slotfeedctl", "--socket", site.socket, "status", status=1).stderr
    )
    assert "config.json: cannot open" in site.ctl("status", status=1).stderr


def test_check_accounts_for_every_line_and_leaves_the_serving_pass(site):
    site.write("data/0", numbered(4) + "\n" + "bad\n" * 25)
    (site.folder / "data" / os.fsdecode(b"1-\xff")).write_text(GOOD)
    daemon = site.serve(files=["data"], max_bad_lines=25, slots=SLOTS)
    serving = daemon.reader("ctr").pass_id
    report = json.loads(site.ctl("check", "ctr", "--json").stdout)
    counts = [
        [f[key] for key in ("lines", "records", "blank", "rejected")] for f in report["files"]
    ]
    assert counts == [[30, 4, 1, 25], [1, 1, 0, 0]]
    assert report["files"][1]["path"].endswith(r"1-\xff")
    a = report["slots"][1]
    assert (a["values"], a["empty"], a["max_length"], a["min"], a["max"]) == (8, 1, 3, "10", "32")
    assert daemon.reader("ctr").pass_id == serving

    done = site.ctl("check", "ctr", site.write("worse", GOOD + "bad\n" * 26), status=1)
    assert "worse:21: slot 'label'" in done.stdout
    assert "6 more bad lines" in done.stdout
    assert "max_bad_lines is 25" in done.stderr


def test_dump_takes_the_readers_options(site):
    daemon = site.serve(numbered(50))
    reader = daemon.reader("ctr", 4, shuffle=True, seed=2**64 - 1, rank=1, world=3, tail="pad")
    reader.load_state_dict(reader.state_dict() | {"epoch": 5, "position": 7})
    options = f"--batch-size 4 --shuffle --seed {2**64 - 1} --rank 1 --world 3 --tail pad --epoch 5"
    lines = site.dump(*options.split(), "--start", 7)
    dumped = [
        (line.get("real", 4), list(map(int, line["columns"]["b"]["values"]))) for line in lines
    ]
    assert dumped == [(batch.real, batch["b"].values.tolist()) for batch in reader]
    assert dumped[-1][0] == 3


def test_load_status_bench_and_release(site):
    daemon = site.serve()
    site.write("sub/part", numbered(7))
    assert "7 records" in site.ctl("load", "ctr", "part", cwd=site.folder / "sub").stdout
    with daemon.reader("ctr"):
        assert "ready, 7 records" in site.ctl("status").stdout
        assert json.loads(site.ctl("status", "--json").stdout)["readers"][0]["pid"] == os.getpid()
    rates = json.loads(site.ctl("bench", "ctr", site.folder / "sub", "--json").stdout)
    assert rates["serving"]["records_per_second"] == pytest.approx(
        7 * rates["serving"]["batches_per_second"]
    )
    site.ctl("release", "ctr", "--wait")
    assert "has no pass" in site.failure()
    assert "the config has: ctr" in site.ctl("load", "crt", status=1).stderr


def test_a_terminal_gets_a_progress_bar(site):
    site.configure(GOOD, pipe_command="until [ -e go ]; do sleep .01; done; cat")
    terminal, inner = pty.openpty()
    command = [PROGRAMS / "bin/slotfeedctl", "--config", site.config, "load", "ctr"]
    with subprocess.Popen(command, stderr=inner, stdout=subprocess.DEVNULL) as process:
        os.close(inner)
        shown = b""
        while b"0/1 files" not in shown:
            shown += os.read(terminal, 1000)
        site.write("go", "")
    os.close(terminal)
    assert process.returncode == 0


def test_the_c_example_reads_an_epoch(site):
    site.serve(numbered(1000))
    assert run("tests/sum_ids", site.socket, "ctr", "b").stdout == "1000 records, sum 499500\n"
