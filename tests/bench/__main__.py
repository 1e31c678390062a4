import argparse
import re
import sys
from pathlib import Path

from .measure import PARTS
from .report import chart, table
from .workloads import DATA

DOCS = Path(__file__).parents[2] / "docs"

parser = argparse.ArgumentParser(prog="make bench BENCH=")
parser.add_argument("--megabytes", type=int, default=500)
parser.add_argument("--rounds", type=int, default=3)
choice = parser.add_mutually_exclusive_group()
choice.add_argument("--only", choices=PARTS, nargs="+")
choice.add_argument("--publish", action="store_true", help="rewrite docs/performance.md's figures")
arguments = parser.parse_args()

DATA.mkdir(parents=True, exist_ok=True)
rows = []
for name in arguments.only or PARTS:
    for row in PARTS[name](arguments.megabytes, arguments.rounds):
        print(row, file=sys.stderr)
        rows.append(row)
print(table(rows))
if "peers" in (arguments.only or PARTS):
    chart(rows, (DOCS if arguments.publish else DATA) / "performance.png")
if arguments.publish:
    page = DOCS / "performance.md"
    between = r"(?s)(?<=<!-- figures -->\n).*(?=\n<!-- end of figures -->)"
    page.write_text(re.sub(between, lambda _: table(rows), page.read_text()))
