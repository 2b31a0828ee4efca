# SPDX-License-Identifier: LGPL-2.1-or-later
"""The timeline of made-up builds, against figures worked out by hand."""
import random

import pytest

from recordings import MSEC, Recording

MIB = 1 << 20


class Build(Recording):
    """Times are in seconds. The first process is make."""

    def __init__(self, length, command="make", start=0, **description):
        super().__init__(frequency=100, **description)
        self.make = None
        self.make = self.job(command, start, length, cpu=0)

    def job(self, command, start, end, cpu=None, queued=0, mib=0, parent=None, directory="/src"):
        """By default it runs whenever it is not queued."""
        start, end, queued = (round(1e6 * seconds) for seconds in (start, end, queued))
        cpu = end - start - queued if cpu is None else round(1e6 * cpu)
        words = command.split()
        process = self.process(words[0], parent=parent or self.make, started=start, ended=end,
                               arguments=words)
        thread, n = self.thread(process), cpu // 10000
        for i in range(n):
            self.sample(thread, "main", time=start + (i + 1) * (end - start) // n - 1,
                        weight=10 * MSEC)
        return self.use(process, cpu, queued, mib * MIB, directory=directory)


def timeline(profctl, build, *options):
    return profctl.json("report", build, "--timeline", *options)


def estimates(report, key="wallSeconds"):
    return {estimate["jobs"]: round(estimate[key], 2) for estimate in report["estimates"]}


def findings(report):
    return {finding["kind"]: round(finding["seconds"], 1) for finding in report["findings"]}


@pytest.fixture
def build():
    """Four compiles at -j2, and then a link."""
    build = Build(7)
    build.job("cc1 a.c -o a.o", 0, 1, mib=100)
    build.job("cc1 b.c -o b.o", 0, 3, mib=300)
    build.job("cc1 c.c -o c.o", 1, 2, mib=100)
    build.job("cc1 d.c -o d.o", 2, 4, mib=200)
    build.job("ld a.o b.o c.o d.o -o prog", 4, 7, mib=50)
    return build


def test_the_critical_path_follows_slots_and_results(profctl, build):
    path = timeline(profctl, build)["criticalPath"]
    assert [(step["command"].split()[1], step["pathSeconds"]) for step in path
            if step["pathSeconds"]] == [("a.c", 1), ("c.c", 1), ("d.c", 2), ("a.o", 3)]


def test_estimates_keep_the_link_behind_the_compiles(profctl, build):
    report = timeline(profctl, build)
    assert estimates(report, "wallSecondsWithEnoughCpus") == {1: 10, 2: 7, 4: 6, 8: 6}
    assert estimates(report, "memoryBytes") == {1: 300 * MIB, 2: 500 * MIB, 4: 700 * MIB,
                                                8: 700 * MIB}
    # Two CPUs are shared by four compiles for 2 s and by two for 1 s, and then b.c needs 1 s more.
    assert estimates(report) == {1: 10, 2: 7, 4: 7, 8: 7}
    assert (report["jobs"], report["memoryBytes"]) == (2, 500 * MIB)


def test_a_serial_link_is_the_finding(profctl, build):
    report = timeline(profctl, build)
    assert (report["bottleneck"], findings(report)) == ("serial", {"serial": 2})
    assert report["starved"] == []


def test_a_range_has_estimates_but_a_filter_or_a_pause_has_none(profctl, build):
    assert estimates(timeline(profctl, build, "--from=1", "--to=3"))[1] == 4
    assert timeline(profctl, build, "--process=cc1")["estimates"] == []
    build.pauses.append((4_000_000, 5_000_000))
    report = timeline(profctl, build)
    assert report["estimates"] == report["findings"] == []


@pytest.mark.parametrize("n_jobs, queued, bottleneck", [(2, 2, "starved"), (4, 2, "cpu"),
                                                        (2, 0, "cpu"), (1, 0, "serial")])
def test_only_tasks_that_queue_beside_idle_cpus_are_starved(profctl, n_jobs, queued, bottleneck):
    build = Build(4)
    for i in range(n_jobs):
        build.job(f"cc1 {i}.c", 0, 4, queued=queued)
    report = timeline(profctl, build)

    assert report["bottleneck"] == bottleneck
    assert findings(report).get("starved") == (2 if bottleneck == "starved" else None)
    assert bool(report["idle"]) == (bottleneck == "serial")
    assert estimates(report)[1] == n_jobs * (4 - queued)


def test_the_profilers_own_start_is_no_part_of_an_estimate(profctl):
    build = Build(3, start=1)
    build.job("cc1 a.c", 1, 3)
    assert estimates(timeline(profctl, build))[1] == 2


def test_too_few_jobs_are_found(profctl):
    build = Build(4)
    for i in range(4):
        build.job(f"cc1 {i}.c -o {i}.o", i, i + 1)
    assert findings(timeline(profctl, build)) == {"jobs": 2}


@pytest.mark.parametrize("command, n_slots", [
    ("make -j8", 8), ("make -j 8 all", 8), ("make -sj8", 8), ("make --jobs=8", 8),
    ("make -j1 --jobs 8", 8), ("make -j all", 2), ("ninja", 2)])
def test_a_chain_with_free_slots_is_serial(profctl, command, n_slots):
    build = Build(4, command)
    for i in range(4):
        build.job(f"cc1 {i}.c", i, i + 1)
    report = timeline(profctl, build)
    assert (report["jobs"], findings(report)) == (n_slots, {"serial": 2})
    assert set(estimates(report).values()) == {4}


def test_a_recipes_own_parallelism_takes_one_slot(profctl):
    build = Build(2, "make -j1")
    xargs = build.job("xargs -P2", 0, 2, cpu=0)
    for name in "ab":
        build.job(f"cc1 {name}.c", 0, 2, parent=xargs)
    report = timeline(profctl, build)
    assert (report["jobs"], estimates(report)[1]) == (1, 2)


def test_a_sleep_on_the_path_is_found(profctl):
    build = Build(3)
    build.job("curl host", 0, 3, cpu=0.1)
    report = timeline(profctl, build)
    assert (report["bottleneck"], report["findings"][0]["kind"]) == ("waiting", "waiting")
    assert report["findings"][0]["step"]["command"] == "curl host"


def test_a_source_file_is_known_from_any_directory(profctl):
    build = Build(3)
    driver = build.job("gcc -c lib/a.c", 0, 2, cpu=0)
    build.job("cc1 -quiet -dumpbase a.c lib/a.c -o /tmp/x.s", 0, 1.5, parent=driver)
    build.job("as -o a.o /tmp/x.s", 1.5, 2, parent=driver)
    build.job("cc1 ../lib/./a.c", 2, 3, directory="/src/pic")
    build.job("cc1 a.c", 0, 2)
    build.job("sed -e s/a/b/ a.c", 2, 3)

    assert profctl.rows(build, "--by=source") == {"lib/a.c": 300, "a.c": 200, "[no source]": 100}
    assert profctl.rows(build, "--by=source", member="compiles") == {"lib/a.c": 2, "a.c": 1}
    assert findings(timeline(profctl, build)) == {"repeated": 0.5}


def test_usage_is_in_sql_and_survives_an_export(profctl, build):
    query = "SELECT directory, exit_status, user_time, peak_rss FROM processes WHERE name = 'ld'"
    profctl("export", build, "--format=profd", "-o", "copy")
    assert profctl.sql(query, build) == profctl.sql(query, "copy") == [("/src", 0, 3e6, 50 * MIB)]
    assert timeline(profctl, "copy")["estimates"] == timeline(profctl, build)["estimates"]


@pytest.mark.parametrize("seed", range(10))
def test_any_schedule_has_a_whole_path_and_sound_estimates(profctl, seed):
    chance, free_at, jobs = random.Random(seed), [0, 0], []
    for _ in range(30):
        free_at.sort()
        jobs.append((free_at[0], free_at[0] + chance.randint(1, 50)))
        free_at[0] = jobs[-1][1]
    build = Build(max(free_at) / 100)
    for i, (start, end) in enumerate(jobs):
        build.job(f"cc1 {i}.c", start / 100, end / 100)
    report = timeline(profctl, build)
    walls = estimates(report, "wallSecondsWithEnoughCpus")

    assert sum(step["pathSeconds"] for step in report["criticalPath"]) == \
        pytest.approx(max(free_at) / 100)
    assert (walls[1], walls[2]) == (sum(free_at) / 100, max(free_at) / 100)
    assert max(end - start for start, end in jobs) / 100 <= walls[8] <= walls[4] <= walls[2]
