# SPDX-License-Identifier: LGPL-2.1-or-later
"""Many users, many recordings and many kills. PROFD_TEST_LONG=1 runs the long forms."""
import concurrent.futures
import os
import pathlib
import random
import signal
import sqlite3
import subprocess
import time

import pytest

import bounds
from harness import PATIENCE, await_cpu_time, process_state, wait_until

LONG = bool(os.environ.get("PROFD_TEST_LONG"))


def children(daemon):
    """Their names by pid."""
    lines = subprocess.run(["pgrep", "-lP", str(daemon.process.pid)], capture_output=True,
                           text=True).stdout.splitlines()
    return {int(pid): name for pid, name in (line.split(" ", 1) for line in lines)}


def helpers(daemon):
    """Those of recordings. The resolver and the collector live as long as profd."""
    return [pid for pid, name in children(daemon).items()
            if name not in ("profd-resolver", "profd-collector")]


@pytest.mark.slow
def test_64_users_record_at_once(new_daemon, new_user, tools, bpf):
    daemon = new_daemon()
    users = [new_user(daemon) for _ in range(64)]
    clients = []
    for user in users:
        user.take(tools / "spin", f"spin{user.uid}")
        clients.append(user.spawn("profctl", "record", "-e", "cpu-clock", "sh", "-c",
                                  f"echo ready; read go; exec ./spin{user.uid} 0.1", ready=True))
    assert users[0].json("status")["daemon"]["running"] == 64
    for client in clients:
        client.stdin.close()
    assert [client.wait(PATIENCE) for client in clients] == [0] * 64

    taken = 0
    for user in users:
        info, = user.json("list")
        assert (info["state"], info["lostSideband"]) == ("done", 0)
        stacks = user.stacks()
        assert {stack[0] for stack in stacks} <= {f"spin{user.uid}", "sh", "[unattributed]"}
        named = stacks.under(f"spin{user.uid}", "main", "spin").total()
        assert named > 0
        taken += named + info["lost"]
    assert taken == bounds.samples(6.4)


@pytest.mark.slow
def test_a_soak_leaves_everything_flat(new_daemon, new_user):
    daemon = new_daemon("stored_per_user = 512K")
    users = [new_user(daemon) for _ in range(3)]
    process = pathlib.Path(f"/proc/{daemon.process.pid}")

    def soak(count):
        script = ("for i in $(seq $0); do profctl record -q -o saved true && "
                  "profctl stat -o counts true || exit; done")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(lambda user: user.run("sh", "-c", script, -(-count // 6), timeout=3000),
                          users))
        wait_until(lambda: not helpers(daemon))
        # Once it has answered this, profd has closed the connections that ended before.
        probe = new_user(daemon, uid=0).connect()
        wait_until(lambda: probe.call("Status")["parameters"]["daemon"]["connections"] == 1)
        pages = int((process / "statm").read_text().split()[1])
        descriptors = len(os.listdir(process / "fd"))
        probe.socket.close()
        return (descriptors, pages * os.sysconf("SC_PAGESIZE") // 1024,
                sum(path.stat().st_size for path in daemon.state.rglob("*")) // 1024)

    before, after = soak(1000 if LONG else 200), soak(9000 if LONG else 200)
    print("descriptors, resident KiB, disk KiB:", before, after)
    assert after[0] == before[0] and after[1] < before[1] + 512 and after[2] < before[2] + 1024
    figures = users[0].json("status")["daemon"]
    assert figures["done"] >= (10000 if LONG else 400) and figures["interrupted"] == 0


def kill_something(daemon, chooser):
    victim = chooser.choice([daemon.process.pid, *helpers(daemon)])
    orphans = list(children(daemon)) if victim == daemon.process.pid else []
    try:
        os.kill(victim, signal.SIGKILL)
    except ProcessLookupError:
        return []
    if victim == daemon.process.pid:
        daemon.process.wait()
        daemon.start()
    return orphans


def is_gone(pid):
    try:
        return process_state(pid)[0] == "Z"
    except OSError:
        return True


@pytest.mark.slow
def test_kills_at_random_moments_leave_the_store_whole(new_daemon, new_user):
    daemon, chooser, orphans = new_daemon(), random.Random(5), []
    user = new_user(daemon)

    # One recording ends before the kills, and one is killed as it runs. The others may be either.
    start = time.monotonic()
    user.record("spin", 0.1)
    length = time.monotonic() - start
    user.start(user.spawn("sleep", "infinity"))
    os.kill(daemon.helper("recorder", user), signal.SIGKILL)
    wait_until(lambda: user.json("show")["state"] != "running")

    for _ in range(200 if LONG else 25):
        options = chooser.choice([["record"], ["record", "-F", "4000"], ["stat"]])
        client = user.spawn("profctl", *options, "--keep-going", "sh", "-c", "spin 0.1; exit 9")
        # Mostly during the start, and otherwise at any point of a run at this machine's speed.
        time.sleep(chooser.choice([0.2, 0.2, 1.2]) * length * chooser.random())
        orphans += kill_something(daemon, chooser)
        client.communicate(timeout=PATIENCE)
        assert client.returncode == 9

    wait_until(lambda: all(info["state"] != "running" for info in user.json("list")))
    wait_until(lambda: not helpers(daemon) and
               all(map(is_gone, orphans)))
    listed = user.json("list")
    assert [info["state"] for info in listed[:2]] == ["done", "interrupted"]
    assert {info["state"] for info in listed} == {"done", "interrupted"}
    for info in listed:
        user.ctl("export", info["id"], "--format=profd", "-o", "copy")
        assert user.json("show", "copy")["state"] == info["state"]
    assert {path.stem for path in (daemon.state / "recordings").glob("[0-9]*")} == {
        info["id"] for info in listed}
    daemon.stop()
    assert sqlite3.connect(daemon.state / "catalog.db").execute(
        "PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["profd", "sampler", "recorder"])
def test_a_kill_loses_at_most_two_seconds(new_daemon, new_user, victim):
    user = new_user(new_daemon())
    target = user.spawn("spin", 60)
    user.start(target, "-e", "cpu-clock")
    pid = user.daemon.process.pid if victim == "profd" else user.daemon.helper(victim, user)
    await_cpu_time(target.pid, 2.7)
    os.kill(pid, signal.SIGKILL)
    if victim == "profd":
        user.daemon.process.wait()
        user.daemon.start()
    wait_until(lambda: user.json("show")["state"] == "interrupted")
    # Two seconds hold at most two of CPU time, however busy the machine is.
    assert user.rows()["spin"]["totalSamples"] >= user.bounds().fewest_samples(2.7 - 2)
    assert target.poll() is None
