# SPDX-License-Identifier: LGPL-2.1-or-later
"""Names of JIT code, from perf maps and jitdumps."""
import os
import re

import pytest

import bounds
from harness import compile_program, seconds_of, wait_until

JAVA = """
class Busy {
    static long churn(long x) { for (int i = 0; i < 100000; i++) x = x * 31 + (x >> 7); return x; }
    public static void main(String[] words) {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + 600_000_000L, x = 1;
        while (threads.getCurrentThreadCpuTime() < end) x = churn(x);
    }
}
"""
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
    return ["node", "--perf-basic-prof", "hot.js"]


@pytest.fixture(autouse=True)
def remove_perf_maps(user):
    yield
    for name in os.listdir("/tmp"):
        if name.startswith("perf-") and os.lstat(f"/tmp/{name}").st_uid == user.uid:
            os.unlink(f"/tmp/{name}")


def hinted_command(user):
    return re.search(r"record '(.*) \.\.\.'", user.ctl("report").stderr)[1].split()


def test_nodes_functions_are_named_for_good_by_the_hinted_flags(user, node):
    user.record("node", "hot.js", 0.2)
    os.unlink(f"/tmp/perf-{int(user.record(*hinted_command(user), 'hot.js', 0.8))}.map")
    assert "JIT code" not in user.ctl("report").stderr
    assert samples_of_hot_loop(user) >= fewest_samples(user, 0.8)
    assert user.json("report", "--function", "hotLoop")["samples"] >= fewest_samples(user, 0.8)
    names = [row["name"] for row in user.json("diff", "last", "last")["rows"]]
    assert not [name for name in names if re.search(r":\d+:\d+$", name)]
    stacks = user.stacks("--binary", "[jit]")
    assert stacks.under("_start").total() > 0.9 * stacks.total()
    hot = stacks.where(lambda stack: "hotLoop" in stack[-1])
    assert hot.where(lambda stack: "hot.js" in stack[-2]).total() > 0.9 * hot.total()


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


def test_nodes_jitdump_names_its_functions(user, node):
    user.record("node", "--perf-prof", "hot.js", 0.8)
    assert samples_of_hot_loop(user) >= fewest_samples(user, 0.8)


def test_javas_methods_are_named_by_the_hinted_flags(user):
    (user.home / "Busy.java").write_text(JAVA)
    user.run("javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "Busy.java")
    user.record("java", "-XX:-UsePerfData", "Busy")
    user.record(*hinted_command(user), "-XX:-UsePerfData", "Busy")
    named = user.stacks().where(lambda stack: "Busy." in stack[-1])
    assert named.under("JavaMain").total() >= fewest_samples(user, 0.6)


@pytest.fixture
def compiler(folder):
    return compile_program(folder / "jit", "jit.c")


def assert_names_have_their_time(user, output, *recording):
    stacks, lost = user.stacks(*recording), user.json("show", *recording)["lost"]
    for name, seconds in seconds_of(output).items():
        assert stacks.under(name).total() == bounds.samples(seconds, lost=lost), name


@pytest.mark.parametrize("mode", ["map", "map_at_exit", "dump"])
def test_code_has_the_name_that_was_true_at_the_time(user, compiler, bpf, mode):
    assert_names_have_their_time(user, user.record(compiler, mode))


def test_code_that_never_gets_a_name_is_one_frame(user, compiler):
    user.record(compiler, "no_map")
    query = ("SELECT DISTINCT offset FROM frames JOIN functions ON functions.id = function"
             " WHERE name = '[anonymous]'")
    assert user.json("sql", query) == [{"offset": 0}]
    assert "a perf map or a jitdump" in user.ctl("report").stderr


@pytest.mark.parametrize("mode", ["map_at_exit", "dump"])
def test_import_and_export_keep_the_names(user, new_user, compiler, mode):
    root = new_user(uid=0)
    output = root.run("perf", "record", "-qN", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 999,
                      "-k", "mono", "-o", "perf.data",
                      "sh", "-c", 'echo $$ > pid; exec "$0" "$1"', compiler, mode).stdout
    root.ctl("import", "perf.data", "-o", "imported")
    if mode != "dump":
        os.unlink(f"/tmp/perf-{int((root.home / 'pid').read_text())}.map")
    assert_names_have_their_time(root, output, "imported")

    root.ctl("export", "imported", "--format", "perf", "-o", "exported")
    shown = root.run("perf", "script", "-i", "exported", "-F", "ip,sym").stdout.split()
    for name in seconds_of(output):
        assert shown.count(name) == root.stacks("imported").under(name).total()
