# SPDX-License-Identifier: LGPL-2.1-or-later
"""--off-cpu and --timeline."""
import pytest

import bounds
import machine
from harness import seconds_of, thread_states, wait_until


def total_seconds(row):
    return row["totalWeight"] / 1e9


@pytest.mark.slow
def test_a_sleep_shows_under_the_stack_that_slept(user):
    seconds = seconds_of(user.record("--off-cpu", "-F", 4999, "causes", "sleeping", 20000))
    rows, stacks, bound = user.rows(), user.stacks(), user.bounds()
    nap = bound.wall_seconds(seconds["nap"], longest_wait=0.02)
    assert total_seconds(rows["nap"]) == nap
    assert total_seconds(rows["nap"]) * rows["nap"]["waiting"] / rows["nap"]["total"] == nap
    assert total_seconds(rows["compute"]) == bound.wall_seconds(seconds["compute"], 0.02)
    assert stacks.under("main", "nap", "[waiting]").total() > stacks.under("nap").total() / 2
    assert not stacks.under("compute", "[waiting]")
    assert not stacks.under("__schedule_[k]", "[waiting]")

    assert user.rows("--event", "cpu-clock")["compute"]["total"] == bound.share(1, other=0.05)
    assert total_seconds(user.rows("--event", "off-cpu")["nap"]) == nap
    assert bound.info["offCpuSeconds"] >= nap.low


@pytest.mark.slow
def test_brief_waits_add_up_in_few_samples(user):
    seconds = seconds_of(user.record("--off-cpu", "causes", "sleeping", 300))
    bound = user.bounds()
    assert total_seconds(user.rows()["nap"]) == bound.wall_seconds(seconds["nap"], 0.001)
    assert bound.info["offCpuSamples"] <= bound.hz * bound.info["offCpuSeconds"] + 1


@pytest.mark.slow
def test_threads_that_contend_wait_under_the_lock(user):
    seconds = seconds_of(user.record("--off-cpu", "causes", "contention"))
    rows, bound = user.rows("--function", "contender"), user.bounds()
    for name in "take_lock", "compute":
        assert total_seconds(rows[name]) == bound.wall_seconds(seconds[name], 0.2), name
    running = user.rows("--event", "cpu-clock").get("take_lock", {"total": 0})
    assert running["total"] == bound.share(0, other=0.05)


def test_a_thread_without_a_cpu_is_preempted(user):
    cpu = machine.cpus()[-1]
    user.record("--off-cpu", "taskset", "-c", cpu, "sh", "-c", "spin 0.3 & spin 0.3; wait")
    spin = user.stacks("--process", "spin")
    assert spin.under("spin", "[preempted]").total() > 0.4 * spin.total()
    assert not spin.under("main", "spin", "[waiting]")


@pytest.mark.slow
def test_a_process_that_has_exited_waits_no_more(user):
    now = "echo $EPOCHREALTIME"
    start, middle, end = map(float, user.record(
        "--off-cpu", "bash", "-c", f"{now}; /bin/true; /bin/true; {now}; sleep 1.5; {now}").split())
    rows, noise = user.rows("--by", "process"), bounds.most_samples(0.005) / bounds.DEFAULT_HZ
    assert 1.5 - noise <= rows["sleep"]["selfWeight"] / 1e9 <= end - middle + noise
    assert rows.get("true", {"selfWeight": 0})["selfWeight"] / 1e9 <= middle - start + noise

    half = (middle + end) / 2 - user.json("show")["startedUsec"] / 1e6
    cut = user.rows("--by", "process", f"--from={half - 0.25:.3f}", f"--to={half + 0.25:.3f}")
    assert cut["sleep"]["selfWeight"] / 1e9 == pytest.approx(0.5, abs=0.01)


def test_a_wait_shows_while_it_lasts(user):
    shell = user.spawn("sh", "-c", "echo ready; read go; sleep 600", ready=True)
    recording = user.start(shell, "--off-cpu")
    assert wait_until(lambda: user.stacks(recording).under("sh", "[waiting]"))
    shell.stdin.write("\n")
    shell.stdin.flush()
    assert wait_until(lambda: user.stacks(recording).under("sleep", "clock_nanosleep", "[waiting]"))
    user.ctl("stop", recording)


def test_wall_time_is_not_mixed_with_cpu_time(user):
    user.record("-o", "cpu", "-e", "cpu-clock", "spin", 0.1)
    user.record("-o", "wall", "--off-cpu", "sh", "-c", "spin 0.1; sleep 0.1")
    assert "record with --off-cpu" in user.fails("report", "cpu", "--off-cpu")
    assert "cannot be merged" in user.fails("report", "cpu", "wall")
    assert "cannot be compared" in user.fails("diff", "cpu", "wall")
    assert user.rows("cpu", "wall", "-e", "cpu-clock")["spin"]["totalWeight"] / 1e9 == \
        bounds.seconds(0.2)


@pytest.mark.slow
def test_the_timeline_finds_a_builds_serial_stretch(user, bpf, two_cpus):
    (user.home / "Makefile").write_text(
        "all: one two\n\tsleep 0.8\n" + "".join(
            f"{name}:\n\ttaskset -c {cpu} spin 0.5 {name} 'a b'\n"
            for name, cpu in zip(["one", "two"], two_cpus)))
    user.run("taskset", "-c", ",".join(map(str, two_cpus)), "profctl", "record", "make", "-j2")
    timeline, bound = user.json("report", "--timeline"), user.bounds()

    make, one, two, sleep = timeline["processes"]
    assert {one["command"], two["command"]} == {"spin 0.5 one 'a b'", "spin 0.5 two 'a b'"}
    assert one["parent"] == sleep["parent"] == make["id"]
    assert one["cpuSeconds"] == bound.seconds(0.5) and two["cpuSeconds"] == bound.seconds(0.5)
    assert max(one["end"], two["end"]) <= sleep["start"] <= sleep["end"] - 0.8 <= make["end"] - 0.8
    children = max(one["end"] - one["start"], two["end"] - two["start"]) + 0.8
    assert make["ownSeconds"] <= make["end"] - make["start"] - children + 0.001
    assert "sleep 0.8" in [step["title"] for step in timeline["longest"]]

    assert timeline["cpuCount"] == user.json("report", "--timeline", "-C", "0-999")["cpuCount"] == 2
    assert user.json("report", "--timeline", "--from=0.3")["parallelism"][0]["start"] == 0.3
    assert timeline["busy"] * timeline["wallSeconds"] == bound.seconds(1)
    asleep = (sleep["start"] + sleep["end"]) / 2
    assert any(lull["start"] < asleep - 0.2 and lull["end"] > asleep + 0.2
               for lull in timeline["idle"])


def test_a_compiler_is_known_by_its_file(user):
    (user.home / "unit.c").write_text("int main(void) { return 0; }\n")
    user.record("-o", "one", "gcc", "-c", *(f"-DA{i}=1" for i in range(2000)), "unit.c")
    user.record("-o", "two", "--no-command-lines", "sh", "-c", "sleep 0.1; : secret")
    user.ctl("export", "one", "two", "--format", "profd", "-o", "both")
    steps = {step["name"]: step for step in user.json("report", "both", "--timeline")["processes"]}
    assert steps["cc1"]["title"] == "cc1 unit.c"
    assert "..." in steps["cc1"]["command"] and len(steps["cc1"]["command"]) < 5000
    assert steps["sleep"]["command"] is None


def test_a_wait_for_a_lock_names_the_thread_that_ended_it(user, bpf):
    user.record("--off-cpu", "resources", "locking")
    row = user.rows("--thread", "waiter")["wants_lock"]
    assert total_seconds(row) * row["blocked"] / row["total"] >= 0.29
    assert row["blocked"] + row["preempted"] == pytest.approx(row["waiting"], abs=0.001)

    stacks = user.stacks("-e", "wakers")
    assert stacks.under("wants_lock", "[woken by holder]", "releases_lock").total() >= 299000
    assert user.rows("--by", "waker", "--thread", "waiter")["holder"]["selfWeight"] >= 0.299e9
    assert not stacks.under("clock_nanosleep")


def test_a_wait_for_a_pipe_names_a_writer_that_the_owner_may_see(new_user, bpf):
    user, stranger = new_user(), new_user()

    def wakers(writing_user):
        reader = user.spawn("sh", "-c", "echo ready; read a; echo ready; read b", ready=True)
        recording = user.start(reader, "--off-cpu")
        print(file=reader.stdin, flush=True)
        reader.stdout.readline()
        wait_until(lambda: thread_states(reader.pid) == {"S"})
        writing_user.spawn("perl", "-e", "select undef, undef, undef, 0.1; print qq(\\n)",
                           stdout=reader.stdin)
        reader.wait()
        user.ctl("stop", recording)
        return user.stacks(recording, "-e", "wakers")

    assert "[woken by perl]" in {stack[-1] for stack in wakers(user)}
    assert not wakers(stranger)
