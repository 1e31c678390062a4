"""A fitted vocabulary, read both ways. lib/feature/fit.h defines the image that it is read from."""

from __future__ import annotations

import mmap
import os
import re
import struct
from functools import cached_property
from typing import Any

import numpy as np

from . import _native
from .errors import NotFoundError

HEADER = struct.Struct("<IIQQQQ")
ENTRY = struct.Struct("<128sIIQQQQ")
NUMBER = re.compile(r"0|-?[1-9][0-9]*")
PADDING, UNKNOWN, FIRST = range(3)

Token = int | str


class Vocabulary:
    """Id 0 is padding or a missing value, 1 is unknown, and `tokens[i]` has the id i + 2.

    A token is a number or text. Bytes that are not UTF-8 are escaped as in file names.
    """

    def __init__(self, image: Any, name: str) -> None:
        entries = (
            ENTRY.unpack_from(image, HEADER.size + nth * ENTRY.size)
            for nth in range(HEADER.unpack_from(image)[-1])
        )
        *_, count, at, size = next(e for e in entries if e[0].rstrip(b"\0") == name.encode())
        table = np.frombuffer(image, np.uint64, 3 * count, at).reshape(3, count)
        self.name = name
        self.counts: Any = table[1].view(
            np.int64
        )  # Of each token, in the records that were fitted.
        self._keys, self._ends = table[0], table[2]
        self._text = memoryview(image)[at + table.nbytes : at + size]

    def __len__(self) -> int:
        """The rows that an embedding needs."""
        return len(self._keys) + FIRST

    def token(self, id: int) -> Token | None:
        """None for padding and for the unknown."""
        if not 0 <= id < len(self):
            raise IndexError(f"the vocabulary '{self.name}' has no id {id}")
        if id < FIRST:
            return None
        nth = id - FIRST
        start, end = int(self._ends[nth - 1]) if nth else 0, int(self._ends[nth])
        if start == end:
            return int(self._keys[nth])
        token: Token = _as_token(bytes(self._text[start:end]))
        return token

    @cached_property
    def tokens(self) -> list[Any]:
        return [self.token(id) for id in range(FIRST, len(self))]

    @cached_property
    def _ids(self) -> dict[Token, int]:
        return {token: id for id, token in enumerate(self.tokens, FIRST)}

    def id(self, token: Token | bytes | None) -> int:
        token = _as_token(token)
        return PADDING if token is None or token == "" else self._ids.get(token, UNKNOWN)

    def count(self, token: Token | bytes) -> int:
        id = self.id(token)
        return int(self.counts[id - FIRST]) if id >= FIRST else 0

    def __contains__(self, token: Token | bytes) -> bool:
        return self.id(token) >= FIRST

    def __repr__(self) -> str:
        return f"<Vocabulary {self.name!r} of {len(self._keys)} tokens>"


def _as_token(value: Any) -> Any:
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    is_number = isinstance(value, str) and len(value) <= 20 and NUMBER.fullmatch(value)
    return int(value) if is_number and -(2**63) <= int(value) < 2**64 else value


def read_vocabulary(
    client: _native.Client, pass_id: int, slots: list[dict[str, Any]], name: str
) -> Vocabulary:
    """`slots` describe the pass's, and may come from other passes."""
    fitted = {slot["name"]: slot for slot in slots if "vocabulary" in slot}
    if name not in fitted:
        raise NotFoundError(f"'{name}' has no vocabulary; these do: {', '.join(fitted) or 'none'}")
    fd = client.open_fit(fitted[name].get("pass", pass_id))
    try:
        image = mmap.mmap(fd, 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
    finally:
        os.close(fd)
    return Vocabulary(image, fitted[name]["vocabulary"])
