"""The file system for each scheme of URL. Credentials and endpoints come from the environment
alone: a URL gives only a bucket or host, and a path that is taken as it is written."""

import functools
import hashlib
import io
import os
import posixpath
import random
import re
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple, Protocol, TypeVar

import pyarrow as pa
import pyarrow.fs

T = TypeVar("T")

ATTEMPTS = 8  # of a request, with pauses that double from 50 ms
TIMEOUT_SECONDS = 20


class Entry(NamedTuple):
    name: str
    is_folder: bool
    size: int | None


class FileSystem(Protocol):
    """Each request is retried if its failure may pass."""

    def stat(self, url: str) -> Entry | None: ...

    def children(self, url: str) -> list[Entry]: ...

    def open(self, url: str) -> pa.NativeFile: ...

    def version(self, url: str) -> str: ...


def make_version(size: int, tags: list[Any]) -> str:
    """SIZE:DIGEST, or SIZE alone if the store gives nothing that changes with the content."""
    if not any(tags):
        return str(size)
    return f"{size}:{hashlib.blake2b(repr(tags).encode(), digest_size=12).hexdigest()}"


def split_url(url: str) -> tuple[str, str, str]:
    """The scheme, authority and path. Unlike in urlsplit, ?, # and % mean nothing."""
    scheme, _, rest = url.partition(":")
    if not rest.startswith("//"):
        return scheme, "", rest
    authority, _, path = rest[2:].partition("/")
    return scheme, authority, f"/{path}"


class ArrowFiles:
    """One of pyarrow's file systems, whose clients do their own retries."""

    def __init__(self, arrow: pa.fs.FileSystem) -> None:
        self.arrow = arrow

    def path(self, url: str) -> str:
        return split_url(url)[2].rstrip("/") or "/"

    @staticmethod
    def entry(info: pa.fs.FileInfo) -> Entry:
        return Entry(info.base_name, info.type == pa.fs.FileType.Directory, info.size)

    def stat(self, url: str) -> Entry | None:
        info = self.arrow.get_file_info(self.path(url))
        return None if info.type == pa.fs.FileType.NotFound else self.entry(info)

    def children(self, url: str) -> list[Entry]:
        selector = pa.fs.FileSelector(self.path(url), allow_not_found=True)
        return [self.entry(info) for info in self.arrow.get_file_info(selector)]

    def open(self, url: str) -> pa.NativeFile:
        return self.arrow.open_input_file(self.path(url))

    def version(self, url: str) -> str:
        info = self.arrow.get_file_info(self.path(url))
        if not info.is_file:
            raise FileNotFoundError(f"{url} is not a regular file")
        return make_version(info.size, [info.mtime_ns])


class Bucket(ArrowFiles):
    """S3 or GCS. Some tools mark a folder there with an empty object, which is no data."""

    def path(self, url: str) -> str:
        return "".join(split_url(url)[1:]).rstrip("/")

    def stat(self, url: str) -> Entry | None:
        entry = super().stat(url)
        if entry and entry.size == 0 and self.children(url):
            return entry._replace(is_folder=True)
        return entry

    def children(self, url: str) -> list[Entry]:
        entries = super().children(url)
        folders = {entry.name for entry in entries if entry.is_folder}
        return [
            Entry(name, is_folder, size)
            for name, is_folder, size in entries
            if is_folder or size or not (name in folders or name.endswith("_$folder$"))
        ]


class S3Bucket(Bucket):
    def version(self, url: str) -> str:
        """S3's times are whole seconds, and pyarrow shows the ETag only of an open file."""
        with self.open(url) as file:
            metadata = file.metadata()
            tags = [metadata.get(tag) for tag in ("ETag", "Last-Modified", "VersionId")]
            return make_version(file.size(), tags)


def retry(request: Callable[[], T]) -> T:
    """Exponential backoff with jitter. Each of fsspec's clients has exceptions of its own."""
    for attempt in range(ATTEMPTS - 1):
        try:
            return request()
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            raise
        except Exception:
            time.sleep(random.uniform(0.025, 0.05) * 2**attempt)
    return request()


class RangeFile(io.RawIOBase):
    """Makes one request for each read. fsspec's own files would fetch megabytes around it."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self.fetch, self.size, self.position = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = (0, self.position, self.size)[whence] + offset
        return self.position

    def read(self, size: int = -1) -> bytes:
        start, stop = self.position, self.size if size < 0 else min(self.position + size, self.size)

        def fetch_whole() -> bytes:
            data = self.fetch(start, stop)
            if len(data) != stop - start:
                raise OSError(f"the store sent {len(data)} bytes for a range of {stop - start}")
            return data

        data = retry(fetch_whole) if start < stop else b""
        self.position += len(data)
        return data


class FsspecFiles:
    # What its implementations call an ETag or a time of change.
    TAGS = (
        "ETag",
        "etag",
        "mtime",
        "LastModified",
        "last_modified",
        "Last-Modified",
        "last_commit",
    )

    def __init__(self, origin: str) -> None:
        try:
            import fsspec

            self.fsspec = fsspec.core.url_to_fs(origin)[0]
        except (ImportError, ValueError) as error:
            raise OSError(
                f"this scheme needs fsspec with a package for it ({error}): install them, or give "
                "the dataset a download_command"
            ) from error

    @staticmethod
    def entry(info: dict[str, Any]) -> Entry:
        name = posixpath.basename(info["name"].rstrip("/"))
        return Entry(name, info["type"] == "directory", info["size"])

    def info(self, url: str) -> dict[str, Any]:
        self.fsspec.invalidate_cache()
        return retry(lambda: dict(self.fsspec.info(url)))

    def stat(self, url: str) -> Entry | None:
        try:
            return self.entry(self.info(url))
        except FileNotFoundError as error:
            if isinstance(error.__cause__, OSError):  # HTTP says so of a refused connection too
                raise error.__cause__ from None
            return None

    def children(self, url: str) -> list[Entry]:
        try:
            infos = retry(lambda: self.fsspec.ls(url, detail=True))
        except FileNotFoundError:
            return []
        return [self.entry(i) for i in infos if i["type"] != "file" or not i["name"].endswith("/")]

    def open(self, url: str) -> pa.NativeFile:
        fetch = functools.partial(self.fsspec.cat_file, url)
        file = RangeFile(lambda start, stop: fetch(start=start, end=stop), self.info(url)["size"])
        return pa.PythonFile(file, mode="r")

    def version(self, url: str) -> str:
        info = self.info(url)
        if info["size"] is None:
            raise OSError(f"the store gives no size for {url}: give the dataset a download_command")
        return make_version(info["size"], [info.get(tag) for tag in self.TAGS])


def first_set(*variables: str) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def connect_to_s3(bucket: str) -> FileSystem:
    endpoint = first_set("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    region = first_set("AWS_REGION", "AWS_DEFAULT_REGION")
    attempts = int(first_set("AWS_MAX_ATTEMPTS") or ATTEMPTS)
    arrow = pa.fs.S3FileSystem(
        endpoint_override=endpoint and endpoint.rstrip("/"),
        region=region if region or endpoint else pa.fs.resolve_s3_region(bucket),
        connect_timeout=TIMEOUT_SECONDS,
        request_timeout=TIMEOUT_SECONDS,
        retry_strategy=pa.fs.AwsDefaultS3RetryStrategy(attempts - 1),  # which counts only retries
    )
    return S3Bucket(arrow)


def connect_to_gcs() -> FileSystem:
    options: dict[str, Any] = {"retry_time_limit": timedelta(seconds=TIMEOUT_SECONDS)}
    if emulator := first_set("STORAGE_EMULATOR_HOST"):
        scheme, _, host = emulator.rstrip("/").rpartition("://")
        options |= {"anonymous": True, "scheme": scheme or "http", "endpoint_override": host}
    return Bucket(pa.fs.GcsFileSystem(**options))


def connect_to_hdfs(authority: str) -> FileSystem:
    """With no host or port, those of Hadoop's own config hold."""
    host, *port = re.split(r":(?=\d+$)", authority)
    try:
        return ArrowFiles(pa.fs.HadoopFileSystem(host or "default", int(port[0]) if port else 0))
    except OSError as error:
        cause = str(error).partition("\n")[0]  # the rest is every path that was tried
        raise OSError(
            f"{cause}; listing HDFS takes libhdfs, $JAVA_HOME and $CLASSPATH. Without them, name "
            "each file, and Hadoop's command reads it"
        ) from error


@functools.cache
def connect(scheme: str, authority: str) -> FileSystem:
    if scheme in ("s3", "s3a"):
        return connect_to_s3(authority)
    if scheme in ("gs", "gcs"):
        return connect_to_gcs()
    if scheme == "hdfs":
        return connect_to_hdfs(authority)
    if scheme != "file":
        return FsspecFiles(f"{scheme}://{authority}")
    if authority:
        raise OSError("a file: URL has no host, so it starts with file:///")
    return ArrowFiles(pa.fs.LocalFileSystem())


connecting = threading.Lock()


def file_system(url: str) -> FileSystem:
    """Made once in a process, for each bucket or host."""
    with connecting:
        return connect(*split_url(url)[:2])
