#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# debian-13.sh [JOB...]: runs jobs of all.sh in a Debian 13 root, on this machine's kernel.
# debian-13.sh --run COMMAND...: runs a command there instead, in a read-only view of the tree.
# It needs root and a Debian mirror. The root is kept only if $PROFD_GUEST_DIR names a place for it.
#
# Every mount is made in a namespace that ends with its command. The root is deleted outside of
# those, where nothing is mounted in it.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tests/guest/common.sh
. "$top/tests/guest/common.sh"
suite=trixie

default_jobs=(build_plain user_check offline page live_plain live_sanitized live_spare
    deb_contents rpm_contents)
perf_data=${PROFD_TEST_PERF_DATA:-$top/../shared/perf-data}

make_root() {
    bootstrap "$root" --variant=apt --dpkgopt=force-unsafe-io --include=mount
    # No package may start its service.
    printf '#!/bin/sh\nexit 101\n' > "$root/usr/sbin/policy-rc.d"
    chmod +x "$root/usr/sbin/policy-rc.d"
    mkdir -p "$root/srv/profd"
    touch "$root/.complete"
}

# enter COMMAND...: the kernel gives a process in a chroot no user namespace, and both profd and
# the tests make them. So this pivots.
enter() {
    transport_settings > "$root/etc/apt/apt.conf.d/99transport"
    cp --remove-destination /etc/hosts /etc/resolv.conf "$root/etc"

    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /sys "$root/sys"
    mount --rbind /dev "$root/dev"
    mount -t tmpfs tmpfs "$root/dev/shm"
    mount -t tmpfs -o mode=755 tmpfs "$root/run"
    mount --bind -o ro "$top" "$root/srv/profd"
    if [ -d "$perf_data" ]; then
        mkdir -p "$root/run/perf-data"
        mount --bind -o ro "$perf_data" "$root/run/perf-data"
    fi

    cd "$root"
    pivot_root . mnt
    PATH=/usr/sbin:/usr/bin
    umount --lazy /mnt
    cd /srv/profd
    exec env -i PATH="$PATH" HOME=/root LANG=C.UTF-8 PROFD_TEST_PERF_DATA=/run/perf-data \
        ${PROFD_TEST_LONG:+PROFD_TEST_LONG=1} "$@"
}

# in_namespace FUNCTION ARGUMENT...
in_namespace() {
    unshare --mount --propagation private "$top/tests/debian-13.sh" --in-namespace "$root" "$@"
}

if [ "${1:-}" = --in-namespace ]; then
    root=$2
    "${@:3}"
    exit
fi

if ((EUID != 0)); then
    echo "$0 needs root" >&2
    exit 2
fi

umask 022
if [ -n "${PROFD_GUEST_DIR:-}" ]; then
    mkdir -p "$PROFD_GUEST_DIR"
    root=$(realpath "$PROFD_GUEST_DIR")/debian-13
else
    work=$(mktemp -d -t profd-debian-13-XXXXXX)
    trap 'rm -rf --one-file-system "$work"' EXIT
    root=$work/root
fi

[ -e "$root/.complete" ] || in_namespace make_root
in_namespace enter contrib/install-packages.sh test
if [ "${1:-}" = --run ]; then
    in_namespace enter "${@:2}"
else
    in_namespace enter tests/all.sh "${@:-${default_jobs[@]}}"
fi
