#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# install-packages.sh [test]: installs what building needs on Debian or Ubuntu, and with "test"
# what the tests need too. Uses sudo only if a package is missing.
set -euo pipefail

packages=(
    autoconf automake build-essential clang libbpf-dev libcap-dev libcapstone-dev libcurl4-openssl-dev
    libdebuginfod-dev libdw-dev libelf-dev libevent-dev libiberty-dev libjson-c-dev
    libncurses-dev libpfm4-dev libprotobuf-c-dev libseccomp-dev libsqlite3-dev libsystemd-dev
    libunistring-dev libxxhash-dev libzstd-dev libzydis-dev pkgconf protobuf-c-compiler zlib1g-dev
)
if [ "${1:-}" = test ]; then
    packages+=(
        bolt-19 bubblewrap clang-19 clang-format clang-tidy cmake cpio debhelper
        debian-archive-keyring default-jdk-headless dwz e2fsprogs elfutils flake8 git
        golang-github-varlink-go-dev golang-go heaptrack libc6-dbg libclang-rt-19-dev
        libclang-rt-dev libcmocka-dev libomp-19-dev lintian lld llvm-19 mandoc meson mmdebstrap mold
        mount musl-tools mypy node-typescript nodejs openssl procps python3-dev python3-pytest
        qemu-system-arm rpm rustc shellcheck sqlite3 strace time tmux xz-utils zsh zstd
    )
    if grep -qx ID=ubuntu /etc/os-release; then
        packages+=("linux-tools-$(uname -r)")
    else
        # Ubuntu's Chromium is a snap, which cannot open the tests' files.
        packages+=(chromium chromium-driver linux-perf python3-selenium)
    fi
    # Later releases have no ClickHouse, and there its tests skip.
    if grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
        packages+=(clickhouse-server)
    fi
    # From Debian 13 on, gold is a package of its own.
    if ! grep -qxE 'VERSION_CODENAME=(bookworm|noble)' /etc/os-release; then
        packages+=(binutils-gold)
    fi
    if [ "$(uname -m)" = x86_64 ]; then
        packages+=(autofdo gcc-aarch64-linux-gnu libc6-dev-arm64-cross libc6-dev-i386
            qemu-system-x86)
        # gcc-multilib would bring this for any version, but conflicts with cross compilers.
        case $(grep ^VERSION_CODENAME= /etc/os-release) in
        *=bookworm) packages+=(lib32gcc-12-dev) ;;
        *=noble) packages+=(lib32gcc-13-dev) ;;
        *) packages+=(lib32gcc-14-dev) ;;
        esac
    fi
fi

missing=()
for package in "${packages[@]}"; do
    dpkg-query -W -f '${Status}\n' "$package" 2> /dev/null | grep -q 'ok installed' ||
        missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0)
((EUID == 0)) || apt=(sudo "${apt[@]}")
echo "Installing ${missing[*]}"
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" > /dev/null
