"""Finds a slot's "from" in an Arrow schema, and takes its values out of batches.

Whatever its nesting, a column comes out as one flat array and, if there were lists on the way, the
offsets of each row's values in it. All of it is whole-array work.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
SPARK_VECTOR = ["type", "size", "indices", "values"]
MOST_EXPANDED = 1 << 22  # Values that sparse vectors may become at once.


class ReadError(Exception):
    """Its message is for the user."""


class TooManyRows(Exception):
    """The batch should be taken in smaller slices."""


class Values(NamedTuple):
    offsets: Any  # NumPy's, from 0; None if each row has one value.
    array: Any


Step = Callable[[Values], Values]


@dataclass(frozen=True)
class Column:
    name: str
    type: Any
    fields: tuple[str, ...] = ()  # The top-level column and the structs' fields that must be read.
    steps: tuple[Step, ...] = ()
    is_pruned: bool = True  # False once a step needs all that lies below `fields`.
    partition: bytes | None = None

    def values(self, batch: Any) -> Values:
        if self.partition is not None:
            zeros = pa.array(np.zeros(len(batch), np.int32))
            return Values(None, pa.DictionaryArray.from_arrays(zeros, pa.array([self.partition])))
        values = Values(None, batch.column(self.fields[0]))
        for step in self.steps:
            values = step(values)
        return values

    def then(self, step: Step, kind: Any, is_pruned: bool = True) -> "Column":
        steps = (*self.steps, step)
        return replace(self, type=kind, steps=steps, is_pruned=self.is_pruned and is_pruned)


# ---- Steps ----


def is_list(kind: Any) -> bool:
    return bool(kind.num_fields == 1 and hasattr(kind, "value_field"))


def lengths_of(lists: Any) -> Any:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def offsets_of(lengths: Any) -> Any:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def nest(values: Values, lengths: Any, items: Any) -> Values:
    """Replaces each value by that many of the items."""
    offsets = offsets_of(lengths)
    return Values(offsets if values.offsets is None else offsets[values.offsets], items)


def enter_list(values: Values) -> Values:
    lists = values.array
    if values.offsets is None and pa.types.is_list(lists.type) and not lists.null_count:
        offsets = lists.offsets.to_numpy()  # As they are, which saves summing the lengths.
        return Values(offsets - offsets[0] if offsets[0] else offsets, lists.flatten())
    return nest(values, lengths_of(values.array), values.array.flatten())


def each(function: Callable[[Any], Any]) -> Step:
    return lambda values: Values(values.offsets, function(values.array))


def places_within(lengths: Any) -> Any:
    """[2, 3] gives [0, 1, 0, 1, 2]."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)


def vector_parts(vectors: Any) -> tuple[Any, Any, Any, Any]:
    """Spark's vectors: their sizes, their counts of stored values, and those values' indices, which
    a dense vector leaves out."""
    _, sizes, indices, stored = vectors.flatten()
    counts, is_sparse = lengths_of(stored), indices.is_valid().to_numpy(zero_copy_only=False)
    places = places_within(counts)
    places[np.repeat(is_sparse, counts)] = indices.flatten().to_numpy()
    return np.where(is_sparse, sizes.fill_null(0).to_numpy(), counts), counts, places, stored


def vector_indices(values: Values) -> Values:
    _, counts, places, _ = vector_parts(values.array)
    return nest(values, counts, pa.array(places))


def dense_vector(values: Values) -> Values:
    sizes, counts, places, stored = vector_parts(values.array)
    offsets = offsets_of(sizes)
    if offsets[-1] > MOST_EXPANDED:
        raise TooManyRows
    if ((places < 0) | (places >= np.repeat(sizes, counts))).any():
        raise ValueError("a sparse vector has an index beyond its size")
    dense = np.zeros(offsets[-1])
    dense[np.repeat(offsets[:-1], counts) + places] = stored.flatten().to_numpy()
    return nest(values, sizes, pa.array(dense))


# ---- Names ----


def is_vector(kind: Any) -> bool:
    return pa.types.is_struct(kind) and [field.name for field in kind] == SPARK_VECTOR


def unwrap(column: Column) -> Column:
    """Past the types that only encode another. A flat dictionary is left to the frame."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return unwrap(column.then(each(lambda array: array.storage), kind.storage_type))
    if pa.types.is_run_end_encoded(kind):
        return unwrap(column.then(each(pc.run_end_decode), kind.value_type))
    if pa.types.is_dictionary(kind) and kind.value_type.num_fields:
        return unwrap(column.then(each(lambda array: array.dictionary_decode()), kind.value_type))
    return column


def flatten(column: Column) -> Column:
    column = unwrap(column)
    while is_list(column.type) and not pa.types.is_map(column.type):
        column = unwrap(column.then(enter_list, column.type.value_type))
    return column


def field_of(column: Column, field: Any) -> Column:
    if not column.fields:
        return replace(column, type=field.type, fields=(field.name,))
    if is_vector(column.type) and field.name == "indices":
        return column.then(vector_indices, pa.int64(), is_pruned=False)
    fields = (*column.fields, field.name) if column.is_pruned else column.fields
    step = each(lambda structs: pc.struct_field(structs, structs.type.get_field_index(field.name)))
    return replace(column.then(step, field.type), fields=fields)


def side_of_map(column: Column, side: str) -> Column:
    entries = pa.list_(pa.struct([column.type.key_field, column.type.item_field]))
    index = ["keys", "values"].index(side)
    listed = column.then(each(lambda maps: maps.view(entries)), entries, is_pruned=False)
    pick = each(partial(pc.struct_field, indices=index))
    return listed.then(enter_list, entries.value_type).then(pick, entries.value_type[index].type)


def entry_of_map(column: Column, key: str) -> Column | None:
    try:
        wanted = pa.scalar(key).cast(column.type.key_type)
    except pa.ArrowException:
        return None
    look_up = each(lambda maps: pc.map_lookup(maps, wanted, "last"))
    return column.then(look_up, column.type.item_type, is_pruned=False)


def inner_lengths(column: Column) -> Column | None:
    column = unwrap(column)
    if not is_list(column.type):
        return None
    deeper = inner_lengths(column.then(enter_list, column.type.value_type))
    return deeper or column.then(each(lambda lists: pa.array(lengths_of(lists))), pa.int64())


def named(fields: Any, name: str) -> Any:
    """As in a CSV header, case counts only where it must."""
    found = [fields.field(index) for index in fields.get_all_field_indices(name)]
    found = found or [field for field in fields if field.name.lower() == name.lower()]
    if len(found) > 1:
        raise ReadError(f"several columns are named '{found[0].name}'")
    return found[0] if found else None


def heads(path: str) -> Iterator[tuple[str, str]]:
    """Each way to take one name off a path, the longest first, since a name may hold dots."""
    yield path, ""
    for at in reversed([at for at, letter in enumerate(path) if letter == "."]):
        yield path[:at], path[at + 1 :]


def follow(column: Column, path: str) -> Column | None:
    """A reading of the path that leads only to nulls is taken last: JSON's absent keys are such."""
    if not path:
        return column
    inner, empty = flatten(column), None
    for name, rest in heads(path):
        found = None
        if pa.types.is_struct(inner.type) and (field := named(inner.type, name)) is not None:
            found = follow(field_of(inner, field), rest)
        elif pa.types.is_map(inner.type) and name in ("keys", "values"):
            found = follow(side_of_map(inner, name), rest)
        if found and not pa.types.is_null(found.type):
            return found
        empty = empty or found
    if pa.types.is_map(inner.type):
        return empty or entry_of_map(inner, path)
    return (inner_lengths(column) if path == "lengths" else None) or empty


def leaves(column: Column) -> Iterator[Column]:
    """The flat columns that lie within one."""
    column = flatten(column)
    dot = "." if column.fields else ""
    if pa.types.is_struct(column.type):
        for field in column.type:
            if not is_vector(column.type) or field.name in ("indices", "values"):
                inner = replace(field_of(column, field), name=column.name + dot + field.name)
                yield from leaves(inner)
    elif pa.types.is_map(column.type):
        for side in "keys", "values":
            yield from leaves(replace(side_of_map(column, side), name=f"{column.name}.{side}"))
    else:
        yield column


def partitions_of(path: str) -> dict[str, bytes]:
    """Hive's folders, as in day=3/. An empty value is missing."""
    pairs = [folder.partition("=") for folder in path.split("/")[:-1]]
    return {
        unquote_to_bytes(as_bytes(key)).decode(errors="replace"): (
            b"" if value == NULL_PARTITION else unquote_to_bytes(as_bytes(value))
        )
        for key, equals, value in pairs
        if equals
    }


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def by_number(top: Column, wanted: str) -> Column | None:
    names, number = [field.name for field in top.type], int(wanted[1:])
    if wanted[0] == "~" and wanted[1:] in names and names.index(wanted[1:]) != number:
        raise ReadError(
            'a run of bare numbers in "from" counts columns from 0, but column '
            f"{names.index(wanted[1:])} is named '{number}': list the names as strings, or the "
            "numbers as numbers"
        )
    return field_of(top, named(top.type, names[number])) if number < len(names) else None


def listing(columns: Iterator[Column], more: Sequence[str] = ()) -> str:
    return ", ".join([*(column.name for column in columns), *more])[:300]


def resolve(top: Column, wanted: str, partitions: dict[str, bytes]) -> Column:
    name = wanted[1:]
    found = follow(top, name) if wanted[0] == "=" else by_number(top, wanted)
    keys = sorted((key for key in partitions if key.lower() == name.lower()), key=name.__ne__)
    if keys and (not found or pa.types.is_null(found.type)):
        return Column(name, pa.binary(), partition=partitions[keys[0]])
    if not found:
        known = listing(leaves(top), list(partitions))
        raise ReadError(f"there is no column '{name}'; a slot's \"from\" names one of: {known}")
    found = flatten(replace(found, name=name if wanted[0] == "=" else found.fields[0]))
    if is_vector(found.type):
        return found.then(dense_vector, pa.float64(), is_pruned=False)
    if pa.types.is_struct(found.type) or pa.types.is_map(found.type):
        raise ReadError(
            f"the column '{found.name}' has several parts; a slot's \"from\" names one of: "
            + listing(leaves(found))
        )
    return found


def top_of(schema: Any) -> Column:
    return Column("", pa.struct(schema))


class Selection:
    """The columns that a dataset wants. Each is "=NAME", "#NUMBER", or "~NUMBER" if that may have
    been meant as a name. Files mostly share a schema, so the last answer is kept."""

    def __init__(self, wanted: Sequence[str]) -> None:
        self.wanted = list(wanted)
        self._last: tuple[Any, dict[str, bytes], list[Column]] | None = None

    def columns(self, schema: Any, path: str = "") -> list[Column]:
        partitions = partitions_of(path)
        last = self._last  # Threads may share a selection.
        if not last or last[:2] != (schema, partitions):
            top = top_of(schema)
            last = schema, partitions, [resolve(top, w, partitions) for w in self.wanted]
            self._last = last
        return last[2]


def roots_of(columns: Sequence[Column], schema: Any) -> list[str]:
    """The top-level columns to read: at least one, which says how many rows there are."""
    return list(dict.fromkeys(c.fields[0] for c in columns if c.fields)) or schema.names[:1]
