"""Lays batches out as frames, which lib/format/arrow/frame.h defines.

A frame is only a list of references to Arrow's own buffers, so sending it is the one copy.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .columns import Column, ReadError, TooManyRows, Values, roots_of

FRAME_BYTES = 4 << 20  # The size to aim at.
MOST_BYTES = 64 << 20  # Of a frame, and so of a row.
SMALL_BYTES = FRAME_BYTES // 16  # Of a batch that is worth joining to others.
MOST_JOINED = 1024

HEADER = struct.Struct("<4sIIIQII")
COLUMN = struct.Struct("<4B7I")
ROWS, BAD_LINE, END = range(3)  # sf_frame_kind
NULL, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, STRING, BINARY = range(13)  # sf_frame_type
DAYS = 1  # sf_time_unit
UNITS = {"s": 2, "ms": 3, "us": 4, "ns": 5}

# By Arrow's type id: the frame's type, a value's bytes, and the bits of a whole number that it can
# be trusted with.
NUMBERS = {
    kind.id: (code, kind.bit_width // 8, 24 if code == F32 else 53)
    for code, kinds in {
        I8: [pa.int8()],
        I16: [pa.int16()],
        I32: [pa.int32(), pa.date32(), pa.time32("s")],
        I64: [pa.int64(), pa.date64(), pa.time64("us"), pa.timestamp("s"), pa.duration("s")],
        U8: [pa.uint8()],
        U16: [pa.uint16()],
        U32: [pa.uint32()],
        U64: [pa.uint64()],
        F32: [pa.float32()],
        F64: [pa.float64()],
    }.items()
    for kind in kinds
}
DATE_UNITS = {pa.date32().id: DAYS, pa.date64().id: UNITS["ms"]}
TEXTS = {
    pa.string().id: (STRING, np.int32),
    pa.large_string().id: (STRING, np.int64),
    pa.binary().id: (BINARY, np.int32),
    pa.large_binary().id: (BINARY, np.int64),
}
VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
PADDING = [bytes(count) for count in range(8)]


def time_unit(kind: Any) -> int:
    return UNITS[kind.unit] if hasattr(kind, "unit") else DATE_UNITS.get(kind.id, 0)


def decoded(array: Any) -> Any:
    """A dictionary's values. Arrow cannot `take` from views, which Polars has, so NumPy does."""
    entries, indices = array.dictionary, array.indices
    if str(entries.type) not in VIEWS:
        return array.dictionary_decode()
    if not len(entries):
        return pa.nulls(len(array))
    _, views, *texts = entries.buffers()
    places = indices.fill_null(0).to_numpy()
    taken = np.frombuffer(views, "V16", len(entries), 16 * entries.offset).take(places)
    is_valid = pc.and_kleene(indices.is_valid(), entries.is_valid().take(places))
    buffers = [is_valid.buffers()[1], pa.py_buffer(taken.view(np.uint8)), *texts]
    return pa.Array.from_buffers(entries.type, len(array), buffers)


def as_stored(array: Any) -> tuple[Any, int]:
    """In a type that a frame has, with its exact bits if they are not that type's."""
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        if 0 < len(array.dictionary) <= len(array):
            entries, bits = as_stored(array.dictionary)
            if entries.type.id in TEXTS:
                entries = entries.fill_null("") if entries.null_count else entries
                indices = array.indices.cast(pa.int32(), safe=False)
                return pa.DictionaryArray.from_arrays(indices, entries, safe=False), bits
        return as_stored(decoded(array))
    if kind.id in NUMBERS or kind.id in TEXTS or types.is_null(kind):
        return array, 0
    if types.is_boolean(kind):
        return array.cast(pa.uint8()), 0
    if types.is_float16(kind):
        return array.cast(pa.float32()), 11
    if types.is_decimal(kind):
        return array.cast(pa.string()), 64
    if str(kind) in VIEWS or types.is_fixed_size_binary(kind):
        return array.cast(VIEWS.get(str(kind), pa.large_binary())), 0
    raise TypeError(f"no slot can hold a {kind}")


class Frame:
    def __init__(self, rows: int, columns: int = 0, kind: int = ROWS) -> None:
        self.rows = rows
        self.bytes = HEADER.size + columns * COLUMN.size
        self.stored_bytes = 0  # Of the file that it stands for.
        self._kind = kind
        self._blank_at = self._reason_at = 0
        self._columns: list[bytes] = []
        self._parts: list[Any] = []

    @classmethod
    def of_bad_line(cls, reason: str) -> "Frame":
        frame = cls(1, kind=BAD_LINE)
        frame._reason_at = frame._add(reason.encode(errors="replace") + b"\0")
        return frame

    def mark_blank(self, is_blank: Any) -> None:
        self._blank_at = self._add(is_blank.view(np.uint8))

    def parts(self) -> list[Any]:
        """Buffers, to be sent end to end."""
        sizes = self._kind, self.rows, self.bytes, self.stored_bytes
        header = HEADER.pack(b"SFAF", *sizes, self._blank_at, self._reason_at)
        return [b"".join([header, *self._columns]), *self._parts]

    def _add(self, part: Any) -> int:
        """`part` has one byte for each item. Returns its place."""
        at, size = self.bytes, len(part)
        self._parts.append(part)
        if size % 8:
            self._parts.append(PADDING[-size % 8])
        self.bytes += size + -size % 8
        if self.bytes > MOST_BYTES:
            raise TooManyRows
        return at

    def _add_offsets(self, offsets: Any) -> int:
        if offsets.dtype != np.int32:
            offsets = (offsets - offsets[0]).astype(np.int32)
        return self._add(offsets.view(np.uint8))

    def _add_text(self, array: Any) -> tuple[int, int]:
        _, index, text = array.buffers()
        offsets = np.frombuffer(index, TEXTS[array.type.id][1], array.offset + len(array) + 1)
        offsets = offsets[array.offset :]
        first, end = int(offsets[0]), int(offsets[-1])
        text_at = self._add(text.slice(first, end - first) if end > first else b"")
        return self._add_offsets(offsets), text_at

    def add_column(self, values: Values) -> None:
        array, bits = values.array, 0
        if array.type.id not in NUMBERS:
            array, bits = as_stored(array)
        kind, count, first = array.type, len(array), array.offset
        lists_at = 0 if values.offsets is None else self._add_offsets(values.offsets)
        code, unit, entries, validity_at, values_at, text = NULL, 0, 0, 0, 0, (0, 0)
        nulls = array.null_count
        if nulls < count:
            validity, data = array.buffers()[:2]
            if nulls:
                validity_at = self._add(validity[first // 8 : (first + count + 7) // 8])
            if number := NUMBERS.get(kind.id):
                code, width, bits = number[0], number[1], bits or number[2]
                values_at = self._add(data.slice(first * width, count * width))
                unit = (
                    0
                    if type(kind) is pa.DataType and kind.id not in DATE_UNITS
                    else time_unit(kind)
                )
            elif kind.id in TEXTS:
                code, text = TEXTS[kind.id][0], self._add_text(array)
            else:
                code, entries = TEXTS[kind.value_type.id][0], len(array.dictionary)
                values_at = self._add(data.slice(first * 4, count * 4))
                text = self._add_text(array.dictionary)
        places = lists_at, validity_at, values_at, *text
        self._columns.append(
            COLUMN.pack(code, unit, bits or 53, first % 8, count, entries, *places)
        )


def frame_of(batch: Any, columns: Sequence[Column]) -> Frame:
    frame = Frame(len(batch), len(columns))
    for column in columns:
        try:
            frame.add_column(column.values(batch))
        except TooManyRows:
            if len(batch) > 1:
                raise
            most = MOST_BYTES >> 20
            raise ReadError(f"column '{column.name}': a row holds at most {most} MiB") from None
        except (pa.ArrowException, ValueError, TypeError, IndexError) as failure:
            raise ReadError(f"column '{column.name}': {failure}") from None
    return frame


def frames_of(
    batches: Iterable[Any], columns: Sequence[Column], target: int = FRAME_BYTES
) -> Iterator[Frame]:
    """Slices batches to about `target` bytes, learning the rows' size from each frame."""
    step = max(target // (4 * len(columns)), 1)
    for batch in batches:
        done = 0
        while (left := len(batch) - done) > 0:
            rows = left if left <= step + step // 2 else step
            try:
                frame = frame_of(batch if rows == len(batch) else batch.slice(done, rows), columns)
            except TooManyRows:
                step = max(rows // 8, 1)
                continue
            step = max(min(rows * target // frame.bytes, 4 * step), 1)
            if frame.bytes <= 2 * target or rows == 1:
                done += rows
                yield frame


def coalesced(batches: Iterable[Any], columns: Sequence[Column]) -> Iterator[Any]:
    """Joins runs of small batches, each of which would cost a frame and a block."""
    held: list[Any] = []
    size = 0

    def flush() -> list[Any]:
        run = held[:]
        held.clear()
        if len(run) < 2 or any(batch.schema != run[0].schema for batch in run):
            return run
        table = pa.Table.from_batches(run).select(roots_of(columns, run[0].schema))
        try:
            return list(table.combine_chunks().to_batches())
        except pa.ArrowException:  # Some dictionaries cannot be merged.
            return run

    for batch in batches:
        more = batch.get_total_buffer_size()
        if more > SMALL_BYTES:
            yield from flush()
            yield batch
        elif len(batch):
            size = more + (size if held else 0)
            held.append(batch)
            if size > FRAME_BYTES // 2 or len(held) == MOST_JOINED:
                yield from flush()
    yield from flush()
