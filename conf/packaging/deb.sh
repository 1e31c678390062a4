#!/bin/sh
# deb.sh TREE VERSION FOLDER: makes a .deb in FOLDER from a tree installed with PREFIX=/usr.
set -eu
tree=$(realpath "$1") version=$2 folder=$3

# dpkg-shlibdeps wants a source package around it.
mkdir -p "$tree/DEBIAN" "$tree/../debian" "$folder"
touch "$tree/../debian/control"
binaries=$(find "$tree/usr/bin" "$tree/usr/lib" -type f -perm -100)
IFS='
'
# shellcheck disable=SC2086
strip --strip-debug $binaries
# Only a cluster needs MPI.
binaries=$(echo "$binaries" | grep -v slotfeed-exchange)
# shellcheck disable=SC2086
depends=$(cd "$tree/.." && dpkg-shlibdeps -O $binaries | sed 's/^shlibs:Depends=//')

cat >"$tree/DEBIAN/control" <<END
Package: slotfeed
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: slotfeed
Section: science
Priority: optional
Depends: ${depends:?}
Recommends: python3 (>= 3.10), python3-numpy, python3-tqdm
Suggests: openmpi-bin
Description: data-loading daemon for recommender training
 slotfeedd parses click logs once and serves mini-batches to trainers through
 shared memory. This package has the daemon, slotfeedctl, slotfeed-exchange,
 the C library and the Python package.
END
echo /etc/slotfeed/slotfeed.json >"$tree/DEBIAN/conffiles"
echo activate-noawait ldconfig >"$tree/DEBIAN/triggers"
cat >"$tree/DEBIAN/postinst" <<'END'
#!/bin/sh -e
! command -v systemd-sysusers >/dev/null || systemd-sysusers slotfeed.conf
[ ! -d /run/systemd/system ] || systemctl daemon-reload
END
cat >"$tree/DEBIAN/prerm" <<'END'
#!/bin/sh -e
[ "$1" != remove ] || [ ! -d /run/systemd/system ] || systemctl disable --now slotfeed.service slotfeed.socket
rm -rf /usr/lib/python3/dist-packages/slotfeed/__pycache__ /usr/lib/python3/dist-packages/slotfeed/*/__pycache__
END
chmod 755 "$tree/DEBIAN" "$tree/DEBIAN/postinst" "$tree/DEBIAN/prerm"
dpkg-deb --root-owner-group --build "$tree" "$folder"
