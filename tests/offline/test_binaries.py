# SPDX-License-Identifier: LGPL-2.1-or-later
"""Names and callers in real linkers' output, at addresses that binutils picks out."""
import re
import shutil
import subprocess

import pytest

from offline import SOURCE
from perf_files import BASE, REGISTERS, STACK, Event, PerfData

PROGRAMS = SOURCE / "tests/programs"
LINKERS = {"bfd": [], "gold": [], "lld": ["-Wl,-z,separate-loadable-segments"],
           "mold": ["-Wl,-z,separate-loadable-segments"]}
X86_64 = "x86_64-linux-gnu-"


def need(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def output_of(*command):
    return subprocess.check_output(command, text=True)


def build(output, source, *flags, compiler="gcc", linker="bfd"):
    """In a position-independent one, the code's addresses are its file offsets."""
    need(compiler)
    need("ld." + linker)
    subprocess.run([compiler, "-fuse-ld=" + linker, *LINKERS[linker], "-o", output,
                    PROGRAMS / source, *flags], check=True)
    return output


def take_in(profctl, data):
    (profctl.directory / "perf.data").write_bytes(data.as_stream())
    profctl("import", "-o", "out")


def names_at(profctl, program, offsets):
    """The functions at these offsets in the program's file."""
    data = PerfData()
    data.mmap(program)
    for offset in offsets:
        data.sample(BASE + offset)
    take_in(profctl, data)
    rows = profctl.sql("SELECT function FROM named_samples ORDER BY time", "out")
    return [name for (name,) in rows]


def functions_of(program):
    """Addresses by the linker's names."""
    return {name: int(address, 16) for address, name in
            re.findall(r"^(\w+) [tTW] (.*)$", output_of("nm", program), re.M)}


def stubs_of(program, target=""):
    """The name of the stub at each instruction in one."""
    listing = output_of(target + "objdump", "-d", program)
    return {int(address, 16): name
            for name, body in re.findall(r"<(\w+@plt)>:\n(.*?\n)\n", listing, re.S)
            for address in re.findall(r"^ +(\w+):", body, re.M)}


def test_a_stripped_binary_borrows_no_exported_name(profctl, tmp_path):
    program = build(tmp_path / "stripped", "stacks.c", "-rdynamic")
    functions = functions_of(program)
    subprocess.run(["strip", program], check=True)
    offsets = [functions[name] + 4 for name in ("compare", "maze", "main")]
    assert names_at(profctl, program, offsets) == [
        f"[stripped+{functions['compare']:#x}]", f"[stripped+{functions['maze']:#x}]", "main"]


@pytest.mark.parametrize("target, linker, flags", [
    ("", "bfd", "-s"), ("", "bfd", "-Wl,-z,now"), (X86_64, "bfd", "-Wl,-z,ibtplt"),
    ("", "gold", ""), ("", "lld", ""), ("aarch64-linux-gnu-", "bfd", "-s"),
    ("aarch64-linux-gnu-", "bfd", "-Wl,-z,force-bti,-z,pac-plt")])
def test_plt_stubs_have_the_names_that_objdump_gives(profctl, tmp_path, target, linker, flags):
    program = build(tmp_path / "stubs", "stacks.c", *flags.split(), compiler=target + "gcc",
                    linker=linker)
    expected = stubs_of(program, target)
    assert len(set(expected.values())) > 10
    assert names_at(profctl, program, expected) == list(expected.values())


def test_the_stubs_of_mold_have_the_same_names_when_stripped(profctl, tmp_path):
    program = build(tmp_path / "stubs", "stacks.c", linker="mold")
    expected = {address + step: name.replace("$", "@") for step in (0, 15)
                for name, address in functions_of(program).items() if name.endswith("$plt")}
    assert len(expected) > 20
    assert names_at(profctl, program, expected) == list(expected.values())
    subprocess.run(["strip", program], check=True)
    assert names_at(profctl, program, expected) == list(expected.values())


def test_a_stub_for_an_ifunc_has_its_name(profctl, tmp_path):
    program = build(tmp_path / "static", "stacks.c", "-static")
    listing = output_of("objdump", "--disassemble=ifunc", "--file-offsets", program)
    targets = re.findall(r"\t(?:call|bl)\s.*File Offset: (\w+)", listing)
    assert "strlen@plt" in names_at(profctl, program, [int(target, 16) for target in targets])


@pytest.mark.parametrize("linker", LINKERS)
def test_a_stack_passes_through_a_plt_stub(profctl, tmp_path, linker):
    """At -O0 each function has a frame pointer. The stack has the frames of plt and of _start."""
    program = build(tmp_path / "stubs", "stacks.c", compiler=X86_64 + "gcc", linker=linker)
    listing = output_of(X86_64 + "objdump", "-d", "--no-show-raw-insn", program)
    stub, after_call = re.search(r"call +(\w+) <abs[@$]plt>\n +(\w+):", listing).groups()
    in_start = re.search(r"<_start>:.*?call[^\n]*\n +(\w+):", listing, re.S)[1]
    sp = 0x7ffc00000000

    data = PerfData(Event(fields=REGISTERS | STACK, register_mask=0b111 << 6))  # rbp, rsp, rip
    data.features[6] = b"\x08\0\0\0x86_64\0\0"
    data.exec("stubs")
    data.mmap(program)
    data.sample(BASE + int(stub, 16), registers=[sp + 16, sp, BASE + int(stub, 16)],
                stack=[BASE + int(after_call, 16), 0, 0, BASE + int(in_start, 16)])
    take_in(profctl, data)
    assert profctl.folded("out") == {"stubs;_start;plt;abs@plt": 1}


def test_a_stub_has_its_name_only_while_its_binary_can_be_found(profctl, tmp_path):
    program = build(tmp_path / "stubs", "stacks.c")
    stub = min(address for address, name in stubs_of(program).items() if name == "abs@plt")
    assert names_at(profctl, program, [stub]) == ["abs@plt"]

    moved = program.rename(tmp_path / "moved")
    assert [stack.split(";")[-1] for stack in profctl.folded("out")] == ["[stubs]"]
    assert [stack.split(";")[-1] for stack in profctl.folded("out", "--debug-dir", moved)] == [
        "abs@plt"]


def test_a_short_name_does_not_fit_the_stub_of_its_function(profctl, tmp_path):
    (tmp_path / "calls.cpp").write_text("int step(int n) { return n + 1; }\n"
                                        "int run() { return step(1); }\n")
    library = build(tmp_path / "calls.so", tmp_path / "calls.cpp", "-shared", "-fPIC",
                    compiler="g++")
    stub = min(address for address, name in stubs_of(library).items() if "step" in name)
    assert names_at(profctl, library, [functions_of(library)["_Z4stepi"], stub]) == [
        "step(int)", "step(int)@plt"]
    assert "also fits" not in profctl.run("report", "out", "--callers", "step").stderr


@pytest.mark.parametrize("symbol, name", [
    ("_ZNK8geometry4MeshIdE6refineEd", "geometry::Mesh<double>::refine(double) const"),
    ("_ZN5names8geometry6refine17h3f1c9a0b7d2e8465E", "names::geometry::refine"),
    ("_RNvNtCs1a2B3c4D5e_5names8geometry6refine", "names::geometry::refine")])
def test_cpp_and_rust_names_are_demangled(profctl, tmp_path, symbol, name):
    program = build(tmp_path / "names", "spin.c", "-DNAME=" + symbol)
    assert names_at(profctl, program, [functions_of(program)[symbol]]) == [name]
