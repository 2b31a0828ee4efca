# SPDX-License-Identifier: LGPL-2.1-or-later
"""Names and lines from debuginfod, and from JIT compilers. tests/offline has local debug files."""
import os
import re
import shutil
import socket
import subprocess

import pytest

import bounds
from harness import PROGRAMS, compile_program, wait_until


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def build_id(path):
    return run("readelf", "-n", path).split("Build ID: ")[1].split()[0]


def record_stripped(user, folder, *flags):
    """Leaves the debug file in a folder that nothing looks in."""
    program = compile_program(folder / "program", "causes.c", "-g", *flags)
    (folder / "apart").mkdir()
    debug = folder / "apart/program.debug"
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", program, debug)
    run("objcopy", "--strip-all", program)
    user.record(program, "inlining", 0.2)
    assert "[program]" in user.rows() and "inlining" not in user.rows()
    return program, debug


def ask(user, port):
    user.settings["env"].update(DEBUGINFOD_URLS=f"http://127.0.0.1:{port}", HOME=str(user.home))


@pytest.fixture
def server(folder):
    """Speaks debuginfod's protocol from a folder, as its own daemon cannot keep to loopback."""
    (folder / "served").mkdir()
    with subprocess.Popen(["/usr/bin/python3", "-um", "http.server", "-b", "127.0.0.1", "0"],
                          cwd=folder / "served", stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as process:
        yield int(process.stdout.readline().split(" port ")[1].split()[0])
        process.terminate()


def test_debuginfod_gives_names_code_and_sources(user, folder, server):
    program, debug = record_stripped(user, folder, f"-fdebug-prefix-map={PROGRAMS}=/src")
    served = folder / "served/buildid" / build_id(program)
    (served / "source/src").mkdir(parents=True)
    shutil.copy(PROGRAMS / "causes.c", served / "source/src")
    debug.rename(served / "debuginfo")
    program.rename(served / "executable")
    ask(user, server)
    listing = user.json("annotate", "inlining")
    assert listing["instructions"] and any("SPIN" in line["text"] for line in listing["lines"])


def test_a_dead_debuginfod_is_asked_once(user, folder):
    record_stripped(user, folder)
    user.record("sh", "-c", f"{folder}/program inlining 0.1; seq 30000000 | wc -l")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ask(user, silent.getsockname()[1])
        result = user.ctl("report", "--debuginfod-timeout", "0.2s")
        assert "[program]" in result.stdout and "gave up on debuginfod" in result.stderr
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert "cannot use debuginfod" in user.ctl("report").stderr


SCRIPT = """
function hotLoop() { let sum = 0; for (let i = 0; i < 2e6; i++) sum = (sum + i) % 7; return sum; }
console.log(process.pid);
for (const start = process.cpuUsage(); process.cpuUsage(start).user < 1e6 * process.argv[2];)
    hotLoop();
"""


def samples_of_hot_loop(user, *selection):
    return sum(row["totalSamples"] for row in user.json("report", *selection)["rows"]
               if row.get("object") == "[jit]" and "hotLoop" in row["name"])


def fewest_samples(user, seconds):
    """Of a script that loops for so long. Half of it is left for V8's compilers and collector."""
    return bounds.fewest_samples(seconds / 2, lost=user.json("show")["lost"])


@pytest.fixture
def node(user):
    (user.home / "hot.js").write_text(SCRIPT)
    yield ["node", "--perf-basic-prof", "hot.js"]
    for name in os.listdir("/tmp"):
        if name.startswith("perf-") and os.lstat(f"/tmp/{name}").st_uid == user.uid:
            os.unlink(f"/tmp/{name}")


def test_nodes_functions_are_named_for_good(user, node):
    os.unlink(f"/tmp/perf-{int(user.record(*node, 0.8))}.map")
    assert samples_of_hot_loop(user) >= fewest_samples(user, 0.8)
    assert user.json("report", "--function", "hotLoop")["samples"] >= fewest_samples(user, 0.8)
    names = [row["name"] for row in user.json("diff", "last", "last")["rows"]]
    assert not [name for name in names if re.search(r":\d+:\d+$", name)]
    stacks = user.stacks("--binary", "[jit]")
    assert stacks.whole().under("_start").total() > 0.9 * stacks.total()


def test_a_perf_map_is_read_in_the_processs_own_namespaces(user, node):
    if user.run("unshare", "-rmpf", "true", status=None).returncode != 0:
        pytest.skip("needs unprivileged user namespaces")
    user.record("unshare", "-rmpf", "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh",
                "node", "--perf-basic-prof", "--no-logfile-per-isolate", "--logfile=/dev/null",
                "-e", SCRIPT.replace("process.argv[2]", "0.8"))
    assert samples_of_hot_loop(user) >= fewest_samples(user, 0.8)


def test_another_users_perf_map_is_not_believed(user, new_user, node):
    process = user.spawn(*node, 600)
    path = f"/tmp/perf-{int(process.stdout.readline())}.map"
    for owner, is_named in (new_user().uid, False), (user.uid, True):
        os.chown(path, owner, owner)
        recording = user.start(process)
        wait_until(lambda: user.json("show", recording)["samples"] > 300)
        user.ctl("stop", recording)
        assert (samples_of_hot_loop(user, recording) > 0) == is_named
        assert is_named or "[jit]" not in user.rows(recording, "--by", "object")
