# SPDX-License-Identifier: LGPL-2.1-or-later
"""The invariants of docs/security.md, with real users."""
import os
import pathlib

import pytest

import bounds
import stored
from harness import descriptors_of, process_status, run_while_frozen, seconds_of, wait_until

# The CPU time of secret.c
SECRET_SECONDS = 0.5


@pytest.fixture
def kernel(kernel_symbols):
    return stored.kernel_range(pathlib.Path("/proc/kallsyms").read_text())


def test_the_user_has_no_privileges_and_no_passwd_entry(user):
    assert "CapEff:\t0000000000000000" in user.record("cat", "/proc/self/status")
    user.run("getent", "passwd", user.uid, status=2)


def test_recording_needs_no_locked_memory_and_no_perf_event_open(user):
    user.run("sh", "-c", "ulimit -l 0; guards deny_perf profctl record spin")
    assert user.rows()["spin"]["totalSamples"] >= user.bounds().fewest_samples(0.2)


def test_a_refusal_names_the_kernels_denial(new_daemon, new_user, tools):
    user = new_user(new_daemon(prefix=[tools / "guards", "deny_perf"]))
    assert "denies profd itself perf_event_open" in user.fails("record", "true", status=125)
    assert "seccomp" in user.ctl("status").stdout


def test_a_refusal_names_the_missing_hardware(user, no_pmu):
    assert "no hardware counter" in user.fails("record", "-e", "cycles", "true", status=125)


def test_hidden_kernel_symbols_give_one_kernel_frame(new_daemon, new_user, folder):
    zeros = folder / "kallsyms"
    zeros.write_text("0000000000000000 T _text\n0000000000000000 T vfs_read\n")
    user = new_user(new_daemon(prefix=[
        "unshare", "-m", "sh", "-c", f'mount --bind {zeros} /proc/kallsyms && exec "$@"', "sh"]))
    seconds = seconds_of(user.record("shares", "kernel"))
    stacks = user.stacks()
    assert {frame for stack in stacks for frame in stack if "_[k]" in frame} == {"[kernel]_[k]"}
    assert stacks.under("read_random", "[kernel]_[k]").total() >= user.bounds().fewest_samples(
        seconds["read_random"])
    assert "one [kernel] frame" in user.ctl("status").stdout


def test_another_users_process_is_refused(user, new_user):
    theirs = new_user().spawn("sleep", "infinity")
    for pid in theirs.pid, user.daemon.process.pid:
        assert "permission denied" in user.fails("start", "--pid", pid)
        reply = user.connect().call("Start", {"pid": pid, "launch": True})
        assert reply["error"].endswith(".PermissionDenied")
    assert user.json("list") == []


def test_a_system_wide_scope_is_refused_before_the_other_parameters_are_read(user):
    reply = user.connect().call("Start", {"cgroup": "/none", "callGraph": "misspelt"})
    assert reply["error"].endswith(".PermissionDenied")


def test_an_own_process_that_is_not_dumpable_is_refused(user):
    target = user.spawn("guards", "not_dumpable", ready=True)
    assert "permission denied" in user.fails("start", "--pid", target.pid)


def test_an_own_helper_is_refused(user):
    user.start(user.spawn("sleep", "infinity"))
    for name in "sampler", "recorder":
        assert "permission denied" in user.fails("start", "--pid", user.daemon.helper(name, user))


def test_another_users_recording_is_not_found(user, new_user):
    other = new_user()
    theirs = other.start(other.spawn("sleep", "infinity"), "--label", "shared=yes")
    for command in ["show"], ["stop"], ["delete"], ["report"], ["export", "--format=folded"]:
        message = user.fails(*command, theirs)
        assert "not found" in message
        assert message == user.fails(*command, "999999").replace("999999", theirs)
    assert user.connect().call("Wait", {"id": theirs})["error"].endswith(".NotFound")
    assert user.json("list") == user.json("list", "--label", "shared=yes") == []
    assert "no recordings" in user.fails("show", "last")
    assert "only administrators" in user.fails("list", "--user", other.uid)
    assert other.json("show", theirs)["state"] == "running"


@pytest.mark.parametrize("who", [dict(uid=0), dict(groups=[51999])])
def test_an_administrator_sees_everyones_recordings(user, new_user, who):
    user.record("spin")
    administrator, mine = new_user(**who), user.json("show")
    assert administrator.json("list", "--user", user.uid) == [mine]
    assert administrator.rows(mine["id"])["spin"] == user.rows()["spin"]


def test_the_store_is_closed_to_its_owner(user):
    user.start(user.spawn("sleep", "infinity"))
    recorder = user.daemon.helper("recorder", user)
    for path in user.daemon.file_of(user.json("show")["id"]), f"/proc/{recorder}/cwd/recording.db":
        assert os.path.exists(path)
        assert "Permission denied" in user.run("cat", path, status=1).stderr


def test_helpers_hold_no_capability_and_the_recorder_no_event(new_user):
    user = new_user(groups=[51000])
    user.start(user.spawn("sleep", "infinity"))
    for name in "sampler", "recorder":
        status = process_status(user.daemon.helper(name, user))
        assert status["CapEff"] == status["CapPrm"] == ["0" * 16]
        assert (status["Seccomp"], status["Groups"]) == (["2"], ["51000"])
    assert status["Uid"] == [str(user.uid)] * 4
    recorder = status["Pid"][0]
    assert descriptors_of(recorder, "pipe:")
    assert not descriptors_of(recorder, "perf_event") and not descriptors_of(recorder, "kallsyms")


def assert_secret_is_kept(user, own_seconds=0.05):
    """OWN_SECONDS is the most CPU time that the user's own programs take."""
    data = stored.unpacked(user.daemon.file_of(user.json("show")["id"]))
    assert b"secret_work" not in data
    seen = user.stacks().where(lambda stack: stack[0] != "[unattributed]")
    assert not seen.under("secret", "main")
    assert seen.total() <= bounds.most_samples(own_seconds)


def test_a_setuid_child_is_counted_but_not_seen(user, setuid_program, bpf):
    user.record("sh", "-c", f"{setuid_program}; spin 0.1")
    assert_secret_is_kept(user, own_seconds=0.15)
    bound = user.bounds()
    assert user.rows("--by", "process")["[unattributed]"]["selfSamples"] == \
        bound.info["unattributed"] >= bound.fewest_samples(SECRET_SECONDS)
    assert user.rows()["spin"]["totalSamples"] >= bound.fewest_samples(0.1)


def test_what_a_setuid_wrapper_runs_as_the_user_is_seen_again(user, setuid_program, bpf):
    user.record(setuid_program, "sh", "-c", "for i in 1 2 3 4 5 6 7 8 9 10; do spin 0.04; done")
    assert b"secret_work" not in stored.unpacked(user.daemon.file_of(user.json("show")["id"]))
    # Each is unattributed until the sampler has looked it up, which takes a turn on a CPU.
    seen = user.stacks().whole().under("spin", "main", "spin")
    assert seen.total() >= user.bounds().fewest_samples(0.2)


def test_a_setuid_exec_from_a_thread_is_not_seen(either_user, setuid_program):
    user = either_user
    user.record("lifetimes", "exec_from_thread", setuid_program)
    assert_secret_is_kept(user)


def test_a_setuid_exec_after_attaching_is_not_seen(either_user, setuid_program):
    user = either_user
    shell = user.spawn("sh", "-c", f"echo ready; read go; exec {setuid_program}", ready=True)
    user.start(shell)
    shell.communicate("\n")
    user.ctl("stop")
    assert_secret_is_kept(user)


def test_a_running_setuid_program_is_refused(user, setuid_program):
    target = user.spawn(setuid_program, env={**user.settings["env"], "THEN_WAIT": "1"})
    assert target.stdout.readline() == "started\n"
    assert "permission denied" in user.fails("start", "--pid", target.pid)


def test_a_setuid_exec_is_not_seen_when_its_sideband_is_lost(new_daemon, new_user, setuid_program,
                                                             bpf):
    user = new_user(new_daemon())
    client = user.spawn("profctl", "record", "sh", "-c",
                        f"guards flood {setuid_program}; read go; spin 0.1", ready=True)
    assert run_while_frozen(user.daemon.collector(), client) == "started\n"

    # Samples are thinned if the recorder is slow to take in the flood.
    def secret_samples():
        info = user.json("show")
        return info["unattributed"] + info["lost"] + info["thinnedSamples"]
    wait_until(lambda: secret_samples() >= bounds.fewest_samples(SECRET_SECONDS))
    client.communicate("\n")

    assert user.json("show")["lostSideband"] > 0
    assert_secret_is_kept(user, own_seconds=0.5)
    assert user.rows()["spin"]["totalSamples"] >= bounds.fewest_samples(0.1)


@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
def test_a_forged_kernel_frame_gets_no_name(user, kernel, call_graph):
    line = next(line for line in open("/proc/kallsyms") if line.endswith(" kernel_restart\n"))
    address = f"{int(line[:16], 16) + 8:x}"
    user.record("--call-graph", call_graph, "--no-command-lines", "sh", "-c",
                "read a; guards forge $a", input=address)
    stacks = user.stacks()
    forged = stacks.where(lambda stack: stack[-1] == "forge")
    assert stacks.own("forge").total() >= user.bounds().fewest_samples(0.25) and forged
    assert not [frame for stack in forged for frame in stack if "_[k]" in frame]
    assert not stacks.under("kernel_restart_[k]")
    stored.assert_no_kernel_address(user.daemon.file_of(user.json("show")["id"]), kernel)


def test_the_search_for_kernel_addresses_finds_each_spelling(kernel):
    address = kernel[64]
    for data in address.to_bytes(8, "little"), b"%x" % address, b"%d" % (address - (1 << 64)):
        assert address in stored.addresses_in(b" " + data + b" ", kernel)


@pytest.mark.slow
@pytest.mark.parametrize("call_graph", ["dwarf", "fp", "none"])
def test_no_kernel_address_is_stored_or_printed(user, kernel, call_graph):
    summary = user.ctl("record", "--call-graph", call_graph, "-o", "saved", "storm.sh", 40).stderr
    assert any(row.get("kernel") and row["name"] != "[kernel]" for row in user.rows().values())

    views = [["report", "--by", key] for key in ("function", "object", "process", "thread", "cpu")]
    outputs = [user.ctl(*command, *form).stdout for form in ([], ["--json"])
               for command in [["list"], ["show"], ["status"], *views]]
    outputs += [summary, user.ctl("export", "--format=folded").stdout, user.daemon.log.read_text()]
    assert not stored.addresses_in("\n".join(outputs).encode(), kernel)
    for path in user.home / "saved", user.daemon.file_of(user.json("show")["id"]):
        stored.assert_no_kernel_address(path, kernel)
    for path in user.daemon.state.glob("catalog*"):
        assert not stored.addresses_in(path.read_bytes(), kernel)


def test_stack_memory_is_not_stored(user):
    user.record("-o", "saved", "guards", "hold_secret", "drowssap-ym")
    data = stored.unpacked(user.home / "saved")
    assert b"hold_secret" in data and b"my-password" not in data
