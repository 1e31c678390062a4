"""The option `omit`: lists without their lengths or offsets."""

import numpy as np
import pytest

import slotfeed

SLOTS = [
    {"name": "one", "type": "uint64"},
    {"name": "list", "type": "uint64"},
    {"name": "pair", "type": "float", "shape": [2]},
    {"name": "reals", "type": "float"},
]


def serve(site, length):
    def line(n):
        values = f"{length(n)} " + f"{n} " * length(n)
        return f"key{n} 1 {n} {values}2 {n} 1 {values}\n"

    site.write("part", "".join("1 " + line(n) for n in range(1500)))
    return site.serve(slots=SLOTS, files=["part"], prefix=["ins_id"])


@pytest.mark.parametrize("length", [lambda n: n % 7, lambda n: 3], ids=["varying", "fixed"])
@pytest.mark.parametrize(("omitted", "kept"), [("lengths", "offsets"), ("offsets", "lengths")])
def test_the_rest_of_a_batch_is_as_it_was(site, length, omitted, kept):
    daemon = serve(site, length)
    whole, lean = (daemon.reader("ctr", 700, shuffle=True, omit=omit) for omit in ((), omitted))
    for a, b in zip(whole, lean, strict=True):
        assert b._loan.data_bytes < a._loan.data_bytes
        assert b["ins_id"].strings() == a["ins_id"].strings()
        for name in "one", "list", "pair", "reals", "@ids":
            assert np.array_equal(a[name].values, b[name].values)
            assert np.array_equal(getattr(a[name], kept), getattr(b[name], kept))
            assert getattr(b[name], omitted) is None


def test_only_lists_of_one_value_can_go_without_both(site):
    daemon, both = serve(site, lambda n: [0, 2][n % 2]), ["lengths", "offsets"]
    batch = next(iter(daemon.reader("ctr", 5, slots=["one"], omit=both)))
    assert batch["one"].values.tolist() == [0, 1, 2, 3, 4]
    assert batch._loan.data_bytes <= 64
    with pytest.raises(slotfeed.DataError, match="slot 'list': a record has 0 values, and not one"):
        next(iter(daemon.reader("ctr", 4, omit=both)))


def test_a_view_that_needs_what_was_omitted_says_so(site):
    daemon = serve(site, lambda n: n % 3)
    batch = next(iter(daemon.reader("ctr", 3, omit="offsets")))
    with pytest.raises(slotfeed.InvalidError, match="needs the offsets of 'list'"):
        batch.feed("list", "coo")
    with pytest.raises(slotfeed.InvalidError, match="needs the offsets of 'one'"):
        batch.arrow()
    with pytest.raises(slotfeed.InvalidError, match="not 'values'"):
        daemon.reader("ctr", omit="values")
