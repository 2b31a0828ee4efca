#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# build-aarch64.sh DIR: builds a busybox guest, as DIR/{vmlinuz,base.cpio,root}. Needs root.
set -euo pipefail
# shellcheck source=tests/guest/common.sh
. "$(dirname "$0")/common.sh"

mkdir -p "$1"
out=$(realpath "$1")
root=$out/root

# Packages are only unpacked, so no arm64 program runs on the host.
bootstrap "$root" --variant=extract --arch=arm64 \
    --include="linux-image-cloud-arm64,tiny-initramfs,busybox-static,perl-base,python3.11-minimal,$libraries"

cat > "$root/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /out /sbin /usr/bin /usr/sbin
/bin/busybox --install -s
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs tmp /tmp
chmod 755 /
cd /job
./run > /out/log 2>&1 < /dev/null
echo $? > /out/status
echo @@begin
tar -cz -C /out . | base64
echo @@end
poweroff -f
INIT
chmod +x "$root/init"

# Uncompressed, because unpacking is emulated too. awk adds each file's parent folders.
cd "$root"
{
    find init bin/busybox usr/bin/perl usr/bin/python3.11 usr/lib/python3.11
    find lib/ld-* lib/aarch64-linux-gnu usr/lib/aarch64-linux-gnu -maxdepth 1 -name '*.so*'
} | awk -F/ '{ p = ""; for (i = 1; i <= NF; i++) { p = p (i > 1 ? "/" : "") $i; if (!seen[p]++) print p } }' |
    cpio -o -H newc --quiet > "$out/base.cpio"
cp boot/vmlinuz-* "$out/vmlinuz"
