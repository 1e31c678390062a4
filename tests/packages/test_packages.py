"""Each way of installing, and then the main job from outside the checkout."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from commands import CLEAN, output
from harness import BUILD, ROOT, numbered

TRAINER = """
import sys, slotfeed
for daemon in slotfeed.connect("slotfeed.sock", wait=60), slotfeed.start("config.json"):
    print(sum(int(b["b"].values.sum()) for b in daemon.reader("ctr", shuffle=True)))
daemon.export("ctr", "export")
print(slotfeed.Transform("export", ["b"])({"b": 4950})["b"].values[0])
assert len(slotfeed.open("part-0")) == 100
print(slotfeed.__file__)
"""


def run_main_job(site, programs, python, **variables):
    site.configure(numbered(100))
    with subprocess.Popen([programs / "slotfeedd", "--config", site.config], env=CLEAN) as daemon:
        try:
            *sums, package = output(python, "-c", TRAINER, cwd=site.folder, **variables).split()
            status = output(programs / "slotfeedctl", "--socket", site.socket, "status")
        finally:
            daemon.terminate()
    assert (sums, daemon.returncode) == (["4950"] * 3, 0)
    assert package.startswith(str(site.folder)) and "100 records" in status
    assert "100" in output(programs / "slotfeedctl", "--config", site.config, "check", "ctr")


@pytest.fixture
def prefix(site):
    output("make", "install", f"PREFIX={site.folder}/opt", f"PYTHONDIR={site.folder}/opt/python")
    return site.folder / "opt"


def test_make_install(site, prefix):
    run_main_job(site, prefix / "bin", sys.executable, PYTHONPATH=prefix / "python")
    flags = output(
        "pkg-config", "--cflags", "--libs", "slotfeed", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    output("cc", ROOT / "docs/examples/sum_ids.c", *flags.split(), "-o", "sum_ids", cwd=site.folder)
    assert "[libslotfeed.so.0]" in output("readelf", "-d", site.folder / "sum_ids")
    site.start()
    assert "4950" in output(
        site.folder / "sum_ids", site.socket, "ctr", "b", LD_LIBRARY_PATH=prefix / "lib"
    )


def test_the_example_of_serving_builds_on_what_is_installed(site, prefix):
    wanted = "--cflags", "--libs", "slotfeed-transform"
    flags = output("pkg-config", *wanted, PKG_CONFIG_PATH=prefix / "lib/pkgconfig").split()
    output("cc", ROOT / "docs/examples/serve.c", *flags, "-o", "serve", cwd=site.folder)
    command = f"echo ann,,,,, | ./serve {ROOT}/tests/fixtures/export-1.features user"
    assert output("sh", "-c", command, cwd=site.folder, LD_LIBRARY_PATH=prefix / "lib") == "2 \n"


def test_the_units_verify_and_name_the_installed_files(prefix):
    units = sorted((prefix / "lib/systemd/system").iterdir())
    assert output("systemd-analyze", "verify", *units, MANPATH=prefix / "share/man") == ""
    assert f"={prefix}/bin/slotfeedd --config {prefix}/etc/slotfeed/" in units[0].read_text()
    assert (prefix / "etc/slotfeed/slotfeed.json").exists()


@pytest.mark.parametrize(
    "page", ["man1/slotfeedctl.1", "man1/slotfeed-exchange.1", "man8/slotfeedd.8"]
)
def test_a_man_page_has_every_flag_and_command(prefix, page):
    usage = output(prefix / "bin" / page[5:-2], "--help")
    text = output(
        "man",
        "--warnings",
        "--no-hyphenation",
        "-l",
        prefix / "share/man" / page,
        MANWIDTH="200",
        LC_ALL="C",
    )
    words = re.findall(r"--[a-z-]+|(?<=^  )[a-z]+", usage, re.MULTILINE)
    assert len(words) > 3 and [word for word in words if word not in text] == []
    assert "warning" not in text and "SYNOPSIS" in text


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("slotfeedctl --socket s rel", "release reload"),
        ("slotfeedctl dump ctr --sh", "--shuffle --shuffle-slot"),
        ("slotfeedctl dump ctr --tail d", "drop"),
        ("slotfeedctl load ctr rel", ""),
        ("slotfeedd --ch", "--check"),
    ],
)
def test_bash_completion(prefix, typed, offered):
    script = """
        source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _slotfeed "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"
    """
    file = prefix / "share/bash-completion/completions" / typed.split()[0]
    assert (
        output("bash", "-c", script, file, *typed.split(), PATH=f"{prefix}/bin:{CLEAN['PATH']}")
        == offered + "\n"
    )


def test_pip_installs_the_sdist_from_a_git_url(site):
    """So the sdist is whole, and what is tested has the working tree's changes."""
    output("make", "sdist", f"DIST={site.folder}")
    shutil.unpack_archive(*site.folder.glob("*.tar.gz"), site.folder / "source")
    (source,) = (site.folder / "source").iterdir()
    for step in ("init", "add .", "-c user.name=test -c user.email=test commit -m test"):
        output("git", *step.split(), cwd=source)
    output(sys.executable, "-m", "venv", venv := site.folder / "venv")
    quick = {"CFLAGS": "-O0", "GPU_ARCHS": "90"}
    output(venv / "bin/pip", "install", f"git+file://{source}", cwd=site.folder, **quick)
    run_main_job(site, venv / "bin", venv / "bin/python")


def test_the_site_builds_and_its_search_has_both_references():
    output("make", "docs")
    pages = json.loads((BUILD / "site/search/search_index.json").read_text())["docs"]
    titles = " ".join(page["title"] for page in pages)
    headers = "".join(header.read_text() for header in ROOT.glob("lib/include/*.h"))
    functions = re.findall(r"SF_API [^(;]*\b(sf_\w+)\(", headers)
    assert len(functions) > 30
    assert [name for name in [*functions, "Loader", "load_state_dict"] if name not in titles] == []
