"""The generated data, and what every contender must find in it."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("SLOTFEED_BUILD", "build"))
DATA = Path(os.environ.get("SLOTFEED_BENCH_DATA", BUILD / "bench"))
ROOT = Path(__file__).parents[2]
MODULUS = 2**64

LABEL = {"name": "click", "type": "uint64", "shape": [1]}
DENSE = {"name": "dense", "type": "float", "shape": [13]}


def lists(count: int) -> list[dict[str, Any]]:
    return [{"name": f"C{number}", "type": "uint64"} for number in range(1, count + 1)]


@dataclass(frozen=True)
class Workload:
    name: str
    slots: list[dict[str, Any]]
    batch_size: int

    def file(self, megabytes: int, seed: int) -> Path:
        path = DATA / f"{self.name}-{megabytes}-{seed}.txt"
        command = [str(BUILD / "tests/generate"), self.name, str(megabytes * 10**6), str(seed)]
        return made_by(command, path)

    def halves(self, megabytes: int) -> list[Path]:
        """Paddle gives each thread whole files."""
        return [self.file(megabytes // 2, seed) for seed in (1, 2)]

    def whole(self, megabytes: int) -> Path:
        path = DATA / f"{self.name}-{megabytes}.txt"
        return made_by(["cat", *map(str, self.halves(megabytes))], path)

    def binary(self, megabytes: int) -> Path:
        text, config = self.whole(megabytes), DATA / f"{self.name}.json"
        config.write_text(json.dumps(self.config(2)))
        command = [str(BUILD / "bin/slotfeedctl"), "--config", str(config), "convert", "data"]
        return made_by(
            [*command, str(text), "--format", "multislot-binary"], text.with_suffix(".bin")
        )

    def config(self, threads: int, **keys: Any) -> dict[str, Any]:
        dataset = {"slots": self.slots, "batch_size": self.batch_size, **keys}
        return {"threads": threads, "recycle_limit": "4GiB", "datasets": {"data": dataset}}


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("criteo", [LABEL, DENSE, *lists(26)], 4096),
        Workload("wide", [LABEL, *lists(300)], 512),
        Workload("mlperf", [LABEL, DENSE, *lists(26)], 8192),
    )
}


def raw_criteo() -> dict[str, Any]:
    """The keys of the dataset that conf/ has for Criteo's TSV."""
    return dict(json.loads((ROOT / "conf/criteo.json").read_text())["datasets"]["criteo"])


def made_by(command: list[str], path: Path) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as out:
            subprocess.run(command, stdout=out, check=True)
        shutil.move(partial, path)
    return path


def checksum(values: Any) -> int:
    """The sum of the bit patterns, which no order changes."""
    return int(values.view(f"u{values.itemsize}").sum(dtype="uint64"))


def resident_bytes(pid: int | str = "self") -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
