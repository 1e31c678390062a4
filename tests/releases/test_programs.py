"""Programs and files of each release give today what they gave with the release's own daemon."""

import json
import re
import tempfile
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import Site
from release import COMMITS, HERE, TODAY, furnish, output, released

COMMANDS = [
    "dump ctr --batch-size 9 --shuffle --seed 3 --epoch 2 --rank 1 --world 2 --tail pad --index",
    "dump ctr data/a --start 290 --keys unique --shuffle-slot a --device cpu --packer auto",
    "dump views --phase join",
    "dump plugin",
    "convert named",
    "convert ctr --format multislot-binary",
    "walks graph --seed 4 --format paddle",
    "keys ctr --devices 3 --device 1 --counts",
    "cancel ctr",
]


def trainer(version, site, *functions, **options):
    arguments = HERE / "trainer.py", site.socket, *functions
    return json.loads(version.python(*arguments, cwd=site.folder, **options))


def ctl(version, site, line):
    program = version.program("slotfeedctl")
    return output(program, "--socket", site.socket, *line.split(), cwd=site.folder)


def reports(version, site):
    """The JSON that slotfeedctl prints. Its figures vary, and its keys may not."""
    return {
        line: json.loads(ctl(version, site, f"{line} ctr --json")) for line in ("check", "bench")
    }


def metrics(daemon):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with daemon.reader("ctr"), opener.open(f"http://{daemon.status()['metrics']}/metrics") as reply:
        return set(re.findall(r"(?m)^# TYPE (.*)", reply.read().decode()))


@pytest.fixture(scope="module", params=COMMITS, ids=lambda commit: commit[:7])
def then(request):
    """What a release's own daemon gave. Its cache entries and saved tables stay in `site`."""
    release = released(request.param)
    with tempfile.TemporaryDirectory(prefix="sf-") as folder:
        site = furnish(Site(Path(folder).resolve()), release)
        client = release.compile_client(HERE / "client.c", site.folder / "client")
        with release.serving(site) as daemon:
            functions = "save", "status", "interface", "read", "chunks", "errors", "train"
            found = SimpleNamespace(
                release=release,
                site=site,
                client=client,
                python=trainer(release, site, *functions),
                c=release.run_client(client, site.socket),
                printed={line: ctl(release, site, line) for line in COMMANDS},
                reports=reports(release, site),
                metrics=metrics(daemon),
                runs=site.runs(),
            )
        yield found


@pytest.fixture
def daemon(then):
    """Today's, in the release's folder."""
    with TODAY.serving(then.site) as connection:
        yield connection


@pytest.fixture(params=["its own", "today's"])
def libraries(request, then):
    return then.release if request.param == "its own" else TODAY


def missing(old, new, path=""):
    """The paths in `old` that `new` lacks, or has with another type. Null stands for any type."""
    if old is None or new is None:
        return [path] * isinstance(old, dict | list)
    if type(old) is not type(new):
        return [path]
    if isinstance(old, list) and old:
        return missing(old[0], new[0], f"{path}[0]") if new else [path]
    if not isinstance(old, dict):
        return []
    lost = [f"{path}.{key}" for key in old if key not in new]
    return lost + [
        p for key in old if key in new for p in missing(old[key], new[key], f"{path}.{key}")
    ]


# ---- Programs ----


def test_a_python_program_is_served_the_same(then, daemon, libraries):
    found = trainer(libraries, then.site, "read", "chunks", "errors", "train")
    for case, wanted in then.python["read"].items():
        for part in "before", "after":
            assert found["read"][case][part] == wanted[part], case
    for name in "chunks", "errors", "train":
        assert found[name] == then.python[name], name


def test_a_c_program_is_served_the_same_without_recompiling(then, daemon, libraries):
    assert libraries.run_client(then.client, then.site.socket) == then.c


def test_a_c_program_still_compiles(then, daemon, tmp_path):
    client = TODAY.compile_client(HERE / "client.c", tmp_path / "client")
    assert TODAY.run_client(client, then.site.socket) == then.c


def test_slotfeedctl_prints_the_same(then, daemon, libraries):
    for line, wanted in then.printed.items():
        assert ctl(libraries, then.site, line) == wanted, line
    assert missing(then.reports, reports(libraries, then.site)) == []
    for line in "status ctr", "top --count 1", "load csv", "release csv --wait", "reload":
        ctl(libraries, then.site, line)


def test_status_and_metrics_keep_their_keys(then, daemon):
    assert (
        missing(then.python["status"], trainer(then.release, then.site, "status")["status"]) == []
    )
    assert then.metrics - metrics(daemon) == set()


def test_the_python_package_keeps_its_names_and_parameters(then, daemon):
    found = trainer(TODAY, then.site, "interface")["interface"]
    assert then.python["interface"].keys() - found.keys() == set()
    for name, parameters in then.python["interface"].items():
        positional = [each for each in parameters if each[1] == "POSITIONAL_OR_KEYWORD"]
        assert found[name][: len(positional)] == positional, name
        assert [each for each in parameters if each not in found[name]] == [], name


# ---- What its daemon stored ----


def test_its_checkpoints_resume(then, daemon, libraries):
    states = {case: each["state"] for case, each in then.python["read"].items()}
    found = trainer(libraries, then.site, "resume", input=json.dumps(states).encode())["resume"]
    for case, wanted in then.python["read"].items():
        assert found[case] == wanted["after"] != [], case


def test_its_cache_entries_are_hits(then, daemon):
    for name in "cached", "cached csv", "cached with keys":
        facts = daemon.find(name).wait().describe()
        assert facts["cache"]["hits"] == facts["file_count"], name
    assert then.site.runs() == then.runs


def test_its_saved_tables_open_whole(then, daemon):
    assert trainer(TODAY, then.site, "restore")["restore"] == then.python["save"]
