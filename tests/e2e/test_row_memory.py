"""Tables and graphs stay within memory_limit, whatever a client asks for."""

import re
from pathlib import Path

import numpy as np
import pytest
from graph_model import configure
from harness import SANITIZED

import slotfeed

MIB = 2**20
RING = {"u2u*": "".join(f"{node} {(node + 1) % 20_000}\n" for node in range(20_000))}


def assert_within(site, limit_mib):
    status = Path(f"/proc/{site.process.pid}/status").read_text()
    peak, files = (int(re.search(rf"{key}:\s*(\d+)", status)[1]) for key in ("VmHWM", "RssFile"))
    assert SANITIZED or (peak - files) * 1024 < (1.1 * limit_mib + 32) * MIB


def test_the_distinct_keys_of_a_write_count(site):
    top = {"memory_limit": "96MiB", "tables": {"t": {"width": 1}}}
    table = site.serve(top=top).table("t")
    with pytest.raises(slotfeed.LimitError, match="memory_limit"):
        table.add(np.arange(5_000_000), np.ones((5_000_000, 1)))
    assert_within(site, 96)
    table.add([1], [[1]])


@pytest.mark.parametrize("samples", [[], [2]])
@pytest.mark.parametrize("drawn_for", ["a reader", "a chunk's keys"])
def test_the_drawing_of_a_batch_counts(site, drawn_for, samples):
    keys = {"walk_len": 80, "window": 5} | ({"samples": samples} if samples else {})
    daemon = configure(site, RING, {"memory_limit": "64MiB"}, **keys).start()
    with pytest.raises(slotfeed.LimitError, match="memory_limit"):
        if drawn_for == "a reader":
            next(iter(daemon.reader("ctr", 8_000_000)))
        else:
            next(daemon.chunks("ctr", 8_000_000)).keys()
    assert_within(site, 64)


def test_a_chunk_whose_batches_fit_only_one_at_a_time_has_keys(site):
    top = {"memory_limit": "64MiB", "threads": 16}
    daemon = configure(site, RING, top, walk_len=80, window=5).start()
    assert len(next(daemon.chunks("ctr", 500_000)).keys().ids) == 20_000
    assert_within(site, 64)


def test_nodes_with_many_features_are_drafted_a_few_at_a_time(site):
    nodes = "".join(f"u {node} a:{'7,' * 1499}7\n" for node in range(8000))
    edges = {"u2u*": "".join(f"{node} {node + 1}\n" for node in range(7999))}
    daemon = configure(site, edges, {"memory_limit": "128MiB"}, nodes).start()
    assert daemon.find("ctr").wait().describe()["graph"]["ids"] == 8000
    assert_within(site, 128)
    batches = daemon.reader("ctr", 100, phase="infer")
    assert sum(int(batch["a"].values.sum()) for batch in batches) == 2 * 8000 * 1500 * 7
