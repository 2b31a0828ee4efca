#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# run-x86_64.sh GUEST JOB OUT: runs JOB/run as root in a fresh guest and copies its /out to OUT.
# $GUEST_CPUS and $GUEST_MIB give it another size, and $GUEST_BOOT adds to the kernel's command line.
set -euo pipefail
guest=$1 job=$2 out=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

tar -cf "$scratch/in" -C "$job" .
truncate -s 256M "$scratch/out"
timeout 3000 qemu-system-x86_64 -accel tcg -cpu qemu64,+rdrand -nic none \
    -smp "${GUEST_CPUS:-3}" -m "${GUEST_MIB:-1024}" \
    -nodefaults -display none -no-reboot -serial "file:$out/console" -kernel "$guest/vmlinuz" \
    -append "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 ${GUEST_BOOT:-}" \
    -device nvme,serial=guest \
    -drive "id=a,if=none,format=raw,snapshot=on,file=$guest/root.img" -device nvme-ns,drive=a,nsid=1 \
    -drive "id=b,if=none,format=raw,file=$scratch/in" -device nvme-ns,drive=b,nsid=2 \
    -drive "id=c,if=none,format=raw,file=$scratch/out" -device nvme-ns,drive=c,nsid=3
tar -xf "$scratch/out" -C "$out" --no-same-owner
