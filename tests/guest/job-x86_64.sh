#!/bin/sh
# Runs in the x86-64 guest: profd as a socket-activated service, under each kptr_restrict.
set -eux
tar -xf install.tar -C / --no-overwrite-dir
chmod 755 /job
PATH=/job:$PATH
user() { guards as_user 4242 "$@"; }
sysctls() { sysctl -a 2> /dev/null | grep -E 'perf_event_(paranoid|mlock|max_stack)|kptr|suid_dump|yama'; }

systemctl daemon-reload
systemctl start profd.socket
systemctl is-active profd.service > /out/before-first-call || true

cd /tmp
status=0
user perf record -o /tmp/perf.data -- true > /out/perf 2>&1 || status=$?
echo $status > /out/perf.status

for level in 0 1 2; do
    sysctl -q kernel.kptr_restrict=$level
    sysctls > /out/sysctls-$level.before
    user profctl record -F 499 -o /tmp/level-$level.profd -- shares kernel > /dev/null
    user profctl status > /out/status-$level
    sysctls > /out/sysctls-$level.after
done
sysctl -q kernel.kptr_restrict=1

# The module is loaded after the recording has started.
mkfifo -m 666 /tmp/started /tmp/loaded
user profctl record -F 499 -o /tmp/module.profd -- \
    sh -c 'echo > started; read -r _ < loaded; shares module wp512' &
read -r _ < started
modprobe -a algif_hash wp512
user profctl status > /dev/null
echo > loaded
wait $!
grep -E ' [tT] (_stext|_etext)$' /proc/kallsyms > /out/kallsyms
grep -E ' [tT] wp512_' /proc/kallsyms >> /out/kallsyms

echo 0 > /sys/devices/system/cpu/cpu1/online
user profctl record -F 499 -o /tmp/offline.profd -- spin 1

# A task that a setuid wrapper has detached runs a setuid program on a CPU that has just come.
chown 4343 /job/secret
chmod 4755 /job/secret
user profctl record -F 499 -o /tmp/hotplug.profd -- secret sh -c \
    'echo > started; read -r _ < loaded; THEN_CPU_0=1 exec taskset -c 1 secret' &
read -r _ < started
echo 1 > /sys/devices/system/cpu/cpu1/online
echo > loaded
wait $!

# At Yama's level 1 the tracer reads memory only through `record`, which is an ancestor.
for level in 1 2; do
    sysctl -q kernel.yama.ptrace_scope=$level
    user profctl record -b -F 99 -o /tmp/yama-$level.profd -- sh -c 'spin 1; spin 1' \
        2> /out/yama-$level || true
done
sysctl -q kernel.yama.ptrace_scope=1
# shellcheck disable=SC2016
user sh -c 'sleep 60 & profctl start -b --pid $!; kill $!' 2> /out/yama-attach
sysctl -q kernel.yama.ptrace_scope=0

sysctl -q fs.suid_dumpable=1
user profctl record -- true 2> /out/suid-dumpable || true
sysctl -q fs.suid_dumpable=0

systemctl restart profd.service
user profctl list --json > /out/list
journalctl --sync
journalctl -u profd.service -o verbose > /out/journal
find /sys/fs/cgroup -name 'profd-*' > /out/cgroups
cp /tmp/*.profd /out
