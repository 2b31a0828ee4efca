# SPDX-License-Identifier: LGPL-2.1-or-later

Name:           profd
Version:        0.1.0
Release:        1%{?dist}
Summary:        System-wide profiler for users without privileges

# The BPF program, which profd-collector carries, is under the GPL.
License:        LGPL-2.1-or-later AND GPL-2.0-or-later
# From "make dist".
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

# For libiberty.
BuildRequires:  binutils-devel
BuildRequires:  clang
BuildRequires:  gcc
BuildRequires:  libpfm-devel
BuildRequires:  libunistring-devel
BuildRequires:  make
BuildRequires:  pkgconfig(capstone) >= 4
BuildRequires:  pkgconfig(json-c) >= 0.15
BuildRequires:  pkgconfig(libbpf) >= 1.1
BuildRequires:  pkgconfig(libcap)
BuildRequires:  pkgconfig(libcurl) >= 7.62
BuildRequires:  pkgconfig(libdebuginfod)
BuildRequires:  pkgconfig(libdw) >= 0.188
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(libevent_core) >= 2.1
BuildRequires:  pkgconfig(libprotobuf-c) >= 1.3
BuildRequires:  pkgconfig(libseccomp) >= 2.5
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libxxhash) >= 0.8
BuildRequires:  pkgconfig(libzstd) >= 1.4
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(sqlite3) >= 3.37
BuildRequires:  pkgconfig(zlib) >= 1.2.9
BuildRequires:  protobuf-c-compiler
BuildRequires:  systemd-rpm-macros
%ifarch x86_64
BuildRequires:  zydis-devel >= 4
%endif

Requires:       profctl%{?_isa} = %{version}-%{release}
# For the kill in the service's ExecReload.
Requires:       util-linux-core

%description
A daemon samples and counts with perf events, and users ask it for profiles
of their own programs with profctl. They get whole stacks and the names of
kernel functions, even where perf_event_paranoid locks them out of perf.
It can also profile the whole machine all the time.

This package has the daemon, its systemd units and the manual.

%package -n profctl
Summary:        Client of the profiler profd
License:        LGPL-2.1-or-later
# profctl loads these with dlopen() when it first needs them.
Requires:       capstone%{?_isa}
Recommends:     elfutils-debuginfod-client%{?_isa}
Recommends:     libcurl%{?_isa}

%description -n profctl
profctl asks the daemon profd for recordings, reports on them, and writes
AutoFDO profiles for GCC, clang and BOLT.

This package has no daemon. In a build chroot, it records through the socket
of the host's profd. Reading a saved recording needs no daemon at all.

%prep
%autosetup

%build
%configure --disable-silent-rules --docdir=%{_pkgdocdir} --with-systemdsystemunitdir=%{_unitdir}
%make_build

%install
%make_install
install -Dpm 644 systemd/profd.conf %{buildroot}%{_sysconfdir}/profd.conf
install -Dpm 644 contrib/rpm/macros.profd %{buildroot}%{_rpmconfigdir}/macros.d/macros.profd
install -d %{buildroot}%{_sharedstatedir}/profd %{buildroot}%{_rundir}/profd
# The file lists take the licences from the source.
rm -r %{buildroot}%{_pkgdocdir}/LICENSES

%post
%systemd_post profd.socket profd.service profd-push.timer profd-push.service

%preun
%systemd_preun profd.socket profd.service profd-push.timer profd-push.service

%postun
# Only the service restarts, so that an upgrade turns no client away.
%systemd_postun_with_restart profd.service

%files
%license LICENSES/GPL-2.0-or-later.txt LICENSES/LGPL-2.1-or-later.txt
%doc %{_pkgdocdir}
%config(noreplace) %{_sysconfdir}/profd.conf
%{_sbindir}/profd
%{_libexecdir}/profd/profd-*
%{_unitdir}/profd.service
%{_unitdir}/profd.socket
%{_unitdir}/profd-push.service
%{_unitdir}/profd-push.timer
# From this file rpm makes the accounts, or else systemd's file trigger does. They own no file here.
%{_sysusersdir}/profd.conf
%{_tmpfilesdir}/profd.conf
%{_mandir}/man5/profd.conf.5*
%{_mandir}/man8/profd.8*
%dir %attr(0700,root,root) %{_sharedstatedir}/profd
%ghost %dir %{_rundir}/profd

%files -n profctl
%license LICENSES/LGPL-2.1-or-later.txt
%{_bindir}/profctl
%dir %{_libexecdir}/profd
%{_libexecdir}/profd/drop-in/
%{_libexecdir}/profd/libprofd-heap.so
%{_datadir}/bash-completion/
%{_datadir}/cmake/
%{_datadir}/zsh/
%{_rpmconfigdir}/macros.d/macros.profd
%{_mandir}/man1/profctl*.1*
%{_mandir}/man7/profd-drop-in.7*

%changelog
* Wed Dec 30 2026 The profd authors <profd@example.invalid> - 0.1.0-1
- First package
