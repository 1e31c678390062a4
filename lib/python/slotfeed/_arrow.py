"""A batch on the host as Arrow's arrays, with no copy."""

from typing import Any

import numpy as np
import pyarrow as pa

from .batch import Batch, Column
from .errors import InvalidError


def array_of(column: Column, rows: int) -> Any:
    column._require_offsets("Arrow")
    values, offsets = column.values, column.offsets
    if values.dtype == np.uint8:
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(values)]
        text = pa.Array.from_buffers(pa.large_string(), rows, buffers)
        text.validate(full=True)  # Arrow takes UTF-8 on trust.
        return text
    array = pa.array((values.view(np.uint64) if values.dtype == np.int64 else values).reshape(-1))
    if offsets is not None:
        return pa.LargeListArray.from_arrays(pa.array(offsets), array)
    for extent in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, extent)
    return array


def record_batch(batch: Batch) -> Any:
    """Leaves out pv_offsets, which has no row for each record. Other such columns are refused."""
    names = [name for name in batch if name != "pv_offsets" or "rank_offset" not in batch]
    arrays = [array_of(batch[name], batch.size) for name in names]
    if any(len(array) != batch.size for array in arrays):
        raise InvalidError(
            "Arrow's columns are equally long, and groups or shared negatives are not"
        )
    return pa.RecordBatch.from_arrays(arrays, names)
