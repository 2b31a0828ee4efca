# SPDX-License-Identifier: LGPL-2.1-or-later
"""What each package must hold, whichever distribution it is for."""
import pathlib
import platform
import re
import subprocess

SOURCE = pathlib.Path(__file__).resolve().parents[2]

CLIENT_PROGRAMS = {"usr/bin/profctl", "usr/libexec/profd/libprofd-heap.so"} | {
    f"usr/libexec/profd/drop-in/{name}"
    for name in ("create_gcov", "gcc-auto-profile", "perf", "profile_merger")}
RPM_MACROS = "usr/lib/rpm/macros.d/macros.profd"
DAEMON_LIBRARIES = ("bpf", "cap", "event", "pfm", "seccomp", "systemd", "zydis")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files(root):
    """Leaves out the links by build-id that rpm adds."""
    return {str(path.relative_to(root)) for path in root.rglob("*")
            if not path.is_dir() and ".build-id" not in path.parts}


def programs(root):
    return {name for name in files(root) if (root / name).read_bytes().startswith(b"\x7fELF")}


def daemon_libraries(dependencies):
    """Those of the daemon's own libraries that the text names, as a package or by soname."""
    return set(re.findall(rf"lib({'|'.join(DAEMON_LIBRARIES)})(?![a-z])", dependencies.lower()))


def assert_only_the_client(root, dependencies):
    assert programs(root) == CLIENT_PROGRAMS
    rest = files(root) - CLIENT_PROGRAMS
    assert all(name.startswith("usr/share/") for name in rest - {RPM_MACROS}), rest
    assert {pathlib.Path(name).name.removesuffix(".gz") for name in rest} >= {
        "profctl.1", "profd-drop-in.7", "profctl", "_profctl", "ProfdPGOConfig.cmake"}
    assert "libsqlite3" in dependencies and "profd" not in dependencies
    assert not daemon_libraries(dependencies)
    assert run(root / "usr/bin/profctl", "export", "--format=folded",
               SOURCE / "tests/fixtures/format-1.profd")


def assert_the_daemon(root, dependencies):
    helpers = programs(root) - {"usr/sbin/profd"}
    has_emulator = platform.machine() == "x86_64"
    assert "usr/sbin/profd" in programs(root) and len(helpers) == 4 + has_emulator
    assert all(name.startswith("usr/libexec/profd/profd-") for name in helpers)
    assert {path.name for path in root.glob("**/lib/systemd/system/*")} == {
        "profd.service", "profd.socket", "profd-push.service", "profd-push.timer"}
    assert {name.removesuffix(".gz") for name in files(root)} >= {
        "etc/profd.conf", "usr/lib/sysusers.d/profd.conf", "usr/lib/tmpfiles.d/profd.conf",
        "usr/share/man/man8/profd.8"}
    assert daemon_libraries(dependencies) | {"zydis"} == set(DAEMON_LIBRARIES)
