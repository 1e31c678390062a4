"""A pipe command: Criteo as `name:value` tokens in, MultiSlot lines out.

The slots come out as click, 1 to 26, dense_feature. An absent id slot is an empty list, and
absent dense features are zeros.
"""

import sys

SLOTS = ["click", *map(str, range(1, 27)), "dense_feature"]

for line in sys.stdin:
    found: dict[str, list[str]] = {name: [] for name in SLOTS}
    for token in line.split():
        name, value = token.split(":")
        found[name].append(value)
    if line.strip():
        found["dense_feature"] = found["dense_feature"] or ["0"] * 13
        print(*(" ".join([str(len(values)), *values]) for values in found.values()))
