"""Passes of very many files: what a reader and a description cost the daemon and its clients."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import struct
import threading
from pathlib import Path

import pytest
from harness import GOOD, SANITIZED, epoch, numbered, run

import slotfeed

HELLO = b"\x0a\x02\x08\x01"
DESCRIBE_FIRST_PASS = b"\x28\x01"
RELEASE_FIRST_PASS = b"\x42\x02\x10\x01"


def many_files(site, folder, count):
    first = site.write(f"{folder}/00000", numbered(1))
    for number in range(1, count):
        os.link(first, first.with_name(f"{number:05}"))
    return first.parent


def bytes_of_replies(site, task):
    """Runs `task(address)` through a relay, which passes descriptors on, for one connection."""
    received = 0

    def relay(listener):
        nonlocal received
        with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as daemon:
            daemon.connect(str(site.socket))
            while True:
                source = select.select([client, daemon], [], [])[0][0]
                data, fds, *_ = socket.recv_fds(source, 65536, 1)
                if not data:
                    return
                received += len(data) if source is daemon else 0
                socket.send_fds(client if source is daemon else daemon, [data], fds)
                for fd in fds:
                    os.close(fd)

    address = site.folder / "relay.sock"
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        thread = threading.Thread(target=relay, args=[listener], daemon=True)
        thread.start()
        task(address)
        thread.join()
    return received


def read_in_python(address):
    with slotfeed.connect(address) as daemon:
        assert set(epoch(daemon.reader("ctr", 512))) == {0}
        assert daemon.find("ctr").records != 0


def run_ctl(*arguments):
    return lambda address: run("bin/slotfeedctl", "--socket", address, *arguments)


@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_a_reader_is_told_no_more_of_many_files_than_of_one(site, mode):
    daemon = site.serve(mode=mode, files=[])
    replies = []
    for count in 1, 1000:
        folder = many_files(site, f"data-{count}", count)
        assert len(epoch(daemon.reader(daemon.load("ctr", folder), 512))) == count
        tasks = [read_in_python, run_ctl("dump", "ctr"), run_ctl("convert", "ctr")]
        tasks += [run_ctl("bench", "ctr", folder), run_ctl("load", "ctr", folder)]
        replies.append([bytes_of_replies(site, task) for task in tasks])
    # Only numbers grow, and a load may be asked after more often.
    assert all(many < one + 10_000 for one, many in zip(*replies, strict=True)), replies


@pytest.mark.parametrize("count", [1, 127, 128, 129, 256, 1000])
def test_a_description_has_every_file_in_order(site, count):
    folder = many_files(site, "data", count - 1) if count > 1 else site.folder / "data"
    last = site.write('data/z "é]}', GOOD + "bad\n" * 3)
    daemon = site.serve(files=["data"], max_bad_lines=3)
    loaded = daemon.find("ctr").wait()
    facts = loaded.describe()
    files = facts.pop("files")
    assert [each["path"] for each in files] == sorted(map(str, folder.iterdir()))
    assert sum(each["records"] for each in files) == facts["records"] == count
    assert files[-1]["path"] == str(last)
    assert [bad["line"] for bad in files[-1]["bad_lines"]] == [2, 3, 4]
    assert loaded.describe(files=False) == facts
    in_status = daemon.status()["passes"][0]["files"]
    assert in_status == [each | {"bad_lines": each["bad_lines"][:1]} for each in files[:16]]


def send(connection, message):
    connection.sendall(struct.pack("<I", len(message)) + message)


def receive(connection):
    (size,) = struct.unpack("<I", connection.recv(4, socket.MSG_WAITALL))
    return connection.recv(size, socket.MSG_WAITALL)


@contextlib.contextmanager
def greeted(site):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(site.socket))
        send(connection, HELLO)
        receive(connection)
        yield connection


def test_others_are_served_while_a_description_is_written(site):
    many_files(site, "data", 1000)
    site.serve(files=["data"]).find("ctr").wait()
    with greeted(site) as asker, greeted(site) as other:
        site.process.send_signal(signal.SIGSTOP)
        os.waitpid(site.process.pid, os.WUNTRACED)
        send(asker, DESCRIBE_FIRST_PASS)
        send(other, RELEASE_FIRST_PASS)
        site.process.send_signal(signal.SIGCONT)
        assert receive(other).startswith(b"\x08\x00")
        assert b"pass 1 was released" in receive(asker)[:100]
        send(asker, HELLO)
        assert receive(asker) == b"\x08\x00\x18\x01"


def peak_bytes(site):
    status = Path(f"/proc/{site.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def test_descriptions_that_no_one_reads_take_less_memory_than_the_text_of_one(site):
    many_files(site, "/".join(["long-name" * 25] * 4), 5000)
    daemon = site.serve(files=["long-name*"])
    daemon.find("ctr").wait()
    before = peak_bytes(site)
    with contextlib.ExitStack() as stack:
        askers = [stack.enter_context(greeted(site)) for _ in range(4)]
        for asker in askers:
            send(asker, DESCRIBE_FIRST_PASS)
        for asker in askers:
            asker.recv(1, socket.MSG_PEEK)
        growth = peak_bytes(site) - before
        reply = receive(askers[0])  # The others hang up halfway.
    assert len(json.loads(reply[reply.index(b'{"id"') :])["files"]) == 5000
    assert SANITIZED or growth < len(reply)  # A sanitizer keeps what is freed.
