"""Checks the architecture by the includes. `make lint` runs it; docs/internals.md has the rules."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

LIB = """base runtime schema buffer ring memory block source simd transform format feature cache
load pass plan stream pack disk keys table graph exchange"""
DAEMON = "core config serving auth pass kind reader op table cluster service status server cmd"

# A folder includes only from itself and from those before it.
LAYERS = [
    "lib/include",
    *(f"lib/{name}" for name in LIB.split()),
    "gpu",
    *(f"daemon/{name}" for name in DAEMON.split()),
]

# These stand beside the layers, and name all that they may include.
BESIDE = {
    "proto": ["lib/include", "lib/base"],
    "lib/client": [
        "lib/include",
        "lib/base",
        "lib/runtime/atomic_file.h",
        "lib/schema",
        "lib/buffer",
        "lib/ring",
    ],
    "lib/python": ["lib/include", "lib/client", "daemon/serving"],
}

# Headers that few may include: the start of their path, and of the paths that may.
RESTRICTED = {
    "proto/": ["lib/client/", "lib/python/", "lib/table/", "daemon/"],
    "proto/frame.h": ["lib/client/", "daemon/server/", "daemon/cmd/"],
    "proto/reader_wire.h": ["lib/client/", "daemon/server/"],
    "control.pb-c.h": ["proto/", "lib/client/", "daemon/server/", "daemon/cmd/"],
    "lib/client/": ["daemon/cmd/exchange/", "lib/python/native/frames.c"],
    "gpu/": ["daemon/cmd/"],
    "daemon/pass/pass_internal.h": ["daemon/kind/", "daemon/cluster/"],
    "daemon/serving/": ["lib/python/serving/"],
    "daemon/kind/": ["daemon/cluster/"],
    "daemon/kind/graph/chunk.h": ["daemon/server/"],
}

# Who may name a format, besides its own folder: its config, `init`, which guesses formats, and the
# other end of the formats that only one program or one kind of pass writes.
FORMAT_USERS = ["daemon/config/format/", "daemon/cmd/ctl/init/"]
FORMAT_PARTNERS = {
    "arrow": ["daemon/pass/frame_input", "daemon/serving/"],
    "plugin": ["daemon/cmd/slotfeedd/plugin_host"],
    "graph": ["lib/graph/", "daemon/kind/graph/"],
}

Includes = dict[str, list[str]]


def read_includes(root: Path) -> Includes:
    """Each source's own headers, by their paths from the root. Generated ones keep their names."""
    includes: Includes = {}
    for top in ("lib", "daemon", "gpu", "proto"):
        for path in sorted((root / top).rglob("*")):
            if path.suffix not in (".c", ".h", ".cu"):
                continue
            folders = [path.parent, root / "lib", root / "lib/include", root]
            includes[str(path.relative_to(root))] = [
                next((str((f / n).relative_to(root)) for f in folders if (f / n).exists()), n)
                for n in re.findall(r'#include "(.+)"', path.read_text())
            ]
    return includes


def folder_of(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[:2]) if parts[0] in ("lib", "daemon") else parts[0]


def module_of(path: str) -> str:
    return re.sub(r"(_internal)?\.\w+$", "", path)


def users_of(header: str) -> list[str] | None:
    """The paths that may include a restricted header, besides those of its own folder."""
    if own_format := re.match(r"lib/format/(\w+)/", header):
        name = own_format[1]
        users = [own_format[0], *FORMAT_USERS]
        return users + FORMAT_PARTNERS.get(name, [])
    starts = [start for start in RESTRICTED if header.startswith(start)]
    return [folder_of(header) + "/", *RESTRICTED[max(starts, key=len)]] if starts else None


def may_include(source: str, header: str) -> bool:
    users = users_of(header)
    if users is not None and not source.startswith(tuple(users)):
        return False
    upper, lower = folder_of(source), folder_of(header)
    if lower == upper or lower not in LAYERS:
        return True
    if upper in BESIDE:
        return lower in BESIDE[upper] or header in BESIDE[upper]
    return LAYERS.index(lower) < LAYERS.index(upper)


def faults(includes: Includes) -> Iterator[str]:
    modules: dict[str, set[str]] = {}
    for source, headers in includes.items():
        if folder_of(source) not in [*LAYERS, *BESIDE]:
            yield f"{source}: its folder has no place in tests/layers.py"
            continue
        for header in headers:
            if not may_include(source, header):
                yield f"{source} may not include {header}"
            if module_of(header) != module_of(source):
                modules.setdefault(module_of(source), set()).add(module_of(header))
    try:
        TopologicalSorter(modules).prepare()
    except CycleError as cycle:
        yield "modules include each other: " + " -> ".join(reversed(cycle.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join(faults(read_includes(Path(__file__).parent.parent))) or 0)
