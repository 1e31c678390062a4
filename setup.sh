#!/bin/sh
# Installs what is missing from Debian's or Ubuntu's packages, with sudo if it is not root.
#   ./setup.sh          to build, and run the demo
#   ./setup.sh test     also what `make test` needs, with MPI
#   ./setup.sh all      also the linters, and what `make test-all` needs
# With --check first, it only names what is missing. With --no-sudo, it installs only as root.
set -eu

may=sudo
case ${1:-} in --check | --no-sudo) may=$1 && shift ;; esac

build="gcc libc6-dev make pkg-config libuv1-dev libjansson-dev libprotobuf-c-dev protobuf-c-compiler
libisal-dev libzstd-dev libxxhash-dev libfarmhash-dev librandom123-dev libdlpack-dev libsystemd-dev
libmicrohttpd-dev python3-dev python3-venv help2man"
test="$build build-essential check zstd libopenmpi-dev openmpi-bin"
all="$test clang-format clang-tidy shellcheck clang libclang-rt-dev systemd systemd-container debootstrap man-db git procps iproute2
abigail-tools libsimde-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
case ${1:-build} in
build) packages=$build ;;
test) packages=$test ;;
all) packages=$all ;;
*) echo "usage: setup.sh [--check | --no-sudo] [build | test | all]" >&2 && exit 2 ;;
esac

if ! command -v dpkg-query >/dev/null; then
    echo "setup.sh: not Debian or Ubuntu; the build needs this system's equivalents of: $packages"
    exit 0
fi

set --
for package in $packages; do
    status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) || true
    case $status in installed*) ;; *) set -- "$@" "$package" ;; esac
done
[ $# -gt 0 ] || exit 0

sudo=sudo
[ "$(id -u)" != 0 ] || sudo=
if [ "$may" = --check ] || { [ "$may" = --no-sudo ] && [ -n "$sudo" ]; }; then
    echo "slotfeed needs packages that are not installed. This installs them:" >&2
    echo "    ${sudo:+sudo }apt-get update && ${sudo:+sudo }apt-get install -y --no-install-recommends $*" >&2
    exit 1
fi

log=$(dirname "$0")/build/setup.log
mkdir -p "$(dirname "$log")"
echo "setup.sh: installing $# packages${sudo:+ with sudo}; $log lists them"
{
    $sudo apt-get update -q &&
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends "$@"
} >>"$log" 2>&1 || {
    tail -n 20 "$log" >&2
    exit 1
}
