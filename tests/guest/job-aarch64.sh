#!/bin/sh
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
for mode in callback interrupted vdso plt assembly generated; do
    record $mode stacks $mode
done

# Until any controller has been enabled in the root cgroup, its children lack perf_event too. So
# the recordings above went task by task, and those below get a cgroup.
echo +pids > /sys/fs/cgroup/cgroup.subtree_control
record kernel shares kernel
record thread lifetimes after_first_thread
guards as_user 4242 profctl record -b -- true 2> /out/branches || true

kill $daemon
wait $daemon
cp /tmp/*.profd /out
