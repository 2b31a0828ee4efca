# SPDX-License-Identifier: LGPL-2.1-or-later
"""Frames of Python and Perl, against programs that time themselves."""
import os
import pathlib
import re
import shutil
import subprocess

import pytest

import bounds
from harness import PROGRAMS, compile_program, late_recorder, seconds_of, thread_states, wait_until
from sandboxes import SYSTEM

pytestmark = pytest.mark.usefixtures("bpf")

PYTHON = "/usr/bin/python3"
# tests/all.sh puts each version there, in a directory of its name.
PYTHONS = pathlib.Path(os.environ.get("PROFD_TEST_PYTHONS", "/nonexistent"))
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"]
PYTHON_LOOP, PERL_LOOP = "_PyEval_EvalFrameDefault", "Perl_runops_standard"
SECONDS = 0.15  # of most parts of the two programs


@pytest.fixture
def script(user):
    return user.take(PROGRAMS / "timed.py")


def find_python(user, folder, version):
    if version == "stripped":
        return PYTHON
    if version == "shared":
        flags = subprocess.check_output([PYTHON + "-config", "--embed", "--includes", "--ldflags"],
                                        text=True).split()
        (folder / "main.c").write_text(
            "#include <Python.h>\nint main(int n, char **words) { return Py_BytesMain(n, words); }")
        return compile_program(folder / "python", folder / "main.c", *flags)
    if not (PYTHONS / version).exists():
        pytest.skip("needs the Pythons of PROFD_TEST_PYTHONS")
    return PYTHONS / version / "bin/python"


def introduce(user, *command):
    """The first few milliseconds of an interpreter that the collector has never seen have no script
    frames, and how many depends on the machine's load."""
    user.record(*command)


def python_frame(name, script):
    return f"{name} ({script})_[py]"


def line_with(comment, path):
    text = path.read_text()
    return text[:text.index(f"# {comment}")].count("\n") + 1


def assert_times_agree(user, output, frames_of):
    stacks, bound = user.stacks(), user.bounds()
    assert output
    for name, seconds in seconds_of(output).items():
        found = stacks.whole().under(*frames_of(name)).total()
        assert found == bounds.samples(seconds, lost=bound.lost), name
    assert bound.info["missedScriptStacks"] <= 0.05 * bound.info["interpreterSamples"]


@pytest.mark.parametrize("version", ["stripped", "shared", *VERSIONS])
def test_python_functions_have_their_time_lines_and_place(user, folder, script, version):
    python = find_python(user, folder, version)
    method = "方法" if version in ("3.9", "3.10") else "Größe.方法"
    introduce(user, python, script, "brief")
    output = user.record(python, script, "shares")

    assert len(seconds_of(output)) == 6
    assert_times_agree(user, output, lambda name: [
        PYTHON_LOOP, python_frame(method if name == "方法" else name, script),
        python_frame("spin", script)])

    # sorted() is native, and calls the loop anew.
    in_key = user.stacks().under(python_frame("sort_key", script), python_frame("spin", script))
    assert in_key == in_key.under(PYTHON_LOOP, python_frame("shares", script), PYTHON_LOOP,
                                  python_frame("sort_key", script))

    lines = user.json("annotate", "sum_of_squares")["lines"]
    hot = line_with("the hot line", script)
    assert max(lines, key=lambda line: line["samples"])["line"] == hot
    assert {line["line"] for line in lines if line["samples"]} <= set(range(hot - 3, hot + 2))

    asleep = user.record("--off-cpu", python, script, "far_lines").split()
    found = user.json("sql", "SELECT DISTINCT line FROM stack_frames"
                      " WHERE function = 'long_function (<string>)'"
                      " AND stack IN (SELECT stack FROM samples WHERE state = 'waiting')")
    assert {row["line"] for row in found} == set(map(int, asleep))


@pytest.mark.parametrize("version", ["3.9", "3.10"])
def test_a_frame_in_the_loops_cold_part_is_below_its_native_caller(user, folder, script, version):
    user.record(find_python(user, folder, version), script, "cold")
    found = user.stacks().whole().under(python_frame("rare_instructions", script))
    assert found.under(PYTHON_LOOP + ".cold")
    assert found == found.under(python_frame("cold", script), "builtin_sorted",
                                python_frame("rare_instructions", script))


def test_perl_files_are_those_of_the_statement_and_the_directory(user):
    introduce(user, "perl", "-e", "1 for 1 .. 1e6")
    for name in "one", "two":
        user.run("mkdir", name)
        (user.home / name / "a.pl").write_text(
            f"sub f {{\n#line 50 /{name}.in\n1 for 1 .. 5e6 }}\n#line 4 a.pl\nf(); chdir '/';\n"
            f"1 for 1 .. 5e6; # {name}\n")
    user.record("sh", "-c", "cd one; perl a.pl; cd ../two; perl ./a.pl")
    rows = user.json("sql", "SELECT DISTINCT file, line FROM stack_frames"
                     " WHERE function LIKE 'main::%'")
    found = {(row["file"], row["line"]) for row in rows}
    assert found >= {pair for name in ("one", "two") for pair in (
        (f"/{name}.in", 50), (f"{user.home}/{name}/a.pl", 4), (f"{user.home}/{name}/a.pl", 5))}


def test_perl_subs_have_their_time_lines_and_place(user):
    script = user.take(PROGRAMS / "timed.pl")
    introduce(user, "perl", "-e", "1 for 1 .. 1e6")
    output = user.record("perl", script)

    assert len(seconds_of(output)) == 7
    assert_times_agree(user, output,
                       lambda name: [PERL_LOOP, f"main::{name}_[pl]", "main::spin_[pl]"])
    stacks = user.stacks()
    for outer, name in (("Perl_sortsv_flags", "compare"), ("main::__ANON___[pl]", "from_xs"),
                        ("main::(eval)_[pl]", "in_eval")):
        found = stacks.under(f"main::{name}_[pl]", "Work::Sums::sum_of_squares_[pl]")
        assert found == found.under("main::(script)_[pl]", outer, f"main::{name}_[pl]")

    lines = user.json("annotate", "sum_of_squares")["lines"]
    assert max(lines, key=lambda line: line["samples"])["line"] == line_with("the hot line", script)


def test_an_interpreter_that_was_never_seen_is_recognized_as_it_runs(user, script):
    user.record(user.take(pathlib.Path(PYTHON).resolve(), "renamed"), script, "plain")
    assert user.stacks().under(python_frame("plain", script)).total() >= (
        user.bounds().fewest_samples(SECONDS))


@pytest.mark.parametrize("version", ["stripped", "shared"])
def test_brief_processes_have_their_frames(user, folder, script, version):
    python = find_python(user, folder, version)
    introduce(user, python, script, "brief")
    output = user.record("sh", "-c", 'for i in $(seq 30); do "$0" -S "$1" brief; done',
                         python, script)
    seconds = sum(float(line.split()[1]) for line in output.splitlines())
    assert user.stacks().under(python_frame("brief", script)).total() >= (
        user.bounds().fewest_samples(seconds))


def test_a_function_at_a_freed_ones_address_has_its_own_name(user, script):
    introduce(user, PYTHON, script, "brief")
    assert_times_agree(user, user.record(PYTHON, script, "generated"),
                       lambda name: [python_frame(name, "<string>")])


def test_code_at_a_freed_ones_address_has_its_own_lines(user, script):
    introduce(user, PYTHON, script, "brief")
    user.record(PYTHON, script, "recompiled")
    samples = {line["line"]: line["samples"] for line in user.json("annotate", "moved")["lines"]}
    both = samples[12] + samples[22]
    assert samples[22] / both == bounds.share(0.5, both, 2 * SECONDS, other=0.05)


def test_callers_that_take_turns_have_their_own_time(user, script):
    introduce(user, PYTHON, script, "brief")
    seconds = seconds_of(user.record(PYTHON, script, "by_turns"))
    stacks = user.stacks()
    rare, frequent = (stacks.under(python_frame(f"by_turns.<locals>.{name}", script)).total()
                      for name in ("rare", "frequent"))
    total = sum(seconds.values())
    assert rare / (rare + frequent) == bounds.share(seconds["rare"] / total, rare + frequent, total)


def test_names_past_the_limit_cost_only_outer_frames(user, script):
    introduce(user, PYTHON, script, "brief")
    user.record(PYTHON, script, "long_names")
    inner = [python_frame(f"f{depth}_{'x' * 500}", "<string>") for depth in range(15, -1, -1)]
    found = user.stacks().under(python_frame("spin", script))
    assert found == found.under("[truncated]", *inner, python_frame("plain", script)) != {}


def test_a_thread_is_found_among_many(user, script):
    introduce(user, PYTHON, script, "brief")
    assert_times_agree(user, user.record(PYTHON, script, "crowd"),
                       lambda name: [python_frame("crowd", script), python_frame(name, script)])


@pytest.mark.parametrize("depth, is_whole", [(450, True), (600, False)])
def test_a_script_stack_past_the_limit_is_marked_as_cut(user, script, depth, is_whole):
    user.record(PYTHON, script, "deep", depth)
    found = user.stacks().under(*[python_frame("descend", script)] * 450,
                                python_frame("spin", script))
    assert found.total() >= user.bounds().fewest_samples(SECONDS) / 2
    assert found.whole().under(python_frame("deep", script)) == (found if is_whole else {})
    assert is_whole or found == found.under("[truncated]")


def test_python_in_a_container_has_its_frames(user, script, user_namespaces):
    command = ["bwrap", "--unshare-all", *SYSTEM, "--ro-bind", script, "/app.py", PYTHON, "/app.py"]
    introduce(user, *command, "brief")
    assert_times_agree(user, user.record(*command, "plain"),
                       lambda name: [python_frame(name, "/app.py")])


def test_waits_with_one_native_stack_keep_their_own_functions(user, script):
    introduce(user, PYTHON, script, "brief")
    user.record("--off-cpu", PYTHON, script, "naps")
    waits = user.stacks().under("[waiting]")
    assert waits.under(python_frame("long_nap", script)).total() >= 0.9 * 20 * 20000


def test_a_thread_that_was_asleep_already_has_its_frames(user, script):
    process = user.spawn(PYTHON, script, "read_input", ready=True)
    wait_until(lambda: thread_states(process.pid) == {"S"})
    recording = user.start(process, "--off-cpu")
    wait_until(lambda: user.json("show", recording)["offCpuSamples"] > 0 and
               user.stacks(recording).under(PYTHON_LOOP, python_frame("read_input", script),
                                            "[waiting]"))


def record_with_a_late_recorder(user, *command):
    """The recorder reads the command's records only after the sampler has sent its last."""
    client = user.spawn("profctl", "record", "sh", "-c", 'echo ready; read go; exec "$@"', "sh",
                        *command, ready=True)
    with late_recorder(user, client):
        pass
    client.communicate()
    assert client.returncode == 0


def test_an_interpreter_is_learnt_from_a_recording_that_ends_before_it_is_read(user, script):
    record_with_a_late_recorder(user, PYTHON, script, "brief")
    record_with_a_late_recorder(user, PYTHON, script, "plain")
    assert user.stacks().under(python_frame("plain", script)).total() >= \
        user.bounds().fewest_samples(2 * SECONDS)


def test_an_unknown_version_has_native_frames_and_a_note(user, folder, script):
    """The copy's Py_Version says 3.99."""
    python = pathlib.Path(shutil.copy(PYTHON, folder / "python"))
    version = int(subprocess.check_output([PYTHON, "-c", "import sys; print(sys.hexversion)"]))
    symbols = subprocess.check_output(["objdump", "-TF", "-h", python], text=True)
    address = int(re.search(r"^(\w+) .* Py_Version$", symbols, re.M)[1], 16)
    start, offset = re.search(r"\.rodata +\w+ +(\w+) +\w+ +(\w+)", symbols).groups()
    with open(python, "r+b") as file:
        file.seek(address - int(start, 16) + int(offset, 16))
        file.write((version & ~0xff0000 | 99 << 16).to_bytes(4, "little"))

    summary = user.ctl("record", "env", "PYTHONHOME=/usr", python, script, "plain").stderr
    stacks = user.stacks()
    assert "does not know their interpreter" in summary
    assert stacks.under(PYTHON_LOOP) and not stacks.where(lambda stack: "_[py]" in "".join(stack))


def test_without_bpf_there_is_a_note(daemon_without_bpf, new_user):
    user = new_user(daemon_without_bpf)
    result = user.ctl("record", PYTHON, user.take(PROGRAMS / "timed.py"), "plain")
    assert "those need BPF" in result.stderr


def test_views_and_exports_have_script_functions(user, script):
    introduce(user, PYTHON, script, "brief")
    user.record(PYTHON, script, "plain")
    name, least = f"sum_of_squares ({script})", user.bounds().fewest_samples(2 * SECONDS)

    second_table = user.ctl("report").stdout.split("Script functions")[1]
    assert name in second_table.splitlines()[3]
    assert user.rows("--frames", "script")[name]["selfSamples"] >= least
    assert name not in user.rows("--frames", "native", "--function", "plain")
    assert user.json("report", "--function", "plain (timed.py)")["samples"] >= least
    assert f"spin ({script})" in user.ctl("report", "--callers", "sum_of_squares").stdout
    assert user.json("annotate", PYTHON_LOOP)["function"]["selfSamples"] == (
        user.rows("--frames", "native")[PYTHON_LOOP]["selfSamples"]) > 0

    query = "SELECT DISTINCT file, line FROM stack_frames WHERE function LIKE 'plain %'"
    line = script.read_text().splitlines().index('    spin("plain", 2 * SECONDS)') + 1
    assert {"file": str(script), "line": line} in user.json("sql", query)

    assert "names.so" in user.ctl("export", "--format", "perf", "-o", "perf.data").stderr
    shown = user.run("perf", "script", "-F", "ip,sym").stdout
    assert shown.count(name) == user.rows()[name]["totalSamples"]


def test_the_tables_of_offsets_are_those_of_the_installed_headers():
    perl = subprocess.check_output(["perl", "-MConfig", "-e", "print $Config{archlibexp}"],
                                   text=True)
    pythons = [*PYTHONS.glob("*[0-9]/include/python3*")]
    if not shutil.which("x86_64-linux-gnu-gcc"):
        pytest.skip("needs x86_64-linux-gnu-gcc")
    for name, directories in ("perl", [perl + "/CORE"]), ("python", pythons):
        table = (PROGRAMS / f"../../common/runtime/{name}-offsets.def").read_text()
        for directory in directories:
            rows = subprocess.check_output(
                [PYTHON, PROGRAMS / "../../contrib/interpreter-offsets.py", name, directory],
                text=True)
            assert rows.split("*/\n")[-1] in table
