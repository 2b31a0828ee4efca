# SPDX-License-Identifier: LGPL-2.1-or-later
"""Names and lines from debuginfod. tests/offline has local debug files."""
import shutil
import socket
import subprocess

import pytest

from harness import PROGRAMS, compile_program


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
    assert "[program+0x" in user.ctl("report").stdout and "inlining" not in user.rows()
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
        assert "[program+0x" in result.stdout and "gave up on debuginfod" in result.stderr
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert "cannot use debuginfod" in user.ctl("report").stderr
