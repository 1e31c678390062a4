"""Hatch's build hook: the wheel is the Makefile's relocatable package, daemon and all."""

import subprocess
import sys
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        command = ["make", "BUILD=build", f"PYTHON={sys.executable}", "relocatable"]
        subprocess.run(command, cwd=self.root, check=True)
        build_data["force_include"] = {"build/relocatable/slotfeed": "slotfeed"}
        build_data["pure_python"] = False
        build_data["tag"] = f"cp310-abi3-{sysconfig.get_platform().replace('-', '_')}"
