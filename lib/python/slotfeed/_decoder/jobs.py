"""The command `serve`: turns one job after another into frames, until the daemon lets go."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from .channel import Channel
from .columns import Column, ReadError, Selection
from .frames import Frame, coalesced, frames_of
from .jsonl import JsonLines
from .tables import TABLES, Memory, Table

FAILURES = (pa.ArrowException, OSError, ValueError)
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From <malloc.h>.


@dataclass
class Job:
    format: str
    path: str
    version: str  # Of an object in a store; else empty.
    part: int
    parts: int
    wanted: tuple[str, ...]
    text: bytes
    fd: int


def open_file(path: str, version: str) -> AbstractContextManager[Any]:
    if not version:
        return pa.OSFile(os.fsencode(path))  # type: ignore[no-any-return]
    from .store import open_object  # Its file systems are large.

    return open_object(path, version)


@lru_cache(8)
def selection_of(wanted: tuple[str, ...]) -> Selection:
    return Selection(wanted)


@lru_cache(8)
def json_lines_of(wanted: tuple[str, ...]) -> JsonLines:
    return JsonLines([each[1:] for each in wanted])


def groups_of(job: Job, table: Table) -> range:
    """Parts share the groups evenly, so the daemon need not know how many there are."""
    first, end = (-(-part * table.groups // job.parts) for part in (job.part, job.part + 1))
    return range(first, end)


def blame(table: Table, groups: range, columns: Sequence[Column], memory: Memory) -> str:
    """Arrow seldom says where a file is damaged, so each column is tried alone."""
    for group in groups:
        for column in columns:
            rows = 0
            try:
                for batch in table.read(range(group, group + 1), [column], memory):
                    rows += len(batch)
            except FAILURES:
                first = table.first_row(group)
                where = f"group {group} of rows" if first is None else f"row {first + rows + 1} on"
                return f"column '{column.name}', from {where}: "
    return ""


class Tables:
    """Reads parts of files. The last file's footer is kept, since its next part often follows."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._last: dict[Any, Table] = {}

    def frames(self, job: Job) -> Iterator[Frame]:
        identity: Any = job.version
        if job.fd >= 0:
            status = os.fstat(job.fd)
            identity = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        key = job.format, job.path, identity
        earlier = self._last.get(key)
        if earlier and job.part and not groups_of(job, earlier):
            return
        kind = TABLES[job.format]
        try:
            with open_file(
                job.path if job.fd < 0 else f"/proc/self/fd/{job.fd}", job.version
            ) as file:
                table = kind(file, job.fd < 0, earlier)
                self._last = {key: table}
                frames = self._frames_of(job, table, file.size())
                if job.version:
                    from .store import each_checked

                    frames = each_checked(frames, job.path, job.version)
                yield from frames
        except FAILURES as failure:
            raise ReadError(f"cannot read it as {kind.title}: {failure}") from None

    def _frames_of(self, job: Job, table: Table, size: int) -> Iterator[Frame]:
        groups = groups_of(job, table)
        if not groups:
            return
        columns = selection_of(job.wanted).columns(table.schema, job.path)
        try:
            for frame in frames_of(
                coalesced(table.read(groups, columns, self._memory), columns), columns
            ):
                share = table.share(frame.rows)
                frame.stored_bytes = frame.bytes if share is None else int(share * size)
                yield frame
                table.release()
        except FAILURES as failure:
            where = "" if job.fd < 0 else blame(table, groups, columns, self._memory)
            raise ReadError(f"{where}cannot read it as {table.title}: {failure}") from None


def keep_freed_memory() -> None:
    """glibc would give a chunk's buffers back to the kernel, and fault them in again for the next.
    What it keeps is resident, and so is charged."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 8 << 20)
        mallopt(M_TRIM_THRESHOLD, 16 << 20)


def serve() -> None:
    pa.set_cpu_count(1)
    keep_freed_memory()
    channel = Channel()
    tables = Tables(channel)
    while True:
        (name, path, version, part, parts, *wanted), text, fd = channel.next_job()
        job = Job(name, path, version, int(part), int(parts), tuple(wanted), text, fd)
        failure = None
        try:
            if name in TABLES:
                frames = tables.frames(job)
            else:
                select = partial(selection_of(job.wanted).columns, path=path)
                frames = json_lines_of(job.wanted).frames(text, select)
            for frame in frames:
                channel.send(frame)
        except ReadError as error:
            failure = str(error).strip()
            if version:
                from .store import redact

                failure = redact(failure)
        if fd >= 0:
            os.close(fd)
        channel.end_job(failure)
