#!/bin/sh
# Installs what is missing from Debian's or Ubuntu's packages. `make` runs it by itself.
#   ./setup.sh          to build and test
#   ./setup.sh all      also the linters, and what `make test-all` needs
set -eu

packages="build-essential libuv1-dev libjansson-dev libprotobuf-c-dev protobuf-c-compiler
libisal-dev libzstd-dev libxxhash-dev libfarmhash-dev librandom123-dev libdlpack-dev libsystemd-dev libmicrohttpd-dev
python3-dev python3-venv check pkg-config zstd libopenmpi-dev openmpi-bin"
[ "${1:-}" != all ] || packages="$packages clang-format clang-tidy shellcheck
clang libclang-rt-dev systemd man-db git iproute2 abigail-tools
libsimde-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"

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

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

echo "setup.sh: installing $*"
as_root apt-get update -q
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends "$@"
