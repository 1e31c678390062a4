"""Each release's source tree against today's build: its ABI, words, examples and fixtures."""

import json
import re
from xml.etree import ElementTree

import pytest
from harness import SLOTS, numbered, numbers
from release import COMMITS, HERE, TODAY, output, released

TORCHRUN = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"


@pytest.fixture(params=COMMITS, ids=lambda commit: commit[:7])
def release(request):
    return released(request.param)


# ---- Interfaces ----


def test_the_c_library_keeps_its_abi(release):
    libraries = [version.build / "lib/libslotfeed.so.0" for version in (release, TODAY)]
    headers = "--hd1", release.source / "lib/include", "--hd2", TODAY.source / "lib/include"
    flags = "--fail-no-debug-info", "--no-added-syms", "--no-default-suppression"
    output("abidiff", *flags, *headers, "--suppressions", HERE / "abi.suppressions", *libraries)


def struct_members(version):
    """By struct, each member's name and offset."""
    dump = output("abidw", version.build / "lib/libslotfeed.so.0")
    return {
        struct.get("name"): [
            (member.find("var-decl").get("name"), member.get("layout-offset-in-bits"))
            for member in struct.findall("data-member")
        ]
        for struct in ElementTree.fromstring(dump).iter("class-decl")
        if "lib/include/" in struct.get("filepath", "")
    }


def test_the_c_librarys_structs_grow_only_at_the_end(release):
    """abidiff's suppression of such growth also hides members that have changed places."""
    old, new = struct_members(release), struct_members(TODAY)
    assert "sf_reader_options" in old
    for name, members in old.items():
        assert new[name][: len(members)] == members, name


@pytest.mark.parametrize("program", ["slotfeedd", "slotfeedctl", "slotfeed-exchange"])
def test_a_program_keeps_its_commands_and_flags(release, program):
    def words(version):
        usage = output(version.program(program), "--help")
        return set(re.findall(r"(?m)--[a-z-]+|(?<=^  )[a-z]+|\w+(?=\|)|(?<=\|)\w+", usage))

    wanted = words(release)
    assert "--socket" in wanted
    assert wanted - words(TODAY) == set()


def with_dataset(**keys):
    return {"datasets": {"d": {"slots": SLOTS, **keys}}}


def with_slot(**keys):
    return with_dataset(format="csv", slots=[{"name": "s", **keys}])


def with_graph(**keys):
    return {"datasets": {"d": {"graph": {"edges": {"a2b": {"files": "x"}}, **keys}}}}


# Each has one wrong word, and the refusal lists the right ones.
PROBES = [
    {"?": 0},
    {"tables": {"t": {"?": 0}}},
    {"datasets": {"d": {"graph": {}, "slots": []}}},
    *(with_dataset(**{key: {"?": 0}}) for key in ("?", "keys", "share", "page_views")),
    with_dataset(merge_by_ins_id={"?": 0}),
    *(with_dataset(**{key: "?"}) for key in ("format", "mode", "dialect")),
    with_dataset(prefix=["?"]),
    *(with_slot(**{key: "?"}) for key in ("?", "type", "parse", "hash")),
    with_slot(hash={"?": 0}),
    *(with_graph(**{key: {"?": 0}}) for key in ("?", "nodes")),
    with_graph(edges={"a2b": {"?": 0}}),
]


def test_the_config_keeps_its_keys_and_choices(release, site):
    def known(version):
        refusal = output(version.program("slotfeedd"), "--config", site.config, "--check", status=1)
        return set(re.search(r"(?:the keys here are|is not one of:) (.*)", refusal)[1].split(", "))

    for probe in PROBES:
        site.config.write_text(json.dumps(probe))
        assert known(release) - known(TODAY) == set(), probe


def test_its_configs_are_good(release):
    configs = sorted((release.source / "conf").glob("*.json"))
    assert configs
    for config in configs:
        output(TODAY.program("slotfeedd"), "--config", config, "--check")


def test_its_exchange_drives_todays_daemons(release, hosts):
    daemons = hosts.serve(numbered(50), numbered(20, 50), numbered(5, 70))
    program = release.program("slotfeed-exchange")
    hosts.mpirun([[program, "--socket", site.socket, "ctr"] for site in hosts.sites])
    readers = [daemon.reader("ctr", 5, rank=rank, world=3) for rank, daemon in enumerate(daemons)]
    served = [number for reader in readers for batch in reader for number in numbers(batch)]
    assert sorted(served) == list(range(75))


# ---- Its examples, on today's libraries ----


def example(release, site, name, *arguments, launcher=()):
    path, variables = release.source / "docs/examples" / name, {"GLOO_SOCKET_IFNAME": "lo"}
    return TODAY.python(*launcher, path, *arguments, variables=variables, cwd=site.folder)


def last_numbers(printed, start):
    return [float(line.split()[-1]) for line in printed.splitlines() if line.startswith(start)]


def test_its_c_example(release, site):
    program = TODAY.compile_client(release.source / "docs/examples/sum_ids.c", site.folder / "sum")
    site.serve(numbered(1000))
    assert TODAY.run_client(program, site.socket, "ctr", "b") == "1000 records, sum 499500\n"


def test_its_plugin_example(release, site):
    TODAY.compile(release.source / "docs/examples/plugin.c", site.folder / "lib.so", "-shared")
    slots = [{"name": name} for name in ("user", "ad", "click")]
    site.configure("7 55:0 81:1\n", plugin="lib.so", slots=slots)
    assert site.columns() == {"user": [[7], [7]], "ad": [[55], [81]], "click": [[0], [1]]}


def test_its_numpy_examples(release, site):
    assert float(re.findall(r"AUC (\S+)", example(release, site, "demo.py"))[-1]) >= 0.85
    losses = last_numbers(example(release, site, "importance.py"), ("ad", "user", "hour"))
    user, ad, hour = losses
    assert ad > user > hour


def test_its_criteo_examples(release, site):
    tsv = site.write("train.txt", output(TODAY.build / "tests/generate", "raw", 60_000, 1))
    arguments = tsv, "--batch-size=64", "--epochs=4"
    for name, launcher in ("criteo_torch.py", TORCHRUN), ("criteo_torchrec.py", ()):
        printed = example(release, site, name, *arguments, launcher=launcher)
        first, *_, last = last_numbers(printed, "epoch")
        assert last < first, name


def test_its_example_of_passes(release, site):
    site.write("hour", "".join(f"1 {n % 2} 1 {n % 8} 1 {n % 6 + 10}\n" for n in range(640)))
    first, *_, last = last_numbers(
        example(release, site, "passes.py", "hour", "hour", launcher=TORCHRUN), "loss"
    )
    assert last < first and (site.folder / "ids.rows").exists()


def test_its_deepwalk_example(release, site):
    pairs = [(a, b) for a in range(1, 21) for b in range(a + 2, 21, 2)]  # Two cliques.
    site.write("edges.csv", "".join(f"{a},{b}\n" for a, b in pairs))
    site.write("groups.csv", "".join(f"{node},{node % 2 + 1}\n" for node in range(1, 21)))
    printed = example(release, site, "deepwalk.py", "edges.csv", "groups.csv")
    assert last_numbers(printed, "micro-F1")[0] > 80


# ---- Its fixtures ----


def test_its_fixtures_are_unchanged(release):
    stored = [path for path in (release.source / "tests/fixtures").rglob("*") if path.is_file()]
    assert stored
    for path in stored:
        name = path.relative_to(release.source)
        assert (TODAY.source / name).read_bytes() == path.read_bytes(), name


def test_its_fixtures_open_as_its_own_tests_expect(release):
    """Those tests are named for a format's version, or for a stored state."""
    files = [p for p in (release.source / "tests/e2e").glob("*.py") if "fixtures/" in p.read_text()]
    arguments = "-m", "pytest", "-q", "-k", "version_1 or stored_state", *files
    printed = TODAY.python(
        *arguments, variables={"SLOTFEED_BUILD": str(TODAY.build)}, cwd=release.source
    )
    assert "skipped" not in printed
    assert int(re.search(r"(\d+) passed", printed)[1]) >= len(files)
