"""Parser plug-ins, compiled here as a user would."""

import gzip
import struct

import pytest
from harness import GATE, ROOT, lists_of
from plugins import HEAD, build, by_line

import slotfeed

EXAMPLE = (ROOT / "docs/examples/plugin.c").read_text()
SESSIONS = [{"name": "click", "shape": [1]}, {"name": "ad"}, {"name": "user"}]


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


@pytest.mark.parametrize("copies", [1, 3])
def test_a_streams_retry_goes_on_however_the_clock_cut_the_records(site, copies):
    site.write("part", "".join(f"{i}\n" + "\n" * (i % 3 == 0) for i in range(100_000)))
    slow_then_dead = "head -n 300 part; sleep .2; sed -n 301,50000p part; sleep .2; exit 1"
    command = f"if [ -e ran ]; then cat; else touch ran; {slow_then_dead}; fi"
    more = f"for (int i = 1; i < {copies}; i++) host->add(host, 0, &id, 1), host->end_record(host)"
    keys = by_line(site, more) | {"mode": "stream", "retries": 1, "pipe_command": command}
    daemon = site.serve(files=["part"], **keys)
    assert ids(daemon) == [i for i in range(100_000) for _ in range(copies)]
    (facts,) = daemon.status()["passes"]
    assert (facts["retries"], facts["blank"]) == (1, 33_334)


@pytest.mark.parametrize("again", ["seq 2 100001", "seq 10"])
def test_a_streams_retry_with_other_records_is_refused(site, again):
    command = f"if [ -e ran ]; then {again}; else touch ran; seq 50000; {GATE}; exit 1; fi"
    daemon = site.serve("", mode="stream", retries=1, pipe_command=command, **by_line(site, ""))
    with pytest.raises(slotfeed.DataError, match="a retry's records differ"):
        for _ in daemon.reader("ctr", 100):
            site.write("go", "")


def test_a_streams_checkpoint_is_refused_once_the_plugins_options_change(site):
    keys = by_line(site, "id += atoi(host->options)") | {"mode": "stream"}
    daemon = site.serve("1\n2\n3\n", plugin_options="0", **keys)
    reader = daemon.reader("ctr", 1)
    next(iter(reader))
    state = reader.state_dict()
    assert state["plugin"] == "e419ee87fe5c5469"  # A stored format.
    daemon.reader("ctr", 1).load_state_dict(state)
    site.configure(files=["part-0"], plugin_options="200", **keys)
    daemon.reload()
    changed = daemon.reader("ctr", 1)
    with pytest.raises(slotfeed.InvalidError, match="plugin_options have changed"):
        changed.load_state_dict(state)
    del state["plugin"]  # As the first release saved it.
    changed.load_state_dict(state)
    assert [batch["n"].values[0] for batch in changed] == [202, 203]


def test_a_header_that_start_reads_takes_no_lines_with_it(site):
    source = f"""{HEAD}
        static const char *start(sf_plugin_host *host) {{
            char header[3]; host->read(host, header, 3); return NULL;
        }}
        static const char *parse(sf_plugin_host *host, char *line, size_t length) {{
            uint64_t id = atoi(line); host->add(host, 0, &id, 1); host->end_record(host);
            return NULL;
        }}
        const sf_plugin slotfeed_plugin = {{SF_PLUGIN_VERSION, start, parse}};"""
    assert ids(site.serve("id\n1\n2\n", slots=[{"name": "n"}], **build(site, source))) == [1, 2]
