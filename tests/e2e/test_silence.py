"""A daemon that is frozen, and one that is only slow."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from harness import GATE, PROGRAMS, SLOTS, epoch, is_running, numbered, until

import slotfeed

SILENCE = "slotfeedd has not answered for 5 s"
RECORDS = list(range(50))


def serve_gated(site):
    """Neither the load of "ctr" nor the stream "live" gives a record before the file "go"."""
    site.write("part", numbered(50))
    keys = {"slots": SLOTS, "files": ["part"], "pipe_command": f"{GATE}; cat"}
    return site.serve(top={"datasets": {"ctr": keys, "live": keys | {"mode": "stream"}}})


def start_ctl(site, *arguments):
    command = [PROGRAMS / "bin/slotfeedctl", "--socket", site.socket, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def start_trainers(site, pool):
    """One waits for a load, and one for a batch."""
    loading, streaming = site.connect(), site.connect().reader("live")
    return [pool.submit(lambda: epoch(loading.reader("ctr"))), pool.submit(epoch, streaming)]


def test_all_who_wait_for_a_frozen_daemon_say_so_and_go_on_when_it_does(site, caplog):
    daemon = serve_gated(site)
    dump = start_ctl(site, "dump", "live", "--batch-size", "50")
    until(lambda: daemon.status()["readers"])
    with ThreadPoolExecutor(4) as pool:
        trainers = start_trainers(site, pool)
        site.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(site.process.pid, os.WUNTRACED)
            others = [pool.submit(daemon.status), pool.submit(site.connect)]
            status = start_ctl(site, "status")
            until(lambda: caplog.text.count(SILENCE) == 4)
            complaints = status.communicate(timeout=60)[1]
        finally:
            site.process.send_signal(signal.SIGCONT)
            site.write("go", "")
        assert [each.result() for each in trainers] == [RECORDS, RECORDS]
        assert [each.exception() for each in others] == [None, None]
    assert status.returncode == 1 and "has not answered for 10 s" in complaints
    printed, complaints = dump.communicate()
    assert dump.returncode == 0 and '"size": 50' in printed and SILENCE in complaints


def test_a_slow_load_and_a_slow_stream_are_not_silence(site, caplog):
    serve_gated(site)
    commands = [start_ctl(site, "dump", "live"), start_ctl(site, "load", "ctr")]
    with ThreadPoolExecutor(2) as pool:
        trainers = start_trainers(site, pool)
        time.sleep(8)
        site.write("go", "")
        assert [each.result() for each in trainers] == [RECORDS, RECORDS]
    assert [(each.communicate()[1], each.returncode) for each in commands] == [("", 0)] * 2
    assert caplog.text == ""


def test_a_private_daemon_that_is_stopped_still_ends_at_close(site):
    daemon = slotfeed.start(site.configure(numbered(5)).config)
    pid = daemon.status()["pid"]
    os.kill(pid, signal.SIGSTOP)
    os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOWAIT)
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(daemon.close).result(timeout=30)
        finally:
            if is_running(pid):
                os.kill(pid, signal.SIGKILL)
    assert not is_running(pid)
