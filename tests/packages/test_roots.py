"""The wheel and the .deb in a bare Debian, of which each test gets a throwaway copy."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from commands import output
from harness import BUILD, ROOT, SLOTS, numbered, until

SUDO = [] if os.geteuid() == 0 else ["sudo"]
QUICK = f"PORTABLE={BUILD}/quick", "CFLAGS=-O0", "GPU_ARCHS=90"

TRAINER = """
import numpy as np, pyarrow as pa, pyarrow.parquet as pq, slotfeed
users = np.arange(20_000) % 50
pq.write_table(pa.table({"label": users % 2, "user": users}), "clicks.parquet")
weights = np.zeros(50)
with slotfeed.open("clicks.parquet") as data:
    for batch in data.loader(256, shuffle=True):
        user, label = batch["user"][:, 0], batch["label"][:, 0]
        np.add.at(weights, user, label - 1 / (1 + np.exp(-weights[user])))
    data.export("export")
served = slotfeed.Transform("export", ["user"])([{"user": 6}, {"user": 7}])
print(weights[served["user"].values[:, 0]] > 0)
"""


@pytest.fixture
def container(site):
    """The command that runs another there, with the site's folder as /mnt."""
    site.folder.chmod(0o755)
    command = [*SUDO, "systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--console=pipe"]
    command += ["--volatile=overlay", f"--directory={BUILD}/root", f"--bind-ro={site.folder}:/mnt"]
    probe = subprocess.run([*command, "true"], capture_output=True, stdin=subprocess.DEVNULL)
    if probe.returncode:
        pytest.xfail(f"this system runs no container: {probe.stderr}")
    return command


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    output("make", "wheel", f"DIST={(dist := tmp_path_factory.mktemp('dist'))}", *QUICK)
    (made,) = dist.iterdir()
    return made


def test_the_wheel_is_manylinux_and_has_a_notice_for_each_library(wheel):
    verdict = output(BUILD / "packaging/bin/auditwheel", "show", wheel)
    assert int(re.search(r'tag:\s+"manylinux_2_(\d+)_x86_64"', verdict)[1]) <= 28
    assert wheel.name.endswith("-abi3-manylinux_2_28_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        notices = archive.read("slotfeed/licenses/README").decode().replace("isa-l", "isal")
    libraries = re.findall(r"slotfeed\.libs/lib(\S+)-", "\n".join(names))
    assert "uv" in libraries
    assert [name for name in libraries if name not in notices] == ["hogweed"]  # Part of Nettle.
    assert {"slotfeed/licenses/libuv/LICENSE", "slotfeed/py.typed"} <= set(names)


def test_a_c_program_builds_on_the_wheel(site, wheel):
    shutil.unpack_archive(wheel, site.folder, "zip")
    package = site.folder / "slotfeed"
    ask = "import slotfeed; print(slotfeed.get_include())"
    flags = ["-I", output(sys.executable, "-c", ask, cwd=site.folder).strip()]
    flags += [package / "lib/libslotfeed.so.0", f"-Wl,-rpath,{package}/lib"]
    output("cc", ROOT / "docs/examples/sum_ids.c", *flags, "-o", "sum_ids", cwd=site.folder)
    site.serve(numbered(100))
    assert "4950" in output(site.folder / "sum_ids", site.socket, "ctr", "b")


def test_the_wheel_trains_for_a_user_who_has_only_python(site, container, wheel):
    site.write("train.py", TRAINER)
    output(sys.executable, "-m", "pip", "download", "--dest", site.folder, f"{wheel}[arrow]")
    script = """
        command -v cc && exit 1
        cd /tmp; python3 -m venv venv
        venv/bin/pip install --quiet --no-cache-dir --no-index --find-links /mnt 'slotfeed[arrow]'
        venv/bin/python /mnt/train.py
    """
    as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    found = output(*container, "--private-network", *as_nobody, "sh", "-ec", script)
    assert "[False  True]" in found.splitlines()


def test_a_source_install_names_what_is_missing_and_installs_nothing(site, container):
    output("make", "sdist", f"DIST={site.folder}")
    output(sys.executable, "-m", "pip", "download", "--dest", site.folder, "hatchling")
    script = """
        cd /tmp; python3 -m venv venv
        venv/bin/pip install --no-index --find-links /mnt slotfeed && exit 1
        ! command -v make
    """
    found = output(*container, "sh", "-ec", script)
    assert re.search(
        r"This installs them:\s+apt-get update && apt-get install .* libuv1-dev", found
    )


def children(parents, *pattern):
    command = ["pgrep", "--delimiter=,", f"--parent={parents}", *pattern]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def booted(container):
    """Runs a script under the container's systemd."""
    with subprocess.Popen(
        [*container, "--boot"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as machine:

        def init():
            parents = (
                f"{machine.pid},{children(machine.pid) or machine.pid}"  # There may be a sudo.
            )
            return children(parents, "--exact", "systemd")

        try:
            enter = [*SUDO, "nsenter", "--all", "--target", until(init)]
            ask = [*enter, "systemctl", "is-active", "--quiet", "multi-user.target"]
            until(lambda: subprocess.run(ask, capture_output=True).returncode == 0, 120)
            yield lambda script: output(*enter, "sh", "-ec", script, cwd="/")
        finally:
            machine.terminate()


def test_the_deb_is_installed_started_reloaded_and_purged(site, booted):
    output("make", "deb", f"DIST={site.folder}")
    site.write("part-0", numbered(100))
    config = json.loads((ROOT / "conf/packaging/slotfeed.json").read_text())
    config["datasets"]["ctr"] = {"files": "/mnt/part-0", "pipe_command": "cat", "slots": SLOTS}
    site.write("new.json", json.dumps(config))
    ask = "slotfeedctl --socket /run/slotfeed/slotfeed.sock"

    booted("apt-get update; apt-get install -y --no-install-recommends /mnt/slotfeed_*.deb")
    booted("systemctl enable --now slotfeed")
    started = booted("systemctl show slotfeed --property MainPID,User")
    assert "User=slotfeed" in started and "ctr" not in booted(f"{ask} status")

    booted("cp /mnt/new.json /etc/slotfeed/slotfeed.json; systemctl reload slotfeed")
    assert "100 records" in booted(f"{ask} status")
    booted("echo { >/etc/slotfeed/slotfeed.json; ! systemctl reload slotfeed")
    assert booted("systemctl show slotfeed --property MainPID,User") == started

    as_trainer = f"runuser -u trainer -- {ask} dump ctr --batch-size 100"
    assert "denied" in booted(f"useradd trainer; {as_trainer} && exit 1; true")
    assert json.loads(booted(f"usermod -aG slotfeed trainer; {as_trainer}"))["size"] == 100

    booted("apt-get purge -y slotfeed; ! systemctl is-active slotfeed.socket slotfeed")
    assert (
        booted("find /etc /usr /run/slotfeed -name '*slotfeed*' -mindepth 1 2>/dev/null || true")
        == ""
    )
