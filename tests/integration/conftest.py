# SPDX-License-Identifier: LGPL-2.1-or-later
import os
import pathlib
import platform
import shutil
import signal
import tempfile

import pytest

import bounds
import machine
from harness import BUILD, Daemon, PROGRAMS, User, compile_program
from slices import Slice, private_cgroup


@pytest.fixture(scope="session")
def stall_watcher(tmp_path_factory):
    watcher = bounds.StallWatcher(
        compile_program(tmp_path_factory.mktemp("stalls") / "stalls", "stalls.c"))
    yield watcher
    watcher.stop()


@pytest.fixture(autouse=True)
def stolen_time(stall_watcher):
    bounds.begin_test(stall_watcher)
    yield
    bounds.end_test()


@pytest.fixture(scope="session")
def own_cgroup():
    """A recording's timers are on its target's cgroup, so the tests keep to one of their own."""
    if os.geteuid() != 0:
        pytest.skip("profd needs root")
    with private_cgroup():
        yield


@pytest.fixture(scope="session")
def base(own_cgroup):
    """A folder that every user can enter. The build tree may be closed to them."""
    os.umask(0o022)
    # A shell ignores it in what it starts with &, and our children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="profd-") as name:
        os.chmod(name, 0o755)
        yield pathlib.Path(name)


@pytest.fixture(scope="session")
def tools(base):
    folder = base / "bin"
    folder.mkdir()
    shutil.copy(BUILD / "client/profctl", folder)
    shutil.copy(BUILD / "client/libprofd-heap.so", folder)
    shutil.copy(PROGRAMS / "storm.sh", folder)
    (folder / "drop-in").mkdir()
    for name in "create_gcov", "gcc-auto-profile", "perf", "profile_merger":
        shutil.copy(BUILD / "client/cli/drop-in" / name, folder / "drop-in")
    for name in ("spin", "stacks", "lifetimes", "guards", "secret", "faults", "schedules",
                 "allocations", "resources"):
        compile_program(folder / name, name + ".c")
    compile_program(folder / "causes", "causes.c", "-g")
    library = compile_program(folder / "libshares.so", "spin.c", "-shared", "-fPIC", "-DLIBRARY",
                              "-DNAME=in_library")
    compile_program(folder / "shares", "shares.c", library)
    return folder


@pytest.fixture
def folder(base):
    path = pathlib.Path(tempfile.mkdtemp(dir=base))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def daemon(base):
    running = Daemon(base, "admin_group = 51999")
    yield running
    running.stop()


@pytest.fixture
def new_daemon(folder):
    made = []

    def make(*arguments, **options):
        made.append(Daemon(folder, *arguments, **options))
        return made[-1]
    yield make
    for one in made:
        one.stop()


@pytest.fixture
def new_user(daemon, tools, folder):
    made = []

    def make(of=daemon, **options):
        made.append(User(of, tools, folder, **options))
        return made[-1]
    yield make
    for one in made:
        one.end_processes()


@pytest.fixture
def user(new_user):
    return new_user()


@pytest.fixture
def cgroups(base):
    if not machine.has_writable_cgroups():
        pytest.skip("needs a writable cgroup v2 hierarchy")


@pytest.fixture
def bpf(base):
    if not machine.has_bpf():
        pytest.skip("needs BPF, BTF and Linux 6.1")


@pytest.fixture
def daemon_without_bpf(new_daemon, tools):
    return new_daemon("admin_group = 51999", prefix=[tools / "guards", "deny_bpf"])


@pytest.fixture(params=["bpf", "tasks"])
def either_user(request, new_user):
    """A user of the collector, and one of a daemon that must do without."""
    if request.param == "tasks":
        return new_user(request.getfixturevalue("daemon_without_bpf"))
    request.getfixturevalue("bpf")
    return new_user()


@pytest.fixture
def setuid_program(new_user, tools, folder):
    if not machine.honours_setuid(folder):
        pytest.skip("setuid has no effect here")
    program = pathlib.Path(shutil.copy(tools / "secret", folder / "secret"))
    os.chown(program, new_user().uid, 0)
    program.chmod(0o4755)
    return program


@pytest.fixture
def kernel_symbols(base):
    if not machine.shows_kernel_addresses():
        pytest.skip("the kernel hides its addresses")


@pytest.fixture
def emulation(base):
    if platform.machine() != "x86_64":
        pytest.skip("branch stacks are emulated only on x86-64")


@pytest.fixture
def user_namespaces(base):
    if not machine.has_user_namespaces():
        pytest.skip("needs unprivileged user namespaces")


@pytest.fixture
def no_pmu(base):
    if machine.has_pmu():
        pytest.skip("this machine has hardware counters")


@pytest.fixture
def two_cpus():
    if len(machine.cpus()) < 2:
        pytest.skip("needs two CPUs")
    return machine.cpus()[:2]


@pytest.fixture
def builds(cgroups, folder):
    made = Slice(folder.name)
    yield made
    made.remove()
