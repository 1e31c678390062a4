"""slotfeed-exchange under a launcher that its MPI does not work with."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, numbered, python

ALONE = {"OMPI_MCA_ess_singleton_isolated": "1"}


@pytest.mark.parametrize("variable", ["PMI_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_a_singleton_among_several_refuses_to_shuffle(hosts, variable):
    site = hosts.sites[0]
    daemon = site.serve(numbered(10))
    command = [BUILD / "bin/slotfeed-exchange", "--socket", site.socket, "ctr"]

    def exchange(size):
        environment = os.environ | ALONE | {variable: size}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)

    refused = exchange("4")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert f"{variable} is 4, but MPI has joined 1" in refused.stderr
    assert "cluster" not in daemon.find("ctr").describe()
    assert int(exchange("1").stdout) == daemon.find("ctr").id


def test_an_mpirun_inside_an_srun_has_its_own_size(hosts):
    daemons = hosts.serve(*[numbered(10)] * 3)
    commands = [[BUILD / "bin/slotfeed-exchange", "--socket", s.socket, "ctr"] for s in hosts.sites]
    shuffled = int(hosts.mpirun(commands, SLURM_STEP_NUM_TASKS=2).stdout)
    assert [daemon.find("ctr").id for daemon in daemons] == [shuffled] * 3


def test_a_paddle_workers_companion_gets_the_launchers_socket_and_says_why_it_is_alone(hosts):
    script = """
        import sys, types, slotfeed.paddle
        fleet = types.SimpleNamespace(worker_num=lambda: 4)
        for _ in range(2):
            try:
                print(slotfeed.paddle.InMemoryDataset().get_memory_data_size(fleet))
            except slotfeed.InvalidError as error:
                print(error)
        sys.stdin.read()
    """
    with socket.socket(socket.AF_UNIX) as launcher:
        fd = launcher.fileno()
        environment = os.environ | ALONE | {"PMI_SIZE": "4", "PMI_FD": str(fd)}
        worker = python(script, env=environment, pass_fds=[fd])
        try:
            answers = [worker.stdout.readline() for _ in range(2)]
            (companion,) = (
                Path(f"/proc/{worker.pid}/task/{worker.pid}/children").read_text().split()
            )
            assert os.path.samestat(os.stat(f"/proc/{companion}/fd/{fd}"), os.fstat(fd))
        finally:
            worker.communicate()
    assert all("PMI_SIZE is 4, but MPI has joined 1" in answer for answer in answers)
