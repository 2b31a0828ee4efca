"""Builds in sandboxes, with the client outside, or inside with only the socket."""
import shlex
import subprocess

import pytest

from harness import SANITIZED, compile_program, wait_until

SYSTEM = ["--ro-bind", "/usr", "/usr", "--ro-bind-try", "/lib64", "/lib64", "--ro-bind", "/lib",
          "/lib", "--ro-bind", "/bin", "/bin", "--dev", "/dev"]
WORK_SECONDS = 0.25

pytestmark = pytest.mark.usefixtures("user_namespaces")


def make_root(user, name):
    """A folder in which /opt/app does its work in the library function NAME."""
    root = user.home / name
    (root / "opt").mkdir(parents=True)
    (root / "main.c").write_text(
        f"#include <stdio.h>\ndouble {name}(double); int main(int n, char **words) {{"
        f'if (n > 1) puts("ready"), fflush(0), getchar(); {name}({WORK_SECONDS}); return 0; }}')
    library = compile_program(root / "opt/lib.so", "spin.c", "-shared", "-fPIC", "-DLIBRARY",
                              f"-DNAME={name}", "-Wl,-soname,/opt/lib.so")
    subprocess.run(["gcc", "-o", root / "opt/app", root / "main.c", library], check=True)
    return root


def assert_work_is_named(user, *recording):
    named = user.stacks(*recording).whole().under("app", "main", "work")
    assert named.total() >= user.bounds(*recording).fewest_samples(WORK_SECONDS)


def in_bubblewrap(root, *options):
    return ["bwrap", "--unshare-all", *SYSTEM, "--ro-bind", root / "opt", "/opt", *options]


def in_chroot(root):
    """As sbuild's unshare mode does it, on a file system that is nowhere else."""
    script = ('mkdir -p "$0.root" && mount -t tmpfs none "$0.root" && cp -r "$0/opt" "$0.root" && '
              'for d in usr lib lib64 bin; do [ ! -e /$d ] || { mkdir "$0.root/$d" && '
              'mount --rbind /$d "$0.root/$d"; }; done && exec chroot "$0.root" "$@"')
    return ["unshare", "-Urmpf", "sh", "-c", script, root]


@pytest.mark.parametrize("sandbox", [in_bubblewrap, in_chroot])
def test_one_path_names_different_files_in_two_sandboxes(user, sandbox):
    first, second = (sandbox(make_root(user, name)) + ["/opt/app"]
                     for name in ("first", "second"))
    user.record("sh", "-c", shlex.join(map(str, first)) + " & " + shlex.join(map(str, second)) +
                "; wait")
    stacks, fewest = user.stacks().whole(), user.bounds().fewest_samples(WORK_SECONDS)
    assert stacks.under("main", "first").total() >= fewest
    assert stacks.under("main", "second").total() >= fewest
    assert user.json("show")["missedBinaries"] == 0


@pytest.mark.parametrize("sandbox", [in_bubblewrap, in_chroot])
def test_a_running_sandbox_is_attached_to_from_outside(user, sandbox):
    target = user.spawn(*sandbox(make_root(user, "work")), "/opt/app", "wait", ready=True)
    user.start(target)
    target.communicate("\n")
    wait_until(lambda: user.json("show")["state"] == "done")
    assert_work_is_named(user)


@pytest.fixture
def inside(user, tools):
    """Runs a script in all namespaces, as its root, with no /proc and no /sys."""
    root = make_root(user, "work")
    return lambda script, **options: user.run(
        *in_bubblewrap(root, "--uid", "0", "--gid", "0", "--ro-bind", tools, tools, "--bind",
                       user.daemon.socket, "/run/profd/profd.sock", "--unsetenv", "PROFD_SOCKET",
                       "--bind", user.home, "/out", "--chdir", "/out",
                       *(["--proc", "/proc"] if SANITIZED else [])), "sh", "-ec", script, **options)


def test_a_client_inside_needs_only_the_socket(user, inside):
    report = inside("profctl record -o saved /opt/app; profctl stat true; profctl report saved")
    assert "work" in report.stdout.splitlines()[4]
    assert [info["owner"] for info in user.json("list")] == [user.uid] * 2
    assert_work_is_named(user, "saved")


def test_a_pid_inside_is_the_sandboxs_own(user, inside):
    inside("mkfifo go; /opt/app wait < go & exec 3> go; id=$(profctl start --pid $!); echo >&3;"
           "wait; profctl stop $id")
    assert_work_is_named(user)


def test_root_inside_is_no_administrator_and_sees_no_pid_outside(user, inside):
    outside = user.spawn("sleep", "infinity")
    assert "only administrators" in inside("profctl start --all", status=1).stderr
    assert "no such process" in inside(f"profctl start --pid {outside.pid}", status=1).stderr
