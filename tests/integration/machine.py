# SPDX-License-Identifier: LGPL-2.1-or-later
"""What this machine can do, found out without profd. Tests decide from this whether to skip."""
import ctypes
import functools
import os
import pathlib
import platform
import re
import struct
import subprocess

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_BRANCH_ANY = 1 << 11, 1 << 3


def sysctl(name, default=None):
    path = pathlib.Path("/proc/sys", name.replace(".", "/"))
    return int(path.read_text()) if path.exists() else default


def cpus():
    """Those that the tests may run on."""
    return sorted(os.sched_getaffinity(0))


def _can_sample_cycles(sample_type=0, branch_sample_type=0):
    """On this process. The event stays disabled."""
    attr = struct.pack("<IIQQQQQIIQQQ", 0, 80, 0, 1000000, sample_type, 0, 1, 0, 0, 0, 0,
                       branch_sample_type)
    number, *rest = map(ctypes.c_long, (PERF_EVENT_OPEN[platform.machine()], 0, -1, -1, 0))
    fd = ctypes.CDLL(None).syscall(number, ctypes.create_string_buffer(attr), *rest)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def has_pmu():
    return _can_sample_cycles()


def has_bpf():
    """Whether root could load the collector's program."""
    version = tuple(int(part) for part in re.match(r"(\d+)\.(\d+)", platform.release()).groups())
    in_first_user_namespace = pathlib.Path("/proc/self/uid_map").read_text().split() == [
        "0", "0", "4294967295"]
    return version >= (6, 1) and os.path.exists("/sys/kernel/btf/vmlinux") and \
        in_first_user_namespace


def kind_of_branch_stacks():
    if _can_sample_cycles(PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_BRANCH_ANY):
        return "hardware"
    return "emulated" if platform.machine() == "x86_64" else "none"


def shows_kernel_addresses():
    with open("/proc/kallsyms") as file:
        return any(int(line.split()[0], 16) for line in file if line.endswith(" _stext\n"))


def cgroup_mounts():
    return subprocess.run(["findmnt", "-nlt", "cgroup2", "-o", "TARGET"], capture_output=True,
                          text=True).stdout.split()


def own_cgroup():
    """Its name in the v2 hierarchy, without a slash at the end."""
    return pathlib.Path("/proc/self/cgroup").read_text().split("0::")[1].strip().rstrip("/")


@functools.lru_cache(maxsize=None)
def has_writable_cgroups():
    mounts = cgroup_mounts()
    return bool(mounts) and os.access(mounts[0] + own_cgroup(), os.W_OK)


@functools.lru_cache(maxsize=None)
def has_user_namespaces():
    """For a user without privileges."""
    return subprocess.run(["unshare", "-Urm", "true"], user=52000, group=52000, extra_groups=[],
                          cwd="/", capture_output=True).returncode == 0


def allows_real_time():
    return subprocess.run(["chrt", "--fifo", "1", "true"], capture_output=True).returncode == 0


def honours_setuid(folder):
    return not (os.statvfs(folder).f_flag & os.ST_NOSUID or
                "NoNewPrivs:\t1" in pathlib.Path("/proc/self/status").read_text())
