# SPDX-License-Identifier: LGPL-2.1-or-later
"""Tests of fixed input, which need no root, no daemon and no clock."""
import pathlib
import sys

import pytest

sys.path.insert(0, str(pathlib.Path(__file__).parent))
pytest.register_assert_rewrite("offline")

from imports import BUILD_ID, Library  # noqa: E402
from mock_profd import MockProfd  # noqa: E402
from offline import Profctl  # noqa: E402


@pytest.fixture
def profctl(tmp_path):
    """Its working directory is `tmp_path`."""
    return Profctl(tmp_path)


@pytest.fixture
def mock_profd(profctl):
    """A store that `profctl` talks to."""
    mock = MockProfd()
    profctl.environment["PROFD_SOCKET"] = str(mock.socket)
    yield mock
    mock.close()


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    return {
        "program": Library(folder / "program", ["main", "parse", "lex", "emit"], BUILD_ID),
        "rebuilt": Library(folder / "rebuilt", ["other"], BUILD_ID[::-1]),
        "bare": Library(folder / "bare", ["main", "parse"])}


@pytest.fixture
def program(libraries):
    return libraries["program"]
