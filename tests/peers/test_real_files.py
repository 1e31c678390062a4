"""Public files: their published check figures, and the tensors that real Paddle makes of them."""

import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT
from paddle_feed import Feed

DATA = os.environ.get("SLOTFEED_TEST_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="SLOTFEED_TEST_DATA is not set")

CLICK = {"name": "click", "shape": [1]}
FLEET = [{"name": "show"}, CLICK, *({"name": str(n)} for n in range(100))]
CRITEO = [
    CLICK,
    *({"name": str(n)} for n in range(1, 27)),
    {"name": "dense_feature", "type": "float", "shape": [13]},
]
READER = shlex.join([sys.executable, str(ROOT / "docs/examples/criteo_reader.py")])


def checked_against_paddle(site, name, slots, command):
    """Returns all of the file as one batch."""
    path = Path(DATA, "ctr", name).resolve()
    daemon = site.serve(files=[str(path)], slots=slots, pipe_command=command)
    theirs = Feed("queue", slots, [path], 32, command=command or "cat").batches()
    for ours, tensors in zip(daemon.reader("ctr", 32), theirs, strict=True):
        assert set(tensors) == set(ours)
        for slot, tensor in tensors.items():
            column, expected = ours[slot], np.array(tensor)
            assert column.values.dtype == expected.dtype
            assert column.values.tobytes() == expected.tobytes()
            if column.offsets is None:
                assert column.values.shape == expected.shape
            else:
                assert [column.offsets.tolist()] == tensor.lod()
    (whole,) = daemon.reader("ctr", 1000)
    return whole


def test_the_fleet_multislot_file(site):
    batch = checked_against_paddle(site, "fleet_pslib_multislot_part-0000.txt", FLEET, "")
    assert batch["show"].values.tolist() == [1] * 100
    assert batch["click"].values.sum() == 46
    ids, lengths = batch["@ids"].values[100:], batch["@ids"].lengths[100:]
    assert (lengths.min(), lengths.max(), len(ids), len(set(ids))) == (1, 15, 80_259, 1001)
    assert (ids.min(), ids.max(), ids.sum()) == (10**14, 10**14 + 1000, 8025900000040214756)


def test_criteo_through_a_python_pipe_command(site):
    batch = checked_against_paddle(site, "paddlerec_criteo_namevalue.txt", CRITEO, READER)
    ids, dense = batch["@ids"].values, batch["dense_feature"].values
    assert (batch.size, batch["click"].values.sum(), len(ids), ids.sum()) == (
        80,
        23,
        2080,
        902638837,
    )
    assert dense.max() == np.float32(6.25153125)
    assert np.float32(1.5625e-05) in dense
