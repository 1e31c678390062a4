import re
import subprocess
import sys

from harness import ROOT


def test_the_demo_learns():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/examples/demo.py"], text=True)
    first, *_, last = map(float, re.findall(r"AUC (\S+)", printed))
    assert (first, last >= 0.85) == (0.5, True)
