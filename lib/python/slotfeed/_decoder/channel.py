"""The decoder's end of its socket and shared memory. lib/load/decoder.c has the other end, and
describes the messages."""

import ctypes
import fcntl
import mmap
import os
import socket
import struct
from typing import Any

from .frames import FRAME_BYTES, Frame

MESSAGE = struct.Struct("<IIQQ")
INPUT, JOB, RELEASE, GRANT, FRAME, DONE, FAILED, ASK, WISH = range(9)
BUFFERS = 2
MARGIN = 64  # SF_TEXT_MARGIN, on either side of a frame.
MEMORY_STEP = 8 << 20
# Python has these and memfd_create only if it was built for a recent glibc, which conda's is not.
MFD_ALLOW_SEALING, F_ADD_SEALS, F_SEAL_SHRINK, F_SEAL_GROW = 2, 1033, 2, 4


def new_memfd() -> int:
    fd: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"slotfeed-frame", MFD_ALLOW_SEALING)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd


class Channel:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=0)
        self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._buffers: list[Any] = [b""] * BUFFERS
        self._sent = self._released = self._granted = 0

    def _await(self, wanted: int) -> tuple[int, int, int]:
        """Returns the message's two numbers and its descriptor, or -1."""
        while True:
            data, fds, _, _ = socket.recv_fds(self._socket, MESSAGE.size, 1)
            if not data:
                os._exit(0)
            kind, _, first, second = MESSAGE.unpack(data)
            self._released += kind == RELEASE
            if kind == wanted:
                return first, second, fds[0] if fds else -1

    def _resident(self) -> int:
        """The buffers count twice, since the daemon maps them too."""
        pages = int(os.pread(self._statm, 256, 0).split()[1])
        return pages * mmap.PAGESIZE + sum(map(len, self._buffers))

    def _ask(self, kind: int, more: int) -> bool:
        needed = self._resident() + more + MEMORY_STEP
        if needed > self._granted:
            self._socket.send(MESSAGE.pack(kind, 0, needed + MEMORY_STEP, 0))
            self._granted = self._await(GRANT)[0]
        return needed <= self._granted

    def reserve(self, more: int = 0) -> None:
        """Waits until the daemon has charged all that this process holds, and `more`."""
        self._ask(ASK, more)

    def try_reserve(self, more: int) -> bool:
        """The same, if the daemon has that much to spare now."""
        return self._ask(WISH, more)

    def next_job(self) -> tuple[list[str], bytes, int]:
        """Its words, its text and its file's descriptor, or -1."""
        _, _, given = self._await(INPUT)
        word_bytes, text_bytes, file = self._await(JOB)
        self.reserve(8 * text_bytes)
        words, text = os.pread(given, word_bytes, 0), os.pread(given, text_bytes, word_bytes)
        os.close(given)
        return words.decode(errors="surrogateescape").split("\0")[:-1], text, file

    def send(self, frame: Frame) -> None:
        while self._sent - self._released == BUFFERS:
            self._await(RELEASE)
        number, needed, new = self._sent % BUFFERS, frame.bytes + 2 * MARGIN, []
        if needed > len(self._buffers[number]):
            size = max(needed, min(2 * needed, 2 * FRAME_BYTES))
            self.reserve(2 * size)
            new = [new_memfd()]
            os.posix_fallocate(new[0], 0, size)
            fcntl.fcntl(new[0], F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)
            self._buffers[number] = mmap.mmap(new[0], size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self.reserve()
        buffer = self._buffers[number]
        buffer.seek(MARGIN)
        for part in frame.parts():
            buffer.write(part)
        socket.send_fds(self._socket, [MESSAGE.pack(FRAME, number, frame.bytes, frame.rows)], new)
        self._sent += 1
        for fd in new:
            os.close(fd)

    def end_job(self, failure: str | None) -> None:
        """Gives back what the job has not kept."""
        self._granted = min(self._granted, self._resident() + 2 * MEMORY_STEP)
        kind, text = (DONE, "") if failure is None else (FAILED, failure)
        head = MESSAGE.pack(kind, 0, self._granted, 0)
        self._socket.send(head + text.encode(errors="backslashreplace")[:1000])
