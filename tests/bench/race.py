# SPDX-License-Identifier: LGPL-2.1-or-later
"""Times programs against each other on a machine whose speed drifts.

They take turns on one CPU in short slices, so each meets the same drift."""
import collections
import math
import os
import select
import signal
import statistics
import subprocess
import time

SLICE_SECONDS = 0.015
CPU = max(os.sched_getaffinity(0))

Times = collections.namedtuple("Times", "cpu wall")


def start_stopped(user, command):
    process = user.spawn("taskset", "-c", CPU, "sh", "-c", 'kill -STOP $$; exec "$@"', "sh",
                         *command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=None)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    return process


def race(processes):
    """Runs stopped processes to their end. Wall time counts only a process's own turns."""
    handles = {name: os.pidfd_open(process.pid) for name, process in processes.items()}
    wall, results = collections.Counter(), {}
    while handles:
        for name, handle in list(handles.items()):
            process, began = processes[name], time.perf_counter()
            os.kill(process.pid, signal.SIGCONT)
            select.select([handle], [], [], SLICE_SECONDS)
            os.kill(process.pid, signal.SIGSTOP)
            _, status, usage = os.wait4(process.pid, os.WUNTRACED)
            wall[name] += time.perf_counter() - began
            if not os.WIFSTOPPED(status):
                assert status == 0, f"{name} failed"
                process.returncode = 0
                results[name] = Times(usage.ru_utime + usage.ru_stime, wall[name])
                os.close(handles.pop(name))
    return results


class Estimate:
    """A median, and the order statistics that hold it with 95% confidence."""

    def __init__(self, values):
        values = sorted(values)
        rank = max(0, math.floor((len(values) - 1.96 * math.sqrt(len(values))) / 2) - 1)
        self.median, self.low, self.high = statistics.median(values), values[rank], values[~rank]

    def __str__(self):
        return f"{self.median:.1%} ({self.low * 100:.1f} to {self.high * 100:.1f})"
