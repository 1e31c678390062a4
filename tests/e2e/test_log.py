"""The log, when its reader stalls."""

import fcntl
import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import GOOD, PROGRAMS, SLOTS, until

NAME = "n" * 2000  # Each load logs it.
LOADS = 200


@pytest.fixture(params=[True, False], ids=["blocking", "non-blocking"])
def stalled_log(site, request):
    """The read end of a pipe to which the daemon has logged more than the pipe and queue hold."""
    site.write("part", GOOD)
    site.configure(top={"datasets": {NAME: {"slots": SLOTS}}})
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    os.set_blocking(writing, request.param)
    command = [PROGRAMS / site.program, "--config", site.config]
    site.process = subprocess.Popen(command, stderr=writing)
    os.close(writing)
    site.write("log", "")
    daemon = site.connect()
    with ThreadPoolExecutor() as pool, open(reading) as pipe:
        loads = pool.submit(lambda: [daemon.load(NAME, site.folder / "part") for _ in range(LOADS)])
        assert len(loads.result(timeout=30)) == LOADS
        yield pipe


def test_lines_that_a_stalled_reader_missed_are_counted(site, stalled_log):
    lines = []
    reader = threading.Thread(target=lambda: lines.extend(stalled_log))
    reader.start()
    try:
        until(lambda: any("dropped" in line for line in lines))
    finally:
        site.stop()
        reader.join()
    _, *loads, warning, last = lines
    assert [int(re.search(r"pass (\d+) has", line)[1]) for line in loads] == [
        *range(1, len(loads) + 1)
    ]
    assert f"warning: dropped {LOADS - len(loads)} lines" in warning
    assert last == "slotfeedd: stopping\n"


def test_a_stalled_reader_does_not_hold_up_a_stop(site, stalled_log):
    site.process.send_signal(signal.SIGTERM)
    assert site.process.wait(timeout=30) == 0
