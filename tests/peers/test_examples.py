"""The examples that train from raw Criteo TSV."""

import subprocess
import sys

import pytest
from harness import BUILD, ROOT

EXAMPLES = ROOT / "docs/examples"


@pytest.fixture
def tsv(site):
    return site.write(
        "train.txt", subprocess.check_output([BUILD / "tests/generate", "raw", "60000", "1"])
    )


def losses(site, *command):
    environment = site.environment | {"GLOO_SOCKET_IFNAME": "lo"}
    printed = subprocess.check_output(
        [sys.executable, *map(str, command)],
        cwd=site.folder,
        env=environment,
        text=True,
        timeout=280,
    )
    return [line for line in printed.splitlines() if line.startswith("epoch")]


def test_two_ranks_stop_in_mid_epoch_and_go_on_with_the_same_losses(site, tsv):
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [*torchrun, EXAMPLES / "criteo_torch.py", tsv, "--batch-size=16", "--epochs=2"]
    unbroken = losses(site, *command)
    before = losses(site, *command, "--stop-after=3")
    assert (len(before), len(unbroken)) == (3, 16)
    assert before + losses(site, *command) == unbroken


def test_torchrec_learns(site, tsv):
    lines = losses(site, EXAMPLES / "criteo_torchrec.py", tsv, "--batch-size=64", "--epochs=8")
    first, *_, last = (float(line.split()[-1]) for line in lines)
    assert last < first / 2
