"""Reads a Parquet file on standard input, and prints frames (see lib/format/parquet/parquet.h).

slotfeedd carries this text and runs it with `python -c`, so it imports nothing of slotfeed. Each
argument is a column: "=NAME", "#NUMBER", or "~NUMBER" if that may have been meant as a name. With
none, it prints the columns' types as JSON.
"""

import sys

if __name__ == "__main__" and sys.path[0] == "":
    del sys.path[0]  # The config's folder, where a stray file could pass for a module.

import json
import shutil
import struct
import tempfile
from collections.abc import Iterator
from typing import IO, Any

DONE = 79  # SF_PLUGIN_DONE
TOKENS, SIGNED, UNSIGNED, REALS = range(4)
UNITS = {"s": 2, "ms": 3, "us": 4, "ns": 5}  # sf_time_unit
DAYS = 1
EXACT_BITS = {16: 11, 32: 24, 64: 53}  # Of a float of each width.
CELLS_AT_ONCE = 1 << 19
FRAME_BYTES = 1 << 20

try:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
except ImportError as error:
    sys.exit(
        f"{sys.executable} has no {error.name}: pip install 'slotfeed[arrow]' there, or set the "
        'dataset\'s "python" or $SLOTFEED_PYTHON to one that has it'
    )


def seekable_input() -> IO[bytes]:
    """Parquet's index is at its end."""
    if sys.stdin.buffer.seekable():
        return sys.stdin.buffer
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(sys.stdin.buffer, copy)
    return copy


def name_of(wanted: str, names: list[str]) -> str:
    """As in a CSV header, case counts only where it must."""
    key = wanted[1:]
    if wanted[0] == "~" and key in names and names.index(key) != int(key):
        sys.exit(
            f'a run of bare numbers in "from" counts columns from 0, but column {names.index(key)} '
            f"is named '{key}': list the names as strings, or the numbers as numbers"
        )
    if wanted[0] != "=":
        found = names[int(key) : int(key) + 1]
    else:
        found = [name for name in names if name == key]
        found = found or [name for name in names if name.lower() == key.lower()]
    if not found:
        listed = ", ".join(names)[:300]
        sys.exit(f"there is no column '{key}'; a slot's \"from\" names one of: {listed}")
    if len(found) > 1 or names.count(found[0]) > 1:
        sys.exit(f"several columns are named '{found[0]}'")
    return found[0]


def is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def cell_type(kind: Any) -> int | None:
    types = pa.types
    if is_list(kind) or types.is_dictionary(kind):
        return cell_type(kind.value_type)
    if types.is_unsigned_integer(kind) or types.is_boolean(kind):
        return UNSIGNED
    if types.is_signed_integer(kind) or types.is_temporal(kind) or types.is_null(kind):
        return SIGNED
    if types.is_floating(kind):
        return REALS
    texts = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()
    is_text = kind in texts or str(kind).endswith("_view") or types.is_fixed_size_binary(kind)
    return TOKENS if is_text or types.is_decimal(kind) else None


def flatten(array: Any) -> tuple[Any, Any]:
    """Each row's count of values, and those values. Only a null within a list keeps its place."""
    ends, has_lists = np.arange(len(array) + 1), is_list(array.type)
    while is_list(array.type):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        ends, array = np.append(0, lengths.cumsum())[ends], array.flatten()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.null_count and not has_lists:
        valid = array.is_valid().to_numpy(zero_copy_only=False)
        ends, array = np.append(0, valid.cumsum())[ends], array.drop_null()
    return np.diff(ends).astype("<u4"), array


def tokens_and_text(values: Any) -> tuple[bytes, bytes]:
    """As in a CSV cell, spaces around the text are not part of it."""
    if pa.types.is_decimal(values.type) or "string" in str(values.type):
        values = pc.ascii_trim(values.cast(pa.string()), " \t")
    lines = pc.binary_join_element_wise(values.cast(pa.binary()).fill_null(b""), b"", b"\n")
    _, offsets, text = lines.buffers()
    places = np.frombuffer(offsets, "<u4", len(values) + 1)
    return np.stack([places[:-1], places[1:]], 1).tobytes(), b"\n" + text[: places[-1]].to_pybytes()


def numbers(values: Any, kind: int) -> bytes:
    if pa.types.is_temporal(values.type):
        values = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
    if values.null_count:
        wide = {SIGNED: pa.int64(), UNSIGNED: pa.uint64(), REALS: pa.float64()}[kind]
        values = values.cast(wide).fill_null(0)
    plain = values.to_numpy(zero_copy_only=False)
    return bytes(plain.astype({SIGNED: "<i8", UNSIGNED: "<u8", REALS: "<f8"}[kind]).tobytes())


def time_unit(kind: Any) -> int:
    if pa.types.is_date(kind):
        return DAYS if kind.bit_width == 32 else UNITS["ms"]
    return UNITS.get(getattr(kind, "unit", ""), 0)


def exact_bits(kind: Any) -> int:
    """A whole number that needs more may have been rounded. Text may have been a double."""
    if pa.types.is_decimal(kind):
        return 64
    return EXACT_BITS[kind.bit_width if pa.types.is_floating(kind) else 64]


def column_parts(array: Any) -> Iterator[bytes]:
    counts, values = flatten(array)
    kind, cells, gaps, text = cell_type(array.type) or TOKENS, b"", b"", b""
    if len(values) and kind == TOKENS:
        cells, text = tokens_and_text(values)
    elif len(values):
        cells = numbers(values, kind)
        if values.null_count:
            gaps = values.is_null().to_numpy(zero_copy_only=False).tobytes()
    unit, bits = time_unit(values.type), exact_bits(values.type)
    yield struct.pack("<BBB?IQ", kind, unit, bits, bool(gaps), len(values), len(text))
    for part in counts.tobytes(), cells, gaps, text:
        yield part
        yield bytes(-len(part) % 8)


def send(batch: Any, names: list[str]) -> None:
    """In several frames, so that several of the daemon's threads can take them."""
    frames = batch.nbytes // FRAME_BYTES + 1
    step = -(-len(batch) // frames)
    for start in range(0, len(batch), max(step, 1)):
        rows = batch.slice(start, step)
        parts = [part for name in names for part in column_parts(rows.column(name))]
        head = struct.pack("<4sIQ", b"SLAB", len(rows), 16 + sum(map(len, parts)))
        sys.stdout.buffer.write(b"".join([head, *parts]))


def describe(file: Any) -> None:
    kinds = {TOKENS: "text", SIGNED: "whole", UNSIGNED: "whole", REALS: "real", None: None}
    columns = [
        {"name": field.name, "type": kinds[cell_type(field.type)], "list": is_list(field.type)}
        for field in file.schema_arrow
    ]
    print(json.dumps(columns))


def main(columns: list[str]) -> None:
    # Reading ahead would give Python's buffers to Arrow's I/O threads. One that frees its last
    # while Python is finalizing cannot take the GIL, and that aborts the process.
    file = pq.ParquetFile(seekable_input(), pre_buffer=False)
    if not columns:
        return describe(file)
    schema = file.schema_arrow
    names = [name_of(column, schema.names) for column in columns]
    for field in map(schema.field, names):
        if cell_type(field.type) is None:
            sys.exit(
                f"the column '{field.name}' is a {field.type}: flatten it into numbers or text"
            )
    rows = max(CELLS_AT_ONCE // len(names), 256)
    for batch in file.iter_batches(rows, columns=list(dict.fromkeys(names)), use_threads=False):
        send(batch, names)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (pa.ArrowException, OSError) as failure:
        sys.exit(f"cannot read it as Parquet: {failure}")
    sys.stdout.flush()
    sys.exit(DONE)
