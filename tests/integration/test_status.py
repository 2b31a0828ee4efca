# SPDX-License-Identifier: LGPL-2.1-or-later
"""`profctl status` against the machine, which is what the other tests skip by."""
import os
import platform

import machine


def test_status_describes_the_kernel(user):
    status = user.json("status")
    assert (status["kernel"], status["architecture"]) == (platform.release(), platform.machine())
    assert status["cpus"] == os.sysconf("SC_NPROCESSORS_ONLN")
    assert status["perfEventParanoid"] == machine.sysctl("kernel.perf_event_paranoid")
    assert status["kptrRestrict"] == machine.sysctl("kernel.kptr_restrict")


def test_status_knows_whether_there_is_bpf_and_record_uses_it(user):
    status = user.json("status")
    assert (status["bpf"], status["cgroups"]) == (machine.has_bpf(), bool(machine.cgroup_mounts()))
    user.record("true")
    assert user.json("show")["method"] == ("cgroup" if machine.has_bpf() else "tasks")


def test_status_knows_whether_the_kernel_shows_its_symbols(user):
    assert user.json("status")["kernelSymbols"] == machine.shows_kernel_addresses()


def test_status_and_events_know_whether_there_is_a_pmu(user):
    status = user.json("status")
    assert status["hardwareCounters"] == user.json("events")["hardwareCounters"]
    assert status["hardwareCounters"] == machine.has_pmu()
    assert status["defaultEvent"] == ("cycles" if machine.has_pmu() else "cpu-clock")


def test_status_knows_the_kind_of_branch_stacks(user):
    assert user.json("status")["branches"] == machine.kind_of_branch_stacks()
