"""The processes that run Arrow's readers: their lives, their deaths and their memory."""

import os
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from arrow_files import dataset, serve, write
from harness import SANITIZED, is_running, until

import slotfeed
from slotfeed._decoder.columns import Column
from slotfeed._decoder.tables import Parquet

SLOTS = [{"name": "id", "shape": [1]}, {"name": "x", "type": "float", "shape": [1]}]
ROWS = 4_000_000


def descendants(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            found += map(int, task.read_text().split())
        except OSError:  # It has just ended.
            continue
    return [each for child in found for each in (child, *descendants(child))]


def decoders(site):
    return {pid for pid in descendants(site.process.pid) if "python" in name_of(pid)}


def name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text()
    except OSError:
        return ""


def resident(pid):
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096
    except OSError:
        return 0


def large_file(site, rows_in_group):
    table = {"id": np.arange(ROWS), "x": np.ones(ROWS, np.float32)}
    return write(site, "large.parquet", table, rows_in_group)


def ids(batches):
    return np.concatenate([batch["id"].values.ravel().copy() for batch in batches])


def test_decoders_outlive_files_and_loads_but_not_the_daemon(site):
    for number in range(30):
        write(site, f"logs/{number:02}.parquet", {"id": [number], "x": [0.5]})
    daemon = serve(site, {"ctr": dataset("parquet", SLOTS)}, threads=1)
    assert ids(daemon.reader(daemon.load("ctr", site.folder / "logs"), 8)).tolist() == [*range(30)]
    (first,) = decoders(site)
    assert daemon.status()["memory"]["decoders"] >= resident(first)
    daemon.load("ctr", site.folder / "logs")
    assert decoders(site) == {first}

    os.kill(first, signal.SIGKILL)  # While it is idle, that costs no load.
    until(lambda: not is_running(first))
    assert daemon.load("ctr", site.folder / "logs").records == 30
    (second,) = decoders(site)
    site.kill()
    until(lambda: not is_running(second))


@pytest.mark.parametrize(
    ("harm", "keys", "message"),
    [
        (signal.SIGKILL, {}, "large.parquet.*decoder.*SIGKILL"),
        pytest.param(
            signal.SIGSTOP, {"timeout": 4}, "large.*decoder stalled", marks=pytest.mark.timed
        ),
        (signal.SIGKILL, {"retries": 1}, None),
    ],
)
def test_a_decoder_that_dies_or_stalls_in_mid_file(site, harm, keys, message):
    """The stream's full queue holds the decoder in the middle of its one row group."""
    keys = {"files": str(large_file(site, ROWS)), "mode": "stream", "stream_buffer": "1MiB", **keys}
    daemon = serve(site, {"ctr": dataset("parquet", SLOTS, **keys)}, threads=1)
    batches = iter(daemon.reader("ctr", 50_000))
    first = ids([next(batches)])
    (decoder,) = decoders(site)
    os.kill(decoder, harm)
    if message:
        with pytest.raises(slotfeed.DataError, match=message):
            ids(batches)
        until(lambda: not is_running(decoder))
    else:
        assert np.array_equal(np.append(first, ids(batches)), np.arange(ROWS))
    assert daemon.status()["pid"] == site.process.pid


def test_decoders_count_against_the_memory_limit(site):
    keys = {"files": str(large_file(site, ROWS // 40)), "mode": "stream"}
    datasets = {"ctr": dataset("parquet", SLOTS, **keys)}
    daemon = serve(site, datasets, threads=16, memory_limit="256MiB")
    peak = rows = 0
    for batch in daemon.reader("ctr", 50_000):
        rows += batch.size
        processes = [*descendants(site.process.pid), *[site.process.pid] * (not SANITIZED)]
        peak = max(peak, sum(map(resident, processes)))
    assert rows == ROWS
    assert 30 << 20 < peak < 256 << 20

    site.stop()
    with pytest.raises(slotfeed.LimitError, match="memory_limit"):
        ids(serve(site, datasets, memory_limit="48MiB").reader("ctr", 100))


def with_large_dictionaries(site):
    random, rows = np.random.default_rng(0), 1_000_000
    table = {f"C{n}": random.integers(2**62, size=rows // 10).repeat(10) for n in range(16)}
    return write(site, "wide.parquet", table, rows), table


@pytest.mark.parametrize("has_spare", [False, True])
def test_batches_outgrow_the_dictionaries_only_with_leave(site, has_spare):
    path, _ = with_large_dictionaries(site)
    table = Parquet(pa.OSFile(str(path)), is_remote=False)
    memory = SimpleNamespace(reserve=lambda more: None, try_reserve=lambda more: has_spare)
    columns = [Column(each.name, each.type, (each.name,)) for each in table.schema]
    first, *later = map(len, table.read(range(1), columns, memory))
    assert first + sum(later) == 1_000_000
    assert max(later) > 10 * first if has_spare else max(later) == first


@pytest.mark.parametrize("limit", ["320MiB", "8GiB"])
def test_large_batches_never_cost_a_load_that_fits_without_them(site, limit):
    path, table = with_large_dictionaries(site)
    slots = [{"name": "C{0..15}", "shape": [1]}]
    datasets = {"ctr": dataset("parquet", slots, files=str(path), mode="stream")}
    daemon = serve(site, datasets, memory_limit=limit)
    found = [batch["C7"].values.ravel().copy() for batch in daemon.reader("ctr", 10_000)]
    assert np.array_equal(np.concatenate(found), table["C7"])
