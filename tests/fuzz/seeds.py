"""seeds.py FOLDER: writes the inputs that each fuzzer starts from."""

import gzip
import json
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tfrecord_writer import example

from slotfeed._decoder.columns import Selection
from slotfeed._decoder.frames import END, Frame, frame_of

FIXTURES = Path(__file__).parent.parent / "fixtures"
LINES = b"1 7\n2 18446744073709551615 -1\r\n\n0\n"

CONFIG = {
    "socket_group": 7,
    "metrics": "[::1]:9464",
    "memory_limit": "1.5GiB",
    "idle_timeout": "5m",
    "tables": {"t": {"width": 4, "l1": 0.5, "seed": "7", "writers": 7, "file": "t"}},
    "datasets": {
        "a": {
            "table": "t",
            "keys": {"slots": "C{01..03}", "padding": [0]},
            "files": ["x*"],
            "prefix": ["ins_id"],
            "download_command": "get",
            "readers": ["root", "@0", 7, "*"],
            "slots": [{"name": "C{01..12}"}, {"name": "d", "type": "float", "shape": [2, 3]}],
        },
        "g": {
            "graph": {
                "edges": {"u2r2i": {"files": "e", "symmetric": True}},
                "nodes": {"files": ["n"], "slots": ["a{1..2}"]},
                "meta_path": "u2r2i-i2r2u;i2r2u",
                "samples": "3;2",
                "excluded_train_pair": "u2i",
            }
        },
        "c": {
            "format": "csv",
            "columns": ["y", "I{1..2}", "C{1..2}"],
            "cache": "cache",
            "slots": [
                {"name": "d", "from": "I{1..2}", "buckets": [[0], [1, 2]], "scale": ["1/3", 2]},
                {"name": "C{1..2}", "hash": {"function": "xxh3", "prefix": "{1..2}"}, "modulo": 9},
            ],
        },
        "f": {"format": "libffm", "slots": [{"name": "{0..2}", "max_length": 2, "default": 0}]},
        "b": {"like": "a", "mode": "stream", "shuffle_window": 9, "timeout": 0.5},
        "i": {"like": "f", "mode": "disk", "cache": "c", "shuffle_within": "day"},
        "h": {"like": "f", "mode": "stream", "follow": {"settle": 1}},
        "m": {"mix": {"f": 0.5, "i": 2}, "epoch_records": 9},
    },
}


def field(number: int, value: int | bytes) -> bytes:
    """Of a protobuf message, for numbers and lengths below 128."""
    tag = number << 3 | 2 * isinstance(value, bytes)
    head = bytes([tag]) if tag < 128 else bytes([tag & 127 | 128, tag >> 7])
    return head + (bytes([len(value)]) + value if isinstance(value, bytes) else bytes([value]))


def conversation(*requests: bytes) -> bytes:
    hello = field(1, field(1, 1))
    return b"".join(struct.pack("<I", len(each)) + each for each in (hello, *requests))


def work(kind: int) -> bytes:
    counts = b"".join(field(number, value) for number, value in enumerate([2, 0, 0, 2, 1], 1))
    amount = b"\x35" + struct.pack("<f", 1)
    required = {1: 0, 2: 0, 3: kind, 5: 0, 7: 1, 8: 0, 9: 1, 10: 0, 11: 1}
    numbers = b"".join(field(number, value) for number, value in required.items())
    return field(12, numbers + field(4, counts) + amount + field(12, b"t"))


def open_reader(pass_id: int) -> bytes:
    required = [pass_id, 2, 0, 1, 1, 7, 0, 0, 0, 1, 1, 0, 4]
    numbers = b"".join(field(number, value) for number, value in enumerate(required, 1))
    return field(9, numbers + field(14, b"pad") + field(15, b"a"))


def slots(*kinds: int) -> bytes:
    """As schema_from takes them, followed by a list of ids."""
    return struct.pack("<H", sum(kind << 3 * place for place, kind in enumerate(kinds)) << 1)


def arrow_frames(**columns: Any) -> bytes:
    """From the decoder's own writer: a frame of those columns, a bad line, and the end."""
    batch = pa.record_batch(columns)
    rows = frame_of(batch, Selection(("=a", "=b", "=c")).columns(batch.schema, ""))
    rows.mark_blank(np.arange(len(batch)) == 2)
    frames = rows, Frame.of_bad_line("why"), Frame(0, kind=END)
    return b"".join(part for frame in frames for part in frame.parts())


ARROW_FRAMES = [
    arrow_frames(a=[1, None, -1], b=[0.5, 3, None], c=["7", " ab|c", None]),
    arrow_frames(
        a=pa.array([[1, None], [], None, [9]], pa.list_(pa.uint16())),
        b=pa.array([1, 2, None, 4], pa.timestamp("ms")),
        c=pa.array(["ab", None, "", "ab"]).dictionary_encode(),
    ),
    arrow_frames(a=["1", "2"], b=[None, None], c=[[b"x", b""], [b""]]),
]

EXAMPLES = [
    example({"a": [1, -2, 300], "b": [0.5], "c": [b"x|y", b""]}),
    example({"a": [b"17"], "c": [b"z"]}, {"b": [[1.5], [], [2.0, 3.0]]}),
    example({"b": [3], "c": [b"z"]}, {"a": [[], [4]]}, packed=False),
    *[example({"a": [2**63, 7], "b": [0.5, 2.0], "c": [b"word"]})] * 3,  # for the fast path
]

SEEDS = {
    "fuzz_csv": [
        b'\0Title\nA,b,c\n7,0.5,word\n 260.0 ,,"x""\n|y"\r\n,,\nA,b,c\n',
        b"\x011\t-1e-5\tab\n" + b"12345678901\t\t0123456789abcdef\n" * 9,
        b"\x02a::b::c\n1::0,5::NA\n",
        b"\x03content,x,y\nhello,ff,0x10\n",
        b'\x041,.5,x,"y""",z,,\n2,1\n',
        b"\x05 1 .5 x  y \n2 1 z\n",
    ],
    "fuzz_words": [
        b"\0a:1 b:.5 c:x|y other:3\na:2  a:3 c:\n",
        b"\x01id:7 1:a .5:b x:c\n",
        b"\x021 qid:3 1:1 2:.5 3:0 4:1 # note\n# note\n",
        b"\x031 0:5:1 2:7:-.5\n",
        b"\x041 id 1 7 0\n1 id 0 2 3 4\n",
    ],
    "fuzz_arrow": [bytes([choice]) + each for choice in range(3) for each in ARROW_FRAMES],
    "fuzz_tfrecord": [
        bytes([choice]) + b"".join(bytes([len(each)]) + each for each in EXAMPLES)
        for choice in (1, 2)
    ],
    "fuzz_cache": [b"\x54\x00\x01"],
    "fuzz_disk": [b"\0\x90\0\x01\0", b"\1\x40\0\x01\0"],
    "data": [LINES],
    "fuzz_multislot": [
        slots() + LINES,
        slots(5, 2, 3, 4) + b"1 key 1 0 2 .5 -1e-5 2 x y 1 3\n" * 3,
        slots(6, 1, 7) + b"1 1 1 22 1 333 1 4 1 5 2 0.12345678901234567 16777217 1 nan 0\n" * 3,
    ],
    "fuzz_binary": [
        slots(3, 5) + struct.pack("<HQffH2sHQ", 3, 1, 1, 2, 2, b"id", 1, 7) * 3,
        slots() + struct.pack("<4sI5QQ504s", b"PRCL", 1, 0, 9, 2, 1, 1, 1, b"why"),
    ],
    "fuzz_graph": [b'\x01a,b\n1\t2\t.5\n"3", 4.0,\n# c\n', b"\0u\t1\ta:1,2 b: c:3 a:4\ni,2\n"],
    "fuzz_table": [
        (FIXTURES / "table-1.rows").read_bytes(),
        struct.pack("<IQqqIi6Bff", 0, 1, 5, 10, 0, 6, 8, 5, 16, 1, 16, 2, 1, 2),
    ],
    "fuzz_fit": [(FIXTURES / "fit-1.fit").read_bytes()],
    "fuzz_export": [
        (FIXTURES / "export-1.features").read_bytes(),
        b'ann,7,7|8,2.5,30,1\n"b,b",,5,,,0\n',
        b'{"user": "\\"", "cart": [[9], null, 18446744073709551615, "x", 2.0], "label": true}\n',
    ],
    "fuzz_block": [b"\x14\x01"],
    "fuzz_archive": [
        LINES,
        gzip.compress(LINES, mtime=0) * 2,
        subprocess.check_output("zstd", input=LINES * 9),
    ],
    "fuzz_config": [json.dumps(CONFIG).encode(), b'{"datasets": {"a": {}, "a": {}}}'],
    "fuzz_frames": [
        conversation(open_reader(1), open_reader(2), field(10, 1), field(5, 2)),
        conversation(
            field(2, field(1, b"d") + field(2, b"corpus/data/*")),
            field(4, 3),
            field(6, 3),
            field(7, 3),
        ),
        conversation(field(3, field(1, b"s") + field(2, b"job") + field(3, 0) + field(4, 2))),
        conversation(field(8, field(1, b"d") + field(4, 1)), field(11, 0)),
        conversation(work(1), *[field(10, 1)] * 9, work(5), work(14), work(15), field(13, 0)),
    ],
}

if __name__ == "__main__":
    for name, seeds in SEEDS.items():
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)
