"""What needs a machine of its own: systemd, sysctls, modules, hotplug, and a PMU on arm64.

Each guest runs one job, and the tests read what it left. Guests are kept in $PROFD_GUEST_DIR.
"""
import json
import os
import pathlib
import platform
import shutil
import subprocess

import pytest

import stored
from harness import BUILD, SOURCE, Stacks, compile_program

HERE = pathlib.Path(__file__).parent
GUESTS = pathlib.Path(os.environ.get("PROFD_GUEST_DIR", BUILD / "guests"))


def run(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def build_for(architecture, folder):
    """Builds the guest if need be, and profd and the test programs against its libraries."""
    triple, guest, job = f"{architecture}-linux-gnu", GUESTS / architecture, folder / "job"
    if os.geteuid() != 0:
        pytest.skip("building a guest needs root")
    if not (guest / "vmlinuz").exists():
        run(HERE / f"build-{architecture}.sh", guest)

    root, compiler = guest / "root", f"{triple}-gcc"
    flags = [f"--sysroot={root}", f"-B{root}/usr/lib/{triple}", f"-L{root}/lib/{triple}"]
    environment = {"PATH": os.environ["PATH"], "PKG_CONFIG_SYSROOT_DIR": str(root),
                   "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/{triple}/pkgconfig:"
                                        f"{root}/usr/share/pkgconfig"}
    for command in ([SOURCE / "configure", f"--host={triple}", "--prefix=/usr", "--sysconfdir=/etc",
                     "--enable-werror", "CFLAGS=-O2", "CC=" + " ".join([compiler, *flags])],
                    ["make", f"-j{os.cpu_count()}", "install", f"DESTDIR={folder}/install"]):
        run(*command, cwd=folder, env=environment)

    job.mkdir()
    shutil.copy(HERE / f"job-{architecture}.sh", job / "run")
    for name in "spin", "stacks", "lifetimes", "guards", "secret":
        compile_program(job / name, name + ".c", *flags, compiler=compiler)
    compile_program(job / "libshares.so", "spin.c", *flags, "-shared", "-fPIC", "-DLIBRARY",
                    "-DNAME=in_library", "-Wl,-soname,/job/libshares.so", compiler=compiler)
    compile_program(job / "shares", "shares.c", job / "libshares.so", *flags, compiler=compiler)
    return job


def run_job(architecture, job):
    out = job.with_name("out")
    out.mkdir()
    run(HERE / f"run-{architecture}.sh", GUESTS / architecture, job, out)
    assert (out / "status").read_text() == "0\n", (out / "log").read_text()
    return out


@pytest.fixture(scope="module")
def x86(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("building the x86-64 guest runs its programs")
    job = build_for("x86_64", tmp_path_factory.mktemp("x86_64"))
    run("tar", "-cf", job / "install.tar", "-C", job.with_name("install"), ".")
    return run_job("x86_64", job)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    job = build_for("aarch64", tmp_path_factory.mktemp("aarch64"))
    for program in job.with_name("install").rglob("prof*"):
        if program.is_file() and os.access(program, os.X_OK):
            shutil.copy(program, job)
    return run_job("aarch64", job)


def profctl(*arguments):
    return subprocess.run([BUILD / "client/profctl", *arguments], capture_output=True, text=True,
                          check=True).stdout


def stacks_of(path):
    return Stacks(profctl("export", "--format=folded", path))


def test_the_socket_starts_the_service_and_it_logs_to_the_journal(x86):
    assert (x86 / "before-first-call").read_text() == "inactive\n"
    journal = (x86 / "journal").read_text()
    assert "uid 4242 profiles process" in journal and "_TRANSPORT=journal" in journal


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
    assert stacks.whole().under("main", "inner").total() > 0.3 * stacks.total()
    assert ("kptr_restrict is 2" in (x86 / f"status-{level}").read_text()) == (level == 2)
    if level == 2:
        assert kernel_frames == {"[kernel]_[k]"}
    leaf = "[kernel]_[k]" if level == 2 else "vfs_read_[k]"
    assert stacks.under("main", "read_random", leaf).total() > 0.2 * stacks.total()


def test_a_module_loaded_meanwhile_is_named(x86):
    rows = json.loads(profctl("report", "--json", x86 / "module.profd"))["rows"]
    assert sum(row["self"] for row in rows
               if row.get("object") == "[wp512]" and row["name"].startswith("wp512_")) > 0.3


def test_no_randomized_kernel_address_is_stored_or_logged(x86):
    kernel = stored.kernel_range((x86 / "kallsyms").read_text())
    files = list(x86.glob("*.profd"))
    assert len(files) == 7
    for path in files:
        stored.assert_no_kernel_address(path, kernel)
    messages = [line for line in (x86 / "journal").read_bytes().splitlines() if b"MESSAGE=" in line]
    assert not stored.addresses_in(b"\n".join(messages), kernel)


def test_recording_works_with_a_cpu_offline(x86):
    assert stacks_of(x86 / "offline.profd").under("main", "spin").total() > 50


def test_a_setuid_exec_on_a_new_cpu_is_not_seen(x86):
    stacks = stacks_of(x86 / "hotplug.profd")
    assert stacks[("[unattributed]",)] > 300  # the wrapper alone takes at most 250
    assert stacks.where(lambda stack: stack[0] != "[unattributed]").total() < 150
    assert b"secret_work" not in stored.unpacked(x86 / "hotplug.profd")


def test_branch_stacks_are_emulated_at_yamas_level_1(x86):
    info = json.loads(profctl("show", "--json", x86 / "yama-1.profd"))
    assert (info["branches"], info["unreadTraces"]) == ("emulated", 0)
    spinning = [trace for trace in stored.traces(x86 / "yama-1.profd")
                if trace.start[0] == "/job/spin" and trace.branches]
    assert len(spinning) > 50 and len({trace.thread for trace in spinning}) == 2


def test_yama_is_named_when_it_forbids_emulation(x86):
    assert "ptrace_scope" in (x86 / "yama-2").read_text()
    assert "ptrace_scope" in (x86 / "yama-attach").read_text()


def test_users_are_refused_when_setuid_programs_are_dumpable(x86):
    assert "fs.suid_dumpable is 1" in (x86 / "suid-dumpable").read_text()


def test_recordings_outlast_a_restart_and_cgroups_do_not(x86):
    assert [info["state"] for info in json.loads((x86 / "list").read_text())] == ["done"] * 7
    assert (x86 / "cgroups").read_text() == ""


@pytest.mark.parametrize("name, frames", [
    ("callback", ["main", "callback", "compare"]),
    ("interrupted", ["main", "interrupted", "handler"]), ("vdso", ["main", "vdso"]),
    ("plt", ["main", "plt"]), ("assembly", ["main", "assembly", "bare_assembly"]),
    ("generated", ["main", "generated", "[anonymous]"]), ("thread", ["work"])])
def test_cycles_give_whole_stacks_on_arm64(arm, name, frames):
    info = json.loads(profctl("show", "--json", arm / f"{name}.profd"))
    stacks = stacks_of(arm / f"{name}.profd")
    assert (info["event"], info["architecture"], info["lost"]) == ("cycles", "aarch64", 0)
    assert stacks.whole().under(*frames).total() > max(100, 0.85 * stacks.total())
    assert info["truncatedStacks"] <= 0.02 * info["samples"]


def test_branch_stacks_are_refused_on_arm64_without_hardware(arm):
    assert "record without -b" in (arm / "branches").read_text()


def test_kernel_time_matches_the_programs_own_clock_on_arm64(arm):
    seconds = {name: float(value) for name, value in map(str.split, open(arm / "kernel"))}
    report = json.loads(profctl("report", "--json", arm / "kernel.profd"))
    assert report["method"] == "cgroup" and report["coverage"] > 0.95
    total = next(row["total"] for row in report["rows"] if row["name"] == "vfs_read")
    assert total == pytest.approx(seconds["read_random"] / sum(seconds.values()), abs=0.03)
