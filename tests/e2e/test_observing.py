"""status, top, metrics and logs."""

import contextlib
import json
import re
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import GATE, GOOD, SLOTS, epoch, numbered, run, until
from prometheus_client.parser import text_string_to_metric_families

import slotfeed

NASTY = 'a"b\\c\n\x1b[31m{}é\u202e'
ESCAPED = 'a"b\\c\\n\\x1b[31m{}é\\xe2\\x80\\xae'


def get(daemon, path="/metrics"):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{daemon.status()['metrics']}{path}", timeout=60) as reply:
        return reply.read().decode()


def test_status_counts_each_file_while_it_loads_and_names_a_slow_command(site):
    for number in range(30):
        site.write(f"data/{number:02}", GOOD * (number + 1))
    daemon = site.serve(files=["data"], pipe_command=f"[[ $SLOTFEED_FILE != */29 ]] || {GATE}; cat")
    until(
        lambda: (
            [daemon.status()["passes"][0][k] for k in ("files_read", "slowest")] == [29, "command"]
        )
    )
    text = site.ctl("status").stdout
    assert "pass 1: loading, 435 records, 29 of 30 files" in text
    assert "data/28: 29 lines, 29 records" in text and "and 14 more files" in text
    (described,) = json.loads(site.ctl("status", "ctr", "--json").stdout)["passes"]
    assert [file["records"] for file in described["files"]] == [*range(1, 30), 0]
    assert "no dataset 'crt'" in site.ctl("status", "crt", status=1).stderr


@pytest.mark.parametrize(
    ("stage", "keys", "options"),
    [
        ("command", {"mode": "stream", "pipe_command": f"while sleep .05; do echo {GOOD}done"}, {}),
        ("parse", {"mode": "stream", "files": ["part-0"] * 20_000}, {"records": (10**9, 10**10)}),
        ("pack", {}, {"batch_size": 500_000, "tail": "pad"}),
    ],
)
@pytest.mark.timed
def test_status_names_the_stage_that_a_trainer_waits_for(site, stage, keys, options):
    daemon = site.serve(numbered(50_000), {"threads": 1}, **keys)
    reader = daemon.reader("ctr", **{"batch_size": 1} | options)

    def train():
        with contextlib.suppress(slotfeed.DisconnectedError):
            while True:
                list(reader)

    def slowest():
        time.sleep(0.01)
        return daemon.status()["readers"][0]["slowest"]

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        until(lambda: all(slowest() == stage for _ in range(10)))  # The first moments may differ.
        answers = Counter(slowest() for _ in range(100))
        assert answers[stage] >= 90, answers
    finally:
        reader.close()
        trainer.join()


@pytest.mark.timed
def test_top_shows_rates_and_a_slow_trainer(site):
    daemon = site.serve(numbered(10_000))
    batches = iter(daemon.reader("ctr", 1))
    next(batches)
    until(lambda: daemon.status()["readers"][0]["slowest"] == "trainer")
    with ThreadPoolExecutor() as pool:
        top = pool.submit(site.ctl, "top", "--count", 2)
        while not top.done():
            next(batches)
            time.sleep(0.02)
    first, second = top.result().stdout.split("\n\n")
    assert "records/s" not in first
    assert re.search(r"reader 1: .* \d+ records/s; slowest: trainer", second)


def test_metrics_are_off_unless_configured(site):
    assert site.serve(GOOD).status()["metrics"] is None
    assert (
        "not an IP address"
        in site.configure(top={"metrics": "9464"}).ctl("reload", status=1).stderr
    )


def test_metrics_parse_and_tell_the_truth(site):
    dataset = {
        "slots": SLOTS,
        "files": [str(site.write("part", numbered(10) + "x\n"))],
        "max_bad_lines": 1,
    }
    daemon = site.serve(top={"metrics": "127.0.0.1:0", "datasets": {NASTY: dataset}})
    reader = daemon.reader(NASTY, 4)
    assert len(epoch(reader)) == 10
    until(lambda: daemon.status()["readers"][0]["batches"] == 3)
    samples = {
        (sample.name, sample.labels.get("kind")): sample
        for family in text_string_to_metric_families(get(daemon))
        for sample in family.samples
    }
    wanted = {
        "pass_records": 10,
        "pass_rejected_lines": 1,
        "reader_batches_total": 3,
        "loads_total": 1,
        "gpu_failed": 0,
    }
    assert {name: samples[f"slotfeed_{name}", None].value for name in wanted} == wanted
    assert samples["slotfeed_pass_records", None].labels["dataset"] == ESCAPED
    assert samples["slotfeed_memory_bytes", "rings"].value == daemon.status()["memory"]["rings"]
    with pytest.raises(urllib.error.HTTPError, match="404"):
        get(daemon, "/")

    other = site.write(
        "other.json",
        json.dumps({"socket": "other.sock", "metrics": daemon.status()["metrics"], "datasets": {}}),
    )
    assert "metrics: cannot listen" in run("bin/slotfeedd", "--config", other, status=1).stderr


def test_file_names_and_tokens_are_escaped_everywhere(site):
    site.write(f"data/{NASTY}\udcff", GOOD.encode() + b"\x1b[2J\xff\n")
    site.serve(files=["data"], max_bad_lines=1).reader("ctr")
    commands = (["status"], ["status", "ctr"], ["top", "--count", 1], ["check", "ctr"])
    for text in (site.log(), *(site.ctl(*command).stdout for command in commands)):
        assert f"{ESCAPED}\\xff" in text and "\x1b" not in text
