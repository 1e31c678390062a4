"""A config costs time in proportion to its size, and a bounded amount of memory."""

import json
import re
import resource
from pathlib import Path

import pytest
from harness import GOOD, SANITIZED, SLOTS, epoch, numbered, run

import slotfeed

MIB = 1 << 20


def check(site, status):
    """Has the config checked, in less CPU time than anything quadratic or unbounded would take."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (100, 100) if SANITIZED else (10, 10))
        if not SANITIZED:  # A sanitizer reserves terabytes.
            resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))

    arguments = "--config", site.config, "--check"
    return run("bin/slotfeedd", *arguments, status=status, preexec_fn=limit).stderr


def alike(count, **keys):
    datasets = {"ctr": keys} | {f"d{n}": {"like": "ctr"} for n in range(count)}
    return json.dumps({"memory_limit": "1GiB", "datasets": datasets})


def in_a_list(item, megabytes):
    return '{"datasets": [' + item * (megabytes * 10**6 // len(item)) + "0]}"


WIDE = [{"name": f"s{n}", "from": "c{1..30000}"} for n in range(2000)]
TOO_LARGE = {
    "lists": lambda: in_a_list("[],", 60),
    "numbers": lambda: in_a_list("0,", 60),
    "slots": lambda: alike(2000, slots=[{"name": "s{1..32768}"}]),
    "files": lambda: alike(2000, slots=SLOTS, files=["x"] * 100_000),
    "command": lambda: alike(2000, slots=SLOTS, download_command="x" * 10**6),
    "columns": lambda: alike(0, format="csv", slots=WIDE),
}


@pytest.mark.parametrize("backwards", [False, True])
def test_a_long_chain_of_like_is_read_reloaded_and_shown(site, backwards):
    site.write("part-0", numbered(5))
    links = [(f"d{n + 1}", {"like": f"d{n}"}) for n in range(20_000)]
    datasets = dict(links[::-1] if backwards else links)
    datasets["d0"] = {"slots": SLOTS, "batch_size": 2}
    datasets["d10000"]["batch_size"] = 3
    datasets["ctr"] = {"like": "d20000", "files": "part-0"}
    check(site.configure(top={"datasets": datasets}), status=0)

    daemon = site.start()
    resource.prlimit(site.process.pid, resource.RLIMIT_CPU, (100, 100) if SANITIZED else (10, 10))
    daemon.reload()
    shown = daemon.status()["datasets"]
    assert [shown[name]["batch_size"] for name in ("d9999", "d10000", "ctr")] == [2, 3, 3]
    assert epoch(daemon.reader("ctr")) == list(range(5))


def test_the_limit_on_a_configs_size_is_exact(site):
    text = site.configure(GOOD).config.read_text()
    site.config.write_text(text.ljust(64 * MIB))
    check(site, status=0)
    site.config.write_text(text.ljust(64 * MIB + 1))
    assert "is larger than 64 MiB" in check(site, status=1)
    piped = run("bin/slotfeedd", "--config", "/dev/stdin", input=text.ljust(65 * MIB), status=1)
    assert "is larger than 64 MiB" in piped.stderr


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_a_config_that_takes_too_much_memory_is_refused(site, kind):
    site.write("config.json", TOO_LARGE[kind]())
    assert "takes more than 256 MiB of memory" in check(site, status=1)


def kilobytes(site, name):
    status = Path(f"/proc/{site.process.pid}/status").read_text()
    return int(re.search(rf"{name}:\s*(\d+)", status)[1])


def test_a_reload_of_such_a_config_stays_within_memory_limit(site):
    daemon = site.serve(GOOD * 1_500_000, {"memory_limit": "64MiB"})
    daemon.find("ctr").wait()
    held = daemon.status()["memory"]["passes"]
    if not SANITIZED:  # Keeps the machine safe, should the limit fail.
        resource.prlimit(site.process.pid, resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))
    one_token = {"digits": lambda: "[" + "1" * 60 * MIB + "]"}
    for make in (TOO_LARGE | one_token).values():
        site.write("config.json", make())
        with pytest.raises(slotfeed.LimitError, match="that memory_limit has room for"):
            daemon.reload()
        assert daemon.status()["memory"]["passes"] == held
    peak = (kilobytes(site, "VmHWM") - kilobytes(site, "RssFile")) * 1024
    assert SANITIZED or peak < (64 * 1.1 + 32) * MIB


def test_a_large_config_counts_against_its_own_memory_limit(site):
    slots = [{"name": "s{1..32768}"}]
    datasets = {name: {"slots": slots} for name in "abc"}
    site.configure(top={"datasets": datasets, "memory_limit": "16MiB"})
    assert "than its memory_limit: raise that" in check(site, status=1)
    daemon = site.serve(top={"datasets": datasets, "memory_limit": "64MiB"})
    assert daemon.status()["memory"]["passes"] > 16 * MIB
    site.configure(top={"memory_limit": "64MiB"})
    daemon.reload()
    assert daemon.status()["memory"]["passes"] == 0
