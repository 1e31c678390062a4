"""Loads a table from this process's memory, by sending its frames through a pipe.

vmsplice lends the pipe the table's own pages, so the one copy is made by the thread that is about
to parse them.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import select
import termios
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from . import _native
from .errors import DataError, Error, TimedOutError
from .passes import Pass

try:
    import pyarrow as pa
except ImportError as missing:
    raise ImportError("loading a frame needs pyarrow: pip install 'slotfeed[arrow]'") from missing

from ._decoder.columns import ReadError, Selection
from ._decoder.frames import END, Frame, coalesced, frames_of

PATIENCE_MS = 1000  # Between two looks at a daemon that takes nothing.
SAMPLE_ROWS = 8192  # From which a schema is inferred.
DATASET_ROWS = 16384  # That are taken from a Hugging Face dataset at once.

_open_pipes: set[int] = set()


def _close_pipes() -> None:
    """In a forked child, whose copy would keep the daemon from seeing the end."""
    while _open_pipes:
        os.close(_open_pipes.pop())


os.register_at_fork(after_in_child=_close_pipes)


class _Pipe:
    def __init__(self, fd: int, loading: Pass) -> None:
        self._fd, self._loading = fd, loading
        self._capacity = fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ)
        self._sent = 0
        self._lent: deque[tuple[int, list[Any]]] = deque()  # With the count of bytes at their end.
        _open_pipes.add(fd)

    def _pause(self, events: int, milliseconds: int) -> None:
        """Raises if the load has failed or the daemon has gone."""
        poll = select.poll()
        poll.register(self._fd, events)
        if poll.poll(milliseconds) != [(self._fd, select.POLLOUT)]:
            with contextlib.suppress(TimedOutError):
                self._loading.wait(0)

    def write(self, frame: Frame) -> None:
        buffers = [p if isinstance(p, pa.Buffer) else pa.py_buffer(p) for p in frame.parts()]
        parts, done = [(each.address, each.size) for each in buffers], 0
        self._lent.append((self._sent + frame.bytes, buffers))
        try:
            while (done := done + _native.vmsplice(self._fd, parts, done)) < frame.bytes:
                self._pause(select.POLLOUT, PATIENCE_MS)
        except BrokenPipeError:
            self._loading.wait()  # The daemon has closed its end because the load failed.
            raise
        self._sent += frame.bytes
        while self._lent[0][0] <= self._sent - self._capacity:
            self._lent.popleft()

    def drain(self) -> None:
        """Until the daemon has read all that is lent. No event says so."""
        while fcntl.ioctl(self._fd, termios.FIONREAD, bytes(4)) != bytes(4):
            self._pause(0, 1)

    def close(self) -> None:
        _open_pipes.remove(self._fd)
        os.close(self._fd)


def _reader(source: Any) -> Any:
    if isinstance(source, Mapping):
        source = pa.table(dict(source))
    if hasattr(source, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(source)
    if hasattr(source, "collect_batches"):
        return _reader(source.collect_batches())
    dataset = source.with_format("arrow")
    batches = (batch for table in dataset.iter(DATASET_ROWS) for batch in table.to_batches())
    first = next(batches, pa.record_batch([]))
    return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))


def write_sample(source: Any, path: str) -> Any:
    """Writes the first rows as Arrow IPC. Returns all rows, as a stream is read only once."""
    reader, first, rows = _reader(source), [], 0
    for batch in reader:
        first.append(batch)
        if (rows := rows + len(batch)) >= SAMPLE_ROWS:
            break
    with pa.ipc.new_stream(path, reader.schema) as writer:
        writer.write_table(pa.Table.from_batches(first, reader.schema).slice(0, SAMPLE_ROWS))
    return pa.RecordBatchReader.from_batches(reader.schema, chain(first, reader))


def frames(source: Any, wanted: Selection) -> Iterator[Frame]:
    reader = _reader(source)
    try:
        columns = wanted.columns(reader.schema)
        yield from frames_of(coalesced(reader, columns), columns)
    except ReadError as error:
        raise DataError(f"the frame: {error}") from None
    yield Frame(0, kind=END)


def load(client: _native.Client, dataset: str, source: Any, owner: object) -> Pass:
    """Returns once the daemon has read every row."""
    pass_id, wanted, fd = client.load_frame(dataset)
    loading = Pass(client, pass_id, owner)
    with contextlib.closing(_Pipe(fd, loading)) as pipe:
        try:
            for frame in frames(source, Selection(json.loads(wanted))):
                frame.stored_bytes = frame.bytes
                pipe.write(frame)
            pipe.drain()
        except BaseException:
            with contextlib.suppress(Error):
                loading.cancel()
            raise
    return loading
