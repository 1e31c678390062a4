"""Checks that includes point one way. `make lint` runs it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = "base schema buffer pool source format pass plan ring pack rows graph".split()  # noqa: SIM905

ALLOWED = {f"lib/{name}": LAYERS[: place + 1] for place, name in enumerate(LAYERS)} | {
    "lib/include": [],
    "lib/client": ["base", "schema", "buffer", "ring", "client", "proto"],
    "lib/python": [],
    "proto": ["base"],
    "gpu": LAYERS,
    "daemon/exchange": ["base", "format", "client"],
    "daemon/ctl": ["base", "source", "format", ".."],
}


def owner(header: str) -> str:
    """The folder of a header that is not beside the file that includes it."""
    if "/" in header:
        return header.split("/")[0]
    return "gpu" if (ROOT / "gpu" / header).exists() else "proto"


def faults() -> Iterator[str]:
    for folder in sorted((ROOT / "lib").iterdir()):
        if f"lib/{folder.name}" not in ALLOWED:
            yield f"lib/{folder.name} has no place among the layers"
    for name, allowed in ALLOWED.items():
        for path in sorted((ROOT / name).rglob("*.[ch]*")):
            if path.suffix not in (".c", ".h", ".cu"):
                continue
            for header in re.findall(r'#include "(.+)"', path.read_text()):
                beside = "/" not in header and (path.parent / header).exists()
                public = header.startswith("slotfeed") or header.endswith(".pb-c.h")
                if not (beside or public or owner(header) in allowed):
                    yield f"{path.relative_to(ROOT)} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
