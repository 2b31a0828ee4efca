# SPDX-License-Identifier: LGPL-2.1-or-later
"""What applies to every suite."""
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "arm" in item.fixturenames:
            item.add_marker("aarch64")
