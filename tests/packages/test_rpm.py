# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the RPMs hold and declare. Nothing installs them."""
import subprocess

import pytest

from contents import RPM_MACROS, SOURCE, assert_only_the_client, assert_the_daemon, run


@pytest.fixture(scope="module")
def rpms(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rpms")
    run(SOURCE / "contrib/build-rpm.sh", directory, "--define", "optflags -O0")
    return {query(path, "--queryformat", "%{NAME}"): path for path in directory.glob("*.rpm")
            if not path.name.endswith(".src.rpm")}


def query(package, *options):
    return run("rpm", "--dbpath", package.with_name("database"), "-qp", *options, package)


def unpack(package, root):
    archive = subprocess.run(["rpm2cpio", package], stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["cpio", "--quiet", "-id"], input=archive, cwd=root, check=True)


def dependencies(package):
    return query(package, "--requires") + query(package, "--recommends")


def test_profctl_has_no_daemon_and_pulls_in_none(rpms, tmp_path):
    unpack(rpms["profctl"], tmp_path)
    assert_only_the_client(tmp_path, dependencies(rpms["profctl"]))
    assert query(rpms["profctl"], "--scripts") == ""
    assert (tmp_path / RPM_MACROS).is_file()


def test_profd_has_the_daemon_and_needs_its_own_client(rpms, tmp_path):
    unpack(rpms["profd"], tmp_path)
    assert_the_daemon(tmp_path, dependencies(rpms["profd"]))
    client = query(rpms["profctl"], "--provides").splitlines()
    assert set(client) & set(query(rpms["profd"], "--requires").splitlines())


def test_an_upgrade_keeps_the_settings_and_restarts_only_the_service(rpms):
    flags = query(rpms["profd"], "--queryformat", "[%{FILEFLAGS:fflags} %{FILENAMES}\n]")
    assert "cn /etc/profd.conf" in flags.splitlines()
    script = query(rpms["profd"], "--queryformat", "%{POSTUN}")
    assert "try-restart profd.service" in script and "profd.socket" not in script


def test_every_scriptlets_macros_are_expanded(rpms):
    for name in "POSTIN", "PREUN", "POSTUN":
        script = query(rpms["profd"], "--queryformat", f"%{{{name}}}")
        assert "profd.service" in script and "%" not in script
        run("sh", "-n", input=script)


def test_only_root_can_enter_the_store(rpms):
    modes = query(rpms["profd"], "--queryformat", "[%{FILEMODES:perms} %{FILENAMES}\n]")
    assert "drwx------ /var/lib/profd" in modes.splitlines()


@pytest.mark.parametrize("name, licences", [
    ("profctl", ["LGPL-2.1-or-later"]), ("profd", ["LGPL-2.1-or-later", "GPL-2.0-or-later"])])
def test_a_package_has_the_text_of_each_of_its_licences(rpms, name, licences):
    assert query(rpms[name], "--queryformat", "%{LICENSE}") == " AND ".join(licences)
    texts = {path.rpartition("/")[2] for path in query(rpms[name], "--licensefiles").split()}
    assert texts == {f"{licence}.txt" for licence in licences}
