"""The releases, as `make test-releases` has built them, and a site that uses most features."""

import contextlib
import gzip
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from graph_model import shop
from harness import BUILD, ROOT, SLOTS, logkey, numbered

HERE = Path(__file__).parent
COMMITS = [line for line in (HERE / "commits.txt").read_text().splitlines() if line[0] != "#"]


def output(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=280, **options)
    assert done.returncode == status, (done.stdout + done.stderr).decode(errors="replace")
    return (done.stderr if status else done.stdout).decode(errors="surrogateescape")


@dataclass(frozen=True)
class Version:
    """A source tree and its build."""

    source: Path
    build: Path

    def program(self, name):
        return self.build / "bin" / name

    def python(self, *arguments, variables=None, **options):
        """Runs Python with this version's package."""
        environment = os.environ | {"PYTHONPATH": str(self.build / "python")} | (variables or {})
        return output(sys.executable, *arguments, env=environment, **options)

    def compile(self, source, target, *flags):
        output("cc", "-I", self.source / "lib/include", source, "-o", target, *flags)
        return target

    def compile_client(self, source, target):
        return self.compile(source, target, "-L", self.build / "lib", "-lslotfeed")

    def run_client(self, *command):
        """Runs a C program with this version's library."""
        return output(*command, env=os.environ | {"LD_LIBRARY_PATH": str(self.build / "lib")})

    @contextlib.contextmanager
    def serving(self, site):
        site.program = self.program("slotfeedd")
        try:
            yield site.start()
        finally:
            site.stop()


TODAY = Version(ROOT, BUILD)


def released(commit):
    tree = BUILD / "releases" / commit
    return Version(tree, tree / "build")


def furnish(site, release):
    """Writes the files and config that trainer.py and client.c read."""
    site.write("data/a", numbered(300))
    site.write("data/b.gz", gzip.compress(numbered(200, 300).encode()))
    site.write("raw.csv", "city,price\n" + "".join(f"c{n % 7}|x{n},{n}.25\n" for n in range(99)))
    site.write("named", "".join(f"a:{n} a:{n + 1} b:{n % 5}\n" for n in range(99)))
    site.write(
        "views", "".join(f"1 {logkey(n // 3, rank=n % 3 + 1)} 1 {n + 1}\n" for n in range(99))
    )
    site.write("sessions", "".join(f"{n} {n + 1}:0 {n + 2}:1\n" for n in range(99)))
    release.compile(release.source / "docs/examples/plugin.c", site.folder / "lib.so", "-shared")

    hashed = [
        {"name": name, "from": "city", "split": "|", "hash": name}
        for name in ("xxh32", "xxh64", "xxh3")
    ]
    price = {"name": "price", "type": "float", "shape": [1], "log": True}
    sessions = [{"name": name} for name in ("user", "ad", "click")]
    stream = {"mode": "stream", "shuffle_window": 64}
    cached = {"cache": "cache", "pipe_command": "echo >> runs; cat"}
    datasets = {
        "ctr": {"slots": SLOTS, "files": ["data"]},
        "sampled": {"like": "ctr", "sample_rate": 0.5, "sample_seed": 3},
        "stream": {"like": "ctr", **stream},
        "csv": {"format": "csv", "files": "raw.csv", "slots": [*hashed, price]},
        "csv stream": {"like": "csv", **stream},
        "named": {"format": "name:value", "files": "named", "slots": SLOTS[1:3]},
        "views": {"files": "views", "prefix": ["logkey"], "slots": SLOTS[1:2], "page_views": True},
        "plugin": {"plugin": "lib.so", "files": "sessions", "slots": sessions},
        "plugin stream": {"like": "plugin", **stream},
        "plugin stream with options": {"like": "plugin stream", "plugin_options": "any"},
        "cached": {"like": "ctr", **cached},
        "cached csv": {"like": "csv", "slots": [{"name": "city", "hash": "xxh3"}, price], **cached},
        # The first release could misread lists in cells, so its entries of those are rebuilt once.
        "cached lists": {"like": "csv", "cache": "cache"},
        "cached with keys": {"like": "cached", "pipe_command": "echo >> runs; tac"}
        | {"keys": {"shards": 4}, "table": "scratch"},
        "graph": json.loads(shop(site).config.read_text())["datasets"]["ctr"],
    }
    table = {"width": 3, "state_width": 2, "init_range": 0.5, "learning_rate": 0.25, "l2": 0.125}
    tables = {"scratch": table, "kept": table | {"file": "kept.rows"}}
    return site.configure(top={"datasets": datasets, "tables": tables, "metrics": "127.0.0.1:0"})
