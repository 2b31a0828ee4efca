# SPDX-License-Identifier: LGPL-2.1-or-later
"""What needs a machine of its own: systemd, sysctls, modules, hotplug, and a PMU on arm64.

Each guest runs one job, and the tests read what it left. Guests are kept in $PROFD_GUEST_DIR.

The arm64 guest's clock goes by its instructions, so the host's load changes nothing there. That of
the x86-64 guest runs on while the host has its CPUs, and no timer fires meanwhile. So its tests ask
what the samples hold, and not how many a second had.

profctl names PLT stubs and stripped functions from the files that it finds when it reads a
recording, and those differ between a guest and the host. So compare the names in two outputs only
if one machine made both.
"""
import json
import os
import pathlib
import platform
import re
import shutil
import subprocess

import pytest

import bounds
import stored
from goroutines import build_goroutines
from harness import BUILD, PROGRAMS, SOURCE, Stacks, assert_coverage_is_that_of, compile_program

HERE = pathlib.Path(__file__).parent
GUESTS = pathlib.Path(os.environ.get("PROFD_GUEST_DIR", BUILD / "guests"))


def run(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def build_guest(architecture):
    """Returns the compiler's flags for the guest's libraries."""
    triple, guest = f"{architecture}-linux-gnu", GUESTS / architecture
    if os.geteuid() != 0:
        pytest.skip("building a guest needs root")
    if not (guest / "vmlinuz").exists():
        run(HERE / f"build-{architecture}.sh", guest)
    root = guest / "root"
    return [f"--sysroot={root}", f"-B{root}/usr/lib/{triple}", f"-L{root}/lib/{triple}"]


def make_job(architecture, folder):
    flags, compiler = build_guest(architecture), f"{architecture}-linux-gnu-gcc"
    job = folder / "job"
    job.mkdir()
    shutil.copy(HERE / f"job-{architecture}.sh", job / "run")
    for name in "spin", "stacks", "lifetimes", "guards", "secret", "allocations", "resources":
        compile_program(job / name, name + ".c", *flags, compiler=compiler)
    compile_program(job / "libshares.so", "spin.c", *flags, "-shared", "-fPIC", "-DLIBRARY",
                    "-DNAME=in_library", "-Wl,-soname,/job/libshares.so", compiler=compiler)
    compile_program(job / "shares", "shares.c", job / "libshares.so", *flags, compiler=compiler)
    for name in "alice", "bob":
        compile_program(job / name, "spin.c", f"-DNAME={name}_works", *flags, compiler=compiler)
    if architecture == "aarch64":
        compile_program(job / "loop", "loop-aarch64.S", "-nostdlib", "-static", compiler=compiler)
        shutil.copy(PROGRAMS / "timed.py", job)
        build_goroutines(folder / "go", job / "goroutines", folder / "go-cache", "go",
                         "-ldflags=-s -w", GOARCH="arm64", CC=" ".join([compiler, *flags]))
    return job


def run_job(architecture, job):
    out = job.with_name("out")
    out.mkdir()
    run(HERE / f"run-{architecture}.sh", GUESTS / architecture, job, out)
    assert (out / "status").read_text() == "0\n", (out / "log").read_text()
    return out


def repack(out, packages, edit):
    """Makes one package of all their files, with the last one's scripts and edited control file."""
    root = out.with_suffix(".d")
    for package in packages:
        run("dpkg-deb", "--extract", package, root)
    run("dpkg-deb", "--control", packages[-1], root / "DEBIAN")
    control = root / "DEBIAN/control"
    control.write_text(edit(control.read_text()))
    run("dpkg-deb", "-Znone", "--build", root, out)
    shutil.rmtree(root)


def add_packages(job, debs):
    version = run("dpkg-deb", "--field", debs["profd"], "Version").strip()
    for name, package in debs.items():
        shutil.copy(package, job / f"{name}.deb")
        repack(job / f"{name}-next.deb", [package], lambda control: re.sub(
            rf"(Version: |\(= ){re.escape(version)}", r"\g<0>.1", control))

    # Release 0.1.0 was one package. Today's files stand in for its own, unless it is given.
    if released := os.environ.get("PROFD_TEST_RELEASED_DIR"):
        shutil.copytree(released, job / "released")
    else:
        (job / "released").mkdir()
        repack(job / "released/profd.deb", [debs["profctl"], debs["profd"]], lambda control: (
            control.replace(f"profctl (= {version}), ", "").replace(version, "0.1.0")))


@pytest.fixture(scope="module")
def x86(tmp_path_factory, request):
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        pytest.skip("the guest is Debian 12, and needs packages that were built there")
    if platform.machine() != "x86_64":
        pytest.skip("building this guest runs its programs, which works only on x86-64")
    job = make_job("x86_64", tmp_path_factory.mktemp("x86_64"))
    add_packages(job, request.getfixturevalue("debs"))
    return run_job("x86_64", job)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    folder, triple = tmp_path_factory.mktemp("aarch64"), "aarch64-linux-gnu"
    job, root = make_job("aarch64", folder), GUESTS / "aarch64/root"
    environment = {"PATH": os.environ["PATH"], "PKG_CONFIG_SYSROOT_DIR": str(root),
                   "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/{triple}/pkgconfig:"
                                        f"{root}/usr/share/pkgconfig"}
    for command in ([SOURCE / "configure", f"--host={triple}", "--enable-werror", "CFLAGS=-O2",
                     "CC=" + " ".join([f"{triple}-gcc", *build_guest("aarch64")])],
                    ["make", f"-j{os.cpu_count()}"]):
        run(*command, cwd=folder, env=environment)
    for program in [*folder.glob("daemon/profd*"), folder / "client/profctl",
                    folder / "client/libprofd-heap.so"]:
        shutil.copy(program, job)
    return run_job("aarch64", job)


def profctl(*arguments):
    return subprocess.run([BUILD / "client/profctl", *arguments], capture_output=True, text=True,
                          check=True).stdout


def counters(path):
    return json.loads(path.read_text())["counters"]


def stacks_of(path, *options):
    return Stacks(profctl("export", "--format=folded", path, *options))


def assert_all_whole(stacks, *frames):
    """The last of the frames has samples, and each of those has a whole stack through them all."""
    found = stacks.under(frames[-1])
    assert found and found == found.whole().under(*frames)


def test_the_socket_starts_the_service_and_it_logs_to_the_journal(x86):
    assert (x86 / "before-first-call").read_text() == "inactive\n"
    journal = (x86 / "journal").read_text()
    assert "uid 4242 profiles process" in journal and "_TRANSPORT=journal" in journal
    assert any(all(field in entry for field in (
        "PROFD_ACTION=started", "PROFD_UID=4242", 'PROFD_COMMAND=["spin","1"]', "PROFD_RECORDING="))
        for entry in journal.split("[s="))
    assert "PROFD_ACTION=refused" in journal


def test_a_user_attaches_and_reads_the_report(x86):
    assert (x86 / "attached").read_text().splitlines()[4].endswith(" spin")


def test_systemd_finds_the_service_sound_and_confined(x86):
    assert (x86 / "verify").read_text() == ""
    assert float(re.search(r"exposure level .*: ([\d.]+)", (x86 / "security").read_text())[1]) <= 4


def test_cap_sys_admin_is_kept_only_where_the_kernel_demands_it(x86):
    held = [int(re.search(r"CapPrm:\s*(\w+)", (x86 / f"daemon-{level}").read_text())[1], 16)
            for level in (3, 2)]
    assert held[0] - held[1] == 1 << 21


def test_an_upgrade_restarts_the_service_and_keeps_the_recordings(x86):
    old, new, _ = (x86 / "pids").read_text().split()
    assert old != new and (x86 / "list").read_text() == (x86 / "list-before").read_text()
    before, after = (Stacks((x86 / name).read_text()) for name in ("folded-before", "folded"))
    assert before == after and after.total() == stacks_of(x86 / "level-0.profd").total() > 0


def test_a_reload_takes_good_settings_and_fails_on_bad_ones(x86):
    assert "failed" in (x86 / "bad-reload").read_text()
    assert "of 77.0 MiB" in (x86 / "reloaded").read_text()
    assert len(set((x86 / "pids").read_text().split()[1:])) == 1


def test_the_watchdog_restarts_only_a_daemon_that_hangs(x86):
    assert (x86 / "restarts").read_text().split() == ["0", "1"]


def test_a_purge_leaves_nothing(x86):
    assert (x86 / "purged").read_text() == ""


def test_a_purge_of_profd_leaves_just_what_profctl_alone_installs(x86):
    alone = (x86 / "client-alone").read_text().split()
    assert "/usr/bin/profctl" in alone and "/usr/sbin/profd" not in alone
    assert (x86 / "daemon-purged").read_text().split() == alone


def test_profctl_alone_reads_a_file_as_it_read_the_daemons_copy(x86):
    from_file, from_daemon = ((x86 / name).read_text() for name in ("without-daemon", "folded"))
    assert Stacks(from_file) == Stacks(from_daemon) and Stacks(from_file).under("main", "inner")


def test_an_upgrade_from_the_single_package_keeps_the_client_settings_and_recordings(x86):
    assert (x86 / "owners").read_text().splitlines() == [
        "profd: /usr/bin/profctl", "profctl: /usr/bin/profctl"]
    assert "of 55.0 MiB" in (x86 / "split-status").read_text()
    assert [info["state"] for info in json.loads((x86 / "split-list").read_text())] == ["done"] * 2
    assert (x86 / "split-daemon").read_text() == "/usr/sbin/profd\n"
    assert (x86 / "split-purged").read_text() == ""


def test_perf_is_refused_to_the_user(x86):
    assert (x86 / "perf.status").read_text() != "0\n"
    assert "perf_event_paranoid setting is 3" in (x86 / "perf").read_text()


@pytest.mark.parametrize("level", [0, 1, 2])
def test_recording_works_and_changes_no_sysctl(x86, level):
    before = (x86 / f"sysctls-{level}.before").read_text()
    assert "paranoid = 3" in before and f"kptr_restrict = {level}" in before
    assert (x86 / f"sysctls-{level}.after").read_text() == before

    stacks = stacks_of(x86 / f"level-{level}.profd")
    kernel_frames = {frame for stack in stacks for frame in stack if frame.endswith("_[k]")}
    assert_all_whole(stacks, "main", "inner")
    assert ("kptr_restrict is 2" in (x86 / f"status-{level}").read_text()) == (level == 2)
    if level == 2:
        assert kernel_frames == {"[kernel]_[k]"}
    leaf = "[kernel]_[k]" if level == 2 else "vfs_read_[k]"
    reading = stacks.under("main", "read_random")
    assert reading.under(leaf).total() > reading.total() / 2


def test_a_module_loaded_meanwhile_is_named(x86):
    rows = json.loads(profctl("report", "--json", x86 / "module.profd"))["rows"]
    named = sum(row["selfSamples"] for row in rows
                if row.get("object") == "[wp512]" and row["name"].startswith("wp512_"))
    assert named > stacks_of(x86 / "module.profd").under("shares", "main").total() / 2 > 0


def test_no_randomized_kernel_address_is_stored_or_logged(x86):
    kernel = stored.kernel_range((x86 / "kallsyms").read_text())
    files = list(x86.glob("*.profd"))
    assert len(files) == 26
    for path in files:
        stored.assert_no_kernel_address(path, kernel)
    messages = [line for line in (x86 / "journal").read_bytes().splitlines() if b"MESSAGE=" in line]
    assert not stored.addresses_in(b"\n".join(messages), kernel)


def test_recording_works_with_a_cpu_offline(x86):
    assert stacks_of(x86 / "offline.profd").whole().under("main", "spin")


def test_a_setuid_exec_on_a_new_cpu_is_not_seen(x86):
    stacks = stacks_of(x86 / "hotplug.profd")
    assert not stacks.under("secret", "main")

    # The wrapper works for half a second, and the program on the new CPU for one and a half.
    info = json.loads(profctl("show", "--json", x86 / "hotplug.profd"))
    last = f"--from={(info['endedUsec'] - info['startedUsec']) / 1e6 - 1.5:.3f}"
    assert next(iter(rows_of(x86 / "hotplug.profd", "--by", "process", last))) == "[unattributed]"
    assert b"secret_work" not in stored.unpacked(x86 / "hotplug.profd")


def test_branch_stacks_are_emulated_at_yamas_level_1(x86):
    info = json.loads(profctl("show", "--json", x86 / "yama-1.profd"))
    assert (info["branches"], info["unreadTraces"]) == ("emulated", 0)
    spinning = [trace for trace in stored.traces(x86 / "yama-1.profd")
                if trace.start[0] == "/job/spin" and trace.branches]
    assert len({trace.thread for trace in spinning}) == 2


def test_yama_is_named_when_it_forbids_emulation(x86):
    assert "ptrace_scope" in (x86 / "yama-2").read_text()
    assert "ptrace_scope" in (x86 / "yama-attach").read_text()


def test_users_are_refused_when_setuid_programs_are_dumpable(x86):
    assert "fs.suid_dumpable is 1" in (x86 / "suid-dumpable").read_text()


def test_recordings_outlast_a_restart(x86):
    assert [info["state"] for info in json.loads((x86 / "list").read_text())] == ["done"] * 7


def test_a_job_has_the_same_limits_and_its_own_cgroup_under_record(x86):
    plain = (x86 / "limits-plain").read_text()
    assert plain.splitlines() == ["0::/system.slice/limited.service", str(192 << 20),
                                  "100000 100000"]
    assert (x86 / "limits-recorded").read_text() == plain
    assert stacks_of(x86 / "limited.profd").whole().under("spin", "main", "spin")


def test_a_command_is_followed_into_another_unit(x86):
    assert stacks_of(x86 / "moved.profd").whole().under("spin", "main", "spin")


def test_large_stacks_and_sleeping_threads_are_whole_on_debians_kernel(x86):
    assert stacks_of(x86 / "large.profd").whole().under("main", "with_large_frame", "descend")
    stacks = stacks_of(x86 / "asleep.profd")
    assert stacks and stacks == stacks.whole().under("clock_nanosleep", "hrtimer_nanosleep_[k]")


def assert_tracing_works(out):
    """The job has recorded `allocations mixture`, and three modes of `resources`."""
    heap, calls = (json.loads(profctl("show", "--json", out / name))
                   for name in ("heap.profd", "calls.profd"))
    assert (heap["heapAllocations"], heap["heapFrees"], heap["lostTraced"]) == (240003, 220000, 0)
    assert 10**7 < heap["peakRssBytes"] < 32 << 20 and calls["writtenBytes"] == 15
    leaks = stacks_of(out / "heap.profd", "--event=heap-leaked")
    assert leaks.whole().under("main", "large_leaks", "allocate").total() == 3 << 20

    assert stacks_of(out / "calls.profd").under("main", "sys_getppid").total() == 400000
    assert stacks_of(out / "calls.profd", "--event=path-errors")[
        "resources", "sys_openat", "/no/such/file"] == 300
    assert stacks_of(out / "refused.profd", "--event=syscall-errors").under(
        "sys_getppid").total() == 100
    assert stacks_of(out / "lock.profd", "--event=wakers").under(
        "wants_lock", "[woken by holder]", "releases_lock").total() >= 300000


def test_allocations_calls_and_wakers_are_traced_on_debians_kernel(x86):
    assert_tracing_works(x86)


def test_programs_on_overlayfs_are_named_whichever_layer_has_them(x86):
    for name in "alice_works", "bob_works":
        assert stacks_of(x86 / "overlay.profd").whole().under("main", name)


def rows_of(path, *options):
    report = json.loads(profctl("report", "--json", path, *options))
    return {row["name"]: row for row in report["rows"]}


def test_the_machine_shows_two_users_work_with_names(x86):
    path = x86 / "all.profd"
    by_uid = {row.get("uid"): row for row in rows_of(path, "--by", "user").values()}
    for name, uid in ("alice", 4343), ("bob", 4444):
        stacks = Stacks(profctl("export", "--format=folded", "--uid", str(uid), path))
        assert_all_whole(stacks, name, "main", f"{name}_works")
        assert stacks.under(f"{name}_works").total() > stacks.total() / 2
        assert by_uid[uid]["selfSamples"] == stacks.total()
        assert rows_of(path, "--by", "unit")[f"{name}.service"]["selfSamples"] == stacks.total()
        assert set(rows_of(path, "--by", "process", "--unit", name)) <= {name, "systemd"}


def test_idle_time_is_apart(x86):
    info = json.loads(profctl("show", "--json", x86 / "all.profd"))
    length = (info["endedUsec"] - info["startedUsec"]) / 1e6
    assert info["idleSeconds"] + info["cpuSeconds"] == pytest.approx(3 * length, rel=0.1)
    assert 0 < info["idleSeconds"] < 1.1 * length
    busy = rows_of(x86 / "all.profd", "--by", "process")
    assert "[idle]" not in busy
    assert_coverage_is_that_of(busy, info)
    # This kernel reports one period for every tick, however late. So only thinning adds weight.
    n_periods = round(info["sampledSeconds"] * 99)
    assert n_periods <= info["samples"] - info["idleSamples"] + info["thinnedSamples"], info
    assert rows_of(x86 / "all.profd", "--by", "process", "--idle")["[idle]"]["selfSamples"] == \
        info["idleSamples"] > 0


def test_kernel_threads_are_named(x86):
    stacks = stacks_of(x86 / "switches.profd").under("kthread_[k]")
    assert any(stack[0].startswith("kworker/") for stack in stacks)
    assert stacks.whole() == stacks and not stacks.under("[unknown]")


def test_a_unit_or_some_cpus_show_only_their_own(x86):
    assert_all_whole(stacks_of(x86 / "unit.profd"), "main", "alice_works")
    assert set(rows_of(x86 / "unit.profd", "--by", "cgroup")) == {"/system.slice/alice.service"}
    assert set(rows_of(x86 / "cpus.profd", "--by", "cpu")) <= {"1", "2"}
    assert {"alice_works", "bob_works"} & set(rows_of(x86 / "cpus.profd")) == {"bob_works"}
    assert 0.7 < counters(x86 / "unit-counts")[0]["ratio"]["value"] < 1.05
    assert "nothing.service is not running" in (x86 / "no-unit").read_text()


def test_the_machine_and_units_are_refused_to_a_user(x86):
    assert (x86 / "refused").read_text().count("only administrators") == 2


def test_the_machines_recorder_holds_no_capability(x86):
    status = dict(line.split(":", 1) for line in open(x86 / "recorder"))
    assert [int(status[key], 16) for key in ("CapPrm", "CapEff", "CapInh", "CapAmb")] == [0] * 4
    assert not {"0", "65534"} & set(status["Uid"].split()) and int(status["Seccomp"]) == 2


@pytest.mark.parametrize("scope", ["machine", "command", "process"])
@pytest.mark.parametrize("collector", ["bpf", "tasks"])
def test_a_cpu_that_returns_is_sampled_again(x86, collector, scope):
    assert json.loads((x86 / f"status-{collector}").read_text())["bpf"] == (collector == "bpf")
    path = x86 / f"return-{collector}-{scope}.profd"
    for cpu, name in ("1", "alice_works"), ("2", "bob_works"):
        stacks = Stacks(profctl("export", "--format=folded", "-C", cpu, path))
        assert_all_whole(stacks, "main", name)


def test_a_cpu_that_returns_is_counted_again(x86):
    by_cpu = {counter["cpu"]: counter["value"] for counter in counters(x86 / "return-counts")}
    assert by_cpu[0] > by_cpu[1] > 2e9 and by_cpu[0] > by_cpu[2] > 2e9


def test_always_on_goes_on_after_a_restart(x86):
    slices = json.loads((x86 / "slices").read_text())
    assert {(info["frequency"], info["scope"]) for info in slices} == {(19, "machine")}
    assert "interrupted" not in {info["state"] for info in slices}
    assert "the slices cover only" in (x86 / "log").read_text()
    for name in "alice", "bob":
        report = json.loads((x86 / f"always-{name}").read_text())
        rows = {row["name"]: row for row in report["rows"]}
        assert {"alice_works", "bob_works"} & set(rows) == {f"{name}_works"}
        assert rows[f"{name}_works"]["totalWeight"] / 1e9 == bounds.seconds(4, hz=19)


@pytest.mark.parametrize("name, frames", [
    ("callback", ["main", "callback", "compare"]),
    ("interrupted", ["main", "interrupted", "handler"]), ("vdso", ["main", "vdso"]),
    ("plt", ["main", "plt"]), ("assembly", ["main", "assembly", "bare_assembly"]),
    ("generated", ["main", "generated", "[anonymous]"]), ("thread", ["work"])])
def test_cycles_give_whole_stacks_on_arm64(arm, name, frames):
    info = json.loads(profctl("show", "--json", arm / f"{name}.profd"))
    stacks = stacks_of(arm / f"{name}.profd")
    assert (info["event"], info["architecture"], info["lost"]) == ("cycles", "aarch64", 0)
    # Code in no file that has no frame pointer can only be passed by a guess.
    found = stacks.under("[guessed]") if name == "generated" else stacks.whole()
    assert found.under(*frames).total() > max(100, 0.85 * stacks.total())
    # The kernel starts with a period of one cycle. So several samples come before exec has
    # returned, when the old stack is gone. They weigh too little to show in folded stacks.
    query = ("SELECT count(*) AS n FROM samples WHERE truncated AND stack IN"
             " (SELECT stack FROM stack_frames WHERE function = 'load_elf_binary')")
    in_exec = json.loads(profctl("sql", "--json", arm / f"{name}.profd", query))[0]["n"]
    assert info["truncatedStacks"] - in_exec <= 0.01 * info["samples"]


def test_scripts_and_goroutines_have_their_frames_on_arm64(arm):
    python = stacks_of(arm / "python.profd")
    for name in "plain", "Größe.方法", "in_thread", "in_child":
        assert python.whole().under(f"{name} (/job/timed.py)_[py]", "spin (/job/timed.py)_[py]")
    assert stacks_of(arm / "perl.profd").whole().under("main::(script)_[pl]", "main::work_[pl]")

    go = stacks_of(arm / "go.profd").where(lambda stack: not stack[-1].endswith("_[k]"))
    assert go.whole().total() > 0.85 * go.total()
    for frames in (["main.callC", "crosscall2", "main.crunch"],
                   ["main.readClock", "time.Now"], ["main.allocate", "runtime.systemstack"],
                   ["main.descend", "runtime.morestack", "runtime.newstack"]):
        assert go.whole().under("runtime.goexit", *frames), frames


def test_large_stacks_and_waits_are_whole_on_arm64(arm):
    found = stacks_of(arm / "large.profd").under("descend")
    assert found.whole().under("with_large_frame").total() > 0.85 * found.total() > 0
    waiting = stacks_of(arm / "wall.profd").whole().under("main::(script)_[pl]", "[waiting]")
    assert waiting.total() >= 199_000


def test_allocations_calls_and_wakers_are_traced_on_arm64(arm):
    assert_tracing_works(arm)


def test_branch_stacks_are_refused_on_arm64_without_hardware(arm):
    assert "record without -b" in (arm / "branches").read_text()


def test_kernel_time_matches_the_programs_own_clock_on_arm64(arm):
    seconds = {name: float(value) for name, value in map(str.split, open(arm / "kernel"))}
    report = json.loads(profctl("report", "--json", arm / "kernel.profd"))
    assert report["method"] == "cgroup" and report["coverage"] > 0.95
    total = next(row["total"] for row in report["rows"] if row["name"] == "vfs_read")
    assert total == pytest.approx(seconds["read_random"] / sum(seconds.values()), abs=0.03)


LOOP = 100_000_005


def test_instructions_are_counted_exactly_by_any_of_their_names(arm):
    exact = counters(arm / "exact.json")
    assert [(one["value"], one["running"]) for one in exact] == [(LOOP, 1)] * 5


@pytest.mark.parametrize("name", ["multiplexed", "multiplexed-by-cpu"])
def test_twelve_events_take_turns_and_are_scaled(arm, name):
    twelve = counters(arm / f"{name}.json")[:12]
    assert [one["value"] for one in twelve] == [pytest.approx(LOOP, rel=0.02)] * 12
    assert all(0.2 < one["running"] < 0.8 and one["raw"] < 0.8 * LOOP for one in twelve)


def test_only_a_ratio_within_a_group_is_exact_when_events_take_turns(arm):
    fits = counters(arm / "fits.json")
    assert len({one["running"] for one in fits[:7]}) == 1 and 0 < fits[0]["running"] < 1
    assert fits[1]["ratio"] == {"name": "ipc", "value": pytest.approx(1, abs=0.001),
                                "estimate": False}
    assert fits[7]["ratio"]["estimate"]
    assert counters(arm / "multiplexed.json")[0]["ratio"]["estimate"]
    text = (arm / "text").read_text()
    assert "are scaled" in text and "not counted" in text and "take turns instead: -e '{" in text


@pytest.mark.parametrize("name, cause", [
    ("too-large", "than the processor has"), ("starved", "than are free"),
    ("watchdog", "than are free"), ("overtaken", "never had enough counters"),
    ("evicted", "counter")])
def test_a_group_that_reads_nothing_is_explained(arm, name, cause):
    silent = [one for one in counters(arm / f"{name}.json") if one["status"] != "counted"]
    assert silent and all(one["status"] == "not-counted" and one["value"] is None and
                          cause in one["reason"] for one in silent)
    assert all(one["value"] > 0 for one in counters(arm / f"{name}.json") if one not in silent)


def test_the_suggested_grouping_runs(arm):
    regrouped = counters(arm / "starved-regrouped.json")
    assert [one["value"] for one in regrouped] == [pytest.approx(LOOP, rel=0.02)] * 8
    assert [one["value"] for one in counters(arm / "too-large-regrouped.json")] == [
        pytest.approx(LOOP, rel=0.02)] * 8


def test_record_refuses_a_group_that_would_take_no_sample(arm):
    assert "than the processor has" in (arm / "record-too-large").read_text()
    assert "than are free" in (arm / "record-starved").read_text()
    assert [event["self"] > 0.9 for event in
            rows_of(arm / "group.profd", "-e", "all")["spin"]["events"]] == [True, True]


def test_the_defaults_leave_out_what_the_processor_lacks(arm):
    default = {one["event"]: one for one in counters(arm / "default.json")}
    assert default["instructions"]["ratio"]["value"] == pytest.approx(1, abs=0.01)
    assert default["cycles"]["ratio"]["value"] == pytest.approx(1, abs=0.02)
    assert default["branch-misses"]["status"] == "not-supported"
    listed = (arm / "events").read_text()
    assert "inst_retired/" in listed and "INST_RETIRED" in listed and "branch-misses" not in listed


def test_the_machine_is_counted_and_sampled_on_its_pmu(arm):
    # The machine's count includes profd's own start of the recording.
    busy, idle = (counters(arm / name)[1]["value"] for name in ("machine.json", "idle.json"))
    assert busy - idle == pytest.approx(LOOP, rel=0.02)
    assert stacks_of(arm / "machine.profd").whole().under("main", "spin").total() > 100


def test_the_timer_is_off_and_its_service_reaches_for_the_fleet(x86):
    lines = (x86 / "push").read_text().splitlines()
    assert (lines[0], lines[-1]) == ("disabled", "profd-push")
    assert "no answer from the fleet at 127.0.0.1" in lines[1] and "trying again" in lines[1]
