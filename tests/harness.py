"""Real daemons and slotfeedctl, for the tests."""

import errno
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import slotfeed

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("SLOTFEED_BUILD", ROOT / "build"))
SANITIZED = os.environ.get("SLOTFEED_SANITIZED")
PROGRAMS = Path(SANITIZED or BUILD)

# The schema and the good line of most tests.
SLOTS = [
    {"name": "label", "type": "uint64", "shape": [1]},
    {"name": "a", "type": "uint64"},
    {"name": "b", "type": "uint64"},
    {"name": "d", "type": "float", "shape": [2]},
]
GOOD = "1 0 2 11 12 1 21 2 0.5 0.25\n"


# A command that waits for the test to write the file "go".
GATE = "until [ -e go ]; do sleep .01; done"


def numbered(count, start=0):
    """Lines in which `b` is the record's number and `a` has 0 to 3 ids that follow from it."""
    return "".join(
        f"1 {i % 2} {i % 4} {' '.join(str(i * 10 + k) for k in range(i % 4))} 1 {i} 2 {i}.5 -1\n"
        for i in range(start, start + count)
    ).replace("  ", " ")


def numbers(batch):
    """The records of a batch of `numbered` lines, once all of it is found to be intact."""
    batch = batch.cpu()
    found = batch["b"].values.tolist()
    assert batch["a"].values.tolist() == [i * 10 + k for i in found for k in range(i % 4)]
    assert np.diff(batch["a"].offsets).tolist() == [i % 4 for i in found]
    assert batch["d"].values.tolist() == [[i + 0.5, -1] for i in found]
    return found


def epoch(reader):
    return [number for batch in reader for number in numbers(batch)]


def lists_of(batch, name):
    """A column's values by record."""
    column = batch.cpu()[name]
    if column.offsets is None:
        return column.values.tolist()
    return [part.tolist() for part in np.split(column.values, column.offsets[1:-1])]


def is_listening(path):
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(path)) in (0, errno.EAGAIN)


def records_of(daemon, source="ctr", **options):
    """Each column's values by record, over one epoch, with ids as unsigned numbers."""
    found = {}
    with daemon.reader(source, **{"batch_size": 4096, **options}) as reader:
        for batch in reader:
            for name in batch:
                column = batch.cpu()[name]
                values = column.values
                values = values.view(np.uint64) if values.dtype == np.int64 else values
                parts = values if column.offsets is None else np.split(values, column.offsets[1:-1])
                found.setdefault(name, []).extend(part.tolist() for part in parts)
    return found


def tensors_of(batch):
    """Every array of every column, in order, as its type, shape and bytes."""
    names = [*batch, *(name for name in ("@ids", "@floats") if name in batch)]
    arrays = {
        name: (batch[name].values, batch[name].offsets, batch[name].lengths) for name in names
    }
    return [
        (
            name,
            [(array.dtype, array.shape, array.tobytes()) for array in parts if array is not None],
        )
        for name, parts in arrays.items()
    ]


def logkey(search_id, cmatch=222, rank=1):
    return f"{0:011x}{cmatch:03x}{rank:02x}{search_id:016x}"


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def run(program, *arguments, status=0, **options):
    command = [str(PROGRAMS / program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert "Sanitizer" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def python(script, *arguments, **options):
    command = [sys.executable, "-u", "-c", textwrap.dedent(script), *map(str, arguments)]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    )


class Site:
    """A folder with a config, whose dataset is "ctr", and perhaps a daemon that serves it."""

    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "config.json"
        self.socket = folder / "slotfeed.sock"
        self.program = "bin/slotfeedd"
        self.process = None
        self.environment = dict(os.environ)
        self._clients = []

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, text=None, top=None, **keys):
        if text is not None:
            self.write("part-0", text)
            keys.setdefault("files", ["part-0"])
        datasets = {"ctr": {"slots": SLOTS, **keys}}
        self.config.write_text(json.dumps({"threads": 2, "datasets": datasets, **(top or {})}))
        return self

    def start(self, **options):
        with (self.folder / "log").open("a") as log:
            command = [PROGRAMS / self.program, "--config", self.config]
            self.process = subprocess.Popen(command, stderr=log, env=self.environment, **options)
        return self.connect()

    def serve(self, text=None, top=None, **keys):
        return self.configure(text, top, **keys).start()

    def connect(self):
        self._clients.append(slotfeed.connect(self.socket, wait=30))
        return self._clients[-1]

    def ctl(self, *arguments, **options):
        """Through the running daemon if there is one, and a private one if not."""
        way = ("--socket", self.socket) if self.process else ("--config", self.config)
        return run("bin/slotfeedctl", *way, *arguments, env=self.environment, **options)

    def dump(self, *arguments):
        return [
            json.loads(line) for line in self.ctl("dump", "ctr", *arguments).stdout.splitlines()
        ]

    def columns(self, *arguments):
        """Each column's values by record, with ids as unsigned numbers."""
        (batch,) = self.dump("--batch-size", 100_000, *arguments)
        found = {}
        for name, column in batch["columns"].items():
            values, size = column["values"], batch["size"]
            if "shape" not in column and "offsets" not in column:
                found[name] = values
                continue
            values = [int(v) if isinstance(v, str) and v.isdigit() else v for v in values]
            offsets = column.get("offsets") or range(0, len(values) + 1, len(values) // size)
            found[name] = [values[start:stop] for start, stop in itertools.pairwise(offsets)]
        return found

    def check(self, status=0):
        return json.loads(self.ctl("check", "ctr", "--json", status=status).stdout)

    def failure(self):
        return self.ctl("dump", "ctr", status=1).stderr

    def runs(self):
        """How often a command that does `echo >> runs` has run."""
        return len((self.folder / "runs").read_text())

    def log(self):
        return (self.folder / "log").read_text()

    def holdings(self):
        """Descriptors, threads and shared mappings of the daemon."""
        proc = Path(f"/proc/{self.process.pid}")
        mapped = len(re.findall("memfd:", (proc / "maps").read_text()))
        return len(os.listdir(proc / "fd")), len(os.listdir(proc / "task")), mapped

    def kill(self):
        was_running = self.process.poll() is None
        self.process.kill()
        self.process.wait()
        self.process = None
        # A child that was being spawned has the listening socket until its exec.
        until(lambda: not (was_running and is_listening(self.socket)))

    def stop(self, status=0):
        """Every test ends here, with its clients still connected: the stop must be clean."""
        if self.process:
            self.process.send_signal(signal.SIGTERM)
            try:
                found = self.process.wait(timeout=60)
            finally:
                self.kill()
            assert found == status, self.log()
            assert not os.path.exists(self.socket)
        for client in self._clients:
            client.close()


@contextmanager
def temporary_site():
    # Not tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="sf-") as folder:
        made = Site(Path(folder).resolve())
        yield made
        made.stop()


def trainer_environment(programs=None, **variables):
    """For a process on the host driver. A build without nvcc has an empty image."""
    is_empty = not (BUILD / "gpu/kernels.fatbin").exists()
    own = {
        "LD_LIBRARY_PATH": str((programs or BUILD) / "tests/driver"),
        "HOST_DRIVER_ANY_IMAGE": str(int(is_empty)),
    }
    kept = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return kept | own | variables
