"""Parquet, ORC and Arrow IPC files, as runs of rows that can be read apart: row groups, stripes and
record batches. Each reads only the wanted columns."""

import mmap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from .columns import Column, roots_of
from .frames import FRAME_BYTES

PAGE_BYTES = 2 << 20  # That reading a column of Parquet takes: a page and a dictionary.
BUFFER_BYTES = 64 << 10
CACHE_BYTES = 1 << 20  # Of the processor's second level, roughly.
MOST_BATCH_BYTES = 128 << 20


class Memory(Protocol):
    """Gives leave to take so many more bytes."""

    def reserve(self, more: int) -> None: ...

    def try_reserve(self, more: int) -> bool:
        """For memory that only adds speed."""


class Table(ABC):
    """An open file. `earlier` is the same file's last Table, whose footer may be used again."""

    title: ClassVar[str]
    schema: Any
    groups: int

    @abstractmethod
    def __init__(self, file: Any, is_remote: bool, earlier: Any = None) -> None: ...

    @abstractmethod
    def read(self, groups: range, columns: Sequence[Column], memory: Memory) -> Iterator[Any]:
        """The batches of those groups."""

    def first_row(self, group: int) -> int | None:
        return None if group else 0

    def share(self, rows: int) -> float | None:
        """The fraction of the file that so many rows are, if the footer says."""
        return None

    def release(self) -> None:  # noqa: B027
        """After each frame: drops the file's pages that are mapped, and so count as resident."""


def count_leaves(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(count_leaves(kind.field(i).type) for i in range(kind.num_fields)) or 1


def leaf_indices(kind: Any, fields: Sequence[str], first: int = 0) -> range:
    """Parquet numbers a schema's leaves depth first."""
    kind = getattr(kind, "storage_type", kind)
    if not fields:
        return range(first, first + count_leaves(kind))
    if not pa.types.is_struct(kind):
        return leaf_indices(kind.value_type, fields, first)
    index = kind.get_field_index(fields[0])
    first += sum(count_leaves(kind.field(i).type) for i in range(index))
    return leaf_indices(kind.field(index).type, fields[1:], first)


def wanted_leaves(schema: Any, columns: Sequence[Column]) -> list[int]:
    firsts, total = {}, 0
    for field in schema:
        firsts[field.name] = total
        total += count_leaves(field.type)
    found: set[int] = set()
    for root, *fields in (column.fields for column in columns if column.fields):
        found.update(leaf_indices(schema.field(root).type, fields, firsts[root]))
    return sorted(found) or [0]


class Parquet(Table):
    title = "Parquet"
    _leaves: ClassVar[tuple[Sequence[Column], list[int]]] = ((), [])  # The last that were found.

    def __init__(self, file: Any, is_remote: bool, earlier: Any = None) -> None:
        self._file, self._is_remote = file, is_remote
        self._reader = self._open(earlier and earlier.footer)
        self.footer = self._reader.metadata
        self.schema = self._reader.schema_arrow
        self.groups = self.footer.num_row_groups

    def _open(self, footer: Any, dictionaries: list[int] | None = None) -> Any:
        """Over a network, a row group's ranges are fetched together. A disk is read by pages."""
        reader = pq.ParquetReader()
        reader.open(
            self._file,
            metadata=footer,
            read_dictionary=dictionaries,
            pre_buffer=self._is_remote,
            buffer_size=0 if self._is_remote else BUFFER_BYTES,
            page_checksum_verification=True,
        )
        return reader

    def first_row(self, group: int) -> int:
        return sum(self.footer.row_group(before).num_rows for before in range(group))

    def share(self, rows: int) -> float:
        return rows / max(int(self.footer.num_rows), 1)

    def read(self, groups: range, columns: Sequence[Column], memory: Memory) -> Iterator[Any]:
        if Parquet._leaves[0] is not columns:
            Parquet._leaves = columns, wanted_leaves(self.schema, columns)
        leaves = Parquet._leaves[1]
        for number in groups:
            group = self.footer.row_group(number)
            if group.total_byte_size > FRAME_BYTES // 8 or group.num_rows > 4096:
                yield from self._read_large(number, leaves, memory)
            else:  # Not worth a look.
                rows = max(group.num_rows, 1)
                yield from self._reader.iter_batches(rows, [number], leaves, use_threads=False)

    def _read_large(self, number: int, leaves: list[int], memory: Memory) -> Iterator[Any]:
        """A batch of a frame's size first. Arrow visits every column's dictionary for each batch,
        so if those do not fit the cache together, the later batches are several times their size.
        """
        group = self.footer.row_group(number)
        chunks = [group.column(leaf) for leaf in leaves]
        memory.reserve(sum(map(self._memory_for, chunks)))
        size = sum(max(c.total_uncompressed_size, 6 * c.num_values) for c in chunks)
        rows = max(group.num_rows * FRAME_BYTES // max(size, 1), 1)
        encoded = [n for n, c in zip(leaves, chunks, strict=True) if has_few_entries(c, rows)]
        reader = self._open(self.footer, encoded) if encoded else self._reader
        batches = reader.iter_batches(rows, [number], leaves, use_threads=False)
        dictionaries = sum(map(dictionary_bytes, chunks))
        if dictionaries > CACHE_BYTES and (first := next(batches, None)) is not None:
            yield first
            row_bytes = first.get_total_buffer_size() // rows + 1
            wanted = min(16 * dictionaries, MOST_BATCH_BYTES) // row_bytes
            wanted = min(wanted, group.num_rows - rows)
            # A batch is still held while the next is decoded.
            if wanted > rows and memory.try_reserve(2 * wanted * row_bytes):
                reader.set_batch_size(wanted)
        yield from batches

    def _memory_for(self, chunk: Any) -> int:
        fetched = chunk.total_compressed_size if self._is_remote else 0
        return int(fetched + min(chunk.total_uncompressed_size, PAGE_BYTES))


def dictionary_bytes(chunk: Any) -> int:
    """As stored, which may be compressed."""
    return chunk.data_page_offset - chunk.dictionary_page_offset if chunk.has_dictionary_page else 0


def has_few_entries(chunk: Any, frame_rows: int) -> bool:
    """Whether text is better read as a dictionary. That is copied into every frame, and Arrow has
    to look up each value that was written plain."""
    is_text = chunk.physical_type == "BYTE_ARRAY"
    return is_text and 0 < dictionary_bytes(chunk) <= max(32 << 10, 4 * frame_rows)


class Orc(Table):
    title = "ORC"

    def __init__(self, file: Any, is_remote: bool, earlier: Any = None) -> None:
        from pyarrow import orc  # Not every build has it.

        self._file = orc.ORCFile(file)
        self.schema, self.groups = self._file.schema, self._file.nstripes

    def share(self, rows: int) -> float:
        return rows / max(int(self._file.nrows), 1)

    def read(self, groups: range, columns: Sequence[Column], memory: Memory) -> Iterator[Any]:
        """Arrow decodes a stripe whole."""
        names = roots_of(columns, self.schema)
        leaves = sum(count_leaves(self.schema.field(name).type) for name in names)
        for number in groups:
            memory.reserve(
                (8 * leaves * self._file.nrows + self._file.content_length) // self.groups
            )
            yield self._file.read_stripe(number, names)


class Ipc(Table):
    """A file, or a stream, which has no index and so is one group."""

    title = "Arrow IPC"

    def __init__(self, file: Any, is_remote: bool, earlier: Any = None) -> None:
        self._is_file = file.read_at(6, 0) == b"ARROW1"
        self._size = file.size()
        self._map = None
        if not is_remote and self._size:
            self._map = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            file = pa.BufferReader(pa.py_buffer(self._map))
        self._file = file
        reader = self._open([])
        self.schema = reader.schema
        self.groups = reader.num_record_batches if self._is_file else 1

    def _open(self, fields: list[int]) -> Any:
        self._file.seek(0)
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
        return (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(
            self._file, options=options
        )

    def read(self, groups: range, columns: Sequence[Column], memory: Memory) -> Iterator[Any]:
        reader = self._open(
            sorted(map(self.schema.get_field_index, roots_of(columns, self.schema)))
        )
        for batch in map(reader.get_batch, groups) if self._is_file else reader:
            batch.validate()
            yield batch

    def release(self) -> None:
        if self._map:
            self._map.madvise(mmap.MADV_DONTNEED)


TABLES: dict[str, type[Table]] = {"parquet": Parquet, "orc": Orc, "arrow": Ipc}
