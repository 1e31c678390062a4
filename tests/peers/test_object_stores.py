"""Object stores, against servers on loopback."""

import gzip
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import epoch, numbered
from init_runs import init_files
from object_store import SECRET, as_gcs, dropped, refusal

import slotfeed
from slotfeed._decoder.store import RANGE_BYTES


def in_three_ranges(start):
    """Nine records of equal length, each padded to a little over a MiB."""
    lines = numbered(36, start).splitlines()[::4]
    return "".join(line.ljust(RANGE_BYTES // 4 + 99) + "\n" for line in lines).encode()


def test_folders_and_globs_are_listed(site, store):
    data = {
        "day=1/a b+%20?#é": numbered(2).encode(),
        "day=10/b.gz": gzip.compress(numbered(2, 2).encode()),
    }
    markers = dict.fromkeys(["_SUCCESS", "day=1/.a.crc", "_temporary/0/a"], b"no record")
    folders = dict.fromkeys(["day=1", "day=10/", "day=10_$folder$", "none/"], b"")
    for key, content in (data | markers | folders | {"../lister/a": b"no record"}).items():
        store.put(os.path.normpath("list/" + key) + "/" * key.endswith("/"), content)
    daemon = site.serve(files=["s3://logs/list", "s3://logs/l?st/*/*.gz", "s3://logs/list/day=1"])
    assert epoch(daemon.reader("ctr")) == [0, 1, 2, 3, 2, 3, 0, 1]
    (facts,) = daemon.status()["passes"]
    assert (facts["file_count"], facts["file_bytes"]) == (4, 2 * sum(map(len, data.values())))


def test_init_describes_a_folder_of_parquet(site, store):
    pq.write_table(pa.table({"click": [1], "item_id": [7.0]}), site.folder / "a")
    store.put("table/day=3/part-0.parquet", (site.folder / "a").read_bytes())
    store.put("table/_SUCCESS", b"")
    found = init_files(site, "s3://logs/table").columns
    assert found == {"click": [[1]], "item_id": [[7]], "day": [[3]]}


@pytest.mark.parametrize("through_fsspec", [False, True])
def test_only_the_range_that_fails_is_asked_for_again(site, store, through_fsspec):
    content = in_three_ranges(0)
    store.put("big", content)
    failures = [dropped, lambda _: refusal(503, "SlowDown")]

    def fail_the_second_range(request, response):
        if failures and request.range and request.range.ranges[0][0] == RANGE_BYTES:
            return failures.pop()(response)

    store.meddle = fail_the_second_range
    daemon = site.serve(files=f"{store.url}/logs/big" if through_fsspec else "s3://logs/big")
    assert epoch(daemon.reader("ctr")) == list(range(0, 36, 4))
    second = RANGE_BYTES, 2 * RANGE_BYTES
    assert store.ranges("big") == [(0, RANGE_BYTES), *[second] * 3, (second[1], len(content))]


def test_a_stream_serves_nothing_of_an_object_that_changes_under_it(site, store):
    store.put("moving", in_three_ranges(100))
    store.meddle = lambda request, _: request.range and store.put("moving", in_three_ranges(200))
    daemon = site.serve(files="s3://logs/moving", mode="stream")
    with pytest.raises(
        slotfeed.DataError, match=r"logs/moving: .* has changed since it was listed"
    ):
        next(iter(daemon.reader("ctr", 1)))


def test_reloads_and_the_cache_go_by_the_etag(site, store):
    store.put("day/a", numbered(1, 4))
    daemon = site.serve(files="s3://logs/day/", cache="cache")
    assert epoch(daemon.reader("ctr")) == [4]
    assert epoch(daemon.reader(daemon.load("ctr").id)) == [4]
    assert len(store.ranges("day/a")) == 1

    store.put("day/a", numbered(1, 8))  # of the same size and time
    daemon.reload()
    assert epoch(daemon.reader("ctr")) == [8]


def test_a_failure_names_its_cause_and_no_secret(site, store):
    store.put("kept", numbered(3))
    site.environment["AWS_MAX_ATTEMPTS"] = "2"
    daemon = site.serve()

    store.meddle = lambda request, response: request.range and dropped(response)
    with pytest.raises(slotfeed.DataError, match=r"logs/kept: .*cannot read the object: .*NETWORK"):
        daemon.load("ctr", "s3://logs/kept")
    assert len(store.ranges("kept")) == 2

    store.meddle = lambda request, _: request.args and refusal(403, "AccessDenied", f"not {SECRET}")
    with pytest.raises(
        slotfeed.DataError, match=r"list s3://logs/x/: .*not \$AWS_SECRET_ACCESS_KEY"
    ):
        daemon.load("ctr", "s3://logs/x/")
    assert SECRET not in json.dumps(daemon.status()) + site.log()


def test_an_unknown_scheme_asks_for_a_command(site, store):
    site.write("a", numbered(3))
    assert "give the dataset a download_command" in site.configure(files="odd://b/a").failure()
    assert site.configure(files="odd://b/a", download_command="cat a #").check()["records"] == 3


def test_a_mock_of_gcs(site, store):
    store.meddle = as_gcs({"t/a": numbered(1, 4).encode(), "t/_SUCCESS": b"{}"})
    assert site.configure(files="gs://logs/t").columns()["b"] == [[4]]


def test_a_stand_in_for_hdfs(site, store):
    stand_in = """
import pyarrow.fs as fs
def connect(host, port):
    assert (host, port) == ("nn", 9000)
    return fs.LocalFileSystem()
fs.HadoopFileSystem = connect
"""
    site.environment["PYTHONPATH"] = str(site.write("path/sitecustomize.py", stand_in).parent)
    site.write("t/a", numbered(3))
    assert site.configure(files=f"hdfs://nn:9000{site.folder}/t/").check()["records"] == 3
