#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# build-deb.sh DIR: builds the Debian packages from a copy of this tree, and leaves them in DIR.
# It needs debhelper and what install-packages.sh installs, and no privileges.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?name a directory for the packages}"
out=$(realpath "$1")
work=$(mktemp -d -t profd-deb-XXXXXX)
trap 'rm -rf "$work"' EXIT

cp -a "$top" "$work/profd"
cd "$work/profd"
[ ! -f config.status ] || make distclean
cp -a contrib/debian debian
dpkg-buildpackage --build=binary --no-sign
cp ../*.deb ../*.changes ../*.buildinfo "$out"
