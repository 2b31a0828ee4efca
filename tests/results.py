#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""results.py STATUS REPORT...: judges a suite by its exit status and its JUnit reports.

Prints "PASSED FAILED SKIPPED", and on stderr what failed. A skip that tests/allowed-skips does not
allow on this machine is a failure, and so is a report that is missing or has no test.
"""
import collections
import functools
import pathlib
import re
import subprocess
import sys
from xml.etree import ElementTree

ALLOWED_SKIPS = pathlib.Path(__file__).with_name("allowed-skips")


@functools.lru_cache(maxsize=None)
def is_allowed(reason):
    for line in ALLOWED_SKIPS.read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        pattern, condition = line.split(" :: ", 1)
        if re.fullmatch(pattern, reason):
            return subprocess.run(["sh", "-c", condition], capture_output=True).returncode == 0
    return False


def read_cases(path):
    """cmocka appends a document for each group of tests, so a file can have several roots."""
    text = re.sub(r"<\?xml.*?\?>", "", pathlib.Path(path).read_text(errors="replace"))
    return list(ElementTree.fromstring(f"<reports>{text}</reports>").iter("testcase"))


def judge_case(case):
    """Returns the outcome, and a message for a failure."""
    name = case.get("name")
    for problem in case.findall("failure") + case.findall("error"):
        return "failed", f"{name}: {problem.get('message') or problem.text}"

    skip = case.find("skipped")
    if skip is None:
        return "passed", None
    reason = skip.get("message", name)
    if is_allowed(reason):
        return "skipped", None
    return "failed", f"{name}: tests/allowed-skips does not allow this skip here: {reason}"


def judge_report(path):
    try:
        cases = read_cases(path)
    except (OSError, ElementTree.ParseError) as error:
        return [("failed", f"{path}: cannot read the report: {error}")]
    return [judge_case(case) for case in cases] or [("failed", f"{path}: no test ran")]


def main(status, *paths):
    verdicts = [verdict for path in paths for verdict in judge_report(path)]
    if not verdicts:
        verdicts.append(("failed", "there is no report"))
    if status != "0" and all(outcome != "failed" for outcome, _ in verdicts):
        verdicts.append(("failed", f"no test failed, but the suite exited with {status}"))

    for _, message in verdicts:
        if message:
            print("FAILED:", message, file=sys.stderr)
    counts = collections.Counter(outcome for outcome, _ in verdicts)
    print(counts["passed"], counts["failed"], counts["skipped"])


if __name__ == "__main__":
    main(*sys.argv[1:])
