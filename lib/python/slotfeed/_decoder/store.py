"""Lists and reads the objects of a store, for lib/source/objects.c and for the decoder.

An object's version is checked again after its bytes have come, and before they are used. A store
replaces an object atomically, so bytes that were read between two equal answers are of one version.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import pyarrow as pa

from .filesystems import file_system
from .listing import expand
from .prefetch import prefetch

T = TypeVar("T")

RANGE_BYTES = 4 << 20
RANGES_AT_ONCE = 4  # SF_STORE_BYTES allows for these
PATTERNS_AT_ONCE = 8
VERSIONS_AT_ONCE = 32


def redact(text: str) -> str:
    """A server's or a client's complaint may quote what it was given."""
    for name, value in os.environ.items():
        if re.search("SECRET|TOKEN|PASSWORD|_KEY", name) and len(value) >= 8:
            text = text.replace(value, f"${name}")
    return re.sub(r"(?<=://)[^/\s]*:[^/\s]*@", "", text)


@contextmanager
def failing_as(context: str) -> Iterator[None]:
    """Turns any client's exception into an OSError that may be shown."""
    try:
        yield
    except Exception as error:
        raise OSError(redact(f"{context}: {str(error) or repr(error)}")) from None


@contextmanager
def exiting_on_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        sys.exit(str(error))


def check_version(url: str, version: str) -> None:
    with failing_as("cannot read the object"):
        try:
            found = file_system(url).version(url)
        except FileNotFoundError:
            found = None
    if found != version:
        event = "has changed" if found else "has been deleted"
        raise OSError(f"the object {event} since it was listed: load the dataset again")


@contextmanager
def checked(url: str, version: str) -> Iterator[None]:
    """Checks the version after the block, even if that failed: a change would be the cause."""
    try:
        yield
    finally:
        check_version(url, version)


@contextmanager
def open_object(url: str, version: str) -> Iterator[pa.NativeFile]:
    """Random access to an object. Use nothing that was read unless the block ends well: OSError, on
    entry or on exit, if the object is not that version."""
    with checked(url, version), failing_as("cannot open the object"):
        file = file_system(url).open(url)
    with file, checked(url, version):
        yield file


def each_checked(items: Iterator[T], url: str, version: str) -> Iterator[T]:
    """For what is decoded from an open object and used at once, as a stream's records are."""
    for item in items:
        check_version(url, version)
        yield item


@exiting_on_failure()
def print_object(url: str, version: str) -> None:
    """Each range is checked before it is printed, since a stream serves its records at once."""

    def read(start: int) -> bytes:
        with checked(url, version), failing_as("cannot read the object"):
            return bytes(file.read_at(min(RANGE_BYTES, size - start), start))

    size = int(version.partition(":")[0])
    with checked(url, version), failing_as("cannot open the object"):
        file = file_system(url).open(url)
    for data in prefetch(read, range(0, size, RANGE_BYTES), RANGES_AT_ONCE):
        sys.stdout.buffer.write(data)
        sys.stdout.flush()


@exiting_on_failure()
def list_objects(*patterns: str) -> None:
    """Prints a line "VERSION URL" for each object, and an empty one after each pattern's. The lines
    end in NUL, since a name may hold any other byte."""

    def urls_of(pattern: str) -> list[str]:
        with failing_as(f"cannot list {pattern}"):
            return [*expand(pattern), ""]

    def line_of(url: str) -> str:
        with failing_as(f"cannot read {url}"):
            return url and f"{file_system(url).version(url)} {url}"

    urls = (url for urls in prefetch(urls_of, patterns, PATTERNS_AT_ONCE) for url in urls)
    for line in prefetch(line_of, urls, VERSIONS_AT_ONCE):
        sys.stdout.buffer.write(os.fsencode(line) + b"\0")
        sys.stdout.flush()  # so that a long listing does not look stalled
