# SPDX-License-Identifier: LGPL-2.1-or-later
"""`profctl bench`, on commands that use a given CPU time by their own clock."""
import signal

import pytest

from harness import PATIENCE, children_named, process_state, wait_until


def is_gone(pid):
    try:
        return process_state(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_all_threads_and_processes_count_wherever_they_go(user):
    threads = ("python3 -c 'import threading, time\n"
               "def burn():\n    while time.process_time() < 0.2: pass\n"
               "for _ in 1, 2: threading.Thread(target=burn).start()'")
    report = user.json("bench", "--rounds=6", "--turns=slices", "spin 0.1", "spin 0.05",
                       "spin 0.1 & setsid spin 0.1 &", threads)
    # What a process needs to start and end comes on top.
    for result, seconds in zip(report["results"], (0.1, 0.05, 0.2, 0.2)):
        assert seconds <= result["cpuSeconds"] < 1.4 * seconds
        assert result["low"] <= result["saved"] <= result["high"]
    assert report["results"][1]["saved"] == pytest.approx(0.5, abs=0.1)
    assert [result["verdict"] for result in report["results"]] == [
        "baseline", "faster", "slower", "slower"]
    assert report["control"]["saved"] == pytest.approx(0, abs=0.1) and report["rounds"] == 6


def test_only_one_command_runs_at_a_time_and_all_on_one_cpu(user):
    """A process that has left its session looks for others that are not stopped."""
    (user.home / "look.py").write_text(
        "import glob, os, time\n"
        "assert len(os.sched_getaffinity(0)) == 1\n"
        "seen = set()\n"
        "while time.process_time() < 0.1:\n"
        "    for path in glob.glob('/proc/[0-9]*/stat'):\n"
        "        try:\n"
        "            pid, name, state = open(path).read().split()[:3]\n"
        "            if name == '(spin)' and os.stat(path).st_uid == os.getuid():\n"
        "                seen.add(state)\n"
        "        except (OSError, ValueError):\n"
        "            pass\n"
        "open('states', 'a').write(''.join(seen))\n")
    user.ctl("bench", "--rounds=2", "--turns=slices", "setsid -w spin 0.2", "python3 look.py")
    states = (user.home / "states").read_text()
    assert "T" in states and "R" not in states


def test_commands_that_cannot_overlap_run_one_at_a_time(user):
    command = "flock -n /proc/$PPID/cwd spin 0.03"
    result = user.ctl("bench", "--rounds=2", command, command)
    assert "one run at a time" in result.stdout and "no difference is sure" in result.stdout
    assert "while runs overlapped" in result.stderr


def test_a_failure_is_reported_with_the_commands_last_words(user):
    assert "exited with 3: no input" in user.fails("bench", "true", "echo no input >&2; exit 3")
    assert "CPU 1000" in user.fails("bench", "--cpu=1000", "true")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_stays_stopped_when_bench_is_killed(user, number):
    bench = user.spawn("profctl", "bench", "--turns=slices",
                       "if [ -e warm ]; then exec setsid -w spin 1000; else touch warm; fi")

    def find_both():
        found = user.run("pgrep", "-xu", user.uid, "spin", status=None).stdout.split()
        return len(found) == 2 and found

    pids = wait_until(find_both) + children_named(bench.pid, "profctl")
    bench.send_signal(number)
    bench.wait(PATIENCE)
    wait_until(lambda: all(is_gone(pid) for pid in pids))
