"""Writes TFRecord files from the specification, also in ways that TensorFlow does not."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Values = Sequence[Any]  # all int, all float or all bytes


def crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def with_checksum(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[(crc ^ byte) & 0xFF]
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def records(payloads: Iterable[bytes]) -> bytes:
    return b"".join(with_checksum(struct.pack("<Q", len(p))) + with_checksum(p) for p in payloads)


def varint(number: int) -> bytes:
    rest, low = divmod(number % 2**64, 128)
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def field(number: int, data: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(data)) + data


def feature(values: Values, packed: bool = True) -> bytes:
    if not values:
        return b""
    if isinstance(values[0], bytes):
        return field(1, b"".join(field(1, each) for each in values))
    if isinstance(values[0], float):
        kind, tag, parts = 2, b"\x0d", [struct.pack("<f", each) for each in values]
    else:
        kind, tag, parts = 3, b"\x08", [varint(each) for each in values]
    return field(kind, field(1, b"".join(parts)) if packed else b"".join(tag + p for p in parts))


def entry(name: str, value: bytes) -> bytes:
    return field(1, field(1, name.encode()) + field(2, value))


def example(
    context: Mapping[str, Values],
    lists: Mapping[str, Sequence[Values]] | None = None,
    packed: bool = True,
) -> bytes:
    """With `lists`, a SequenceExample."""
    data = field(1, b"".join(entry(name, feature(each, packed)) for name, each in context.items()))
    if lists is None:
        return data
    steps = {n: b"".join(field(1, feature(s, packed)) for s in each) for n, each in lists.items()}
    return data + field(2, b"".join(entry(name, each) for name, each in steps.items()))
