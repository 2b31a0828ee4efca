# SPDX-License-Identifier: LGPL-2.1-or-later
"""profctl stat and the syntax of events, on software counters. The guests have a PMU."""
import json
import os
import re
import signal
import time

import pytest

import bounds
import machine
import stored
from harness import PATIENCE, thread_states, wait_until

PAGES = 20000


def stat(user, *arguments, **extra):
    """Returns what the command printed, and the JSON."""
    output = user.ctl("stat", "--json", "-o", "counts", *arguments, **extra).stdout
    return output, json.loads((user.home / "counts").read_text())


def values(result):
    return {counter["event"]: counter["value"] for counter in result["counters"]}


def within_two_percent(value):
    return pytest.approx(value, rel=0.02)


def assert_is_cpu_time(counted, charged):
    """A clock event runs on while the hypervisor has the CPU, and the kernel's accounts do not."""
    assert 0.98 * charged <= counted <= 1.02 * charged + 1e9 * bounds.stolen_seconds()


def test_counts_match_what_the_program_was_charged(user):
    start = time.monotonic()
    output, result = stat(user, "faults", PAGES, 0.5)
    longest = time.monotonic() - start
    faults, nanoseconds = map(int, output.split())
    # The kernel's figure starts at the fork, and a sanitized profctl faults much before the exec.
    assert PAGES < values(result)["page-faults"] <= min(faults, 1.02 * PAGES)
    assert_is_cpu_time(values(result)["task-clock"], nanoseconds)
    clock = result["counters"][0]
    assert (clock["status"], clock["raw"], clock["running"]) == ("counted", clock["value"], 1)
    assert clock["ratio"]["name"] == "cpusUsed" and 0.5 / longest <= clock["ratio"]["value"] <= 1.01


@pytest.mark.slow
def test_counts_match_perfs_of_the_same_run(new_user):
    root = new_user(uid=0)
    _, result = stat(root, "-e", "task-clock,page-faults", "sh", "-c",
                     f"faults {PAGES} 0.3; faults {PAGES} 0.3")
    alone = root.run("perf", "stat", "-x,", "-e", "page-faults", "sh", "-c",
                     f"faults {PAGES} 0; faults {PAGES} 0").stderr
    assert values(result)["page-faults"] == within_two_percent(int(alone.split(",")[0]))

    # Time differs from run to run, so both watch one process.
    target = root.spawn("faults", PAGES, 0.5, "wait", ready=True)
    both = root.run("profctl", "stat", "--json", "-o", "counts", "-p", target.pid, "-e",
                    "task-clock,page-faults", "perf", "stat", "-x,", "-e", "task-clock,page-faults",
                    "-p", target.pid, "sh", "-c",
                    f"echo > /proc/{target.pid}/fd/0; head -n2 /proc/{target.pid}/fd/1").stderr
    milliseconds, faults = (float(line.split(",")[0]) for line in both.splitlines())
    assert values(json.loads((root.home / "counts").read_text())) == {
        "task-clock": within_two_percent(milliseconds * 1e6),
        "page-faults": within_two_percent(faults)}


def test_a_running_process_is_counted_with_its_threads_until_it_ends(user):
    target = user.spawn("faults", PAGES, 0.5, "wait", ready=True)
    client = user.spawn("profctl", "stat", "--json", "--id-file", "id", "-p", target.pid)
    wait_until((user.home / "id").exists)
    before, after = (list(map(int, line.split()))
                     for line in target.communicate("\n")[0].splitlines())
    counted = values(json.loads(client.communicate(timeout=PATIENCE)[1]))
    assert counted["page-faults"] == within_two_percent(after[0] - before[0])
    assert_is_cpu_time(counted["task-clock"], after[1] - before[1])


def test_another_users_process_is_not_counted(new_user):
    target = new_user().spawn("faults", 1, 0, "wait", ready=True)
    assert "permission denied" in new_user().fails("stat", "-p", target.pid, status=125)


def test_counting_stops_at_a_setuid_program(user, tools, folder):
    program = folder / "setuid"
    program.write_bytes((tools / "faults").read_bytes())
    os.chown(program, 51000, 51000)
    program.chmod(0o4755)
    _, result = stat(user, program, PAGES, 0.3)
    assert values(result)["page-faults"] < PAGES / 10 and result["coverage"] < 0.1
    assert "stops at a setuid program" in user.ctl("show").stderr


def test_counts_by_cpu_add_up_and_are_not_scaled(user):
    cpus = machine.cpus()
    _, result = stat(user, "--per-cpu", "-e", "page-faults", "sh", "-c",
                     f"taskset -c {cpus[0]} faults {PAGES} 0; "
                     f"taskset -c {cpus[-1]} faults {2 * PAGES} 0")
    by_cpu = {counter["cpu"]: counter["value"] for counter in result["counters"]}
    assert sum(by_cpu.values()) == within_two_percent(3 * PAGES)
    assert by_cpu[cpus[-1]] >= 2 * PAGES and by_cpu[cpus[0]] >= PAGES
    assert {counter["running"] for counter in result["counters"]} == {1}


@pytest.mark.threads
def test_intervals_come_while_the_command_runs_and_add_up(user):
    client = user.spawn("profctl", "stat", "--json", "--interval", "50ms", "-e", "faults", "sh",
                        "-c", f"read line; faults {PAGES} 0.2")
    # The shell faults as it starts, and not while it waits.
    lines = []
    while not (any(values(line)["faults"] for line in lines) and values(lines[-1])["faults"] == 0):
        lines.append(json.loads(client.stderr.readline()))
    client.stdin.write("\n")
    client.stdin.close()
    lines += map(json.loads, client.stderr)
    assert client.wait() == 0 and sum(values(line)["faults"] for line in lines) > PAGES
    assert sum(values(line)["faults"] for line in lines) == values(user.json("show"))["faults"]
    assert sum(line["elapsedSeconds"] for line in lines) == pytest.approx(lines[-1]["time"])


def test_only_the_last_reading_is_kept_without_an_interval(user):
    stat(user, "-e", "cs", "sleep", "1")
    assert len(stored.query(user.daemon.file_of(user.json("show")["id"]),
                            "SELECT * FROM counts")) == 1


def test_repeats_give_the_mean_and_each_run_has_the_signals_of_the_first(user):
    script = f"echo >> runs; faults $(($(wc -l < runs) * {PAGES})) 0 > /dev/null; " \
             "grep -E 'Sig(Blk|Ign)' /proc/self/status"
    output, result = stat(user, "-r", "3", "-e", "faults", "sh", "-c", script)
    counter, = result["counters"]
    assert counter["value"] == within_two_percent(2 * PAGES) and len(result["recordings"]) == 3
    assert counter["error"] == pytest.approx(1 / 2 / 3 ** 0.5, abs=0.01)
    assert output == 3 * user.run("sh", "-c", script).stdout


def test_ctrl_c_ends_the_repeats(user):
    client = user.spawn("profctl", "stat", "-r", "100", "sh", "-c", "echo ready; exec cat",
                        ready=True)
    os.killpg(client.pid, signal.SIGINT)
    assert "task-clock" in client.stderr.read()
    assert client.wait() == -signal.SIGINT and len(user.json("list")) == 1


def test_stat_ends_as_the_command_did(user):
    result = user.ctl("stat", "sh", "-c", "echo out; exit 7", status=7)
    assert result.stdout == "out\n"
    assert re.search(r"[\d.]+ ms +task-clock .*CPUs used", result.stderr)
    assert "cannot run" in user.fails("stat", "no-such-program", status=127)
    assert "cannot connect" in user.fails("--socket", "none", "stat", "touch", "ran", status=125)
    assert not (user.home / "ran").exists()


def test_counts_are_recordings(user):
    _, result = stat(user, "--label", "run=a", "-e", "Faults, { cs , task-clock }:u", "true")
    assert [(counter["event"], counter["group"]) for counter in result["counters"]] == [
        ("Faults", None), ("cs:u", 1), ("task-clock:u", 1)]
    user.ctl("export", "--format=profd", "--label", "run=a", "-o", "copy")
    assert user.json("show", "copy")["counters"] == result["counters"]
    assert "cs:u" in user.ctl("show").stdout
    assert "'profctl show' prints them" in user.fails("report")

    user.record("--label", "run=a", "spin")
    row = user.rows("--label", "run=a")["spin"]
    assert row["totalSamples"] >= user.bounds().fewest_samples(0.2)


def test_modes_divide_the_count(user):
    counted = values(stat(user, "-e", "faults:u,faults:k", "-e", "faults", "dd", "if=/dev/zero",
                          "of=/dev/null", "bs=1M", "count=1")[1])
    assert counted["faults:u"] + counted["faults:k"] == counted["faults"]
    assert counted["faults:u"] > 0 and counted["faults:k"] > 0


def test_a_missing_counter_is_explained_and_the_others_count(user, no_pmu):
    _, result = stat(user, "-e", "{cycles,faults},r00c0,cpu/event=0xc0/,LLC-load-misses", "true")
    for counter in result["counters"]:
        if counter["event"] == "faults":
            assert counter["status"] == "counted" and counter["value"] > 0
        else:
            assert (counter["status"], counter["value"]) == ("not-supported", None)
            assert "no hardware counters" in counter["reason"]
    assert "no hardware counters" in user.ctl("show").stdout


def test_a_run_without_a_supported_event_still_has_its_times(user, no_pmu):
    text = user.ctl("stat", "-e", "{cycles,instructions}", "spin", 0.2).stderr
    elapsed, cpu = map(float, re.search(r"(\S+) s elapsed, (\S+) s of CPU time", text).groups())
    assert elapsed >= 0.2 and cpu >= 0.2

    _, only_interval = stat(user, "--interval", "50ms", "-e", "cycles", "spin", 0.2)
    assert only_interval["elapsedSeconds"] >= 0.2 and values(only_interval) == {"cycles": None}

    busy = user.spawn("spin", 600)
    text = user.ctl("stat", "-e", "cycles", "-p", busy.pid, "--duration", "0.2").stderr
    assert "did not run" not in text and user.json("show")["elapsedSeconds"] > 0


def test_a_target_that_sleeps_counts_zero_and_says_so(user):
    target = user.spawn("faults", 1, 0, "wait", ready=True)
    wait_until(lambda: thread_states(target.pid) == {"S"})
    assert "did not run" in user.ctl("stat", "-p", target.pid, "--duration", "0.1").stderr


@pytest.mark.parametrize("events, cause", [
    ("sched:sched_switch", "tracepoints can reveal"), ("mem:0xffffffff81000000", "breakpoints"),
    ("kprobe/config1=1/", "probes can reveal"), ("software/config=10/", "go by their names"),
    ("r2000c0" if os.uname().machine == "x86_64" else "uprobe/config=0/", "is refused"),
    ("nothing/event=1/", "no PMU named nothing"), ("../../x/y/", "two slashes"),
    ("cs:z", "unknown event modifier"), ("{cs", "lacks its '}'"), ("{{cs}}", "cannot hold"),
    ("cs,,faults", "name is missing"), ("cs faults", "commas"), (",".join(["cs"] * 65), "64"),
    ("cs/event=1/", "takes only"), ("x" * 200, "longer than")])
def test_bad_and_forbidden_events_are_refused_by_name(user, events, cause):
    assert cause in user.fails("stat", "-e", events, "touch", "ran", status=2)
    assert not (user.home / "ran").exists()


def test_too_short_an_interval_is_refused(user):
    assert "the limit" in user.fails("stat", "-I", "1", "true", status=125)


def test_each_listed_event_can_be_counted(user):
    listed = [event["name"] for event in user.json("events")["events"]
              if event["supported"] and event["kind"] in ("software", "hardware", "cache")]
    assert "page-faults" in listed
    assert "not-supported" not in {counter["status"] for counter in
                                   stat(user, "-e", ",".join(listed), "true")[1]["counters"]}
    assert [event["name"] for event in user.json("events", "MAJOR-")["events"]] == ["major-faults"]


def test_several_events_are_sampled_and_shown_side_by_side(user):
    user.record("-e", "{cpu-clock,faults/period=10/}", "--call-graph", "fp", "faults", PAGES, 0.5)
    rows = user.rows("-e", "all")
    clock, faults = rows["touch_pages"]["events"]
    assert (clock["event"], faults["event"]) == ("cpu-clock", "faults/period=10/")
    assert faults["selfWeight"] == within_two_percent(PAGES) and clock["self"] < 0.3
    assert rows["compute"]["events"][0]["totalWeight"] / 1e9 == bounds.seconds(0.5)
    assert rows["compute"]["events"][1]["selfWeight"] <= 10  # it faults once, on its constants

    assert user.rows("-e", "faults")["touch_pages"]["selfWeight"] == faults["selfWeight"]
    table = user.ctl("report", "-e", "faults,cpu-clock").stdout.splitlines()
    assert table[3].split()[:2] == ["faults/period=10/", "cpu-clock"] and "touch_pages" in table[4]
    assert "pick one" in user.fails("export", "--format=folded", "-e", "all")


def test_coverage_does_not_go_by_an_event_that_never_occurred(user, bpf):
    for events in "alignment-faults,cpu-clock", "alignment-faults":
        user.record("-e", events, "spin")
        assert user.json("show")["coverage"] >= bounds.seconds(0.2).low / 0.2


@pytest.fixture
def hybrid(new_daemon, new_user, folder, two_cpus):
    """A daemon that sees two kinds of cores. Both of their PMUs are really the software one."""
    cpus = machine.cpus()
    for name, members in ("big", cpus[:1]), ("little", cpus[1:]):
        for path, text in {"type": "1", "cpus": ",".join(map(str, members)),
                           "format/event": "config:0-7", "events/touches": "event=0x2"}.items():
            (folder / "pmus" / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "pmus" / name / path).write_text(text + "\n")
    mount = f'mount --bind {folder}/pmus /sys/bus/event_source/devices && exec "$@"'
    script = f"taskset -c {cpus[0]} faults {PAGES} 0; taskset -c {cpus[1]} faults {2 * PAGES} 0"
    return new_user(new_daemon(prefix=["unshare", "-m", "sh", "-c", mount, "-"])), script


def test_each_kind_of_core_counts_its_own_and_time_elsewhere_is_not_scaled_in(hybrid):
    user, script = hybrid
    _, result = stat(user, "-e", "big/touches/,little/event=2/,{touches,faults}",
                     "sh", "-c", script)
    counted = values(result)
    assert counted["touches"] == counted["faults"] == within_two_percent(3 * PAGES)
    assert counted["big/touches/"] + counted["little/event=2/"] == counted["faults"]
    assert counted["big/touches/"] == pytest.approx(PAGES, abs=500)
    assert {counter["running"] for counter in result["counters"]} == {1}
    assert "little/touches/" in user.ctl("events").stdout


def test_every_kind_of_core_is_sampled(hybrid):
    user, script = hybrid
    user.record("-e", "touches,big/touches/", "-c", "100", "--call-graph", "none",
                "sh", "-c", script)
    both, big = user.rows("-e", "all")["touch_pages"]["events"]
    assert (both["selfWeight"], big["selfWeight"]) == (within_two_percent(3 * PAGES),
                                                       within_two_percent(PAGES))


def test_a_run_that_was_cut_short_is_not_in_the_means(user):
    script = "test -e second || { touch second; echo ready; read go; }; spin 0.2"
    client = user.spawn("profctl", "stat", "-r", 3, "--json", "-o", "counts", "sh", "-c", script,
                        ready=True)
    os.kill(user.daemon.helper("sampler", user), signal.SIGKILL)
    assert "the means leave it out" in client.communicate("\n")[1]
    result = json.loads((user.home / "counts").read_text())
    assert len(result["recordings"]) == 2 and result["cpuSeconds"] >= 0.2


def test_counts_that_were_never_read_say_so(user):
    target = user.spawn("cat")
    client = user.spawn("profctl", "stat", "--interval", "1h", "--id-file", "id", "-p", target.pid)
    wait_until((user.home / "id").exists)
    os.kill(user.daemon.helper("sampler", user), signal.SIGKILL)
    client.communicate()
    text = user.ctl("show").stdout
    assert "holds no reading" in text and "did not run" not in text


def test_interrupted_counts_last_until_their_last_reading(user):
    client = user.spawn("profctl", "stat", "-I", 100, "-p", user.spawn("spin", 60).pid)
    wait_until(lambda: user.json("list") and user.json("show")["cpuSeconds"] > 0.3)
    os.kill(user.daemon.helper("recorder", user), signal.SIGKILL)
    client.communicate()
    info = user.json("show")
    assert info["state"] == "interrupted" and info["endedUsec"] - info["startedUsec"] >= 300000
