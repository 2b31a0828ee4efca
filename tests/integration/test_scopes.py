# SPDX-License-Identifier: LGPL-2.1-or-later
"""The administrators' scopes and always-on profiling, over cgroups that the tests make.

The guests test those of the whole machine."""
import json
import os
import signal
import subprocess
import time

import pytest

import bounds
import machine
import stored
from harness import (
    BUILD, PATIENCE, PROGRAMS, assert_coverage_is_that_of, await_cpu_time, children_named,
    compile_program, frozen, process_status, wait_until)

ADMINS = 51999


@pytest.fixture
def admin(new_user):
    return new_user(groups=[ADMINS])


def private_spinner(user, name):
    """A program that only its owner can reach."""
    return user.take(compile_program(user.home / "built", "spin.c", f"-DNAME={name}"), name)


def seconds(rows):
    return {name: row["totalWeight"] / 1e9 for name, row in rows.items()}


def helpers(daemon, name):
    return children_named(daemon.process.pid, "profd-" + name)


@pytest.mark.parametrize("scope", [["--all"], ["--cpu", "0"], ["--cgroup", "/"], ["--unit", "a"]])
def test_wide_scopes_are_refused_to_users(user, scope):
    assert "only administrators" in user.fails("start", *scope)
    assert "only administrators" in user.fails("stat", *scope, "true", status=125)
    assert "only administrators" in user.fails("report", "--always-on")


@pytest.mark.slow
def test_samples_have_their_users_units_and_names(admin, new_user, builds):
    alice, bob = new_user(), new_user()
    waiting = builds.spawn("a.service", alice, "sh", "-c", "echo; read line; exec $0 0.4",
                           private_spinner(alice, "hers"))
    waiting.stdout.readline()
    program = private_spinner(bob, "his")
    recording = admin.ctl("start", "-e", "cpu-clock", "-F", 2999, "--cgroup",
                          builds.folder).stdout.strip()
    waiting.communicate("\n")
    builds.run("b.service", bob, program, 0.8)
    admin.ctl("stop", recording)

    bound = admin.bounds()
    for key, names in (("user", (str(alice.uid), str(bob.uid))),
                       ("unit", ("a.service", "b.service")), ("function", ("hers", "his")),
                       ("cgroup", (f"{builds.name}/a.service", f"{builds.name}/b.service"))):
        spent = seconds(admin.rows("--by", key))
        assert [spent[name] for name in names] == [bound.seconds(0.4), bound.seconds(0.8)], key
    for query in (["--unit", "b"], ["--uid", bob.uid], [recording, "--user", bob.uid],
                  ["--cgroup", builds.folder / "b.service"],
                  ["--cgroup", f"{builds.name}/b.service/"]):
        stacks = admin.stacks(*query)
        assert stacks.whole().under("main", "his").total() >= bound.fewest_samples(0.8)
        assert not stacks.under("hers")
    assert {"hers", "his"} < set(admin.rows("--unit", builds.folder.name))
    assert "No sample matches" in admin.ctl("report", "--unit", "c").stdout
    assert bound.info["coverage"] >= bound.seconds(1.2).low / bound.info["cpuSeconds"] - 0.001
    assert "not found" in bob.fails("show", recording)

    admin.ctl("export", "--format=profd", "-o", "copy")
    assert admin.rows("copy", "--by", "user") == admin.rows("--by", "user")
    assert "everyone's" in admin.fails("export", "--format=profd", "--unit=a", "-o", "x", status=2)


@pytest.mark.threads
def test_a_process_that_was_running_is_named_and_followed_to_another_cgroup(admin, user, builds):
    process = builds.spawn("a.service", user, "spin", 60)
    wait_until(lambda: open(f"/proc/{process.pid}/comm").read() == "spin\n")
    recording = admin.ctl("start", "--cgroup", builds.name).stdout.strip()
    await_cpu_time(process.pid, 0.2)
    (builds.folder / "late.service").mkdir()
    (builds.folder / "late.service/cgroup.procs").write_text(str(process.pid))
    await_cpu_time(process.pid, 0.2)
    admin.ctl("stop", recording)
    assert set(admin.rows("--by", "unit")) == {"a.service", "late.service"}
    stacks = admin.stacks()
    assert stacks.whole().under("spin", "main", "spin").total() / stacks.total() == \
        admin.bounds().share(1, other=0.01)


def test_short_processes_keep_their_user(admin, user, builds):
    recording = admin.ctl("start", "--cgroup", builds.name).stdout.strip()
    builds.run("a.service", user, "storm.sh", 150)
    admin.ctl("stop", recording)
    # The kernel no longer names a process in the last steps of its exit.
    bound = admin.bounds()
    assert admin.rows("--by", "user")[str(user.uid)]["self"] == bound.share(1, other=0.05)
    assert admin.rows("--by", "process").get("[unknown]", {"self": 0})["self"] == bound.share(
        0, other=0.01)


@pytest.mark.slow
def test_a_recorder_that_is_held_up_costs_a_scope_no_coverage(new_daemon, new_user, builds):
    daemon = new_daemon(f"admin_group = {ADMINS}")
    admin, user = new_user(daemon, groups=[ADMINS]), new_user(daemon)
    recording = admin.ctl("start", "-e", "cpu-clock", "-F", 4000, "--cgroup",
                          builds.name).stdout.strip()
    recorder, = helpers(daemon, "recorder")
    with frozen(recorder):
        builds.run("a.service", user, "spin", 1.5)
    admin.ctl("stop", recording)

    info = admin.json("show")
    assert info["thinnedSamples"] > 0
    assert_coverage_is_that_of(admin.rows("--by", "process"), info)
    assert info["sampledSeconds"] == bounds.seconds(1.5, 4000, info["lost"])


def test_a_binary_in_a_container_is_named(admin, user, builds, folder):
    program = compile_program(folder / "built", "spin.c", "-DNAME=contained")
    (folder / "inside").mkdir()
    setup = f'mount -t tmpfs none {folder}/inside && cp {program} {folder}/inside/p && exec "$@"'
    recording = admin.ctl("start", "--cgroup", builds.name).stdout.strip()
    builds.run("a.service", user, folder / "inside/p",
               prefix=["unshare", "-m", "sh", "-c", setup, "-"])
    admin.ctl("stop", recording)
    assert admin.stacks().under("main", "contained").total() >= admin.bounds().fewest_samples(0.2)


def test_a_file_is_opened_with_its_processs_rights(admin, user, builds, folder):
    program = compile_program(folder / "unreadable", "spin.c", "-DNAME=hidden_work")
    program.chmod(0o711)
    recording = admin.ctl("start", "--cgroup", builds.name).stdout.strip()
    builds.run("a.service", user, "sh", "-c", f"{program}; true")
    admin.ctl("stop", recording)
    assert admin.json("show")["missedBinaries"] == 1 and "hidden_work" not in admin.rows()


def test_a_setuid_program_is_named_and_is_its_owners(admin, user, builds, folder):
    program = compile_program(folder / "setuid", "spin.c", "-DNAME=borrowed")
    os.chown(program, 51000, 51000)
    program.chmod(0o4755)
    recording = admin.ctl("start", "--cgroup", builds.name).stdout.strip()
    builds.run("a.service", user, program)
    admin.ctl("stop", recording)
    named = admin.stacks("--uid", 51000).whole().under("setuid", "main", "borrowed")
    assert named.total() >= admin.bounds().fewest_samples(0.2)


def test_the_recorder_is_the_service_account_and_holds_nothing(new_daemon, new_user, builds):
    daemon = new_daemon("service_user = 51500")
    root = new_user(daemon, uid=0)
    root.ctl("start", "--cgroup", builds.name)
    capabilities = {}
    for name in "recorder", "sampler", "opener":
        pid = helpers(daemon, name)[0]
        wait_until(lambda: process_status(pid)["Seccomp"] == ["2"])
        status = process_status(pid)
        capabilities[name] = int(status["CapPrm"][0], 16)
        assert name != "recorder" or status["Uid"] == ["51500"] * 4
    ptrace, set_ids, read_search = 1 << 19, 3 << 6, 1 << 2
    assert capabilities == {"recorder": 0, "sampler": ptrace,
                            "opener": ptrace | set_ids | read_search}


def test_a_cgroup_is_counted_on_the_chosen_cpus(admin, user, builds):
    cpus = machine.cpus()
    clients = [admin.spawn("profctl", "stat", "--json", "-e", "faults,task-clock", "--cgroup",
                           builds.name, *options, "sh", "-c", "echo ready; read line", ready=True)
               for options in (["--per-cpu"], ["--cpu", cpus[-1]])]
    charged = [int(builds.run("a.service", user, "faults", pages, 0,
                              prefix=["taskset", "-c", cpu]).split()[0])
               for cpu, pages in ((cpus[0], 20000), (cpus[-1], 40000))]
    each, last = (json.loads(client.communicate("\n")[1])["counters"] for client in clients)
    by_cpu = {one["cpu"]: one["value"] for one in each if one["event"] == "faults"}
    assert sum(by_cpu.values()) == pytest.approx(sum(charged), rel=0.02)
    assert last[0]["value"] == by_cpu[cpus[-1]] >= 40000


def test_a_recording_ends_with_its_cgroup_or_its_client(admin, builds):
    admin.ctl("start", "--cgroup", builds.folder / "a.service")
    (builds.folder / "a.service").rmdir()
    wait_until(lambda: admin.json("show")["state"] == "done")

    client = admin.spawn("profctl", "record", "--cgroup", builds.name)
    assert "press Ctrl-C" in client.stderr.readline()
    client.kill()
    wait_until(lambda: [info["state"] for info in admin.json("list")[-2:]] == ["done"] * 2)


@pytest.mark.parametrize("scope, status, cause", [
    (["--cgroup", "/no/such"], 1, "no cgroup /no/such"), (["--cgroup", "/etc"], 1, "no cgroup"),
    (["--cgroup", "/x/../../etc"], 2, "cannot contain '..'"), (["--cpu", "8000"], 1, "no CPU 8000"),
    (["--cpu", "x"], 2, "not a list of CPUs"), (["--cgroup", "/x", "-p", "1"], 2, "one scope")])
def test_a_bad_scope_names_its_cause(admin, cgroups, scope, status, cause):
    assert cause in admin.fails("start", *scope, status=status)


def test_a_recording_without_origins_says_so(user):
    user.record("spin")
    assert "does not say whose" in user.ctl("report", "--by", "unit").stderr


@pytest.fixture
def always_on(new_daemon, new_user, builds):
    def start(settings=""):
        daemon = new_daemon(f"admin_group = {ADMINS}\nalways_on = yes\nalways_on_slice = 1s\n"
                            f"always_on_cgroup = {builds.folder}\n{settings}")
        admin = new_user(daemon, groups=[ADMINS])
        wait_until(lambda: slices(admin))
        return admin
    return start


def slices(admin, state=None):
    return [info for info in admin.json("list", "--always-on") if state in (None, info["state"])]


def gap_seconds(chain):
    return sum(later["startedUsec"] - earlier["endedUsec"]
               for earlier, later in zip(chain, chain[1:]) if earlier["state"] == "done") / 1e6


def assert_slices_meet(chain):
    """A slice of a second has half a second to start. One that a busy machine delays for longer
    leaves a gap, but none may overlap another."""
    gaps = [later["startedUsec"] - earlier["endedUsec"] for earlier, later in zip(chain, chain[1:])]
    assert min(gaps) == 0 and gaps.count(0) > len(gaps) / 2


def await_next_slice(admin):
    now = time.time() * 1e6
    wait_until(lambda: any(info["endedUsec"] > now for info in slices(admin)))


@pytest.mark.slow
def test_always_on_names_the_functions_of_brief_scripts(always_on, user, builds, bpf):
    admin, script = always_on("always_on_frequency = 499\n"), user.take(PROGRAMS / "timed.py")
    builds.run("a.service", user, "/usr/bin/python3", script, "plain")
    await_next_slice(admin)
    output = builds.run("a.service", user, "sh", "-c",
                        'for i in $(seq 60); do /usr/bin/python3 -S "$0" brief; done', script)
    await_next_slice(admin)
    seconds = sum(float(line.split()[1]) for line in output.splitlines())
    found = admin.stacks("--always-on").under(f"brief ({script})_[py]")
    assert found.total() >= bounds.fewest_samples(seconds, 499) / 2


@pytest.mark.slow
def test_slices_follow_each_other_and_hold_each_moment_once(always_on, user, builds):
    admin = always_on("always_on_frequency = 999 Hz")
    builds.run("a.service", user, private_spinner(user, "early"), 2.5)
    middle = f"@{int(time.time()) + 1}"
    wait_until(lambda: time.time() > int(middle[1:]))
    builds.run("b.service", user, private_spinner(user, "late"), 0.5)
    await_next_slice(admin)

    done = slices(admin, "done")
    assert len(done) >= 3
    assert_slices_meet(done)
    spent = seconds(admin.rows("--always-on", "--since", "2 hours", "--unit", "a.service"))
    lost = sum(info["lost"] for info in done) + round(999 * gap_seconds(done))
    assert spent["early"] == bounds.seconds(2.5, 999, lost) and "late" not in spent
    assert "early" not in admin.rows("--always-on", "--since", middle)
    assert "late" not in admin.rows("--always-on", "--until", middle, "--user", user.uid)
    assert admin.rows("--always-on", "--by", "process")["early"]["processes"] == 1
    assert "cover only" in admin.ctl("report", "--always-on", "--since", "2 hours").stderr
    assert "cover only" not in admin.ctl("report", "--always-on").stderr or \
        gap_seconds(slices(admin)) > 0.4
    assert admin.json("list") == [] and admin.json("status")["alwaysOn"]["slices"] >= len(done)


@pytest.mark.slow
def test_short_jobs_that_root_starts_are_not_roots(always_on, new_user, user, builds):
    admin = always_on("always_on_frequency = 299\nalways_on_slice = 10min")
    builds.run("a.service", new_user(uid=0), "sh", "-c",
               f"for i in $(seq 40); do guards as_user {user.uid} spin 0.05; done")
    admin.ctl("stop", slices(admin)[0]["id"])
    rows, bound = admin.rows("--always-on", "--by", "user"), bounds.Recording(slices(admin)[0])
    # Root's are the shell and each job's first moments. The user of those that end before the
    # sampler's first look is unknown.
    assert rows.get("root", {"self": 0})["self"] == bound.share(0, other=0.05)
    assert rows[str(user.uid)]["self"] == bound.share(1, other=0.2)


@pytest.mark.slow
def test_a_large_slice_hands_over_early_without_a_gap(always_on, user, builds):
    admin = always_on("always_on_frequency = 499\nalways_on_size = 2M\nalways_on_slice = 1min")
    builds.spawn("a.service", user, "storm.sh", 1000000)
    done = wait_until(lambda: len(found := slices(admin)) > 2 and found)
    assert [(info["state"], info["endedUsec"]) for info in done[:1]] == [
        ("done", done[1]["startedUsec"])]


@pytest.mark.slow
def test_a_slice_that_ends_early_is_not_waited_out(always_on, builds):
    admin = always_on("always_on_slice = 10s")
    first, waiting = wait_until(lambda: len(found := slices(admin)) > 1 and found)[:2]
    admin.ctl("stop", first["id"])
    wait_until(lambda: {info["id"] for info in slices(admin)} - {first["id"], waiting["id"]})
    wait_until(lambda: waiting["id"] not in [info["id"] for info in slices(admin, "running")])
    assert slices(admin)[1]["startedUsec"] < waiting["startedUsec"]


@pytest.mark.slow
def test_always_on_keeps_to_its_budget_and_leaves_other_recordings(always_on, new_user, builds):
    admin = always_on("always_on_frequency = 4999\nalways_on_size = 1M")
    root = new_user(admin.daemon, uid=0)
    root.record("true")
    first = slices(admin)[0]["id"]
    builds.spawn("a.service", admin, "storm.sh", 1000000)
    wait_until(lambda: slices(admin)[0]["id"] != first)
    assert 0.5 * 2 ** 20 < sum(info["bytes"] for info in slices(admin)
                               if info["state"] != "running") <= 2 ** 20
    assert root.json("show")["command"] == ["true"]


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["recorder", "sampler", "opener", "profd", "cgroup"])
def test_always_on_goes_on_after_trouble(always_on, user, builds, trouble):
    admin = always_on("always_on_frequency = 99")
    daemon = admin.daemon
    assert slices(admin)[0]["frequency"] == 99
    if trouble == "profd":
        daemon.process.kill()
        daemon.process.wait()
        daemon.start()
    elif trouble == "cgroup":
        builds.remove()
        wait_until(lambda: "no cgroup" in admin.ctl("status").stdout)
        builds.make()
    else:
        os.kill(wait_until(lambda: helpers(daemon, trouble))[-1], signal.SIGKILL)

    builds.spawn("a.service", user, "spin", 60)
    await_next_slice(admin)
    await_next_slice(admin)
    wait_until(lambda: "spin" in admin.rows("--always-on"))
    oldest = daemon.file_of(slices(admin)[0]["id"])
    assert stored.query(oldest, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("text, cause", [
    ("\r\n# On\r\n  Always_On = TRUE \r\nalways_on_slice = 2 min\r\n", None),
    ("always_on = yes\nalways_on_frequency = 0\n", ":2: always_on_frequency must be"),
    ("\n\nalways_on = maybe", ":3: always_on must be yes or no"),
    ("service_user = root", ":1: service_user"), ("always_on_size = 1K", ":1: always_on_size"),
    ("keep_free = 1G\nalways_on\n", ":2: expected NAME = VALUE")])
def test_check_config_names_the_line(folder, text, cause):
    (folder / "conf").write_text(text)
    result = subprocess.run([BUILD / "daemon/profd", "--check-config", "--config", folder / "conf"],
                            capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == (1 if cause else 0) and (cause or "no mistakes") in result.stderr
