"""Expands a pattern in an object store, by the rules of lib/source/files.c for local files. The
search is breadth-first, so that the folders of one level are listed side by side."""

import ctypes
import os
import re
from typing import NamedTuple

from .filesystems import FileSystem, file_system, split_url
from .prefetch import prefetch

MAX_DEPTH = 32  # a link that leads back up would never end
FOLDERS_AT_ONCE = 8
FNM_PERIOD = 4

# The C library's, as for local files. Python's has no [^a], [[:digit:]] or backslash.
fnmatch = ctypes.CDLL(None).fnmatch


class Found(NamedTuple):
    url: str
    is_folder: bool


def is_marker(name: str) -> bool:
    return name.startswith("_") and "=" not in name


def matches(glob: str, name: str) -> bool:
    """A wildcard matches no leading dot, and no marker's _."""
    if name in ("", ".", "..") or (is_marker(name) and not glob.startswith("_")):
        return False
    return not fnmatch(os.fsencode(glob), os.fsencode(name), FNM_PERIOD)


def descend(files: FileSystem, level: list[Found], glob: str) -> list[Found]:
    """Replaces each folder by its children that match, in byte order."""

    def replace(found: Found) -> list[Found]:
        if not found.is_folder:
            return [found]
        children = sorted(files.children(found.url), key=lambda child: os.fsencode(child.name))
        folder = found.url.removesuffix("/")
        return [Found(f"{folder}/{c.name}", c.is_folder) for c in children if matches(glob, c.name)]

    return [child for children in prefetch(replace, level, FOLDERS_AT_ONCE) for child in children]


def match(files: FileSystem, pattern: str) -> list[Found]:
    """A name that exists is no glob, whatever it holds."""
    if entry := files.stat(pattern):
        return [Found(pattern, entry.is_folder)] if entry.is_folder or pattern[-1] != "/" else []
    rest = re.search(r"[^/]*[*?[\\].*", split_url(pattern)[2], re.DOTALL)
    if not rest:
        return []
    level = [Found(pattern.removesuffix(rest[0]), is_folder=True)]
    for glob in rest[0].split("/"):
        level = [found for found in level if found.is_folder]
        if glob:
            level = descend(files, level, glob)
    end = "/" if pattern.endswith("/") else ""  # which glob(3) keeps, and sorts by
    return sorted(level, key=lambda found: os.fsencode(found.url + end))


def expand(pattern: str) -> list[str]:
    files = file_system(pattern)
    level = match(files, pattern)
    for _ in range(MAX_DEPTH + 1):
        if not any(found.is_folder for found in level):
            return [found.url for found in level]
        level = descend(files, level, "*")
    raise OSError(f"folders nest more than {MAX_DEPTH} deep")
