# SPDX-License-Identifier: LGPL-2.1-or-later
"""The collector: what it covers, whom it leaves alone, and how profd does without it."""
import os
import pathlib
import shutil
import signal

import pytest

import bounds
import stored
from harness import (await_cpu_time, children_named, descriptors_of, frozen, late_recorder,
                     process_state, process_status, run_while_frozen, seconds_of, wait_until)

pytestmark = pytest.mark.usefixtures("bpf")

SECRET = "a-secret-on-the-stack"


def cgroups_below(folder):
    return {path for path, _, _ in os.walk(folder)}


def shared_memory_of(pid):
    """The contents of its rings and of the memory that it shares with another helper."""
    parts = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for words in map(str.split, open(f"/proc/{pid}/maps")):
            if words[5:6] in (["anon_inode:bpf-map"], ["/memfd:stacks"]):
                start, end = (int(number, 16) for number in words[0].split("-"))
                parts.append(os.pread(memory.fileno(), min(end - start, 8 << 20), start))
    return b"".join(parts)


def reaches_the_sampler(user, *command):
    """Whether the command's secret is anywhere in what the owner's helpers can read."""
    client = user.spawn("profctl", "record", "-e", "cpu-clock", "-F", 99, "sh", "-c",
                        '"$@"; echo ready; read go', "sh", *command, ready=True)
    data = shared_memory_of(user.daemon.helper("sampler", user))
    client.communicate("\n")
    return (SECRET[::-1] * 2).encode() in data


def test_a_recording_has_ended_while_its_sampler_waits_for_the_recorder(user):
    """Without profctl, the sampler ends the recording after the command. A child runs on."""
    child = "read go; while [ $((i += 1)) -lt 200000 ]; do :; done; echo done; read go"
    client = user.spawn("profctl", "record", "-e", "cpu-clock", "sh", "-c",
                        f"echo ready; read go; exec 3<&0; ({child}) <&3 &", ready=True)
    recording = user.json("list")[0]["id"]
    client.kill()
    try:
        with late_recorder(user, client) as sampler, frozen(sampler):
            assert "not running" in user.fails("pause", recording)
            before = shared_memory_of(sampler)
            print(file=client.stdin, flush=True)
            assert client.stdout.readline() == "done\n"
            is_still_sampled = shared_memory_of(sampler) != before
            assert before and not is_still_sampled
    finally:
        client.communicate()


def test_a_command_sees_nothing_of_its_recording(user):
    script = ("cat /proc/self/cgroup /proc/self/limits; ls /proc/self/fd; env; "
              "grep -E '^(Sig[BIC]|Cpus|TracerPid|Seccomp|NoNewPrivs)' /proc/self/status")
    # A sanitizer would change profctl's limit on core files, which the command inherits.
    user.settings["env"]["ASAN_OPTIONS"] = "disable_coredump=0"
    plain = user.run("sh", "-c", script).stdout
    for options in [], ["--off-cpu"]:
        assert user.record(*options, "sh", "-c", script) == plain


def test_a_command_manages_its_own_cgroup(user, builds):
    own = builds.folder / "a.service"
    for path in own, own / "cgroup.procs":
        os.chown(path, user.uid, user.uid)
    before = cgroups_below(builds.folder)
    builds.run("a.service", user, "profctl", "record", "sh", "-ec",
               'mkdir "$0/job"; sh -c \'echo $$ > "$0/job/cgroup.procs"; spin\' "$0"; '
               'rmdir "$0/job"; ! ls -d "$0"/*/', own)
    assert cgroups_below(builds.folder) == before
    assert user.rows()["spin"]["totalSamples"] >= user.bounds().fewest_samples(0.2)


@pytest.mark.parametrize("move", [
    'echo $$ > "$0/cgroup.procs"; exec spin 1', 'guards into_cgroup "$0" spin 1'])
@pytest.mark.parametrize("start, end", [("a.service", "b.service"), ("a.service", ".")])
def test_a_command_that_changes_its_cgroup_is_followed(new_daemon, new_user, builds, move, start,
                                                       end):
    user = new_user(new_daemon())
    for folder in builds.folder, builds.folder / end:
        os.chown(folder / "cgroup.procs", user.uid, user.uid)
    # The first process stays, and would be sampled twice under two timers.
    builds.run(start, user, "profctl", "record", "-e", "cpu-clock", "sh", "-c",
               'sh -c "$1" "$0"; stacks callback', builds.folder / end, move)
    stacks, bound = user.stacks().whole(), user.bounds()
    assert stacks.under("main", "spin").total() / 999 == bound.seconds(1)
    assert stacks.under("main", "callback").total() / 999 == bound.seconds(0.3)


def test_coverage_counts_the_time_that_could_not_be_followed(new_daemon, new_user, builds):
    user = new_user(new_daemon())
    for folder in builds.folder, builds.folder / "b.service":
        os.chown(folder / "cgroup.procs", user.uid, user.uid)
    client = builds.spawn("a.service", user, "profctl", "record", "sh", "-c",
                          'echo ready; read go; echo $$ > "$0/cgroup.procs"; spin 0.5; echo done',
                          builds.folder / "b.service")
    client.stdout.readline()
    run_while_frozen(user.daemon.collector(), client)
    client.communicate()
    info = user.json("show")
    assert info["cpuSeconds"] >= 0.5 and info["coverage"] < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("script", ["echo ready; read go; storm.sh 400", "schedules churn 4 3",
                                    "schedules churn 2000 3"])
def test_attaching_covers_brief_processes_and_threads(user, script):
    shell = user.spawn("sh", "-c", script, ready=True)
    recording = user.start(shell, "-e", "cpu-clock", "-F", 2999)
    print(file=shell.stdin, flush=True)
    usage = os.wait4(shell.pid, 0)[2]
    wait_until(lambda: user.json("show", recording)["state"] == "done")

    bound = user.bounds(recording)
    assert bound.info["sampledSeconds"] >= bound.seconds(usage.ru_utime + usage.ru_stime).low
    assert bound.info["sampledSeconds"] == bound.seconds(bound.info["cpuSeconds"])
    assert bound.info["unattributed"] == 0


def test_processes_older_than_the_attach_keep_their_parents(either_user):
    user = either_user
    shell = user.spawn("bash", "-c", "timeout 600 sh -c 'echo ready; read go'; :", ready=True)
    recording = user.start(shell)
    shell.communicate("\n")
    user.ctl("stop", recording)
    pairs = user.json("sql", "SELECT a.name AS parent, b.name AS child FROM processes a "
                             "JOIN processes b ON b.parent = a.id")
    assert {(pair["parent"], pair["child"]) for pair in pairs} == {("bash", "timeout"),
                                                                   ("timeout", "sh")}


@pytest.mark.parametrize("hz", [999, 1000])
def test_work_in_step_with_the_timer_gets_its_true_shares(either_user, hz):
    user = either_user
    user.record("-e", "cpu-clock", "-F", hz, "schedules", "in_step", hz, 1.5)
    stacks = user.stacks()
    # A thread that gets its CPU back in the middle of a period has missed the quarter.
    assert stacks.under("quarter").total() / stacks.total() == user.bounds().share(0.25, other=0.02)


def test_threads_that_sleep_at_the_attach_have_their_stacks(user, kernel_symbols):
    stuck = user.spawn("schedules", "deadlock", ready=True)
    wait_until(lambda: all("futex" in (thread / "wchan").read_text()
                           for thread in pathlib.Path(f"/proc/{stuck.pid}/task").iterdir()))
    user.record("--off-cpu", "-p", stuck.pid, "--duration", "0.5")
    stacks = user.stacks()
    first, second = (stacks.whole().under(name, "[waiting]")
                     for name in ("deadlock", "lock_backwards"))
    assert first + second == stacks
    assert first.total() == pytest.approx(500_000, abs=10_000) == second.total()
    assert all(any("futex" in frame and "_[k]" in frame for frame in stack) for stack in stacks)


def test_the_sleepers_of_a_cgroup_have_their_stacks(user, new_user, builds):
    stuck = builds.spawn("a.service", user, "schedules", "deadlock")
    stuck.stdout.readline()
    admin = new_user(groups=[51999])
    admin.record("--off-cpu", "--cgroup", builds.name, "--duration", "0.5", "--id-file", "id")
    stacks = admin.stacks((admin.home / "id").read_text().strip()).whole()
    assert all(stacks.under(name, "[waiting]").total() > 250_000
               for name in ("deadlock", "lock_backwards"))


def test_a_wait_is_not_taken_for_one_of_an_earlier_recording(new_daemon, new_user):
    user, cpu = new_user(new_daemon()), str(min(os.sched_getaffinity(0)))
    user.spawn("taskset", "-c", cpu, "spin", 600)
    shell = user.spawn("taskset", "-c", cpu, "nice", "bash", "-c",
                       "trap 'echo; read go' USR1; echo ready; while :; do :; done", ready=True)
    user.record("--off-cpu", "-p", shell.pid, "--duration", "0.3")
    wait_until(lambda: len(os.listdir(f"/proc/{user.daemon.collector()}/task")) == 1)
    shell.send_signal(signal.SIGUSR1)
    shell.stdout.readline()
    wait_until(lambda: process_state(shell.pid)[0] == "S")

    user.record("--off-cpu", "-p", shell.pid, "--duration", "0.3")
    assert user.stacks() == user.stacks().under("[waiting]") != {}


def test_a_long_wait_among_many_brief_ones_keeps_its_own_stack(user):
    seconds = seconds_of(user.record("--off-cpu", "schedules", "ping_pong", 40000, 25))
    stacks = user.stacks().whole()
    # The clock is read a moment before and after each of the waits.
    slow = stacks.under("main", "ask_slowly").total() / 1e6
    assert 25 * 0.02 - 0.025 <= slow <= seconds["ask_slowly"] + 0.025
    assert stacks.under("main", "ask_quickly", "[waiting]")


@pytest.mark.parametrize("command", ["record", "stat"])
def test_chosen_threads_alone_are_recorded_until_they_end(either_user, command):
    user = either_user
    program = user.spawn("schedules", "two_threads")
    tid = program.stdout.readline().strip()
    client = user.spawn("profctl", command, "-e", "cpu-clock", "-t", tid)
    assert "Ctrl-C" in client.stderr.readline()
    print(file=program.stdin, flush=True)
    client.communicate()

    assert client.returncode == 0 and program.poll() is None
    assert 0.29 < user.json("show")["cpuSeconds"] < 0.45 + bounds.stolen_seconds()
    if command == "record":
        stacks = user.stacks()
        assert stacks.whole().under("chosen").total() >= user.bounds().fewest_samples(0.3)
        assert not stacks.under("unchosen")


def test_a_thread_given_as_a_process_is_called_that(user):
    program = user.spawn("schedules", "two_threads")
    tid = program.stdout.readline().strip()
    assert f"all of its process {program.pid} is profiled" in user.ctl("start", "-p", tid).stderr
    assert user.ctl("start", "-p", program.pid).stderr == ""

    other = user.spawn("sleep", "infinity")
    assert "not in the same process" in user.fails("start", "-t", f"{tid},{other.pid}")
    assert "too many threads" in user.fails("start", "-t", ",".join([tid] * 65))
    assert "-t" in user.fails("start", "-t", f"{tid},", status=2)


def test_a_bystander_in_the_same_cgroup_is_never_copied(user, new_user):
    other = new_user()
    neighbour = other.spawn("sh", "-c", f"while :; do guards hold_secret {SECRET}; done")
    assert not reaches_the_sampler(user, "spin", 0.5)
    assert neighbour.poll() is None
    assert set(user.rows("--by", "process")) <= {"sh", "spin"}
    assert b"guards" not in stored.unpacked(user.daemon.file_of(user.json("show")["id"]))


@pytest.mark.parametrize("mode, is_copied", [(0o755, True), (0o4755, False), (0o711, False)])
def test_only_a_readable_programs_memory_reaches_the_sampler(user, new_user, tools, folder,
                                                             setuid_program, mode, is_copied):
    program = pathlib.Path(shutil.copy(tools / "guards", folder))
    os.chown(program, new_user().uid, 0)
    program.chmod(mode)
    assert reaches_the_sampler(user, program, "hold_secret", SECRET) == is_copied


def test_a_task_is_hidden_once_it_is_not_dumpable(user):
    assert not reaches_the_sampler(user, "guards", "turn_private", SECRET)
    stacks = user.stacks()
    assert stacks.under("turn_private") and stacks.under("[unattributed]")
    assert not stacks.under("hold_secret")


def test_a_check_that_a_task_passes_by_chance_does_not_outlast_its_dumpability(user):
    for _ in range(6):
        target = user.spawn("guards", "flicker", SECRET, ready=True)
        recording = wait_until(lambda: user.ctl("start", "-p", target.pid, status=None).stdout)
        target.send_signal(signal.SIGUSR1)
        target.wait()
        user.ctl("stop", recording.strip())
        stacks = user.stacks(recording.strip())
        assert stacks.under("[unattributed]") and not stacks.under("hold_secret")


@pytest.mark.slow
@pytest.mark.parametrize("mode", [0o4755, 0o711])
def test_a_privileged_program_is_hidden_at_every_instant_of_its_exec(user, new_user, folder,
                                                                     setuid_program, mode):
    program = pathlib.Path(shutil.copy("/bin/true", folder / "privileged"))
    os.chown(program, new_user().uid, 0)
    program.chmod(mode)
    user.record("-e", "cpu-clock", "-F", 20000, "--no-command-lines", "-o", "out", "sh", "-c",
                'read p; i=0; while [ $((i += 1)) -le 2000 ]; do "$p"; done', input=str(program))

    stacks = user.stacks()
    assert stacks.under("[unattributed]").total() > 1000
    assert stacks.under("sh", "load_elf_binary_[k]") or not user.json("show")["kernelSymbols"]
    assert all(frame.endswith("_[k]") for stack in stacks.under("privileged")
               for frame in stack[1:])
    assert not stacks.under("elf_map_[k]").where(lambda stack: not stack[1].endswith("_[k]"))
    assert stored.query(user.home / "out",
                        "SELECT path FROM binaries WHERE path LIKE '%privileged%'") == []


def test_a_pid_that_goes_to_a_stranger_is_not_followed(user, new_user):
    shell = user.spawn("sh", "-c", "echo ready; read go; sh -c 'echo $$'; read go", ready=True)
    recording = user.start(shell)
    print(file=shell.stdin, flush=True)
    pid = shell.stdout.readline().strip()
    wait_until(lambda: not os.path.exists(f"/proc/{pid}"))

    new_user(uid=0).run("guards", "with_pid", pid, "guards", "as_user", new_user().uid, "guards",
                        "hold_secret", SECRET)
    assert SECRET[::-1].encode() not in shared_memory_of(user.daemon.helper("sampler", user))
    user.ctl("stop", recording)
    assert b"guards" not in stored.unpacked(user.daemon.file_of(recording))


def test_nested_recordings_each_see_what_their_owner_may(user, new_user, setuid_program):
    root = new_user(uid=0)
    inner = f"profctl record -F 499 --id-file {user.home}/id sh -c 'spin 0.5; {setuid_program}'"
    root.record("--id-file", "id", "guards", "as_user", user.uid, "sh", "-c",
                f"cd {user.home}; stacks callback; {inner}")

    outer_id = (root.home / "id").read_text().strip()
    outer, bound = root.stacks(outer_id).whole(), root.bounds(outer_id)
    for name, seconds in ("callback", 0.3), ("spin", 0.5), ("secret_work", 0.5):
        assert outer.under("main", name).total() / bound.hz == bound.seconds(seconds)
    assert user.stacks().under("main", "spin").total() / 499 == user.bounds().seconds(0.5)
    assert not user.stacks().under("callback") and not user.stacks().under("secret_work")


def test_recordings_share_their_events_and_each_has_one_ring(new_daemon, new_user):
    user = new_user(new_daemon())
    spinner = user.spawn("spin", 600)
    first = user.start(spinner, "-e", "cpu-clock")
    sampler, collector = user.daemon.helper("sampler", user), user.daemon.collector()
    assert len(descriptors_of(sampler, "bpf")) == 1 and not descriptors_of(sampler, "perf_event")
    assert not descriptors_of(user.daemon.process.pid, "bpf")

    events = len(descriptors_of(collector, "perf_event"))
    others = [user.start(spinner, "-e", "cpu-clock") for _ in range(8)]
    assert len(descriptors_of(collector, "perf_event")) == events
    await_cpu_time(spinner.pid, 0.3)
    for recording in first, *others:
        user.ctl("stop", recording)
        assert user.rows(recording)["spin"]["totalSamples"] >= bounds.fewest_samples(0.3)
    wait_until(lambda: len(descriptors_of(collector, "perf_event")) < events and
               len(os.listdir(f"/proc/{collector}/task")) == 1)


def test_recordings_in_many_cgroups_share_one_sideband_event(new_daemon, new_user, builds):
    """The kernel goes through all of them at each mmap on the machine."""
    user, shells, counts = new_user(new_daemon()), {}, []
    for number in range(6):
        (builds.folder / str(number)).mkdir()
        shell = builds.spawn(str(number), user, "sh", "-c", "echo; read go; spin")
        shell.stdout.readline()
        shells[user.start(shell, "-e", "cpu-clock")] = shell
        counts.append(len(descriptors_of(user.daemon.collector(), "[perf_event]")))
    assert counts[5] - counts[4] == os.cpu_count()

    for recording, shell in shells.items():
        shell.communicate("\n")
        user.ctl("stop", recording)
        assert user.stacks(recording).whole().under("main", "spin").total() >= \
            user.bounds(recording).fewest_samples(0.2)


def test_only_the_collector_may_use_bpf(new_daemon):
    daemon, cap_bpf = new_daemon(), 1 << 39
    assert not int(process_status(daemon.process.pid)["CapPrm"][0], 16) & cap_bpf
    status = process_status(daemon.collector())
    assert status["Seccomp"] == ["2"]
    assert int(status["CapPrm"][0], 16) & ~(1 << 21) == cap_bpf | 1 << 38 | 1 << 14 | 1 << 2


def test_one_users_rates_in_a_shared_cgroup_are_bounded_and_cost_no_other_theirs(new_daemon,
                                                                                 new_user, builds):
    daemon = new_daemon()
    greedy, other = new_user(daemon), new_user(daemon)
    targets = [builds.spawn("a.service", who, "sh", "-c", "echo; read go")
               for who in (greedy, other)]
    for target in targets:
        target.stdout.readline()
    for rate in 20000, 19999, 20000:
        greedy.start(targets[0], "-e", "cpu-clock", "-F", rate)
    assert "50000 Hz" in greedy.fails("start", "-e", "cpu-clock", "-F", 19998, "-p", targets[0].pid)
    other.start(targets[1], "-e", "cpu-clock", "-F", 19998)


def test_software_events_count_towards_that_rate(new_daemon, new_user):
    user = new_user(new_daemon())
    target, events = user.spawn("sleep", "infinity"), ",".join(["page-faults"] * 10)
    for period in 1, 2:
        user.start(target, "-e", events, "-c", period)
    assert "50000 Hz" in user.fails("start", "-e", events, "-c", 3, "-p", target.pid)


def test_one_user_cannot_take_all_of_the_collectors_descriptors(new_daemon, new_user, builds):
    files = 400 + 200 * os.cpu_count()
    daemon = new_daemon(prefix=["prlimit", f"--nofile={files}"])
    greedy, events = new_user(daemon), ",".join(["page-faults"] * 16)
    for number in range(files // 32):
        (builds.folder / str(number)).mkdir()
        target = builds.spawn(str(number), greedy, "sh", "-c", "echo; read go")
        target.stdout.readline()
        result = greedy.ctl("start", "-e", events, "-p", target.pid, status=None)
        if result.returncode != 0:
            break
    assert "too many different events" in result.stderr
    new_user(daemon).record("-e", events, "true")


def test_a_recording_that_cannot_follow_its_command_says_so(new_daemon, new_user, builds):
    user = new_user(new_daemon())
    for folder in builds.folder, builds.folder / "b.service":
        os.chown(folder / "cgroup.procs", user.uid, user.uid)
    target = builds.spawn("b.service", user, "sh", "-c", "echo; read go")
    target.stdout.readline()
    for rate in 20000, 19999, 9900:
        user.start(target, "-e", "cpu-clock", "-F", rate)

    client = builds.spawn("a.service", user, "profctl", "record", "--require-profile", "--id-file",
                          "id", "sh", "-c", 'echo $$ > "$0/cgroup.procs"; spin',
                          builds.folder / "b.service")
    assert client.wait() == 125
    recording = (user.home / "id").read_text().strip()
    assert "may have no more timers" in user.ctl("report", recording).stderr


def test_brief_processes_in_new_cgroups_keep_their_names(new_daemon, new_user, builds):
    user = new_user(new_daemon())
    for path in builds.folder, builds.folder / "cgroup.procs":
        os.chown(path, user.uid, user.uid)
    builds.run("a.service", user, "profctl", "record", "sh", "-c", """for i in $(seq 30); do
        mkdir "$0/$i"; sh -c 'echo $$ > "$0/cgroup.procs"; exec spin 0.02' "$0/$i"; rmdir "$0/$i"
        done""", builds.folder)
    # Only the first can have mapped its program where no event saw that.
    assert user.stacks().under("spin", "[unknown]").total() <= bounds.most_samples(0.02)
    assert user.stacks().under("main", "spin")


def test_a_stuck_sampler_costs_no_other_recording_anything(user, new_user):
    greedy = new_user()
    flood = greedy.spawn("profctl", "record", "guards", "flood", "spin", 600, ready=True)
    sampler = greedy.daemon.helper("sampler", greedy)
    with frozen(sampler):
        print(file=flood.stdin, flush=True)
        user.record("spin", 0.5)
    assert user.stacks().whole().under("main", "spin").total() >= bounds.fewest_samples(0.5)


def test_an_idle_recording_sleeps_in_a_small_ring_and_wakes_again(new_daemon, new_user):
    user = new_user(new_daemon())
    shell = user.spawn("sh", "-c", "echo ready; read go; spin", ready=True)
    user.start(shell)
    sampler = user.daemon.helper("sampler", user)
    wait_until(lambda: user.json("status")["daemon"]["ringBytes"] == 512 << 10)
    wait_until(lambda: process_state(sampler)[0] == "S" and
               pathlib.Path(f"/proc/{sampler}/maps").read_text().count("bpf-map") == 2)
    assert user.json("report")["elapsedUsec"] > 3e6

    shell.communicate("\n")
    wait_until(lambda: user.json("show")["state"] == "done")
    assert user.stacks().under("main", "spin").total() >= bounds.fewest_samples(0.2)


def test_a_killed_collector_interrupts_its_recordings_and_is_replaced(new_daemon, new_user):
    user = new_user(new_daemon())
    client = user.spawn("profctl", "record", "sh", "-c", "echo ready; read go; exit 9", ready=True)
    os.kill(user.daemon.collector(), signal.SIGKILL)
    wait_until(lambda: user.json("show")["state"] == "interrupted")
    client.communicate("\n")
    assert client.returncode == 9

    user.record("spin")
    assert user.json("show")["method"] == "cgroup"
    assert user.rows()["spin"]["totalSamples"] >= user.bounds().fewest_samples(0.2)


def test_without_bpf_status_says_why_and_events_are_per_task(daemon_without_bpf, new_user):
    user = new_user(daemon_without_bpf)
    status = user.json("status")
    assert not status["bpf"] and any("may not load BPF" in note for note in status["notes"])

    cgroup = user.record("sh", "-c", "spin 0.3; cat /proc/self/cgroup")
    assert cgroup == pathlib.Path("/proc/self/cgroup").read_text()
    info = user.json("show")
    assert (info["method"], info["stackBytes"]) == ("tasks", 49152)
    assert user.stacks().whole().under("main", "spin").total() >= user.bounds().fewest_samples(0.3)

    user.record("--off-cpu", "sleep", 0.3)
    assert user.stacks().whole().under("clock_nanosleep", "[waiting]").total() >= 290_000


def test_without_bpf_a_setuid_programs_time_is_missing_from_the_coverage(daemon_without_bpf,
                                                                         new_user, setuid_program):
    user = new_user(daemon_without_bpf)
    assert "cover only" in user.ctl("record", "sh", "-c", f"spin 0.1; {setuid_program}").stderr
    assert user.json("show")["cpuSeconds"] >= 0.6


@pytest.mark.parametrize("options", [[], ["--off-cpu"]])
def test_a_cgroup_is_recorded_with_and_without_bpf(either_user, new_user, builds, options):
    admin, worker = new_user(either_user.daemon, groups=[51999]), either_user
    recording = admin.ctl("start", "--cgroup", builds.name, *options).stdout.strip()
    builds.run("a.service", worker, "sh", "-c", "spin 0.3; sleep 0.3")
    worker.run("stacks", "callback")
    admin.ctl("stop", recording)

    stacks = admin.stacks(recording, "--uid", worker.uid).whole()
    assert stacks.under("main", "spin") and not admin.stacks(recording).under("callback")
    asleep = stacks.under("sleep", "clock_nanosleep", "[waiting]")
    assert (asleep.total() >= 290_000) == bool(options)


def test_a_brief_process_in_a_scope_has_its_user(new_daemon, new_user, builds):
    daemon = new_daemon("admin_group = 51999")
    user, admin = new_user(daemon), new_user(daemon, groups=[51999])
    recording = admin.ctl("start", "--cgroup", builds.name, "-F", 2999).stdout.strip()
    sampler = children_named(daemon.process.pid, "profd-sampler")[0]
    with frozen(sampler):
        builds.run("a.service", user, "spin", 0.1)
    admin.ctl("stop", recording)
    stacks = admin.stacks(recording).under("main", "spin")
    assert stacks and stacks == admin.stacks(recording, "--uid", user.uid).under("main", "spin")


def test_a_command_has_its_name_from_its_first_sample(new_daemon, new_user, bpf):
    """A tick must fall within the hook on exec, which a long command line slows down. That happens
    in about one of 70 such recordings."""
    user = new_user(new_daemon())
    for _ in range(300):
        user.run("profctl", "record", "-e", "cpu-clock", "-F", "20000", "true", *["x" * 30] * 130)
    rows = user.json("report", "--since", "1 day", "--by", "process")["rows"]
    assert [row["name"] for row in rows] == ["true"]
