"""Runs slotfeedctl init, and then the config that it prints."""

import json
import sys
from typing import NamedTuple

from harness import run


class Outcome(NamedTuple):
    dataset: dict
    report: str
    columns: dict


def run_init(site, *arguments, status=0):
    site.environment["SLOTFEED_PYTHON"] = sys.executable
    return run(
        "bin/slotfeedctl", "init", *arguments, status=status, cwd=site.folder, env=site.environment
    )


def load(site, dataset):
    site.config.write_text(json.dumps({"threads": 2, "datasets": {"ctr": dataset}}))
    return site.columns()


def init_files(site, *arguments):
    done = run_init(site, *arguments)
    dataset = json.loads(done.stdout)["datasets"]["data"]
    return Outcome(dataset, done.stderr, load(site, dataset))


def init(site, content):
    return init_files(site, site.write("a", content))


def refusal(site, *arguments):
    done = run_init(site, *arguments, status=1)
    assert done.stdout == ""
    return done.stderr
