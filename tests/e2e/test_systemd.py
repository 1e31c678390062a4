"""The daemon's side of systemd's protocols, with the test playing systemd."""

import os
import signal
import socket
import subprocess

import pytest
from harness import GOOD, PROGRAMS, until


@pytest.fixture
def manager(site):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(site.folder / "notify"))
        notices.settimeout(60)
        site.environment["NOTIFY_SOCKET"] = notices.getsockname()
        yield lambda: dict(line.split("=", 1) for line in notices.recv(4096).decode().split("\n"))


def test_it_reports_readiness_each_reload_and_its_stop(site, manager):
    site.serve(GOOD)
    assert manager()["READY"] == "1"
    site.configure(nonsense=1).process.send_signal(signal.SIGHUP)
    assert manager().keys() == {"RELOADING", "MONOTONIC_USEC"}
    refused = manager()
    assert refused["READY"] == "1" and "unknown key" in refused["STATUS"]
    site.stop()
    assert manager() == {"STOPPING": "1"}


def test_it_pings_the_watchdog(site, manager):
    site.environment["WATCHDOG_USEC"] = "30000"
    site.serve(GOOD)
    assert [manager() for _ in range(5)][1:] == [{"WATCHDOG": "1"}] * 4


def test_it_takes_an_activated_socket_and_leaves_its_path(site):
    site.configure(GOOD, {"socket": "unused.sock"}, pipe_command='[ -z "$LISTEN_FDS" ] && cat')
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(site.socket))
        listener.listen()
        activate = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
        command = ["sh", "-c", activate, "sh", PROGRAMS / "bin/slotfeedd", "--config", site.config]
        for _ in range(2):
            process = subprocess.Popen(command, stdin=listener)
            try:
                daemon = site.connect()
                assert (daemon.reader("ctr").records, daemon.status()["socket"]) == (
                    1,
                    str(site.socket),
                )
            finally:
                process.terminate()
            assert process.wait() == 0


def test_lines_for_the_journal_carry_a_priority(site):
    log = os.stat(site.write("log", ""))
    site.environment["JOURNAL_STREAM"] = f"{log.st_dev}:{log.st_ino}"
    site.serve("oops\n")
    until(lambda: site.log().count("\n") == 2)
    assert [line[:12] for line in site.log().splitlines()] == ["<6>listening", "<3>dataset '"]
