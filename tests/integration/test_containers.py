# SPDX-License-Identifier: LGPL-2.1-or-later
"""Builds in sandboxes, with the client outside, or inside with only the socket."""
import os
import pathlib
import shlex
import subprocess

import pytest

import bounds
import stored
from harness import SANITIZED, compile_program, wait_until
from sandboxes import SYSTEM

WORK_SECONDS = 0.25

# A library names no sample within a clock tick of its last change.
AWAIT_TICK = "sleep 0.03"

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
              'mount --rbind /$d "$0.root/$d"; }; done && '
              f'{AWAIT_TICK} && exec chroot "$0.root" "$@"')
    return ["unshare", "-Urmpf", "sh", "-c", script, root]


def in_overlay(root):
    """The layers are on two file systems, and the library is copied up before it runs."""
    owner = root.parent.stat()
    os.chown(root / "opt/lib.so", owner.st_uid, owner.st_gid)
    script = ('mkdir -p "$0.top" && mount -t tmpfs none "$0.top" && cd "$0.top" && '
              'mkdir up work && '
              'mount -t overlay none /opt -o "xino=on,lowerdir=$0/opt,upperdir=up,workdir=work" && '
              f'chmod u+w /opt/lib.so && {AWAIT_TICK} && exec "$@"')
    return ["unshare", "-Urmpf", "sh", "-c", script, root]


@pytest.mark.parametrize("sandbox", [in_bubblewrap, in_chroot, in_overlay])
def test_one_path_names_different_files_in_two_sandboxes(user, sandbox):
    first, second = (sandbox(make_root(user, name)) + ["/opt/app"]
                     for name in ("first", "second"))
    user.record("sh", "-c", shlex.join(map(str, first)) + " & " + shlex.join(map(str, second)) +
                "; wait")
    stacks, fewest = user.stacks().whole(), user.bounds().fewest_samples(WORK_SECONDS)
    assert stacks.under("main", "first").total() >= fewest
    assert stacks.under("main", "second").total() >= fewest
    assert user.json("show")["missedBinaries"] == 0


ONE_AFTER_ANOTHER = {
    "new overlays": 'mount -t tmpfs none top; mkdir top/low top/up top/work; cp $0 top/low/app; '
                    'mount -t overlay -o lowerdir=top/low,upperdir=top/up,workdir=top/work none '
                    '/usr/libexec; sleep 0.03; exec /usr/libexec/app 0.02',
    "copied over": 'mount -t tmpfs none /usr/libexec; cp other /usr/libexec/app; sleep 0.03; '
                   '/usr/libexec/app 0; cp $0 /usr/libexec/app; exec /usr/libexec/app 0.02',
    "hiding a file": 'mount -t tmpfs none mnt; cp $0 mnt/app; sleep 0.03; exec mnt/app 0.0005',
}


@pytest.mark.parametrize("script", ONE_AFTER_ANOTHER.values(), ids=ONE_AFTER_ANOTHER)
def test_a_brief_sandbox_never_gets_the_names_of_a_file_with_its_inode_number(user, script):
    for name in "first", "second", "other":
        (user.home / "main.c").write_text(
            f"#include <stdlib.h>\n#include <sys/prctl.h>\ndouble {name}(double);"
            f'int main(int n, char **words) {{ prctl(PR_SET_NAME, "is_{name}");'
            f"{name}(atof(words[1])); return 0; }}")
        compile_program(user.home / name, "spin.c", "-DLIBRARY", f"-DNAME={name}",
                        user.home / "main.c")
    user.record("-F", 4999, "unshare", "-Urm", "sh", "-ec",
                'mkdir top mnt; mount -t tmpfs none mnt; cp other mnt/app; '
                'for name in first second first second first second first second; do '
                'unshare -m sh -ec "$0" $name; done', script)

    stacks = user.stacks()
    assert stacks.under("is_first") and stacks.under("is_second")
    for name, wrong in ("first", "second"), ("second", "first"):
        assert not stacks.under(f"is_{name}", wrong) and not stacks.under(f"is_{name}", "other")


@pytest.mark.parametrize("sandbox", [in_bubblewrap, in_chroot, in_overlay])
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


def with_sub_uids(user, inside, *command):
    """Starts a command as the uid INSIDE, in a namespace of the user's that has only sub-uids."""
    # A process loses its capabilities only when it leaves uid 0, so it goes there first.
    script = 'echo ready; read go; exec guards as_user 0 guards as_user "$@"'
    process = user.spawn("unshare", "-Upf", "--keep-caps", "sh", "-c", script, "sh", inside,
                         *command, ready=True)
    first = 700000 + user.uid % 1000 * 100
    for name in "uid_map", "gid_map":
        pathlib.Path(f"/proc/{process.pid}/{name}").write_text(f"0 {first} 100")
    return process, first + inside


@pytest.mark.parametrize("inside", [0, 42])
def test_a_sub_uid_trains_inside_its_owners_namespace(either_user, new_user, folder, emulation,
                                                      inside):
    user, out = either_user, folder / "out"
    out.mkdir()
    out.chmod(0o777)
    script = f"cd {out} && profctl record --branches=emulated -o saved spin 0.5"
    process, uid = with_sub_uids(user, inside, "sh", "-c", script)
    assert "recording" in process.communicate("\n")[1] and process.returncode == 0

    root = new_user(user.daemon, uid=0)
    info = root.json("show", out / "saved")
    assert (info["owner"], info["unreadTraces"]) == (uid, 0)
    assert root.stacks(out / "saved").whole().under("main", "spin").total() >= \
        bounds.Recording(info).fewest_samples(0.5)
    assert any(trace.branches for trace in stored.traces(out / "saved"))


def test_a_sub_uid_may_not_record_another_of_its_namespace(user, tools):
    process, _ = with_sub_uids(user, 0, "sh", "-c", """
        guards as_user 43 sh -c 'echo $$; exec sleep 600 > /dev/null 2>&1' | {
            read pid; guards as_user 42 profctl start --pid "$pid"; kill "$pid"; }""")
    assert "permission denied" in process.communicate("\n")[1]


def test_an_owner_traces_its_sub_uids_from_outside(user, emulation):
    process, _ = with_sub_uids(user, 42, "spin", 0.5)
    recording = user.start(process, "--branches=emulated")
    process.communicate("\n")
    user.ctl("stop", recording)
    info = user.json("show", recording)
    assert info["unreadTraces"] == 0
    assert info["traces"] + info["lostTraces"] >= bounds.fewest_samples(0.4)
    assert user.stacks(recording).whole().under("main", "spin").total() >= \
        user.bounds(recording).fewest_samples(0.5)


@pytest.mark.parametrize("inside, is_seen", [(0, True), (42, False)])
def test_an_undumpable_task_is_seen_with_the_capability_in_its_namespace(
        user, new_user, folder, bpf, inside, is_seen):
    out = folder / "out"
    out.mkdir()
    out.chmod(0o777)
    process, _ = with_sub_uids(user, inside, "profctl", "record", "-o", out / "saved", "guards",
                               "turn_private", "text")
    outer = user.start(process)
    process.communicate("\n")
    user.ctl("stop", outer)
    assert user.stacks(outer).under("hold_secret")
    assert bool(new_user(uid=0).stacks(out / "saved").under("hold_secret")) == is_seen
