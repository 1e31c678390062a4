"""Parser plug-ins, compiled here as a user would."""

import gzip
import struct
import subprocess

import pytest
from harness import ROOT, lists_of

import slotfeed

EXAMPLE = (ROOT / "docs/examples/plugin.c").read_text()
SESSIONS = [{"name": "click", "shape": [1]}, {"name": "ad"}, {"name": "user"}]
HEAD = (
    "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n#include <slotfeed_plugin.h>\n"
)


def build(site, source):
    command = [
        "cc",
        "-shared",
        "-fPIC",
        "-w",
        f"-I{ROOT}/lib/include",
        "-xc",
        "-",
        "-o",
        "lib it's.so",
    ]
    subprocess.run(command, input=source, text=True, check=True, cwd=site.folder)
    return {"format": "plugin", "plugin": "lib it's.so"}


def by_line(site, body, version="SF_PLUGIN_VERSION"):
    """`body` runs before each line's number goes into the only slot."""
    source = f"""{HEAD}
        static const char *parse(sf_plugin_host *host, char *line, size_t length) {{
            uint64_t id = atoi(line); {body};
            host->add(host, 0, &id, 1); host->end_record(host); return NULL;
        }}
        const sf_plugin slotfeed_plugin = {{{version}, NULL, parse}};"""
    return build(site, source) | {"slots": [{"name": "n"}]}


def ids(daemon):
    return [n for batch in daemon.reader("ctr", 4096) for n in batch["n"].values.tolist()]


def test_the_example_makes_any_number_of_records_of_a_line(site):
    text = "\ufeff7 55:0 81:1\r\n\n8\n9 1:1 oops\n10 19:1"
    daemon = site.serve(text, slots=SESSIONS, max_bad_lines=1, **build(site, EXAMPLE))
    (batch,) = daemon.reader("ctr")
    assert [batch[name].values.ravel().tolist() for name in batch] == [
        [0, 1, 1],
        [55, 81, 19],
        [7, 7, 10],
    ]
    (file,) = daemon.status()["passes"][0]["files"]
    assert [file[key] for key in ("lines", "records", "blank", "rejected")] == [5, 3, 1, 1]
    assert file["bad_lines"] == [{"line": 4, "reason": "an ad must be written as id:click"}]
    site.stop()
    assert "needs the uint64 slots" in site.configure(text, **build(site, EXAMPLE)).failure()


@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_it_comes_after_archives_and_commands_and_may_print(site, mode):
    site.write("part.gz", gzip.compress("".join(f"{n}\n" for n in range(200_000)).encode(), 1))
    keys = by_line(site, 'if (id % 1000 == 0) puts("hello"); id += atoi(host->options)')
    daemon = site.serve(
        files="part.gz", pipe_command="tail -n +2", plugin_options="5", mode=mode, **keys
    )
    assert ids(daemon) == list(range(6, 200_005))


def test_by_file_with_a_prefix_floats_and_a_dialect(site):
    source = f"""{HEAD}
        static const char *parse(sf_plugin_host *host) {{
            struct {{ uint64_t id; float weights[2]; }} item;
            size_t got;
            while ((got = host->read(host, &item, sizeof item)) == sizeof item) {{
                host->add(host, 2, item.weights, item.id == 3 ? 1 : 2);
                host->add(host, 1, &item.id, 1);
                host->add(host, 0, "a b", 3);
                item.id == 4 ? host->reject(host, "four") : host->end_record(host);
            }}
            return got ? "the file is cut off" : NULL;
        }}
        const sf_plugin slotfeed_plugin = {{SF_PLUGIN_VERSION, NULL, NULL, parse}};"""
    slots = [{"name": "n"}, {"name": "w", "type": "float", "shape": [2]}]
    keys = build(site, source) | {"slots": slots, "prefix": ["ins_id"], "dialect": "paddle-memory"}
    data = b"".join(struct.pack("<Qff", n, n, 0.5) for n in range(5))
    daemon = site.serve(data, max_bad_lines=2, **keys)
    (batch,) = daemon.reader("ctr")
    assert (lists_of(batch, "n"), lists_of(batch, "w")) == (
        [[0], [1], [2]],
        [[n, 0.5] for n in range(3)],
    )
    assert batch["ins_id"].strings() == ["a b"] * 3
    assert "part-0:4: slot 'w': the count is '1'" in site.log()
    with pytest.raises(slotfeed.DataError, match="the file is cut off"):
        daemon.load("ctr", site.write("short", data[:-1]))


@pytest.mark.parametrize(
    ("misdeed", "message"),
    [
        ("abort()", r"plug-in exited with status 134 \(SIGABRT\)"),
        ("*(volatile int *)8 = 1", "plug-in exited with status"),
        ("_exit(0)", "ended before the file did"),
        (
            'write(3, "not a parcel, but long enough to be taken for the header of one", 56)',
            "damaged",
        ),
        ("host->add(host, 9, &id, 1)", "a slot that does not exist"),
    ],
)
def test_a_crash_fails_one_load(site, misdeed, message):
    daemon = site.serve("1\n2\n", **by_line(site, f"if (id == 666) {misdeed}"))
    assert ids(daemon) == [1, 2]
    with pytest.raises(slotfeed.DataError, match=f"evil: .*{message}"):
        daemon.load("ctr", site.write("evil", "1\n" * 50_000 + "666\n3\n"))
    assert ids(daemon) == [1, 2]


def test_a_reload_picks_up_a_rebuilt_library_and_refuses_a_broken_one(site):
    daemon = site.serve("1\n2\n", **by_line(site, ""))
    serving = daemon.reader("ctr").pass_id
    daemon.reload()
    assert daemon.reader("ctr").pass_id == serving
    by_line(site, "id *= 10")
    daemon.reload()
    assert ids(daemon) == [10, 20]
    by_line(site, "", version=99)
    assert "a later version" in site.ctl("reload", status=1).stderr
    build(site, "int nothing;")
    assert "undefined symbol: slotfeed_plugin" in site.ctl("reload", status=1).stderr
    (site.folder / "lib it's.so").unlink()
    assert "cannot find the plug-in" in site.ctl("reload", status=1).stderr
    assert ids(daemon) == [10, 20]
