#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""interpreter-offsets.py python|perl DIRECTORY...: prints a table of an interpreter's offsets.

Each DIRECTORY has the headers of one version: Python.h, or perl.h. The output is
common/runtime/python-offsets.def or perl-offsets.def. Nothing is run, only compiled, so the table
covers each processor for which there is a cross compiler.
"""
import re
import subprocess
import sys
from typing import Callable, NamedTuple

COMPILERS = {"EM_X86_64": "x86_64-linux-gnu-gcc", "EM_AARCH64": "aarch64-linux-gnu-gcc"}
WIDTH = 100

# By the name of a member of PythonOffsets or PerlOffsets: a C expression, or its value.
Expressions = dict[str, str]
Values = dict[str, int]

PYTHON_SOURCE = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
"""
PERL_SOURCE = """
#define _GNU_SOURCE
#define PERL_CORE
#include <EXTERN.h>
#include <perl.h>
"""

# Since 3.13, the table has the place in _Py_DebugOffsets where each offset is published.
PUBLISHED_SINCE = 13
PUBLISHED = {
    "first_interpreter": "runtime_state.interpreters_head",
    "next_interpreter": "interpreter_state.next",
    "first_thread": "interpreter_state.threads_head",
    "next_thread": "thread_state.next",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "frame_previous": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_instruction": "interpreter_frame.instr_ptr",
    "frame_marker": "interpreter_frame.owner",
    "object_type": "pyobject.ob_type",
    "code_name": "code_object.qualname",
    "code_file": "code_object.filename",
    "code_lines": "code_object.linetable",
    "code_first_line": "code_object.firstlineno",
    "code_instructions": "code_object.co_code_adaptive",
    "bytes_size": "bytes_object.ob_size",
    "bytes_data": "bytes_object.ob_sval",
    "string_length": "unicode_object.length",
    "string_state": "unicode_object.state",
    "string_data": "unicode_object.asciiobject_size",
}
PUBLISHED_COPIES = {"frame_copy": "interpreter_frame.tlbc_index",
                    "code_copies": "code_object.co_tlbc"}


def members(structure: str, **names: str) -> Expressions:
    return {name: f"offsetof({structure}, {member})" for name, member in names.items()}


def python_frames(minor: int) -> Expressions:
    if minor <= 10:
        return {**members("PyInterpreterState", first_thread="tstate_head"),
                **members("PyThreadState", thread_frame="frame"),
                **members("PyFrameObject", frame_previous="f_back", frame_code="f_code",
                          frame_instruction="f_lasti"),
                **members("PyCodeObject", code_name="co_name",
                          code_lines="co_lnotab" if minor == 9 else "co_linetable")}
    return {**members("PyInterpreterState", first_thread="threads.head"),
            **members("PyThreadState", thread_frame="cframe"),
            **members("_PyCFrame", c_frame_current="current_frame", c_frame_previous="previous"),
            **members("_PyInterpreterFrame", frame_previous="previous", frame_code="f_code",
                      frame_instruction="prev_instr",
                      frame_marker="is_entry" if minor == 11 else "owner"),
            **members("PyCodeObject", code_name="co_qualname", code_lines="co_linetable",
                      code_instructions="co_code_adaptive")}


def python_expressions(minor: int) -> Expressions:
    if minor >= PUBLISHED_SINCE:
        return members("_Py_DebugOffsets", **PUBLISHED, **(PUBLISHED_COPIES if minor >= 14 else {}))
    return {**members("_PyRuntimeState", first_interpreter="interpreters.head"),
            **members("PyInterpreterState", next_interpreter="next"),
            **members("PyThreadState", next_thread="next", thread_id="thread_id"),
            **python_frames(minor),
            **members("PyObject", object_type="ob_type"),
            **members("PyCodeObject", code_file="co_filename", code_first_line="co_firstlineno"),
            **members("PyBytesObject", bytes_size="ob_base.ob_size", bytes_data="ob_sval"),
            **members("PyASCIIObject", string_length="length", string_state="state"),
            "string_data": "sizeof(PyASCIIObject)"}


def perl_expressions(minor: int) -> Expressions:
    return {"interpreter_bytes": "sizeof(PerlInterpreter)",
            **members("PerlInterpreter", statement="Icurcop", operation="Iop",
                      stack="Icurstackinfo", phase="Iphase"),
            "phase_run": "PERL_PHASE_RUN",
            **members("PERL_SI", stack_contexts="si_cxstack", stack_index="si_cxix",
                      stack_previous="si_prev"),
            "context_bytes": "sizeof(PERL_CONTEXT)",
            **members("PERL_CONTEXT", context_type="cx_type", context_flags="blk_u16",
                      context_statement="blk_oldcop", context_return="blk_sub.retop",
                      context_sub="blk_sub.cv"),
            "type_mask": "CXTYPEMASK", "type_sort": "CXt_NULL", "type_sub": "CXt_SUB",
            "type_format": "CXt_FORMAT", "type_eval": "CXt_EVAL",
            **members("OP", op_next="op_next"),
            "op_require": "OP_REQUIRE", "op_do_file": "OP_DOFILE", "op_eval": "OP_ENTEREVAL",
            **members("XPVCV", sub_flags="xcv_flags", sub_glob="xcv_gv_u",
                      sub_package="xcv_stash"),
            "flag_named": "CVf_NAMED",
            **members("XPVGV", glob_name="xiv_u.xivu_namehek", glob_package="xnv_u.xgv_stash"),
            **members("struct xpvhv_with_aux", package_name="xhv_aux.xhv_name_u",
                      package_name_count="xhv_aux.xhv_name_count"),
            **members("HEK", key_length="hek_len", key_data="hek_key"),
            **members("COP", statement_line="cop_line", statement_file="cop_file")}


class Interpreter(NamedTuple):
    source: str
    minor_version: str
    expressions: Callable[[int], Expressions]


INTERPRETERS = {"python": Interpreter(PYTHON_SOURCE, "PY_MINOR_VERSION", python_expressions),
                "perl": Interpreter(PERL_SOURCE, "PERL_VERSION", perl_expressions)}


def evaluate(compiler: str, directory: str, source: str, expressions: Expressions) -> Values:
    """Has the compiler write each value into its assembly output."""
    lines = [f'__asm__ volatile("# value {name} %c0" : : "i"({expression}));'
             for name, expression in expressions.items()]
    program = f"{source}\n#include <stddef.h>\nvoid values(void) {{ {' '.join(lines)} }}\n"
    result = subprocess.run([compiler, "-w", "-S", "-o", "-", "-I", directory,
                             "-idirafter", "/usr/include", "-x", "c", "-"],
                            input=program, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"{compiler} cannot compile the headers in {directory}")
    return {name: int(value) for name, value in re.findall(r"# value (\w+) (\d+)", result.stdout)}


def format_row(head: str, values: Values) -> str:
    lines = [f"{{ {head}, .offsets = {{"]
    line = "   "
    for word in (f" .{name} = {value}," for name, value in values.items()):
        if len(line + word) > WIDTH:
            lines.append(line)
            line = "   "
        line += word
    return "\n".join([*lines, line, "} },"])


def make_rows(name: str, directory: str) -> tuple[int, list[str]]:
    source, minor_version, expressions = INTERPRETERS[name]
    minor = evaluate("gcc", directory, source, {"minor": minor_version})["minor"]
    head = f".minor = {minor}"
    if name == "python" and minor >= PUBLISHED_SINCE:
        head += ", .is_published = true"

    found = {machine: evaluate(compiler, directory, source, expressions(minor))
             for machine, compiler in COMPILERS.items()}
    first = next(iter(found.values()))
    if all(values == first for values in found.values()):
        return minor, [format_row(head, first)]
    return minor, [format_row(f".machine = {machine}, {head}", values)
                   for machine, values in found.items()]


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in INTERPRETERS:
        sys.exit(__doc__)

    versions = sorted(make_rows(sys.argv[1], directory) for directory in sys.argv[2:])
    print("/* SPDX-License-Identifier: LGPL-2.1-or-later */")
    print("/* Generated by contrib/interpreter-offsets.py. */")
    print("\n".join(row for _, rows in versions for row in rows))


if __name__ == "__main__":
    main()
