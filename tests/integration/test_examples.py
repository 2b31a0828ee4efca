# SPDX-License-Identifier: LGPL-2.1-or-later
"""The packagers' examples, as they ship."""
import shutil
import subprocess

import pytest

from harness import SOURCE

pytestmark = pytest.mark.slow


@pytest.fixture
def build(user, emulation):
    shutil.copytree(SOURCE / "docs/example", user.home / "primes")
    subprocess.run(["chown", "-R", str(user.uid), user.home], check=True)
    subprocess.run(["chmod", "-R", "u+w", user.home], check=True)
    return lambda line: user.run("sh", "-ec", f"cd primes; {line}")


def test_make_trains_once_and_then_builds_the_same_bytes_without_a_daemon(user, build):
    build("make; mv primes before; make train; make; mv primes after; make clean")
    build("PROFD_SOCKET=/nowhere make; cmp primes after; ! cmp primes before")
    assert b"-fauto-profile=primes.afdo" in (user.home / "primes/primes").read_bytes()
    assert build("./primes 1000").stdout == "168\n"


@pytest.mark.parametrize("compiler, flag", [("gcc", "-fauto-profile="),
                                            ("clang-19", "-fprofile-sample-use=")])
def test_cmake(build, compiler, flag):
    result = build(f"CC={compiler} cmake -B build; cmake --build build -v; build/primes 1000")
    assert "samples with branch stacks" in result.stderr
    assert flag in result.stdout and result.stdout.endswith("168\n")


def test_debian_rules_train_or_take_a_shipped_profile(user, build):
    assert "-fauto-profile=" in build("dpkg-buildpackage -b -uc").stdout
    build("mv ../primes_1_*.deb ../first; cp debian/trained.afdo debian/primes.afdo")
    build("PROFD_SOCKET=/nowhere dpkg-buildpackage -b -uc; mv ../primes_1_*.deb ../second")
    build("PROFD_SOCKET=/nowhere dpkg-buildpackage -b -uc; cmp ../primes_1_*.deb ../second")
    assert build("dpkg -x ../first ../root; ../root/usr/bin/primes 1000").stdout == "168\n"
