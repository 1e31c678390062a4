"""JSON Lines, a chunk of whole lines at a time.

Arrow's reader wants one type for each key, and fails a whole text for one line. So a schema of just
the wanted keys is kept from chunk to chunk, and inferred again when it does not fit. A text that
still fails is bisected, down to the lines that are bad by themselves.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from .columns import Column, ReadError, heads
from .frames import Frame, frames_of

BLANK = b" \t\r"

Select = Callable[[Any], Sequence[Column]]  # Finds the wanted columns in a schema.


def read(text: bytes, schema: Any = None) -> Any:
    """With a schema, other keys are skipped."""
    table = pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.json.ParseOptions(
            schema, unexpected_field_behavior="ignore" if schema else "infer"
        ),
    )
    return table.combine_chunks().to_batches()[0]


def exact_type(reals: Any) -> Any:
    """Arrow reads a column as doubles if one integer needs all 64 bits, and so rounds ids."""
    least, most = (bound.as_py() or 0 for bound in pc.min_max(reals).values())
    if not (max(-least, most) >= 2**53 and least >= -(2**63) and most <= 2**64):
        return pa.float64()
    if not pc.all(pc.equal(pc.floor(reals), reals)).as_py():
        return pa.float64()
    return pa.uint64() if least >= 0 else pa.decimal128(20)


def fields_for(arrays: dict[str, Any], paths: Sequence[str], is_exact: bool) -> list[Any]:
    """A key that the paths could mean and that is absent gets the type null, so that the read fails
    if it turns up later. An empty path takes everything."""
    rests: dict[str, list[str]] = {name: [""] for name in arrays} if "" in paths else {}
    for name, rest in (head for path in paths if path for head in heads(path)):
        rests.setdefault(name, []).append(rest)
    return [
        pa.field(name, type_for(arrays[name], rest, is_exact) if name in arrays else pa.null())
        for name, rest in rests.items()
    ]


def type_for(array: Any, paths: Sequence[str], is_exact: bool) -> Any:
    kind = array.type
    if pa.types.is_struct(kind):
        arrays = {field.name: child for field, child in zip(kind, array.flatten(), strict=True)}
        return pa.struct(fields_for(arrays, paths, is_exact))
    if pa.types.is_list(kind):
        return pa.list_(type_for(array.flatten(), paths, is_exact))
    if pa.types.is_timestamp(kind):  # Text stays text, whatever the other lines hold.
        return pa.string()
    return exact_type(array) if is_exact and pa.types.is_float64(kind) else kind


def schema_for(batch: Any, paths: Sequence[str], is_exact: bool = True) -> Any:
    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
    return pa.schema(fields_for(arrays, paths, is_exact))


def reason_for(line: bytes, failure: str) -> str:
    shown = line.strip(BLANK + b"\n")
    if shown[:1] != b"{" or shown == b"{":
        failure = "a line must be one JSON object; for other JSON, a pipe_command such as "
        failure += "jq -c '.[]' or jq -c . makes such lines"
    elif b"\r" in shown:
        failure = "the line holds a carriage return: lines must end in LF or CRLF"
    elif "Invalid" in failure and re.search(rb"[:,[] *-?(NaN|Infinity) *[],}]", shown):
        failure = "NaN and Infinity are not JSON: write null"
    elif re.search(rb", *[]}]$", shown):
        failure = "JSON has no comma before a closing bracket"
    failure = re.sub(r"^JSON parse error: | in row \d+$", "", failure)
    return f"{failure[:300]} (line: {shown[:60].decode(errors='replace')!r})"


class Lines:
    """A chunk's lines. A blank one is read as {}, so that each line is a row. A stray one starts
    with no brace, and is kept from Arrow."""

    def __init__(self, text: bytes) -> None:
        letters = np.frombuffer(text, np.uint8)
        self._text = text
        self.starts = np.append(0, np.flatnonzero(letters == ord("\n")) + 1)
        self.count = len(self.starts) - 1
        self.is_blank, self.is_stray = np.zeros((2, self.count), bool)
        self._is_odd, self._odd = letters[self.starts[:-1]] != ord("{"), {}
        for line in np.flatnonzero(self._is_odd).tolist():
            odd = text[self.starts[line] : self.starts[line + 1]]
            odd = odd.removeprefix(b"\xef\xbb\xbf").lstrip(BLANK)
            self.is_blank[line], self.is_stray[line] = odd == b"\n", odd[:1] not in b"{\n"
            self._odd[line] = b"{}\n" if odd == b"\n" else odd

    def text(self, first: int, end: int) -> bytes:
        odd = first + np.flatnonzero(self._is_odd[first:end])
        parts = []
        for line in odd.tolist():
            parts += [self._text[self.starts[first] : self.starts[line]], self._odd[line]]
            first = line + 1
        return b"".join([*parts, self._text[self.starts[first] : self.starts[end]]])


class JsonLines:
    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._schema: Any = None

    def _parse(self, text: bytes) -> Any:
        try:
            batch = read(text, self._schema)
        except pa.ArrowInvalid:
            if self._schema is None:
                raise
            batch = read(text)
        schema = schema_for(batch, self._paths)
        try:
            batch = batch if batch.schema == schema else read(text, schema)
        except pa.ArrowInvalid:  # The large numbers were written as floats.
            batch = read(text, schema := schema_for(batch, self._paths, is_exact=False))
        self._schema = None if "" in self._paths else schema  # Which would hide new keys.
        return batch

    def batches(self, lines: Lines, first: int, end: int, select: Select) -> Iterator[Any]:
        """For those lines in order: a batch of some and its columns, or why one is bad."""
        text = lines.text(first, end)
        failure = "a line must be one JSON object"
        try:
            batch = None if lines.is_stray[first:end].any() else self._parse(text)
            if batch is not None and len(batch) == end - first:
                yield batch, select(batch.schema)
                return
        except pa.ArrowInvalid as error:
            failure = str(error)
        except ReadError as error:
            failure, self._schema = str(error), None
        if end - first == 1:
            yield reason_for(text, failure)
        else:
            yield from self.batches(lines, first, (first + end) // 2, select)
            yield from self.batches(lines, (first + end) // 2, end, select)

    def frames(self, text: bytes, select: Select) -> Iterator[Frame]:
        lines, done = Lines(text), 0
        for found in self.batches(lines, 0, lines.count, select):
            if isinstance(found, str):
                frames: Any = [Frame.of_bad_line(found)]
            else:
                frames = frames_of([found[0]], found[1])
            for frame in frames:
                end = done + frame.rows
                if lines.is_blank[done:end].any():
                    frame.mark_blank(lines.is_blank[done:end])
                frame.stored_bytes = int(lines.starts[end] - lines.starts[done])
                done = end
                yield frame
