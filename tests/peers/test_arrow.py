import pyarrow as pa
import pytest


def test_a_batch_is_a_record_batch_that_shares_its_memory_and_outlives_it(site):
    slots = [{"name": "ids"}, {"name": "d", "type": "float", "shape": [2, 1]}]
    reader = site.serve(
        "1 é 2 -1 7 2 1 2\n1 b 0 2 3 4\n" * 50, slots=slots, prefix=["ins_id"]
    ).reader("ctr", 2, index=True)
    batch = next(batches := iter(reader))
    table = batch.arrow()
    assert table["ids"].values.buffers()[1].address == batch["ids"].values.ctypes.data
    del batch
    list(batches)
    assert table.to_pydict() == {
        "ins_id": ["é", "b"],
        "ids": [[2**64 - 1, 7], []],
        "d": [[[1], [2]], [[3], [4]]],
        "index": [0, 1],
    }


def test_text_that_is_not_utf_8_is_refused(site):
    (batch,) = site.serve(b"1 \xff 0\n", slots=[{"name": "a"}], prefix=["ins_id"]).reader("ctr")
    with pytest.raises(pa.ArrowInvalid, match="UTF8"):
        batch.arrow()
