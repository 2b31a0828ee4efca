#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# build-x86_64.sh DIR: builds a Debian guest with systemd, as DIR/{vmlinuz,root.img,root}. Needs root.
set -euo pipefail
# shellcheck source=tests/guest/common.sh
. "$(dirname "$0")/common.sh"

mkdir -p "$1"
out=$(realpath "$1")
root=$out/root

bootstrap "$root" --variant=apt --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --include="linux-image-cloud-amd64,tiny-initramfs,systemd,systemd-sysv,dbus,kmod,procps,linux-perf,libcurl4,$libraries"
rm -f "$root/etc/resolv.conf"
echo guest > "$root/etc/hostname"

cat > "$root/usr/local/sbin/job" <<'JOB'
#!/bin/sh
# The second disk is a tar of the job's folder. The third receives a tar of /out.
mkdir -p /job /out
tar -xf /dev/nvme0n2 -C /job
cd /job
./run > /out/log 2>&1 < /dev/null
echo $? > /out/status
tar -cf /dev/nvme0n3 -C /out .
sync
systemctl poweroff -ff
JOB
chmod +x "$root/usr/local/sbin/job"
cat > "$root/etc/systemd/system/job.service" <<'UNIT'
[Unit]
After=multi-user.target
[Service]
ExecStart=/usr/local/sbin/job
[Install]
WantedBy=multi-user.target
UNIT

# Emulation is slow: boot only what a job needs, and do the first boot's work here.
chroot "$root" systemctl -q enable job.service
chroot "$root" systemctl -q mask getty.target timers.target modprobe@.service \
    kmod-static-nodes.service e2scrub_reap.service dev-{hugepages,mqueue}.mount \
    systemd-{logind,binfmt,random-seed,journal-flush,modules-load,update-utmp,update-utmp-runlevel}.service
mkdir -p "$root/etc/systemd/system-generators"
for generator in "$root"/lib/systemd/system-generators/*; do
    ln -s /dev/null "$root/etc/systemd/system-generators/${generator##*/}"
done
tr -d - < /proc/sys/kernel/random/uuid > "$root/etc/machine-id"
touch "$root/etc/.updated" "$root/var/.updated"

rm -f "$out/root.img"
mke2fs -q -t ext4 -d "$root" "$out/root.img" 3G
cp "$root"/boot/vmlinuz-* "$out/vmlinuz"
