# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the Debian packages hold and declare. The x86-64 guest installs them."""
import os
import re

from contents import SOURCE, assert_only_the_client, assert_the_daemon, run


def field(package, name):
    return run("dpkg-deb", "--field", package, name).strip()


def dependencies(package):
    """All that apt installs with the package by default."""
    return " ".join(field(package, name) for name in ("Pre-Depends", "Depends", "Recommends"))


def test_profctl_has_no_daemon_and_pulls_in_none(debs, tmp_path):
    run("dpkg-deb", "--extract", debs["profctl"], tmp_path)
    assert_only_the_client(tmp_path, dependencies(debs["profctl"]))


def test_profd_has_the_daemon_and_needs_its_own_client(debs, tmp_path):
    run("dpkg-deb", "--extract", debs["profd"], tmp_path)
    assert_the_daemon(tmp_path, dependencies(debs["profd"]))
    assert f"profctl (= {field(debs['profctl'], 'Version')})" in field(debs["profd"], "Depends")


def test_profctl_recommends_the_libraries_that_it_was_built_for(debs):
    recommended = field(debs["profctl"], "Recommends")
    assert re.findall(r"lib(curl|debuginfod)\d", recommended) == ["curl", "debuginfod"]
    assert re.search(r"libcapstone\d", field(debs["profctl"], "Depends"))
    # The packages of their headers have installed them here.
    run("dpkg-checkbuilddeps", "-d", recommended, "/dev/null")


def test_dh_profd_has_the_add_on_and_needs_no_daemon(debs, tmp_path):
    package, = debs["profd"].parent.glob("dh-profd_*.deb")
    run("dpkg-deb", "--extract", package, tmp_path)
    environment = {**os.environ, "PERL5LIB": str(tmp_path / "usr/share/perl5")}
    assert "profd" in run("dh", "--list", env=environment, cwd=SOURCE / "docs/example").split()
    run("perl", "-c", tmp_path / "usr/bin/dh_profd", env=environment)
    assert "profctl" in dependencies(package) and "profd" not in dependencies(package)
    assert field(package, "Provides") == "dh-sequence-profd"


def test_lintian_has_no_complaint(debs):
    changes, = debs["profd"].parent.glob("*.changes")
    assert run("lintian", "--fail-on=error,warning", "--allow-root", changes) == ""
