import argparse
import sys
import time

from .measure import DEFAULT_PARTS, PARTS
from .publish import publish
from .report import table
from .workloads import DATA

parser = argparse.ArgumentParser(prog="make bench BENCH=")
parser.add_argument("--megabytes", type=int, default=200)
parser.add_argument("--rounds", type=int, default=3)
choice = parser.add_mutually_exclusive_group()
choice.add_argument("--only", choices=PARTS, nargs="+", default=DEFAULT_PARTS)
choice.add_argument("--all", dest="only", action="store_const", const=list(PARTS))
parser.add_argument(
    "--publish", metavar="PROCESSOR", help="put the figures in docs/, as those of this processor"
)
arguments = parser.parse_args()

DATA.mkdir(parents=True, exist_ok=True)
rows = []
for name in arguments.only:
    start = time.monotonic()
    for row in PARTS[name](arguments.megabytes, arguments.rounds):
        print(row, file=sys.stderr)
        rows.append(row)
    print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
print(table(rows))
if arguments.publish:
    publish(rows, arguments.publish)
