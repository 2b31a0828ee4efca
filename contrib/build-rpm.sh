#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# build-rpm.sh DIR [OPTION...]: builds the RPMs from a copy of this tree, and leaves them in DIR.
# The options go to rpmbuild. It needs rpm and what install-packages.sh installs, and no privileges.
#
# Binary RPMs from Debian need Debian's libraries, and only serve to check the spec. For Fedora,
# rebuild the source RPM there.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?name a directory for the packages}"
out=$(realpath "$1")
shift
work=$(mktemp -d -t profd-rpm-XXXXXX)
trap 'rm -rf "$work"' EXIT

cp -a "$top" "$work/tree"
cd "$work/tree"
[ ! -f config.status ] || make distclean
[ -f configure ] || autoreconf -i
./configure --quiet --disable-dependency-tracking
make -s dist

options=(--define "_topdir $work" --define "_sourcedir $work/tree")
if [ -e /etc/debian_version ]; then
    # rpm does not know what dpkg has installed.
    options+=(--nodeps --load contrib/rpm/macros.debian --dbpath "$work/database")
fi
rpmbuild -ba "${options[@]}" "$@" contrib/rpm/profd.spec
cp "$work"/RPMS/*/*.rpm "$work"/SRPMS/*.rpm "$out"
