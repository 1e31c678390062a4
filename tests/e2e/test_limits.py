"""Past a limit comes a refusal that names it."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import GATE, GOOD, epoch, numbered, until

import slotfeed


def test_connections_and_readers_are_capped(site):
    daemon = site.serve(GOOD, {"max_connections": 2, "max_readers": 2})
    readers = [daemon.reader("ctr"), site.connect().reader("ctr")]
    with pytest.raises(slotfeed.LimitError, match="max_connections is 2"):
        site.connect()
    with pytest.raises(slotfeed.LimitError, match="max_readers is 2"):
        daemon.reader("ctr")
    readers.pop().close()
    until(lambda: len(daemon.status()["readers"]) == 1)
    assert daemon.reader("ctr").records == 1


def test_a_load_that_cannot_fit_names_who_holds_the_memory(site):
    daemon = site.serve(GOOD * 400_000, {"memory_limit": "20MiB"})
    with daemon.reader("ctr"), pytest.raises(slotfeed.LimitError) as refusal:
        daemon.load("ctr", site.write("more", GOOD * 600_000))
    assert re.search(
        rf"memory_limit \(20.* pass 1 of 'ctr' holds 9.* MiB and is read by pid {os.getpid()}",
        str(refusal.value),
    )


def test_a_count_of_four_billion_allocates_nothing(site):
    daemon = site.serve()

    def peak():
        return (
            int(
                re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{site.process.pid}/status").read_text())[
                    1
                ]
            )
            << 10
        )

    daemon.load("ctr", site.write("good", GOOD))
    before = peak()
    with pytest.raises(slotfeed.DataError, match="the count is '4000000000', but the line ends"):
        daemon.load("ctr", site.write("bad", "1 0 4000000000 1 2\n"))
    assert peak() - before < 64 << 20


@pytest.mark.timed
def test_a_hung_reader_is_evicted_and_its_pass_freed_but_a_slow_one_is_not(site):
    daemon = site.serve(numbered(10_000), {"idle_timeout": 2})
    hung = iter(daemon.reader("ctr", 1))
    held = next(hung)
    slow = iter(daemon.reader(daemon.load("ctr"), 1, entries=64))
    taken = 0
    while len(daemon.status()["passes"]) == 2:
        next(slow)
        taken += 1
        time.sleep(0.1)
    with pytest.raises(slotfeed.LimitError, match=r"evicted.*idle_timeout \(2 s\)"):
        list(hung)
    assert held["b"].values.tolist() == [0]
    assert epoch(slow) == list(range(taken, 10_000))


@pytest.mark.timed
def test_a_trainer_that_waits_for_a_stream_is_not_idle_but_one_that_asks_for_nothing_is(site):
    keys = {"mode": "stream", "pipe_command": f"{GATE}; cat"}
    daemon = site.serve(numbered(3), {"idle_timeout": 1}, **keys)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(epoch, daemon.reader("ctr"))
        with daemon.reader("ctr"):
            until(lambda: daemon.status()["failed_readers"])
        time.sleep(0.6)
        site.write("go", "")
        assert waiting.result() == [0, 1, 2]
