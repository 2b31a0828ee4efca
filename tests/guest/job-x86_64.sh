#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
# Runs in the x86-64 guest: the packages as a socket-activated service, under each kptr_restrict,
# through an upgrade, over the whole machine, and through hotplug.
# shellcheck disable=SC2016
set -eux
installed() { find /etc /usr /var/lib -ipath '*prof[dc]*' | sort; }
dpkg -i profctl.deb
installed > /out/client-alone
dpkg -i profd.deb
chmod 755 /job
PATH=/job:$PATH
user() { guards as_user 4242 "$@"; }
sysctls() { sysctl -a 2> /dev/null | grep -E 'perf_event_(paranoid|mlock|max_stack)|kptr|suid_dump|yama'; }

systemctl is-active profd.service > /out/before-first-call || true

systemd-analyze security profd.service > /out/security
systemd-analyze verify --man=no profd.service profd.socket profd-push.timer > /out/verify 2>&1

cd /tmp
setpriv --reuid 4545 --regid 4545 --clear-groups spin 600 &
until grep -qx spin /proc/$!/comm; do kill -0 $!; sleep 0.1; done
id=$(guards as_user 4545 profctl start -F 99 --pid $!)
# Among a few samples, those in interrupts could outnumber the program's own.
until guards as_user 4545 profctl show --json "$id" | grep -qE '"samples": ?[0-9]{3}'; do
    kill -0 $!
    sleep 1
done
guards as_user 4545 profctl report "$id" > /out/attached
kill $!
cat "/proc/$(systemctl show -P MainPID profd.service)/status" > /out/daemon-3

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

# At Yama's level 1 the emulator reads memory only through `record`, which is an ancestor.
for level in 1 2; do
    sysctl -q kernel.yama.ptrace_scope=$level
    user profctl record -b -F 99 -o /tmp/yama-$level.profd -- sh -c 'spin 1; spin 1' \
        2> /out/yama-$level || true
done
sysctl -q kernel.yama.ptrace_scope=1
user sh -c 'sleep 60 & profctl start -b --pid $!; kill $!' 2> /out/yama-attach
sysctl -q kernel.yama.ptrace_scope=0

sysctl -q fs.suid_dumpable=1
user profctl record -- true 2> /out/suid-dumpable || true
sysctl -q fs.suid_dumpable=0

user profctl list --json > /out/list-before
user profctl export 2 --format folded > /out/folded-before
systemctl show -P MainPID profd.service > /out/pids
sysctl -q kernel.perf_event_paranoid=2
dpkg -i /job/profctl-next.deb /job/profd-next.deb
user profctl list --json > /out/list
user profctl export 2 --format folded > /out/folded
systemctl show -P MainPID profd.service >> /out/pids
cat "/proc/$(systemctl show -P MainPID profd.service)/status" > /out/daemon-2

echo 'allow_group = nonsense' > /etc/profd.conf
systemctl reload profd.service 2> /out/bad-reload || true
echo 'stored_per_user = 77M' > /etc/profd.conf
systemctl reload profd.service
user profctl status > /out/reloaded
systemctl show -P MainPID profd.service >> /out/pids
journalctl --sync
journalctl -u profd.service -o verbose > /out/journal

# Two users, each in a unit, run programs that only they can reach.
for pair in alice:4343 bob:4444; do
    name=${pair%:*}
    useradd -u "${pair#*:}" "$name"
    install -d -m 700 -o "$name" "/home/$name"
    cp "/job/$name" "/home/$name"
done

# A job with limits reads them, makes a cgroup of its own, works in that and removes it.
cat > /job/limited <<'SCRIPT'
own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
cat /proc/self/cgroup "$own/memory.max" "$own/cpu.max"
mkdir "$own/part"
sh -c 'echo $$ > "$0/part/cgroup.procs" && exec spin 1' "$own"
rmdir "$own/part"
find "$own" -mindepth 1 -type d
SCRIPT
limited() {
    systemd-run -q --wait --pipe --unit=limited --uid=alice -E PATH="$PATH" -p Delegate=yes \
        -p MemoryMax=192M -p CPUQuota=100% "$@" sh -e /job/limited
}
limited > /out/limits-plain
limited profctl record -F 99 -o /tmp/limited.profd -- > /out/limits-recorded

# The command leaves its service for a scope elsewhere.
systemd-run -q --wait --unit=leaving profctl record -F 99 -o /tmp/moved.profd -- \
    systemd-run -q --scope --slice=elsewhere /job/spin 2

# On this kernel's overlayfs, stat() and the record of a mapping disagree about inode numbers.
mkdir /tmp/overlay /tmp/top
mount -t tmpfs none /tmp/top
mkdir /tmp/top/up /tmp/top/work
mount -t overlay none /tmp/overlay -o xino=on,lowerdir=/job,upperdir=/tmp/top/up,workdir=/tmp/top/work
touch /tmp/overlay/bob
user profctl record -F 99 -o /tmp/overlay.profd -- sh -c 'overlay/alice 1; overlay/bob 1'
umount /tmp/overlay

user profctl record -F 99 -o /tmp/large.profd -- stacks large 200
user sh -ec 'sleep 600 & until grep -q nanosleep /proc/$!/wchan; do kill -0 $!; sleep 0.1; done
    profctl record --off-cpu -p $! --duration 1 -o asleep.profd; kill $!'
user profctl record -F 99 --heap -o /tmp/heap.profd -- allocations mixture
user profctl record -F 99 --syscalls -o /tmp/calls.profd -- resources calls
user profctl record -F 99 --syscalls -o /tmp/refused.profd -- resources refused
user profctl record -F 99 --off-cpu -o /tmp/lock.profd -- resources locking

# With Type=exec, no sample finds a unit's process while it is still root's.
systemd-run -q --unit=alice --uid=alice -p Type=exec -p CPUAffinity=0 /home/alice/alice 600
systemd-run -q --unit=bob --uid=bob -p Type=exec -p CPUAffinity=1 /home/bob/bob 600
profctl record -a -F 99 -o all.profd -- sh -c 'sleep 3
    for name in recorder sampler; do cat "/proc/$(pgrep -x profd-$name)/status" > /out/$name; done'
profctl record --unit alice -F 99 --duration 2 -o unit.profd
profctl record -C 1,2 -F 99 --duration 2 -o cpus.profd
profctl stat --json --unit bob.service -e task-clock --duration 2 -o /out/unit-counts
profctl start --unit nothing 2> /out/no-unit || true
user profctl start --all 2> /out/refused || true
user profctl start --unit alice 2>> /out/refused || true
systemctl stop alice bob
profctl record -a -e cs -c 1 --call-graph fp -o switches.profd -- sync

# CPU 1 is away at the start of each recording, so the list is sparse. CPU 2 leaves and is back at
# once.
through_hotplug() {
    echo 0 > /sys/devices/system/cpu/cpu1/online
    script='echo > started; read -r _ < loaded; taskset -c 1 alice 1; taskset -c 2 bob 1'
    user profctl record -F 99 -o "/tmp/return-$1-command.profd" -- sh -c "$script" &
    client=$!
    read -r _ < started
    machine=$(profctl start --all -F 99)
    process=$(profctl start -F 99 --pid "$(pgrep -u 4242 -x sh)")
    profctl stat --json -a --per-cpu -e cpu-clock -o /out/return-counts -- sh -c '
        cd /sys/devices/system/cpu
        echo 1 > cpu1/online; echo 0 > cpu2/online; echo 1 > cpu2/online
        sleep 1; echo > /tmp/loaded; while pgrep -u 4242 -x sh > /dev/null; do sleep 1; done'
    wait $client
    profctl stop "$machine"
    profctl stop "$process"
    profctl export "$machine" --format profd -o "return-$1-machine.profd"
    profctl export "$process" --format profd -o "return-$1-process.profd"
    profctl status --json > "/out/status-$1"
}
through_hotplug bpf
mkdir /etc/systemd/system/profd.service.d
printf '[Service]\nSystemCallFilter=~bpf\n' > /etc/systemd/system/profd.service.d/no-bpf.conf
systemctl daemon-reload
systemctl restart profd.service
through_hotplug tasks
rm /etc/systemd/system/profd.service.d/no-bpf.conf

# One slice lasts until each restart. On a busy host, starting the next would outlast a short one.
printf 'always_on = yes\nalways_on_slice = 30min\n' > /etc/profd.conf
printf '[Service]\nWatchdogSec=20\n' > /etc/systemd/system/profd.service.d/quick.conf
systemctl daemon-reload
for name in alice bob; do
    systemctl restart profd.service
    until profctl list --always-on | grep -q running; do sleep 1; done
    systemd-run -q --wait --unit=$name --uid=$name /home/$name/$name 4
done
profctl stop "$(profctl list --always-on | awk '/running/ { print $1 }')"
profctl list --always-on --json > /out/slices
for name in alice bob; do
    profctl report --always-on --since '2 hours' --unit $name.service --json > /out/always-$name
done

# profd must outlive the watchdog's period.
until [ "$(ps -o etimes= -p "$(systemctl show -P MainPID profd.service)")" -gt 21 ]; do sleep 1; done
systemctl show -P NRestarts profd.service > /out/restarts

# Nothing listens there, so a push that has found recordings gets as far as its first retry.
systemctl is-enabled profd-push.timer > /out/push || true
echo 'admin_group = profd-push' >> /etc/profd.conf
systemctl reload profd.service
echo PROFD_FLEET_URL=http://127.0.0.1:1 > /etc/profd-push.env
systemctl start --no-block profd-push.service
until journalctl -u profd-push.service -o cat | grep -E 'profctl: |Failed' >> /out/push; do sleep 1; done
ps -o user:20= -C profctl >> /out/push || true
systemctl stop profd-push.service
rm /etc/profd-push.env

kill -STOP "$(systemctl show -P MainPID profd.service)"
until [ "$(systemctl show -P NRestarts profd.service)" != 0 ]; do sleep 1; done
profctl status > /dev/null
systemctl show -P NRestarts profd.service >> /out/restarts

rm -r /etc/systemd/system/profd.service.d
dpkg --purge profd
installed > /out/daemon-purged
profctl export level-0.profd --format folded > /out/without-daemon
dpkg --purge profctl
installed > /out/purged
cp /tmp/*.profd /out

# From the release that had profctl in the package profd.
dpkg -i /job/released/*.deb
echo 'stored_per_user = 55M' > /etc/profd.conf
# On a busy host, profd can take longer to start than `record` waits for it.
systemctl start profd.service
user profctl record -F 99 -- spin 0.2
dpkg -S /usr/bin/profctl > /out/owners
apt-get install -y -o Dpkg::Options::=--force-confold /job/profd.deb /job/profctl.deb
dpkg -S /usr/bin/profctl >> /out/owners
user profctl status > /out/split-status
user profctl record -F 99 -- spin 0.2
user profctl list --json > /out/split-list
# A daemon that was not restarted would show as deleted.
readlink "/proc/$(systemctl show -P MainPID profd.service)/exe" > /out/split-daemon
dpkg --purge profd profctl
installed > /out/split-purged
