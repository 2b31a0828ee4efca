# SPDX-License-Identifier: LGPL-2.1-or-later
"""report --timeline and --by source, on real runs of make."""
import pytest

import bounds
from harness import PROGRAMS

pytestmark = pytest.mark.usefixtures("bpf")

# Two chains join in `link`. The longest job, `wide`, is not on the longer chain.
GRAPH = """
link: second wide brief ; sleep 0.31
second: first ; sleep 1.02
first: ; sleep 1.01
wide: ; sleep 1.2
brief: ; sleep 0.1
"""
SPINS = """
all: a b c d ; spin 0.2
a b c d: ; spin 0.4
"""


def record_make(user, rules, *arguments, prefix=()):
    (user.home / "Makefile").write_text(rules)
    user.record(*prefix, "make", *arguments)
    return user.json("report", "--timeline")


def about(seconds):
    """Time that the host steals looks like sleep to the estimates."""
    return pytest.approx(seconds, abs=0.1 * seconds + bounds.stolen_seconds())


def test_the_critical_path_of_a_known_graph(user):
    report = record_make(user, GRAPH, "-j4")
    path = report["criticalPath"]

    assert [step["command"] for step in path if step["name"] == "sleep"] == \
        ["sleep 1.01", "sleep 1.02", "sleep 0.31"]
    assert sum(step["pathSeconds"] for step in path) == \
        pytest.approx(max(step["end"] for step in path) - path[0]["start"], abs=0.01)
    assert report["jobs"] == 4


def test_the_estimate_for_one_job_is_the_sum_of_the_jobs(user):
    report = record_make(user, SPINS, "-j2")
    estimates = {estimate["jobs"]: estimate for estimate in report["estimates"]}

    assert estimates[1]["wallSeconds"] == about(1.8)
    assert estimates[4]["wallSecondsWithEnoughCpus"] == about(0.6)
    assert estimates[1]["memoryBytes"] < estimates[2]["memoryBytes"]


def test_a_build_beside_other_load_is_starved(user, two_cpus):
    """The load is in the build's session, or the scheduler could give each session a half."""
    for cpu in 2 * two_cpus:
        user.spawn("taskset", "-c", cpu, "spin", 600, start_new_session=False, process_group=0)
    report = record_make(user, SPINS, "-j2", prefix=["taskset", "-c", "{},{}".format(*two_cpus)])
    assert report["bottleneck"] == report["findings"][0]["kind"] == "starved"
    assert report["estimates"][0]["wallSeconds"] == about(1.8)


def test_a_file_that_is_compiled_twice_shows(user):
    (user.home / "lib").mkdir()
    for name in "work.h", "paths.c", "spin.c":
        user.take(PROGRAMS / name, "lib/" + name)
    record_make(user, "all:\n\tgcc -O2 -c lib/paths.c -o plain.o\n\tgcc -O2 -c lib/spin.c\n"
                      "\tcd lib && gcc -O2 -fPIC -c ../lib/paths.c -o ../shared.o\n")
    rows = user.rows("--by", "source")

    assert {name: row["compiles"] for name, row in rows.items() if name.endswith(".c")} == \
        {"lib/paths.c": 2, "lib/spin.c": 1}
    assert sum(row["self"] for row in rows.values()) == pytest.approx(1, abs=0.001)
