"""The check of the architecture finds each kind of fault. `make lint` runs it on the tree."""

import layers
import pytest


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("lib/block/a.c", "lib/pack/b.h"),
        ("lib/graph/a.c", "daemon/core/log.h"),
        ("lib/client/a.c", "lib/runtime/workers.h"),
        ("daemon/pass/a.c", "daemon/reader/reader.h"),
        ("daemon/reader/a.c", "daemon/pass/pass_internal.h"),
        ("daemon/reader/a.c", "daemon/kind/memory.h"),
        ("daemon/reader/a.c", "gpu/backend.h"),
        ("daemon/table/a.c", "control.pb-c.h"),
        ("daemon/table/a.c", "proto/frame.h"),
        ("lib/load/a.c", "lib/format/csv/row.h"),
        ("lib/format/tokens/a.c", "lib/format/csv/row.h"),
    ],
)
def test_a_wrong_include_is_found(source, header):
    assert list(layers.faults({source: [header]})) == [f"{source} may not include {header}"]


def test_a_cycle_is_found_through_headers_and_sources():
    includes = {"lib/pack/a.h": ["lib/pack/b.h"], "lib/pack/b.c": ["lib/pack/a.h"]}
    [fault] = layers.faults(includes)
    assert "include each other" in fault and "lib/pack/a" in fault and "lib/pack/b" in fault


def test_a_new_folder_needs_a_place():
    assert "no place" in next(layers.faults({"lib/new/a.c": []}))
