# SPDX-License-Identifier: LGPL-2.1-or-later
"""How tests/all.sh judges a suite's report."""
import pathlib
import shutil
import subprocess
import sys

import pytest

PASSED = '<testcase name="a"/>'
ALLOWED = "# A comment\n\nhere|in_cmocka :: true\nelsewhere :: false\n"


def skipped(reason):
    return f'<testcase name="b"><skipped message="{reason}"/></testcase>'


def report(*cases):
    return f'<?xml version="1.0"?><testsuites><testsuite>{"".join(cases)}</testsuite></testsuites>'


@pytest.mark.parametrize("status, text, counts", [
    (0, report(PASSED, PASSED), "2 0 0"),
    (0, report(PASSED) + report(PASSED), "2 0 0"),
    (1, report(PASSED, '<testcase name="b"><failure>no</failure></testcase>'), "1 1 0"),
    (1, report('<testcase name="b"><error message="no"/></testcase>'), "0 1 0"),
    (0, report(PASSED, skipped("here")), "1 0 1"),
    (0, report(PASSED, skipped("elsewhere")), "1 1 0"),
    (0, report(PASSED, skipped("here, and more")), "1 1 0"),
    (0, report('<testcase name="in_cmocka"><skipped/></testcase>'), "0 0 1"),
    (0, report('<testcase name="unlisted"><skipped/></testcase>'), "0 1 0"),
    (66, report(PASSED), "1 1 0"),
    (0, report(), "0 1 0"), (0, "", "0 1 0"),
    (0, report(PASSED)[:-5], "0 1 0"), (0, None, "0 1 0")])
def test_only_tests_that_ran_or_may_skip_are_no_failure(tmp_path, status, text, counts):
    shutil.copy(pathlib.Path(__file__).parents[1] / "results.py", tmp_path)
    (tmp_path / "allowed-skips").write_text(ALLOWED)
    if text is not None:
        (tmp_path / "report").write_text(text)
    result = subprocess.run([sys.executable, "results.py", str(status), "report"], cwd=tmp_path,
                            capture_output=True, text=True, check=True)
    assert result.stdout == counts + "\n"
    assert result.stderr.count("FAILED") == int(counts.split()[1])
