# SPDX-License-Identifier: LGPL-2.1-or-later
"""Tests of fixed recordings in Chromium and in other viewers, which need no root and no daemon."""
import shutil

import pytest

from offline import Profctl


@pytest.fixture
def profctl(tmp_path):
    return Profctl(tmp_path)


@pytest.fixture(scope="session")
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and its driver")
    from browser import Browser
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    yield chromium
    chromium.driver.set_window_size(1400, 1000)
    assert chromium.errors() == []


@pytest.fixture
def show(profctl, page):
    """Runs a command that writes a page, and opens that at an address."""
    def run(*arguments, address="", command="export"):
        profctl(command, *arguments, "--format=html", "-o", "page.html")
        page.open(profctl.directory / "page.html", address)
    return run
