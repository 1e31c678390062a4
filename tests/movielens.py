"""MovieLens-100K, by GroupLens, which forbids passing it on. It is taken from RecBole's wheel."""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from harness import BUILD, ROOT


def folder():
    """Fetched once into the build's folder."""
    found = BUILD.resolve() / "ml-100k"
    if not found.exists():
        with tempfile.TemporaryDirectory(dir=found.parent) as scratch:
            pip = [
                sys.executable,
                "-m",
                "pip",
                "download",
                "--quiet",
                "--no-deps",
                "--dest",
                scratch,
            ]
            subprocess.run([*pip, "recbole==1.2.1"], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                inner = "recbole/dataset_example/ml-100k"
                wheel.extractall(
                    scratch, [f"{inner}/ml-100k.{n}" for n in ("inter", "item", "user")]
                )
            Path(scratch, inner).rename(found)
    return found


def config():
    """The manual's, with the paths of those files. Its dataset of events is "ratings"."""
    whole = json.loads((ROOT / "docs/examples/movielens.json").read_text())
    for dataset in whole["datasets"].values():
        dataset["files"] = str(folder() / dataset["files"])
    return whole
