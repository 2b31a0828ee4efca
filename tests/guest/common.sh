# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash
# What the two guest builders and tests/debian-13.sh share. Sourced.

suite=bookworm
libraries=libc6-dev,libcap-dev,libdw-dev,libevent-dev,libiberty-dev,libjson-c-dev
libraries+=,libseccomp-dev,libsqlite3-dev,libsystemd-dev,libunistring-dev,libxxhash-dev,libzstd-dev
libraries+=,libpfm4-dev,libzydis-dev,libcapstone-dev,libdebuginfod-dev,libncurses-dev
libraries+=,libbpf-dev,libprotobuf-c-dev,zlib1g-dev

transport_settings() {
    apt-config dump | grep -E '^Acquire::(http|https|Retries)' || true
}

# bootstrap ROOT OPTION...: unpacks Debian into ROOT, over this machine's apt transport settings.
bootstrap() {
    local root=$1 settings sources=()
    shift
    settings=$(mktemp)
    transport_settings > "$settings"
    if grep -qsw "$suite" /etc/apt/sources.list.d/debian.sources; then
        sources=(/etc/apt/sources.list.d/debian.sources)
    fi
    rm -rf --one-file-system "$root"
    mmdebstrap --quiet --mode=root --aptopt="$settings" "$@" "$suite" "$root" "${sources[@]}"
    rm -f "$settings" "$root"/etc/apt/apt.conf.d/99mmdebstrap "$root"/etc/apt/sources.list.d/*

    # The root doubles as a sysroot, where an absolute link would point into the host.
    find "$root/usr/lib" -type l -name '*.so*' -lname '/*' | while read -r link; do
        ln -sfnr "$root$(readlink "$link")" "$link"
    done
}
