#!/bin/sh
# bundle.sh BUILD FOLDER: a relocatable folder that checks and measures slotfeed on a GPU.
set -eu
build=$1 bundle=$2 tests=$(dirname "$0")/..

rm -rf "$bundle"
mkdir -p "$bundle/bench" "$bundle/gpu" "$bundle/tests"
cp -R "$build/python/slotfeed" "$bundle/"
cp "$build/tests/generate" "$bundle/tests/"
cp "$tests/bench/__init__.py" "$tests/bench/workloads.py" "$bundle/bench/"
cp "$tests"/gpu/*.py "$bundle/gpu/"
cp "$tests/gpu/run.sh" "$bundle/run"

# Every library but the C library, in the folder that the run paths name.
mkdir "$bundle/slotfeed/lib"
ldd "$bundle/slotfeed/bin/slotfeedd" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread)\./ { print $3 }' |
    while read -r library; do cp -L "$library" "$bundle/slotfeed/lib/"; done
echo "$bundle takes $(du -sm "$bundle" | cut -f1) MB; copy it to a GPU machine and start its ./run"
