# SPDX-License-Identifier: LGPL-2.1-or-later
"""What people read in a terminal: short names, line widths, and the answers to perf's options."""
import os
import subprocess
import termios

import pytest

from offline import BUILD
from outputs import table
from recordings import Recording

FIND = "_ZNKSt10_HashtableIiSt4pairIKiiESaIS2_ENSt8__detail10_Select1stESt8equal_toIiEE4findERS1_"


def named(*names):
    recording = Recording()
    thread, binary = recording.thread(recording.process("p")), recording.binary("/p")
    return recording.sample(thread, [binary.symbol(name) for name in ["main", *names]], 9)


@pytest.mark.parametrize("symbol, short", [
    (FIND, "std::_Hashtable<…>::find(…) const"),
    ("_ZN1a1bEv", "a::b()"),
    ("_ZN12_GLOBAL__N_11fIiEEvT_", "(anonymous namespace)::f<…>(…)"),
    ("_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_c", "std::operator<< <…>(…)"),
    ("_ZNK1AIiEltERKS0_", "A<…>::operator<(…) const"),
    ("_ZNK1AIiEptEv", "A<…>::operator->() const"),
    ("_ZZ1fiENKUlcE_clEc", "f(…)::{lambda(…)#1}::operator()(…) const"),
    ("_Z4nameB5cxx11i", "name(…)"),
    ("_Z1fi.isra.0", "f(…) [clone .isra.0]"),
    ("a::make_operator<int>(int)", "a::make_operator<…>(…)"),
    ("a::f<(1>2), &A::operator>, void (*)(int)>(int)", "a::f<…>(…)"),
    ("<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop",
     "<alloc::vec::Vec<…> as core::ops::drop::Drop>::drop"),
    ("<<A as B>::C as D<E>>::f", "<<A as B>::C as D<…>>::f"),
    ("core::ptr::drop_in_place<fn(u8) -> Vec<u8>>", "core::ptr::drop_in_place<…>"),
    ("core::fmt::<impl Display for A<u8>>::fmt", "core::fmt::<impl Display for A<…>>::fmt"),
    ("main.(*List[go.shape.[]int]).Push", "main.(*List[…]).Push"),
    ("net/http.(*Server).Serve", "net/http.(*Server).Serve"),
    ("a::unbalanced<int(", "a::unbalanced<int(")])
def test_a_short_name_keeps_the_method_and_finds_its_function(profctl, symbol, short):
    recording = named(symbol)
    assert f"100.00% 100.00% 9 p {short}" in table(profctl("report", recording))
    assert profctl.json("report", recording, "--callers", short)["callers"][0]["name"] == "main"


@pytest.mark.parametrize("command", [
    ["report"], ["report", "--tree"], ["report", "--callers", "main"], ["diff", named(FIND)]])
def test_only_text_has_short_names_and_not_if_full_ones_are_asked_for(profctl, command):
    recording = named(FIND)
    full = profctl.json("report", recording)["rows"][0]["name"]
    assert "std::equal_to<int>" in full and full in next(iter(profctl.folded(recording)))
    assert "std::_Hashtable<…>::find(…)" in profctl(*command, recording)
    for option in "--full-names", "--json":
        assert full in profctl(*command, recording, option)


def test_a_generic_rust_function_is_found_without_its_arguments(profctl):
    name = "core::slice::sort::quicksort::<u8, <u8 as Ord>::lt>"
    assert profctl.rows(named(name), "--function", "sort::quicksort") == {name: 9}


def on_terminal(profctl, columns, *arguments):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    with subprocess.Popen([BUILD / "client/profctl", *map(profctl.word, arguments)], stdout=theirs,
                          stderr=theirs, cwd=profctl.directory, env=profctl.environment):
        os.close(theirs)
        output = b""
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:
                output += terminal.read(4096)
    return output.decode().splitlines()


@pytest.mark.parametrize("view", [[], ["--tree"], ["--full-names"]])
def test_a_name_that_is_too_wide_loses_its_middle(profctl, view):
    lines = on_terminal(profctl, 80, "report", named("start::" + 30 * "部分::" + "method()"), *view)
    [line] = [line for line in lines if "start::" in line]
    assert "..." in line and line.endswith("::method()")
    assert 78 <= len(line) + line.count("部") + line.count("分") <= 80


@pytest.mark.parametrize("command", [["report"], ["diff", named()]])
def test_summaries_and_warnings_break_between_words_on_a_terminal_only(profctl, command):
    recording = named()
    recording.description.update(lost=12345, cpuSeconds=1234.5, thinnedSamples=777)
    lines, piped = on_terminal(profctl, 70, *command, recording), profctl.run(*command, recording)
    assert max(map(len, lines)) <= 70 < max(map(len, piped.stderr.splitlines()))
    assert "\n".join(lines).split() == (piped.stdout + piped.stderr).split()


def test_kernel_frames_fold_into_their_caller(profctl):
    recording = (Recording().add("p;main;read;kernel`entry;kernel`copy", 5).add("p;main;read", 2)
                 .add("kworker;kernel`kthread;kernel`flush", 1))
    assert profctl.folded(recording, "--fold-kernel") == {
        "p;main;read": 7, "kworker;kthread_[k];flush_[k]": 1}
    assert profctl.rows(recording, "--fold-kernel", "--function", "copy") == {"read": 5}
    assert "--fold-kernel" in profctl.error("export", recording, "--fold-kernel", "-o", "perf.data",
                                            status=2)


def test_threads_are_grouped_by_name(profctl):
    recording = Recording()
    process = recording.process("p")
    for tid, name in enumerate(["main", "worker", "worker", "worker"], 100):
        recording.sample(recording.thread(process, name, tid), "run", 2)
    assert profctl.rows(recording, "--by", "thread-name") == {"worker": 6, "main": 2}


@pytest.mark.parametrize("perfs, ours", [
    ("--stdio -n --no-children", ""), ("-g --stdio", "--tree"), ("--children", "--sort total"),
    ("-g --no-children", "--tree"), ("--percent-limit 20", "--min-percent 20"),
    ("--tid 200", "--thread 200")])
def test_perfs_options_of_report_work(profctl, perfs, ours):
    recording = Recording().add("p;main;work", 9).add("q;idle", 1)
    assert profctl("report", recording, *perfs.split()) == profctl("report", recording,
                                                                   *ours.split())


@pytest.mark.parametrize("words, advice", [
    ("stat -d true", "-e L1-dcache-loads"), ("stat -ddd true", "-e L1-dcache-loads"),
    ("stat -x, true", "--json"), ("record -j any true", "use -b"), ("record -D 5 true", "--delay"),
    ("record -e sched:sched_switch true", "--off-cpu"), ("stat -e cs,sched:* true", "--off-cpu"),
    ("record -e syscalls:sys_enter_* true", "--syscalls"),
    ("report --sort comm,dso", "--by process"),
    ("report --call-graph=callee", "--bottom-up"), ("report --dsos a", "--binary"),
    ("report -g none", "neither"), ("report -g graph,0.5,caller", "--bottom-up"),
    ("report -gnone", "neither"), ("stat -ad true", "-e L1-dcache-loads"),
    ("top -d 2", "--interval"), ("list cache", "events"),
    ("record -v true", "PROFD_LOG_LEVEL"), ("record -F max true", "20000"),
    ("script -F +pid", "sql"), ("trace ls", "--syscalls"), ("report -Z", "unknown option '-Z'")])
def test_perfs_other_words_name_their_equivalent(profctl, words, advice):
    assert advice in profctl.error(*words.split(), status=2)
