"""The command `describe`: a file's columns and first values as JSON, for `slotfeedctl init`."""

import json
import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pyarrow as pa

from .columns import Column, ReadError, leaves, partitions_of, top_of
from .frames import as_stored, time_unit
from .jobs import FAILURES, open_file
from .jsonl import JsonLines, Lines
from .tables import TABLES

SAMPLE_BYTES = 1 << 20
SAMPLE_CELLS = 200_000
LIST_ITEMS = 256  # That are shown of each list.
UNIT_NAMES = [None, "days", "s", "ms", "us", "ns"]


def json_batches(file: Any, path: str) -> Iterator[Any]:
    codec = {"gz": "gzip", "zst": "zstd", "zstd": "zstd"}.get(path.rpartition(".")[2])
    stream = pa.input_stream(file, codec)
    text = stream.read(SAMPLE_BYTES)
    while b"\n" not in text and (more := stream.read(len(text))):
        text += more
    is_whole = not stream.read(1)
    lines = Lines(text + b"\n" if is_whole else text[: text.rfind(b"\n") + 1])
    done = 0
    for batch in JsonLines([""]).batches(lines, 0, lines.count):
        rows = 1 if isinstance(batch, str) else len(batch)
        if not isinstance(batch, str):
            yield batch.filter(pa.array(~lines.is_blank[done : done + rows]))
        done += rows


def table_batches(file: Any, name: str, is_remote: bool) -> Iterator[Any]:
    table = TABLES[name](file, is_remote)
    columns = [Column(field.name, field.type, (field.name,)) for field in table.schema]
    yield pa.RecordBatch.from_pylist([], table.schema)
    yield from table.read(range(table.groups), columns, lambda more: None)


def type_name(kind: Any) -> str:
    types = pa.types
    if types.is_dictionary(kind):
        return type_name(kind.value_type)
    tests = {
        "null": types.is_null,
        "boolean": types.is_boolean,
        "integer": types.is_integer,
        "float": types.is_floating,
        "decimal": types.is_decimal,
        "instant": lambda kind: types.is_timestamp(kind) or types.is_date(kind),
        "duration": types.is_temporal,
    }
    return next((name for name, test in tests.items() if test(kind)), "text")


def cells_of(array: Any) -> list[str | None]:
    array = as_stored(array)[0]
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    elif pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if not pa.types.is_primitive(array.type):
        array = array.cast(pa.large_binary())
    return [
        value.decode(errors="replace").replace("\0", " ")
        if isinstance(value, bytes)
        else value
        if value is None
        else repr(value)
        for value in array.to_pylist()
    ]


def describe_column(column: Column, batch: Any) -> dict[str, Any]:
    values = column.values(batch)
    kind = values.array.type
    facts = {"name": column.name, "type": type_name(kind), "list": values.offsets is not None}
    try:
        cells = cells_of(values.array)
    except TypeError:
        return facts | {"type": "unsupported", "arrow_type": str(kind), "rows": []}
    offsets = range(len(batch) + 1) if values.offsets is None else values.offsets.tolist()
    return facts | {
        "bits": kind.bit_width if pa.types.is_floating(kind) else None,
        "unit": UNIT_NAMES[time_unit(kind)],
        "longest": max((end - first for first, end in pairwise(offsets)), default=0),
        "rows": [cells[first:end][:LIST_ITEMS] for first, end in pairwise(offsets)],
    }


def describe(name: str, path: str, version: str = "") -> None:
    """Prints a list of batches. Each is a list of columns, which JSON Lines may vary."""
    partitions = [
        Column(key, pa.binary(), partition=value) for key, value in partitions_of(path).items()
    ]
    described, cells = [], 0
    try:
        with open_file(path, version) as file:
            is_json = name not in TABLES
            for batch in (
                json_batches(file, path) if is_json else table_batches(file, name, bool(version))
            ):
                columns = list(leaves(top_of(batch.schema)))
                columns += [c for c in partitions if c.name not in batch.schema.names]
                batch = batch.slice(0, max(SAMPLE_CELLS // max(len(columns), 1), 100))
                described.append([describe_column(column, batch) for column in columns])
                cells += len(batch) * len(columns)
                if cells >= SAMPLE_CELLS // 2:
                    break
    except (*FAILURES, ReadError) as failure:
        sys.exit(f"cannot read it as {name}: {failure}")
    print(json.dumps(described))
