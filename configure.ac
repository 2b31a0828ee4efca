# SPDX-License-Identifier: LGPL-2.1-or-later
AC_PREREQ([2.69])
AC_INIT([profd], [0.1.0])
AC_CONFIG_SRCDIR([daemon/server/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_PROG_RANLIB
AC_PROG_SED
AM_PROG_AR
AC_CANONICAL_HOST
PKG_PROG_PKG_CONFIG

AS_CASE([$host], [x86_64-*linux*|aarch64-*linux*], [],
    [AC_MSG_ERROR([profd runs on Linux, on x86-64 or aarch64])])

PKG_CHECK_MODULES([BASE], [json-c >= 0.15 libxxhash >= 0.8])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.37])
PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4])
PKG_CHECK_MODULES([ELF], [libdw >= 0.188 libelf])
PKG_CHECK_MODULES([ZLIB], [zlib >= 1.2.9])
AC_CHECK_HEADER([elfutils/debuginfod.h], [],
    [AC_MSG_ERROR([libdebuginfod is missing (Debian: libdebuginfod-dev)])])
PKG_CHECK_MODULES([CAPSTONE], [capstone >= 4])
PKG_CHECK_MODULES([SANDBOX], [libseccomp >= 2.5 libcap])
PKG_CHECK_MODULES([SERVER], [libevent_core >= 2.1 libsystemd])
AC_CHECK_LIB([unistring], [u8_check], [BASE_LIBS="$BASE_LIBS -lunistring"],
    [AC_MSG_ERROR([libunistring is missing (Debian: libunistring-dev)])])
AC_CHECK_LIB([pfm], [pfm_get_os_event_encoding], [SERVER_LIBS="$SERVER_LIBS -lpfm"],
    [AC_MSG_ERROR([libpfm4 is missing (Debian: libpfm4-dev)])])
AC_CHECK_LIB([resolv], [__b64_ntop], [AC_SUBST([RESOLV_LIBS], [-lresolv])],
	[AC_MSG_ERROR([the C library's libresolv is needed, for base64])])
AC_CHECK_LIB([iberty], [cplus_demangle], [AC_SUBST([DEMANGLE_LIBS], [-liberty])],
    [AC_MSG_ERROR([libiberty is missing (Debian: libiberty-dev)])])

PKG_CHECK_MODULES([BPF], [libbpf >= 1.1])
AC_ARG_VAR([CLANG], [the compiler of the BPF program])
AC_CHECK_PROGS([CLANG], [clang])
AS_IF([test "x$CLANG" = x], [AC_MSG_ERROR([clang is missing, and compiles the BPF program])])
# The program takes only types and constants from the kernel's headers, so the build machine's do.
AC_SUBST([BPF_TARGET_FLAGS],
    ["-target bpf -mcpu=v3 -DBPF_FOR_$host_cpu -idirafter /usr/include/$build_cpu-linux-gnu"])

# The preloaded library is linked without libgcc, which has aarch64's atomic operations otherwise.
AS_CASE([$host], [aarch64-*], [AC_SUBST([HEAP_CFLAGS], [-mno-outline-atomics])])

have_emulator=no
AS_CASE([$host], [x86_64-*], [AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeOperands], [have_emulator=yes; AC_DEFINE([HAVE_ZYDIS], [1], [x86-64 instructions can be decoded])],
    [AC_MSG_WARN([no emulated branch stacks, and less exact stacks: Zydis 4 is missing (Debian: libzydis-dev)])])])
AM_CONDITIONAL([EMULATOR], [test $have_emulator = yes])

PKG_CHECK_MODULES([NCURSES], [ncursesw],
    [have_ncurses=yes; AC_DEFINE([HAVE_NCURSES], [1], [there is a top])],
    [AC_MSG_WARN([no top: ncurses is missing (Debian: libncurses-dev)])])
AM_CONDITIONAL([NCURSES], [test "x$have_ncurses" = xyes])

PKG_CHECK_MODULES([CURL], [libcurl >= 7.62],
    [have_curl=yes; AC_DEFINE([HAVE_CURL], [1], [there is --fleet])],
    [AC_MSG_WARN([no --fleet: libcurl is missing (Debian: libcurl4-openssl-dev)])])
AM_CONDITIONAL([CURL], [test "x$have_curl" = xyes])

AC_CHECK_PROGS([PROTOC_C], [protoc-c])
PKG_CHECK_MODULES([PROTOBUF], [libprotobuf-c >= 1.3], [have_protobuf=${PROTOC_C:+yes}], [:])
AS_IF([test "x$have_protobuf" = xyes], [AC_DEFINE([HAVE_PROTOBUF], [1], [export writes pprof])],
    [AC_MSG_WARN([no pprof: protobuf-c is missing (Debian: libprotobuf-c-dev protobuf-c-compiler)])])
AM_CONDITIONAL([PROTOBUF], [test "x$have_protobuf" = xyes])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])

AC_ARG_ENABLE([werror], AS_HELP_STRING([--enable-werror], [treat warnings as errors]))
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([fuzzing],
    AS_HELP_STRING([--enable-fuzzing], [build the fuzz targets; needs CC=clang]))
AM_CONDITIONAL([FUZZING], [test "x$enable_fuzzing" = xyes])

AC_ARG_WITH([systemdsystemunitdir],
    AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
        [where to install the units @<:@PREFIX/lib/systemd/system@:>@]),
    [], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])

AC_ARG_WITH([zshcompletiondir],
    AS_HELP_STRING([--with-zshcompletiondir=DIR],
        [where to install zsh's completion @<:@DATADIR/zsh/site-functions@:>@]),
    [], [with_zshcompletiondir='${datadir}/zsh/site-functions'])
AC_SUBST([zshcompletiondir], [$with_zshcompletiondir])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
