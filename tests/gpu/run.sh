#!/bin/sh
# Checks and measures slotfeed on a GPU. It needs a driver, and Python with PyTorch and NumPy.
#   ./run                  everything, within 8 minutes
#   ./run --only checks    or: sanitizer, benchmarks
#   ./run --rehearse       the parts that make sense on a CPU, at toy size
set -eu
here=$(cd "$(dirname "$0")" && pwd)
SLOTFEED_BENCH_DATA=$(mktemp -d)
trap 'rm -rf "$SLOTFEED_BENCH_DATA"' EXIT
export SLOTFEED_BENCH_DATA SLOTFEED_BUILD="$here" PYTHONPATH="$here" PYTHONUNBUFFERED=1
cd "$here"
timeout 470 "${PYTHON:-python3}" -m gpu "$@"
