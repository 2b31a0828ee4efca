# SPDX-License-Identifier: LGPL-2.1-or-later
"""Cgroups that a test makes."""
import contextlib
import os
import pathlib
import signal
import subprocess

import machine
from harness import PATIENCE, wait_until

ENTER = 'echo $$ > "$0/cgroup.procs" && exec "$@"'


@contextlib.contextmanager
def private_cgroup():
    """Runs this process in a new cgroup, if it can have one. Ends whatever is left there."""
    if not machine.has_writable_cgroups():
        yield
        return

    outer = pathlib.Path(machine.cgroup_mounts()[0] + machine.own_cgroup())
    inner = outer / f"tests-{os.getpid()}"
    inner.mkdir()
    (inner / "cgroup.procs").write_text("0")
    try:
        yield
    finally:
        (outer / "cgroup.procs").write_text("0")
        remove_cgroup(inner)


def remove_cgroup(top):
    def is_empty(folder):
        pids = pathlib.Path(folder, "cgroup.procs").read_text().split()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        return not pids

    for folder, _, _ in os.walk(top, topdown=False):
        wait_until(lambda: is_empty(folder))
        os.rmdir(folder)


class Slice:
    """A cgroup with two services in it."""

    def __init__(self, name):
        self.name = f"{machine.own_cgroup()}/{name}.slice"
        self.folder = pathlib.Path(machine.cgroup_mounts()[0] + self.name)
        self.started = []
        self.make()

    def make(self):
        for unit in "a.service", "b.service":
            (self.folder / unit).mkdir(parents=True)

    def spawn(self, unit, user, *command, prefix=()):
        words = ["sh", "-c", ENTER, self.folder / unit, *prefix, "guards", "as_user", user.uid,
                 *command]
        self.started.append(subprocess.Popen(
            [str(word) for word in words], env=user.settings["env"], cwd=user.home, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True))
        return self.started[-1]

    def run(self, *arguments, **options):
        process = self.spawn(*arguments, **options)
        output = process.communicate(timeout=PATIENCE)[0]
        assert process.returncode == 0
        return output

    def remove(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        remove_cgroup(self.folder)
