"""Listed objects, through file: URLs and a stand-in for Python. tests/peers has the real stores."""

import gzip
import json
import os
import sys

import pytest
from harness import GATE, epoch, numbered, until

import slotfeed
from slotfeed._decoder.filesystems import file_system
from slotfeed._decoder.listing import expand
from slotfeed._decoder.store import open_object

# Lists each pattern as the local file of its last name, and counts its own runs.
STAND_IN = r"""#!/bin/bash
shift 2
[ "$1" = print_object ] && { eval "$BEFORE_PRINTING"; exec cat "${2##*/}"; }
eval "$BEFORE_LISTING"
echo >> runs
for url in "${@:2}"; do
    [ -e "${url##*/}" ] && printf '%s%s %s\0' "$(wc -c < "${url##*/}")" "${TAG-:1}" "$url"
    printf '\0'
done
"""


@pytest.fixture
def stand_in(site):
    site.environment["SLOTFEED_PYTHON"] = str(site.write("python", STAND_IN))
    (site.folder / "python").chmod(0o755)
    site.write("a", numbered(3))


def test_a_store_expands_a_pattern_as_a_disk_does(site):
    names = ["a/b", "a-b/b", "a.b", "a/B", "a/c/é", "a/c/z", "a/_day=1/b", "a/[b]", "a/b c%20#"]
    names += ["a/_SUCCESS", "a/.b.crc", "a/_temporary/0/b", "a/.git/b", "_a/b"]
    for number, name in enumerate(names):
        site.write(f"t/{name}", numbered(1, number))
    daemon = site.serve()
    patterns = ["", "a", "a/", "*", "*/", "*/b", "a*/?", "a/[b]", "a/[^b]", "a/[[:upper:]]", "_*"]
    for pattern in [*patterns, "a/_*", "a/.b*", "*/_temporary", "a/_SUCCESS", "*/c/*", r"*/\[b]"]:
        local = epoch(daemon.reader(daemon.load("ctr", f"{site.folder}/t/{pattern}").id))
        listed = expand(f"file://{site.folder}/t/{pattern}")
        assert listed == [f"file://{site.folder}/t/{names[number]}" for number in local], pattern
    for pattern in ("none", "*/none", "a.b/", "a/*CESS", "*/.*/a.b"):
        assert expand(f"file://{site.folder}/t/{pattern}") == []


def test_objects_are_decompressed_and_piped_and_a_stream_notices_a_change(site):
    site.write("t/a.gz", gzip.compress(numbered(3).encode().replace(b" ", b",")))
    keys = {"python": sys.executable, "pipe_command": "tr , ' '", "mode": "stream"}
    daemon = site.serve(files=f"file://{site.folder}/t", **keys)
    assert epoch(daemon.reader("ctr")) == [0, 1, 2]
    os.utime(site.folder / "t/a.gz", (1, 1))
    with pytest.raises(slotfeed.DataError, match=r"t/a\.gz: .* has changed since it was listed"):
        epoch(daemon.reader("ctr"))


def test_an_open_object_is_checked_at_both_ends(site):
    path = site.write("a", "0123456789")
    url = f"file://{path}"
    version = file_system(url).version(url)
    with pytest.raises(KeyError), open_object(url, version) as file:
        assert file.read_at(2, 7) == b"78"
        raise KeyError
    with pytest.raises(OSError, match="has changed"), open_object(url, version):
        path.write_text("0")
        raise KeyError  # as a decoder would of such bytes
    path.unlink()
    with pytest.raises(OSError, match="has been deleted"), open_object(url, version):
        pytest.fail("it was opened")


def test_a_reload_reads_again_only_if_a_version_has_changed(site, stand_in):
    site.environment["BEFORE_LISTING"] = "TAG=$(cat tag)"
    site.write("tag", ":1")
    daemon = site.serve(files="store://x/a")
    first = daemon.reader("ctr").pass_id
    daemon.reload()
    assert daemon.reader("ctr").pass_id == first
    site.write("tag", ":2")
    daemon.reload()
    assert daemon.reader("ctr").pass_id != first


def test_progress_counts_an_objects_bytes(site, stand_in):
    site.environment["BEFORE_PRINTING"] = f"head -c 9 a; {GATE}; exec tail -c +10 a"
    daemon = site.serve(files="store://x/a")
    until(lambda: daemon.status()["passes"][0]["file_bytes_read"] == 9)
    site.write("go", "")
    assert epoch(daemon.reader("ctr")) == [0, 1, 2]
    assert daemon.status()["passes"][0]["file_bytes_read"] == len(numbered(3))


def test_a_streams_fingerprint_covers_the_versions(site, stand_in):
    def fingerprint(tag):
        site.environment["TAG"] = tag
        daemon = site.serve(files="store://x/a", mode="stream")
        daemon.find("ctr").wait()
        found = daemon.status()["passes"][0]["fingerprint"]
        site.stop()
        return found

    assert fingerprint(":1") == fingerprint(":1") != fingerprint(":2")


def test_a_graph_is_read_from_a_store(site, stand_in):
    site.write("edges", "1\t2\n2\t3\n")
    graph = {"edges": {"u2u": {"files": "store://b/edges"}}, "meta_path": "u2u"}
    site.configure(top={"datasets": {"ctr": {"graph": graph, "python": "./python"}}})
    site.environment["SLOTFEED_PYTHON"] = "false"
    assert site.check()["graph"]["edges"] == {"u2u": 2}


def test_patterns_keep_their_order_and_share_a_listing(site, stand_in):
    site.write("b", numbered(1, 3))
    site.write("c", numbered(1, 4))
    daemon = site.serve(files=["store://x/c", "b", "other://y/a"])
    assert epoch(daemon.reader("ctr")) == [4, 3, 0, 1, 2]
    assert site.runs() == 1

    too_long_for_one = [f"store://x/{'y' * 60_000}/{name}" for name in "cbc"]
    assert epoch(daemon.reader(daemon.load("ctr", too_long_for_one).id)) == [4, 3, 4]
    assert site.runs() == 3
    with pytest.raises(slotfeed.DataError, match=r"no file matches store://x/\* \(names that"):
        daemon.load("ctr", ["store://x/a", "store://x/*"])


def test_shares_go_by_the_objects_sizes(site, stand_in):
    site.write("big", numbered(100))
    files = ["store://x/big", *["store://x/a"] * 3]
    shares = [site.configure(files=files, share={"host": n, "hosts": 2}).check() for n in (0, 1)]
    assert [share["records"] for share in shares] == [100, 9]
    assert shares[0]["file_bytes"] == len(numbered(100))


@pytest.mark.parametrize(("tag", "asked", "hits"), [(":1", 0, 1), ("", 0, 0), ("", 1, 1)])
def test_a_size_alone_is_not_enough_for_the_cache(site, stand_in, tag, asked, hits):
    site.environment |= {"TAG": tag, "BEFORE_PRINTING": "echo >> prints"}
    site.configure(files="store://x/a", cache="cache", cache_remote=bool(asked))
    assert site.dump() == site.dump()
    assert len((site.folder / "prints").read_text()) == 2 - hits


def test_the_cache_may_depend_on_an_object(site, stand_in):
    site.configure(
        files="a", pipe_command="echo >> pipes; cat", cache="cache", cache_depends="store://x/a"
    )
    for tag, runs in (":1", 1), (":1", 1), (":2", 2):
        site.environment["TAG"] = tag
        site.dump()
        assert len((site.folder / "pipes").read_text()) == runs


def test_each_process_counts_against_the_memory_limit(site, stand_in):
    site.configure(top={"memory_limit": "64MiB"}, files="store://x/a")
    assert "the Python that lists store://x/a" in site.failure()

    site.environment["BEFORE_PRINTING"] = f"mkdir alone || exit; {GATE}; rmdir alone"
    daemon = site.serve(top={"memory_limit": "200MiB"}, files=["store://x/a"] * 3)
    until((site.folder / "alone").exists)
    assert daemon.status()["memory"]["buffers"] > 128 << 20
    site.write("go", "")
    assert epoch(daemon.reader("ctr")) == [0, 1, 2] * 3


@pytest.mark.parametrize(
    ("variable", "script", "message"),
    [
        ("BEFORE_LISTING", "echo Welcome", "printed 'Welcome"),
        ("BEFORE_LISTING", "exit 0", "the listing of the store is cut short"),
        ("BEFORE_LISTING", "sleep 60", "the listing of the store stalled"),
        ("BEFORE_PRINTING", "exit 0", f"printed 0 bytes for an object of {len(numbered(3))}"),
    ],
)
def test_a_python_that_misbehaves_fails_the_load(site, stand_in, variable, script, message):
    site.environment[variable] = script
    timeout = "50ms" if "sleep" in script else 0
    assert message in site.configure(files="store://x/a", timeout=timeout).failure()


def test_a_url_gives_no_credentials_and_no_endpoint(site, stand_in):
    daemon = site.serve()
    urls = ["me:hunter2@x/a", "me:hunter2/b@x/a", "me:/hunter2@x/a", "hunter2@x/a"]
    for url in [*urls, "x/a?secret_key=hunter2", "x/a?endpoint_override=hunter2"]:
        with pytest.raises(slotfeed.InvalidError, match="no user, password or query") as refusal:
            daemon.load("ctr", f"store://{url}")
        assert "hunter2" not in str(refusal.value) + json.dumps(daemon.status()) + site.log()
    assert not (site.folder / "runs").exists()
    urls = ["store://x:9000/a", "store://[::1]:9000/a", "abfs://box@x/a", "store://x/me@b:c/?/a"]
    assert daemon.load("ctr", urls).records == 12


@pytest.mark.parametrize(
    ("name", "keys", "is_listed"),
    [
        ("hdfs://nn/a", {}, False),
        ("hdfs://nn/a", {"python": "./python"}, False),
        ("hdfs://nn/*/a", {}, False),
        ("hdfs://nn/*/a", {"python": "./python"}, True),
        ("hdfs://nn/a/", {}, True),
        ("afs://nn/a/", {}, False),
        ("hdfs://nn/a/", {"download_command": "cat a #"}, False),
    ],
)
def test_hadoops_command_keeps_the_names_that_it_can_print(site, stand_in, name, keys, is_listed):
    site.write("home/bin/hadoop", "#!/bin/sh\ncat a").chmod(0o755)
    site.environment |= {"HADOOP_HOME": str(site.folder / "home")}
    site.environment["BEFORE_LISTING"] = "echo it was listed >&2; exit 1"
    facts = site.configure(files=name, **keys).check(status=int(is_listed))
    assert "it was listed" in facts["error"] if is_listed else facts["records"] == 3
