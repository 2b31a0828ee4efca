#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# installed.sh SBINDIR BINDIR: has the installed daemon profile a command for a user. Needs root.
set -euo pipefail
if ((EUID != 0)); then
    echo "skipped: profd needs root"
    exit 0
fi

work=$(mktemp -d -t profd-installed-XXXXXX)
chmod 755 "$work"
cp "$2/profctl" "$work"
echo 'keep_free = 0' > "$work/conf"
"$1/profd" --socket "$work/socket" --state-dir "$work/state" --config "$work/conf" &
daemon=$!
trap 'kill $daemon; wait; rm -rf "$work"' EXIT
until [ -S "$work/socket" ]; do
    kill -0 $daemon
    sleep 0.1
done

cd "$work"
# md5sum runs until it has used a second of CPU time, however fast or busy the machine is.
user=(setpriv --reuid=65534 --regid=65534 --clear-groups ./profctl --socket socket)
"${user[@]}" record -- sh -c 'ulimit -t 1; md5sum /dev/zero; true'
"${user[@]}" report --by process | grep ' md5sum$'
