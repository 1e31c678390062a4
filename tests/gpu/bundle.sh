#!/bin/sh
# bundle.sh BUILD FOLDER: a relocatable folder that checks and measures slotfeed on a GPU.
set -eu
build=$1 bundle=$2 tests=$(dirname "$0")/..

rm -rf "$bundle"
mkdir -p "$bundle/bench" "$bundle/gpu" "$bundle/tests/driver"
cp -R "$build/relocatable/slotfeed" "$bundle/"
cp "$build/tests/generate" "$bundle/tests/"
cp "$tests/bench/__init__.py" "$tests/bench/workloads.py" "$bundle/bench/"
cp "$build/tests/driver/libcuda.so.1" "$bundle/tests/driver/"
cp -R "$tests"/gpu/*.py "$tests/gpu/stand_in" "$bundle/gpu/"
cp "$tests/gpu/run.sh" "$bundle/run"
echo "$bundle takes $(du -sm "$bundle" | cut -f1) MB; copy it to a GPU machine and start its ./run"
