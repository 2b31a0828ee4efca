# In this directory: rpmbuild -bb --build-in-place --define "_sourcedir $PWD" primes.spec
Name:           primes
Version:        1
Release:        1
Summary:        Counts prime numbers
License:        LGPL-2.1-or-later
Source1:        primes.pgo
BuildRequires:  profctl

%description
An example of a build with a shipped profile.

%build
%profd_pgo %{SOURCE1}
make -B

%install
make install DESTDIR=%{buildroot}
%profd_pgo_check %{SOURCE1}

%files
/usr/bin/primes
