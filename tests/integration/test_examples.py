# SPDX-License-Identifier: LGPL-2.1-or-later
"""The packagers' examples, as they ship."""
import platform
import re
import shutil
import subprocess

import pytest

from harness import SOURCE

pytestmark = pytest.mark.slow

TRAIN = "profctl pgo train -o primes.pgo --min-samples 300 --"
DPKG = "PROFD_SOCKET=/nowhere dpkg-buildpackage -b -uc -d"
IGNORE_FLAGS = "sed -i 's/$(CFLAGS) $(LDFLAGS)/-O2 $(LDFLAGS)/' Makefile"


@pytest.fixture
def build(user, emulation):
    shutil.copytree(SOURCE / "docs/example", user.home / "primes")
    shutil.copytree(SOURCE / "contrib", user.home / "contrib")
    subprocess.run(["chown", "-R", str(user.uid), user.home], check=True)
    subprocess.run(["chmod", "-R", "u+w", user.home], check=True)
    environment = {**user.settings["env"], "HOME": str(user.home),
                   "PERL5LIB": f"{user.home}/contrib/debhelper",
                   "ProfdPGO_DIR": f"{user.home}/contrib/cmake"}
    environment["PATH"] += f":{user.home}/contrib/debhelper"
    return lambda line, status=0: user.run("sh", "-ec", f"cd primes; {line}", env=environment,
                                           status=status)


def test_make_trains_once_and_then_needs_no_daemon(build):
    build("make train")
    result = build("PROFD_SOCKET=/nowhere make PROFILE=primes.pgo; ./primes 1000")
    assert "primes was built with the profile" in result.stdout and result.stdout.endswith("168\n")


@pytest.mark.parametrize("compiler", ["'env gcc'", "clang-19"])
def test_cmake_checks_the_build_and_fits_the_profile_again_after_an_edit(build, compiler):
    build(f"CC={compiler} cmake -B training -DPROFD_TRAINING=ON; cmake --build training;"
          f"{TRAIN} training/primes 2000000")
    first = build(f"CC={compiler} cmake -B 'a build'; cmake --build 'a build' -v").stdout
    second = build("sed -i 's|^{|{\\n// a comment|' primes.c; cmake --build 'a build' -v").stdout
    assert "was built with the profile" in first and "was built with the profile" in second
    assert len(set(re.findall(r"a build/profd/\w+", first + second))) == 2
    assert "does not optimize" in re.sub(r"\s+", " ", build(
        "cmake -B 'a build' -DCMAKE_BUILD_TYPE=Debug; cmake --build 'a build'").stderr)


def test_meson(build):
    build(f"meson setup training; meson compile -C training; {TRAIN} training/primes 2000000")
    result = build("meson setup build; meson test -v -C build; build/primes 1000")
    assert "was built with the profile" in result.stdout and result.stdout.endswith("168\n")


def test_rpm(build):
    rpmbuild = ('rpmbuild --load ../contrib/rpm/macros.profd -bb --nodeps --build-in-place '
                '--define "_sourcedir $PWD" primes.spec')
    build(f"make; {TRAIN} ./primes 2000000")
    assert "usr/bin/primes was built with the profile" in build("CXX=none " + rpmbuild).stdout
    assert "-fauto-profile" not in build(rpmbuild + " --without pgo").stdout
    assert "built without the profile" in build(f"{IGNORE_FLAGS}; {rpmbuild}", 1).stderr


@pytest.fixture
def debian(build):
    assert "dh_profd --train" in build(DPKG, 2).stderr
    build("sed -i 's/, dh-profd//' debian/control;"
          "dh_profd --train --min-samples 300 -- ./primes 2000000; test ! -e primes")
    return build


def test_dh_builds_the_same_bytes_anywhere_and_fails_if_the_profile_does_not_serve(debian):
    assert "usr/bin/primes was built with the profile" in debian(DPKG).stdout
    debian(f"mkdir ../other; cp -a . ../other/copy; cd ../other/copy; {DPKG};"
           "for file in ../*.deb; do cmp $file ../$file; done")
    debian("dpkg -x ../primes_1_*.deb ../root")
    assert debian("../root/usr/bin/primes 1000").stdout == "168\n"

    assert "stale" in debian(f"sed -i 's/divisor/factor/g' primes.c; {DPKG}", 2).stderr
    assert "built without the profile" in debian(f"{IGNORE_FLAGS}; {DPKG}", 2).stderr


def test_dh_honours_build_options_buildflags_mk_and_cross_builds(debian):
    for options in "noopt", "nopgo":
        assert "profile" not in debian(f"DEB_BUILD_OPTIONS={options} {DPKG}").stdout

    debian("printf 'include /usr/share/dpkg/buildflags.mk\\noverride_dh_auto_build:\\n"
           "\\tdh_auto_build\\n' >> debian/rules")
    output = debian(f"DEB_BUILD_OPTIONS=nocheck {DPKG}").stdout
    assert output.count("-fauto-profile") == 1 and "pgo check" not in output

    if platform.machine() == "x86_64":
        # Only the C cross compiler is installed.
        result = debian("CXX=aarch64-linux-gnu-gcc dpkg-buildpackage -d -aarm64 -Tclean,build")
        assert re.search("aarch64-linux-gnu-gcc .*-fauto-profile", result.stdout)
        debian("profctl pgo check debian/profd.pgo primes")
