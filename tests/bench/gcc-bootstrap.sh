#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# Runs GCC's own `make autoprofiledbootstrap`, for C and C++, through profd's stand-ins.
#
# Run it as an ordinary user, with profd running. It takes hours. A second run of make would
# replace the recorded profiles by empty ones, so after a failure start in a new directory.
# It needs flex, bison and the headers of GMP, MPFR and MPC. CC and CXX build the first stage.
# gcc_speed.py then times the result.
set -euo pipefail

if [ $# != 3 ]; then
    echo "Usage: $0 PACKAGE STAND-INS DIRECTORY" >&2
    echo "PACKAGE is the directory that 'apt-get source gcc-16' makes." >&2
    exit 2
fi
package=$(realpath "$1") tools=$(realpath "$2")
mkdir -p "$3/build"
cd "$3"

if [ ! -d src ]; then
    mkdir -p unpacking
    tar -xf "$package"/gcc-*-dfsg.tar.xz -C unpacking --strip-components=1
    # Debian removes the manual, which the build otherwise checks.
    patch -d unpacking -p2 < "$package/debian/patches/gcc-gfdl-build.diff"
    mv unpacking src
fi
ln -sf "$tools/gcc-auto-profile" src/gcc/config/i386/
export PATH=$tools:$PATH

cd build
if [ ! -f Makefile ]; then
    ../src/configure --enable-languages=c,c++ --enable-checking=release \
        --enable-stage1-checking=release --disable-multilib --disable-nls --disable-werror \
        --disable-lib{sanitizer,vtv,itm,ssp,quadmath,cc1} MAKEINFO=missing
fi

# The first stage is profiled too. Without -O2 it is slow, and says nothing about inlined calls.
make -j"$(nproc)" STAGE1_CFLAGS='-O2 -g' autoprofiledbootstrap
