#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# run-aarch64.sh GUEST JOB OUT: runs JOB/run as root in a fresh guest and copies its /out to OUT.
set -euo pipefail
guest=$1 job=$2 out=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp -a "$job" "$scratch/job"
{
    cat "$guest/base.cpio"
    (cd "$scratch" && find job | cpio -o -H newc --quiet)
} > "$scratch/initrd"

# With -icount the emulated PMU counts one cycle for each instruction.
timeout 3000 qemu-system-aarch64 -accel tcg -M virt -cpu cortex-a57 -icount shift=0,sleep=off \
    -smp 1 -m 1024 -nic none -nodefaults -display none -no-reboot -serial "file:$out/console" \
    -kernel "$guest/vmlinuz" -initrd "$scratch/initrd" -append "console=ttyAMA0 quiet loglevel=0 panic=-1"
tr -d '\r' < "$out/console" | sed -n '/@@begin/,/@@end/{//!p}' | base64 -d |
    tar -xz -C "$out" --no-same-owner
