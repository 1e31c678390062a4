"""Hatch's build hook. `make wheel` names a package that it has built; pip has one built here."""

import os
import subprocess
import sys
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        package = os.environ.get("SLOTFEED_PACKAGE") or self._build()
        build_data["force_include"] = {package: "slotfeed"}
        build_data["pure_python"] = False
        build_data["tag"] = f"cp310-abi3-{sysconfig.get_platform().replace('-', '_')}"

    def _build(self) -> str:
        """It installs nothing. With MPI at hand, `all` adds slotfeed-exchange."""
        make = [
            "make",
            "BUILD=build",
            f"PYTHON={sys.executable}",
            f"CFLAGS={os.environ.get('CFLAGS', '-O3')}",
        ]
        for command in ["sh", "setup.sh", "--check"], [*make, "all"], [*make, "package"]:
            if subprocess.run(command, cwd=self.root).returncode:
                sys.exit("slotfeed was not built, for the reason above")
        return "build/package/slotfeed"
