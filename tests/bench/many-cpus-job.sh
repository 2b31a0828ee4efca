#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# Runs in the x86-64 guest, for many_cpus.py. The recordings start and end while their commands wait,
# as an emulated machine with every CPU busy takes minutes over anything.
# shellcheck disable=SC2016
set -eu
read -r recordings traced seconds < settings
dpkg -i profd.deb
chmod 755 /job
cd /tmp
user=(setpriv --reuid 4242 --regid 4242 --clear-groups)
forks() { "${user[@]}" "$@" taskset -c 1 /job/forks 200; }
say() { echo "$SECONDS s: $*" > /dev/console; }
rounds() { for _ in {1..15}; do forks "$@"; done; }

# The bytes of each helper's rings, which it maps twice.
rings() {
    for pid in $(pgrep -x profd-sampler); do
        sum=0
        while read -r range _; do
            ((sum += (0x${range#*-} - 0x${range%-*}) / 2))
        done < <(grep bpf-map "/proc/$pid/maps")
        echo "$sum"
    done
}

journalctl --follow --lines 0 --priority warning > /dev/console &
disown
say "forks without profd"
rounds > /out/forks-plain
mkfifo -m 666 ready
touch begin end
exec 3<> ready 4< begin 5< end
flock 4
flock 5
for ((i = 0; i < recordings; i++)); do
    options=()
    ((i >= traced)) || options=(-b)
    "${user[@]}" profctl record -q "${options[@]}" -- sh -c 'echo > ready; flock -s begin true
        timeout "$0" /job/spin 9999; echo > ready; flock -s end sleep "$1"' "$seconds" "$((i * 10))e-3" \
        3>&- 4<&- 5<&- 2>> /out/errors &
    read -r -t 120 _ <&3
    ((i % 32 > 0)) || say "started recording $i"
done

# Another user, as this one may have no more recordings.
user=(setpriv --reuid 4343 --regid 4343 --clear-groups)
say "forks under record"
rounds profctl record -q -- > /out/forks-recorded
say "all are busy"
flock -u 4
for ((i = 0; i < recordings; i++)); do
    read -r -t 1200 _ <&3
    ((i > 0)) || rings > /out/rings
done
rings >> /out/rings
say "all end"
flock -u 5
wait
say "all have ended"
profctl list --user 4242 --json > /out/list.json
systemctl stop profd.socket profd.service
rounds >> /out/forks-plain
