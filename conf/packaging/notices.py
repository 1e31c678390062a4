"""notices.py TOOLCHAIN PACKAGE: copies the licences of all that the wheel will hold to PACKAGE."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

# Compiled in, and so not seen by ldd.
CONDA_HEADERS = ["xxhash"]
DEBIAN_PACKAGES = ["libfarmhash-dev", "librandom123-dev", "libdlpack-dev"]
COMMON = Path("/usr/share/common-licenses")  # To which Debian's notices refer.


def libraries_of(package: Path) -> set[Path]:
    binaries = [*package.glob("*.so"), *package.glob("bin/*"), *package.glob("lib/*")]
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=True).stdout
    return {Path(path).resolve() for path in re.findall(r"=> (/.*) \(", listing)}


def main(toolchain: Path, package: Path) -> None:
    out, needed = package / "licenses", libraries_of(package)
    lines = ["slotfeed's wheel holds these, unchanged. The shared ones are in slotfeed.libs.", ""]
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        found = json.loads(record.read_text())
        name, files = found["name"], {(toolchain / file).resolve() for file in found["files"]}
        if name in CONDA_HEADERS or files & needed:
            shutil.copytree(Path(found["extracted_package_dir"], "info/licenses"), out / name)
            lines.append(f"{name} {found['version']}: {found['license']}; conda-forge's build")
    for name in DEBIAN_PACKAGES:
        notice = Path("/usr/share/doc", name, "copyright")
        (out / name).mkdir()
        for licence in notice, *(c for c in COMMON.iterdir() if f"{c}" in notice.read_text()):
            shutil.copy(licence, out / name)
        lines.append(f"{name}: see its copyright; Debian's build")
    (out / "README").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
