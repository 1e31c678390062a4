"""Trainers and daemons that start, fork, misbehave and die."""

import os
import random
import re
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import GOOD, SLOTS, epoch, is_running, numbered, python, run, until

import slotfeed

TRAINER = """
    import sys, slotfeed, harness
    daemon = slotfeed.connect(sys.argv[1])
    batches = iter(daemon.reader("ctr", 5, shuffle=True, rank=int(sys.argv[2]), world=4))
    first = next(batches)
    print("reading")
    input()
    print(*harness.numbers(first), *harness.epoch(batches))
"""


def test_four_trainers_read_one_pass_and_the_death_of_one_spares_the_rest(site):
    daemon = site.serve(numbered(2000))
    shares = [epoch(daemon.reader("ctr", 5, shuffle=True, rank=r, world=4)) for r in range(4)]
    until(lambda: not daemon.status()["readers"])
    idle = site.holdings()

    trainers = [python(TRAINER, site.socket, rank) for rank in range(4)]
    assert [trainer.stdout.readline() for trainer in trainers] == ["reading\n"] * 4
    trainers[3].kill()
    served = [list(map(int, trainer.communicate("\n")[0].split())) for trainer in trainers]
    assert served == [*shares[:3], []]
    assert sorted(n for share in shares for n in share) == list(range(2000))
    until(lambda: site.holdings() == idle and daemon.status()["memory"]["rings"] == 0)


def frozen_reader(site, daemon):
    """An iterator that must wait for a daemon that is stopped."""
    reader = daemon.reader("ctr", 1)
    site.process.send_signal(signal.SIGSTOP)
    os.waitpid(site.process.pid, os.WUNTRACED)
    reader.set_epoch(1)
    return reader


@pytest.mark.timed
def test_a_waiting_trainer_hears_of_the_daemons_death_within_a_second(site):
    daemon = site.serve(numbered(100))
    reader = frozen_reader(site, daemon)
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(list, reader), pool.submit(daemon.status)]
        time.sleep(0.1)
        site.kill()
        for each in waiting:
            assert isinstance(each.exception(timeout=1), slotfeed.DisconnectedError)
    assert site.socket.exists()
    assert len(epoch(site.start().reader("ctr"))) == 100  # The restart needs no clean-up.


@pytest.mark.timed
def test_closing_a_reader_ends_a_wait_in_another_thread(site):
    reader = frozen_reader(site, site.serve(numbered(100)))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(list, reader)
        time.sleep(0.1)
        reader.close()
        assert "closed" in str(waiting.exception(timeout=30))
    site.process.send_signal(signal.SIGCONT)


@pytest.mark.timed
def test_ctrl_c_ends_any_wait_and_loses_nothing(site):
    daemon = site.serve(numbered(100))
    batches = iter(frozen_reader(site, daemon))
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    for wait in (batches.__next__, daemon.status, lambda: slotfeed.connect("@nobody", wait=True)):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            wait()
    signal.signal(signal.SIGALRM, before)
    site.process.send_signal(signal.SIGCONT)
    assert epoch(batches) == list(range(100))
    assert daemon.load("ctr").records == 100


@pytest.mark.unsanitized  # TSan has a thread of its own that polls.
@pytest.mark.timed
def test_an_idle_daemon_with_full_rings_never_wakes(site):
    daemon = site.serve(numbered(100))
    readers = [daemon.reader("ctr", 1) for _ in range(3)]
    until(lambda: [r["batches"] for r in daemon.status()["readers"]] == [8] * len(readers))

    def threads():
        """Each thread's name, state and context switches."""
        fields = r"(?m)^(?:Name|State|\w*voluntary_ctxt_switches):\s*(\S+)"
        tasks = sorted(Path(f"/proc/{site.process.pid}/task").glob("*/status"))
        return [re.findall(fields, task.read_text()) for task in tasks]

    def asleep():
        """The last work may set a short timer, which fires once."""
        first = threads()
        time.sleep(0.5)
        return all(state == "S" for _, state, *_ in first) and threads() == first and first

    before = until(asleep)
    assert [name for name, *_ in before].count("slotfeed-worker") == 2
    time.sleep(3)
    assert threads() == before


def test_a_private_daemon_survives_ctrl_c_and_dies_with_its_parent(site):
    script = """
        import os, signal, sys, time, slotfeed
        daemon = slotfeed.start(sys.argv[1])
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        try:
            os.killpg(0, signal.SIGINT)
            time.sleep(60)
        except KeyboardInterrupt:
            pass
        if os.fork():  # The child outlives the parent, and must not keep the daemon alive.
            print(daemon.status()["pid"], daemon.reader("ctr").records)
        sys.stdin.read()
    """
    parent = python(script, site.configure(numbered(9)).config, start_new_session=True)
    pid, records = map(int, parent.stdout.readline().split())
    assert (records, is_running(pid)) == (9, True)
    parent.kill()
    until(lambda: not is_running(pid))
    parent.communicate()


def test_a_private_daemon_takes_a_dict_and_reports_a_bad_one(site, monkeypatch):
    monkeypatch.chdir(site.write("part", numbered(3)).parent)
    with slotfeed.start({"datasets": {"ctr": {"slots": SLOTS, "files": [Path("part")]}}}) as daemon:
        daemon.reload()
        assert epoch(slotfeed.connect(daemon.socket).reader("ctr")) == [0, 1, 2]
        pid = daemon.status()["pid"]
    assert not is_running(pid)
    with pytest.raises(slotfeed.InvalidError, match=r"^datasets\.ctr\.slots: is required"):
        slotfeed.start({"datasets": {"ctr": {}}})


def test_a_forked_child_returns_no_loans_and_cannot_read(site):
    script = """
        import os, sys, slotfeed, harness
        batches = iter(slotfeed.connect(sys.argv[1]).reader("ctr", 1))
        held = next(batches)
        if os.fork() == 0:
            del held
            try:
                next(batches)
            except slotfeed.DisconnectedError:
                sys.exit(7)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        print(status, len(harness.epoch(batches)), harness.numbers(held))
    """
    site.serve(numbered(100))
    assert python(script, site.socket).communicate()[0] == "7 99 [0]\n"


def test_a_client_that_scribbles_on_its_ring_harms_only_itself(site):
    script = """
        import ctypes, os, re, signal, sys, slotfeed
        reader = slotfeed.connect(sys.argv[1]).reader("ctr", 50, shuffle=True)
        list(reader)
        spans = re.findall(r"(\\w+)-(\\w+) .*slotfeed-ring", open("/proc/self/maps").read())
        spans = [(int(start, 16), int(stop, 16) - int(start, 16)) for start, stop in spans]
        for epoch in range(200):
            reader.set_epoch(epoch)
            iter(reader)
            for start, size in spans:
                ctypes.memmove(start, os.urandom(size), size)
        print(len(spans))
        os.kill(os.getpid(), signal.SIGKILL)
    """
    daemon = site.serve(numbered(1000))
    assert int(python(script, site.socket).communicate()[0]) > 1
    assert epoch(daemon.reader("ctr")) == list(range(1000))


def exchange(site, data):
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect(str(site.socket))
        raw.sendall(data)
        header = raw.recv(4, socket.MSG_WAITALL)
        return raw.recv(struct.unpack("<I", header)[0], socket.MSG_WAITALL)


def frame(message):
    return struct.pack("<I", len(message)) + message


def test_the_handshake_settles_on_a_version_and_broken_frames_are_refused(site):
    daemon = site.serve(GOOD)
    assert exchange(site, frame(b"\x0a\x02\x08\x63")) == b"\x08\x00\x18\x01"  # Hello 99: OK, 1.
    assert b"versions 1 to 1" in exchange(site, frame(b"\x0a\x02\x08\x00"))
    assert b"must be a Hello" in exchange(site, frame(b"\x50\x01"))
    assert b"over the limit" in exchange(site, b"\xff\xff\xff\xff")
    chance = random.Random(1)
    for _ in range(100):
        assert exchange(site, frame(chance.randbytes(chance.randrange(40))))[:2] == b"\x08\x0d"
    assert daemon.reader("ctr").records == 1


def test_the_socket_is_private_and_a_second_daemon_cannot_take_it(site):
    daemon = site.serve(GOOD)
    assert site.socket.stat().st_mode & 0o777 == 0o600
    assert "another daemon" in run("bin/slotfeedd", "--config", site.config, status=1).stderr
    assert site.connect().status()["pid"] == daemon.status()["pid"]


def test_a_socket_path_is_never_cut_short(site):
    site.configure(top={"socket": "s" * 120})
    assert "1 to 107 bytes" in run("bin/slotfeedd", "--config", site.config, status=1).stderr
