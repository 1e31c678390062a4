"""A pipe command: Criteo's raw TSV in, MultiSlot lines out, with the values of PaddleRec's DNN.

conf/criteo.json gives the same tensors with no command. This is what it is checked and timed
against.
"""

import sys

from xxhash import xxh32_intdigest

LEAST = [0, -3, *[0] * 11]
RANGES = [20, 603, 100, 50, 64000, 500, 100, 50, 500, 10, 10, 10, 50]
PREFIXES = [b"%d" % column for column in range(14, 40)]
LINE = "1 %d 13" + " %r" * 13 + " 1 %d" * 26 + "\n"

for line in sys.stdin.buffer:
    label, *cells = line.rstrip(b"\r\n").split(b"\t")
    counts = zip(cells[:13], LEAST, RANGES, strict=True)
    dense = [(int(cell) - least) / span if cell else 0.0 for cell, least, span in counts]
    ids = [
        xxh32_intdigest(p + cell) % 1000001 for p, cell in zip(PREFIXES, cells[13:], strict=True)
    ]
    sys.stdout.write(LINE % (int(label), *dense, *ids))
