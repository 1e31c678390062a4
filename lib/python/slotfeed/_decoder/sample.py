"""The command `describe`: some files' columns and first values as JSON, for `slotfeedctl init`."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import pyarrow as pa

from .columns import Column, ReadError, follow, leaves, named, top_of
from .frames import UNITS, as_stored
from .jobs import FAILURES, open_file
from .jsonl import JsonLines, Lines
from .tables import TABLES

LEAST_ROWS = 32  # Of each file, however long they are.


@dataclass
class Found:
    """A column. Its cells are text, as CSV would have them, and `rows` has the row of each."""

    name: str
    type: str = "null"
    is_list: bool = False
    unit: str | None = None
    left_out: str | None = None  # Why no slot can read it.
    rows: list[int] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)


# ---- Batches ----


def json_batches(file: Any) -> Iterator[Any]:
    """The file is init's sample, and so is short. Bad lines are left for its trial to report."""
    lines, done, reasons = Lines(file.read()), 0, []
    for found in JsonLines([""]).batches(lines, 0, lines.count, lambda schema: ()):
        if isinstance(found, str):
            done += 1
            reasons.append(f"line {done}: {found}")
        else:
            batch, _ = found
            yield batch.filter(pa.array(~lines.is_blank[done : done + len(batch)]))
            done += len(batch)
    if reasons and len(reasons) + lines.is_blank.sum() == lines.count:
        raise ReadError(reasons[0])


class Unmetered:
    def reserve(self, more: int) -> None:
        pass

    def try_reserve(self, more: int) -> bool:
        return False


def table_batches(table: Any, cells: int) -> Iterator[Any]:
    """The first has no rows, so that an empty file shows its columns too."""
    yield pa.RecordBatch.from_arrays(
        [pa.nulls(0, f.type) for f in table.schema], schema=table.schema
    )
    whole = [Column(each.name, each.type, (each.name,)) for each in table.schema]
    columns, rows = list(leaves(top_of(table.schema))), 0
    for batch in table.read(range(table.groups), whole, Unmetered()):
        size = sum(len(column.values(batch).array) for column in columns)
        wanted = max(len(batch) * cells // max(size, 1), LEAST_ROWS - rows)
        yield batch.slice(0, wanted)
        cells, rows = cells - size, rows + len(batch)
        if cells <= 0 and rows >= LEAST_ROWS:
            return


# ---- Columns ----


def type_name(kind: Any) -> str:
    types = pa.types
    if types.is_dictionary(kind):
        return type_name(kind.value_type)
    tests = {
        "null": types.is_null(kind),
        "integer": types.is_integer(kind) or types.is_boolean(kind),
        "double": types.is_float64(kind) or types.is_decimal(kind),
        "float": types.is_floating(kind),
        "time": types.is_temporal(kind),
    }
    return next((name for name, is_so in tests.items() if is_so), "text")


def text_of(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace").replace("\0", "\ufffd").strip(" \t")
    return "" if value is None else repr(value)


def cells_of(array: Any) -> list[str]:
    array = as_stored(array)[0]
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    elif type_name(array.type) == "text":
        array = array.cast(pa.large_binary())
    return list(map(text_of, array.to_pylist()))


def columns_of(batch: Any) -> Iterator[Column]:
    """A list of lists is flattened, so its inner lengths follow it."""
    top = top_of(batch.schema)
    for name in batch.schema.names:
        named(top.type, name)  # Which refuses a repeated one.
    for column in leaves(top):
        yield column
        name = f"{column.name}.lengths"
        lengths = follow(top, name) if column.steps else None
        values = lengths.values(batch) if lengths else None
        # A map takes the name for one of its keys, and gives nulls.
        if lengths and values and values.offsets is not None and not values.array.null_count:
            yield replace(lengths, name=name)


def add_values(found: Found, column: Column, batch: Any, first_row: int) -> None:
    offsets, array = column.values(batch)
    try:
        found.cells += cells_of(array)
    except TypeError as failure:
        found.left_out = str(failure)
        return
    bounds = range(len(batch) + 1) if offsets is None else offsets.tolist()
    for row, (first, end) in enumerate(pairwise(bounds), first_row):
        found.rows += [row] * (end - first)
    found.is_list |= offsets is not None
    kind = type_name(array.type)
    if kind != "null":
        found.type = kind if found.type in ("null", kind) else "mixed"
    if kind == "time":
        found.unit = max(found.unit or "s", getattr(array.type, "unit", "s"), key=UNITS.__getitem__)


class Description:
    def __init__(self) -> None:
        self.columns: dict[str, Found] = {}
        self.rows = 0

    def add(self, batch: Any) -> set[str]:
        """Returns its columns' names. As in a load, case counts only where it must."""
        columns: dict[str, Column] = {}
        for column in columns_of(batch):
            if columns.setdefault(column.name, column) is not column:
                raise ReadError(f"several columns or their parts are named '{column.name}'")
        others = {name.lower(): name for name in self.columns if name not in columns}
        names = set()
        for name, column in columns.items():
            known = name if name in self.columns else others.pop(name.lower(), name)
            add_values(self.columns.setdefault(known, Found(known)), column, batch, self.rows)
            names.add(known)
        self.rows += len(batch)
        return names

    def readable(self) -> list[Found]:
        """A key that is null in some lines and an object in others is read by its parts."""
        parents = {name[:at] for name in self.columns for at, c in enumerate(name) if c == "."}
        return [c for c in self.columns.values() if c.type != "null" or c.name not in parents]


def describe(name: str, cells: str, *files: str) -> None:
    """`cells` are those to take of all files together, and `files` has each one's path and version.
    Prints the columns, and where each file's rows end; or which file failed, and why."""
    described, ends, names_by_file = Description(), [], []
    for number, (path, version) in enumerate(zip(files[::2], files[1::2], strict=True)):
        try:
            with open_file(path, version) as file:
                if name in TABLES:
                    table = TABLES[name](file, bool(version))
                    batches = table_batches(table, int(cells) // (len(files) // 2))
                else:
                    batches = json_batches(file)
                names_by_file.append({each for batch in batches for each in described.add(batch)})
        except (*FAILURES, ReadError) as failure:
            title = TABLES[name].title if name in TABLES else "JSON Lines"
            json.dump(
                {"file": number, "error": f"cannot read it as {title}: {failure}"}, sys.stdout
            )
            return
        ends.append(described.rows)
    for column in described.columns.values():
        if name in TABLES and not all(column.name in names for names in names_by_file):
            column.left_out = "not every file has it"
    print(json.dumps({"ends": ends, "columns": list(map(vars, described.readable()))}))
