#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
# Runs in the arm64 guest, on its emulated PMU.
set -eux
chmod 755 /job
PATH=/job:$PATH
export PROFD_SOCKET=/tmp/socket

echo 'keep_free = 0' > /tmp/profd.conf
profd --socket $PROFD_SOCKET --state-dir /tmp/state --config /tmp/profd.conf &
daemon=$!
until [ -S $PROFD_SOCKET ]; do
    kill -0 $daemon
    sleep 1
done

record() {
    name=$1
    shift
    guards as_user 4242 profctl record -o "/tmp/$name.profd" -- "$@" > "/out/$name"
}
mkdir /sys/fs/cgroup/early
echo $$ > /sys/fs/cgroup/early/cgroup.procs
for mode in callback interrupted vdso plt assembly generated; do
    record $mode stacks $mode
done

# Until any controller has been enabled in the root cgroup, its children lack perf_event too. So
# timers were on the whole machine above, and are on the cgroup below.
echo +pids > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/job
echo $$ > /sys/fs/cgroup/job/cgroup.procs
record kernel shares kernel
record thread lifetimes after_first_thread
record python /usr/bin/python3.11 -S /job/timed.py shares
record perl /usr/bin/perl -e 'sub work { 1 while (times)[0] < 1 } work()'
record go goroutines
record large stacks large_in_thread 200
guards as_user 4242 profctl record --off-cpu -o /tmp/wall.profd -- /usr/bin/perl -e 'select undef, undef, undef, 0.2'
guards as_user 4242 profctl record --heap -o /tmp/heap.profd -- allocations mixture
guards as_user 4242 profctl record --syscalls -o /tmp/calls.profd -- resources calls
guards as_user 4242 profctl record --syscalls -o /tmp/refused.profd -- resources refused
guards as_user 4242 profctl record --off-cpu -o /tmp/lock.profd -- resources locking
guards as_user 4242 profctl record -b -- true 2> /out/branches || true

# The PMU has a counter for cycles and six others.
count() {
    name=$1
    shift
    guards as_user 4242 profctl stat --json "$@" 2> "/out/$name.json"
}
six=instructions,instructions,instructions,instructions,instructions,instructions
count exact -e instructions:u,r8:u,inst_retired:u,cpu/event=0x8/u,INST_RETIRED:u loop
count multiplexed -e "$six,$six,cycles" loop
count multiplexed-by-cpu --per-cpu -e "$six,$six" loop
count fits -e "{cycles,$six},{instructions,instructions}" loop
count too-large -e "{cycles,$six,instructions},faults" loop
count starved -e "instructions:D,{cycles,$six}" loop
count evicted -e "{cycles,$six}:D,instructions:D" loop
count default loop
suggestion() { sed "s/.* -e '\([^']*\)'.*/\1/" "/out/$1.json"; }
count too-large-regrouped -e "$(suggestion too-large)" loop
count starved-regrouped -e "instructions:D,$(suggestion starved)" loop
guards as_user 4242 profctl stat -e "$six,$six,{cycles,$six,instructions}" loop 2> /out/text
guards as_user 4242 profctl events > /out/events

# Someone else takes a counter: first before the group is tried, and then after.
profctl stat -a -e instructions:D -- \
    guards as_user 4242 profctl stat --json -o /tmp/watchdog.json -e "{cycles,$six}" loop
profctl stat -a -e instructions:D -- \
    guards as_user 4242 profctl record -e "{cycles,$six}" loop 2> /out/record-starved || true
mkfifo -m 666 /tmp/go /tmp/ready
guards as_user 4242 sh -c 'echo > /tmp/ready; read -r _ < /tmp/go; exec loop' &
read -r _ < /tmp/ready
sleep 1
profctl stat --json -o /tmp/overtaken.json -e "{cycles,$six}" -p $! -- \
    profctl stat -a -e instructions:D -- sh -c 'echo > /tmp/go; sleep 1'
cp /tmp/*.json /out

guards as_user 4242 profctl record -e "{cycles,$six,instructions}" loop 2> /out/record-too-large || true
guards as_user 4242 profctl record -e '{cycles,cpu-clock}' -o /tmp/group.profd spin
profctl stat -a --json -e '{cycles,instructions}:u' -o /out/machine.json loop
profctl stat -a --json -e '{cycles,instructions}:u' -o /out/idle.json true
profctl record -a -o /tmp/machine.profd -- sh -c 'spin; sleep 0.2'

kill $daemon
wait $daemon
cp /tmp/*.profd /out
