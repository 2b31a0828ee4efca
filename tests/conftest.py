# SPDX-License-Identifier: LGPL-2.1-or-later
"""What applies to every suite."""
import os
import pathlib
import platform
import subprocess

import pytest

pytest.register_assert_rewrite("contents")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "arm" in item.fixturenames:
            item.add_marker("aarch64")


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    """The Debian packages' files, by the packages' names."""
    if platform.freedesktop_os_release()["ID"] != "debian":
        pytest.skip("the packages are tested on Debian")
    directory = pathlib.Path(os.environ.get("PROFD_TEST_PACKAGE_DIR") or
                             tmp_path_factory.mktemp("debs"))
    if not any(directory.glob("profd_*.deb")):
        subprocess.run([pathlib.Path(__file__).parents[1] / "contrib/build-deb.sh", directory],
                       check=True)
    return {name: next(directory.glob(f"{name}_*.deb")) for name in ("profctl", "profd")}
