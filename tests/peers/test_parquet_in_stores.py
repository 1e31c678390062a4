"""Columnar files on S3, which the decoder reads by ranges."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from object_store import SECRET, dropped, refusal

import slotfeed

ROWS = 40_000
KEYS = {"format": "parquet", "slots": [{"name": "id"}]}
TAIL_BYTES = 64 << 10  # Arrow reads so much for a footer.


def in_two_groups(table, file):
    pq.write_table(table, file, ROWS // 2, compression="none", use_dictionary=False)


def content_of(first, write=in_two_groups):
    """Ids, and then a column that is eight times as large and that no slot reads."""
    noise = np.random.default_rng(0).bytes(64 * ROWS)
    unused = [noise[at : at + 64] for at in range(0, len(noise), 64)]
    write(pa.table({"id": np.arange(first, first + ROWS), "unused": unused}), file := io.BytesIO())
    return file.getvalue()


def id_ranges(content):
    footer = pq.read_metadata(io.BytesIO(content))
    chunks = [footer.row_group(group).column(0) for group in range(footer.num_row_groups)]
    return [(c.data_page_offset, c.data_page_offset + c.total_compressed_size) for c in chunks]


def starts_at(request, start):
    return request.range and request.range.ranges[0][0] == start


def ids(reader):
    return [each for batch in reader for each in batch["id"].values.tolist()]


def test_a_table_is_listed_and_only_the_wanted_column_is_fetched(site, store):
    contents = {f"table/day={day}/part-0.parquet": content_of(day * ROWS) for day in (0, 1)}
    for key, content in (contents | {"table/_SUCCESS": b"", "table/_temporary/a": b"x"}).items():
        store.put(key, content)
    slots = [{"name": "id"}, {"name": "day"}]
    daemon = site.serve(files="s3://logs/table/", format="parquet", slots=slots)
    (batch,) = daemon.reader("ctr", 2 * ROWS)
    assert batch["id"].values.tolist() == list(range(2 * ROWS))
    assert batch["day"].values.tolist() == [0] * ROWS + [1] * ROWS
    for key, content in contents.items():
        footer = len(content) - TAIL_BYTES, len(content)
        assert [each for each in store.ranges(key) if each != footer] == id_ranges(content)


@pytest.mark.parametrize(
    ("name", "write"), [("arrow", pa.feather.write_feather), ("orc", pa.orc.write_table)]
)
def test_the_other_formats_fetch_only_the_wanted_column_too(site, store, name, write):
    store.put(name, content := content_of(0, write))
    daemon = site.serve(files=f"s3://logs/{name}", **KEYS | {"format": name})
    assert ids(daemon.reader("ctr", ROWS)) == list(range(ROWS))
    assert sum(stop - start for start, stop in store.ranges(name)) < len(content) // 4


def test_only_the_column_chunk_that_fails_is_asked_for_again(site, store):
    store.put("flaky", content := content_of(0))
    first, second = id_ranges(content)
    failures = [dropped, lambda _: refusal(503, "SlowDown")]
    store.meddle = lambda request, response: (
        failures and starts_at(request, second[0]) and failures.pop()(response)
    )
    daemon = site.serve(files="s3://logs/flaky", **KEYS)
    assert ids(daemon.reader("ctr", ROWS)) == list(range(ROWS))
    assert [store.ranges("flaky").count(each) for each in (first, second)] == [1, 3]


def test_the_datasets_retries_follow_a_refusal_that_the_client_does_not_repeat(site, store):
    store.put("refused", content := content_of(0))
    failures = [refusal(403, "AccessDenied")]
    start = id_ranges(content)[1][0]
    store.meddle = lambda request, _: failures and starts_at(request, start) and failures.pop()
    daemon = site.serve(files="s3://logs/refused", retries=1, **KEYS)
    assert ids(daemon.reader("ctr", ROWS)) == list(range(ROWS))
    assert daemon.status()["passes"][0]["retries"] == 1


def test_a_range_that_is_refused_names_the_object_and_no_secret(site, store):
    store.put("denied", content := content_of(0))
    daemon = site.serve(**KEYS)
    for start in len(content) - TAIL_BYTES, id_ranges(content)[0][0]:
        store.meddle = lambda request, _, start=start: (
            starts_at(request, start) and refusal(403, "AccessDenied", f"not {SECRET}")
        )
        with pytest.raises(slotfeed.DataError, match=r"logs/denied.*not \$AWS_SECRET_ACCESS_KEY"):
            daemon.load("ctr", "s3://logs/denied")
    assert SECRET not in json.dumps(daemon.status()) + site.log()


def test_a_stream_serves_no_row_of_a_version_that_it_did_not_list(site, store):
    """The versions have one layout, so the first one's footer would decode the second."""
    store.put("replaced", content_of(0))
    newer = content_of(ROWS)
    store.meddle = lambda request, _: request.range and store.put("replaced", newer)
    daemon = site.serve(files="s3://logs/replaced", mode="stream", **KEYS)
    with pytest.raises(slotfeed.DataError, match=r"logs/replaced.* has changed since"):
        next(iter(daemon.reader("ctr", 1)))


def test_a_change_fails_the_load_and_a_reload_reads_the_new_version(site, store):
    store.put("daily", content_of(0))
    daemon = site.serve(files="s3://logs/daily", **KEYS)
    assert daemon.reader("ctr").records == ROWS

    newer = content_of(ROWS)
    store.meddle = lambda request, _: request.range and store.put("daily", newer)
    with pytest.raises(slotfeed.DataError, match=r"logs/daily.* has changed since"):
        daemon.load("ctr")
    assert ids(daemon.reader("ctr", ROWS)) == list(range(ROWS))

    store.meddle = lambda request, response: None
    daemon.reload()
    assert ids(daemon.reader("ctr", ROWS)) == list(range(ROWS, 2 * ROWS))
