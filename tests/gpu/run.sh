#!/bin/sh
# Checks and measures slotfeed on a GPU. It needs a driver, and Python with PyTorch and NumPy.
#   ./run                  everything, within 8 minutes
#   ./run --only checks    or: benchmarks, sanitizer, or words of a step's name
#   ./run --rehearse       at toy size, on the host driver and on the CPU
#   ./run --out FOLDER     for report.json and the logs; by default $OUT, or ./report
set -eu
here=$(cd "$(dirname "$0")" && pwd)
SLOTFEED_BENCH_DATA=$(mktemp -d)
trap 'rm -rf "$SLOTFEED_BENCH_DATA"' EXIT
export SLOTFEED_BENCH_DATA SLOTFEED_BUILD="$here" PYTHONPATH="$here" PYTHONUNBUFFERED=1
"${PYTHON:-python3}" -m gpu "$@"
