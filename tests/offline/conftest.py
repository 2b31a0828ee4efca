"""Tests of fixed input, which need no root, no daemon and no clock."""
import pathlib
import sys

import pytest

sys.path.insert(0, str(pathlib.Path(__file__).parent))
pytest.register_assert_rewrite("offline")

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
