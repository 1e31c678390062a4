#!/bin/sh
# Unpacks into a folder the AArch64 builds of the libraries that the unit tests link. apt keeps its
# lists there too, so the system gains no architecture and no root is needed.
set -eu

mkdir -p "$1/apt/lists/partial" "$1/apt/archives/partial"
cd "$1/apt"
touch status
apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$PWD" -o Dir::State::Lists="$PWD/lists" -o Dir::State::status="$PWD/status" \
        -o Dir::Cache="$PWD" "$@"
}
apt update
apt download check libsubunit-dev libisal-dev libisal2 libzstd-dev libfarmhash-dev libprotobuf-c-dev
for package in *.deb; do dpkg-deb --extract "$package" ..; done
