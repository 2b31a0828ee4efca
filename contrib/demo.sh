#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# On Debian or Ubuntu: installs the packages, builds, starts a private profd, profiles a compile
# as an ordinary user and prints the report. Only the packages and profd need root.
set -euo pipefail
cd "$(dirname "$0")/.."

contrib/install-packages.sh
echo "Building profd"
if [ ! -f Makefile ]; then
    autoreconf -fi 2>&1 | sed /installing/d
    ./configure --quiet
fi
make -s -j"$(nproc)" > /dev/null

work=$(mktemp -d -t profd-demo-XXXXXX)
chmod 755 "$work"
mkdir "$work/home"
cp client/profctl tests/programs/templates.cpp "$work/home"
echo 'keep_free = 16M' > "$work/profd.conf"

as_root=() as_user=()
if ((EUID == 0)); then
    chown -R 65534:65534 "$work/home"
    as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
else
    as_root=(sudo)
    sudo true
fi

# shellcheck disable=SC2016 # the inner shell expands these
"${as_root[@]}" sh -c 'echo $$ > "$1/pid"; exec daemon/profd --socket "$1/socket" \
    --state-dir "$1/state" --config "$1/profd.conf"' sh "$work" > "$work/log" 2>&1 < /dev/null &
daemon=$!

clean_up() {
    "${as_root[@]}" kill "$(cat "$work/pid")" 2> /dev/null || true
    wait
    "${as_root[@]}" rm -rf "$work"
}
trap clean_up EXIT

until [ -S "$work/socket" ]; do
    [ -d "/proc/$daemon" ] || { cat "$work/log" >&2 && exit 1; }
    sleep 0.1
done

cd "$work/home"
export PROFD_SOCKET=$work/socket TMPDIR=$work/home
echo "Profiling a compile as uid $("${as_user[@]}" id -u)"
"${as_user[@]}" ./profctl record -q -- g++ -O2 -std=c++17 -c templates.cpp
echo
"${as_user[@]}" ./profctl report --limit 20
