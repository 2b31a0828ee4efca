# SPDX-License-Identifier: LGPL-2.1-or-later
"""The linter of the sources' layers, on made-up trees."""
import runpy
import subprocess

import pytest

from offline import SOURCE

check = runpy.run_path(SOURCE / "tests/layers.py")["check"]


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def includes(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


def test_includes_of_earlier_layers_pass(tmp_path):
    write(tmp_path, {"client/cli/a.c": includes("client/cli/a.h", "client/util/b.h"),
                     "client/util/b.c": includes("client/util/b.h", "common/base/c.h")})
    assert list(check(tmp_path)) == []


@pytest.mark.parametrize("file, header", [
    ("client/analysis/a.c", "client/cli/options.h"), ("client/cli/a.c", "daemon/shared/plan.h"),
    ("common/base/a.h", "common/elf/binary.h"), ("client/util/a.c", "../cli/options.h")])
def test_an_include_of_a_later_layer_or_the_other_program_fails(tmp_path, file, header):
    write(tmp_path, {file: includes(header)})
    assert list(check(tmp_path)) == [f"{file}: may not include {header}"]


def test_a_directory_without_a_place_in_the_order_fails(tmp_path):
    write(tmp_path, {"client/new/a.c": ""})
    assert list(check(tmp_path)) == ["client/new/a.c: its directory is not in LAYERS"]


def test_modules_that_include_each_other_fail(tmp_path):
    write(tmp_path, {"common/base/a.c": includes("common/base/b.h"),
                     "common/base/b.c": includes("common/base/a.h")})
    fault, = check(tmp_path)
    assert fault.startswith("a cycle of includes") and "common/base/b" in fault


def test_files_that_call_each_other_through_one_header_fail(tmp_path):
    write(tmp_path, {"common/base/a.c": "void b(void); void a(void) { b(); }",
                     "common/base/b.c": "void a(void); void b(void) { a(); }"})
    subprocess.run(["gcc", "-c", "a.c", "b.c"], cwd=tmp_path / "common/base", check=True)
    assert list(check(tmp_path)) == []
    fault, = check(tmp_path, tmp_path)
    assert fault.startswith("a cycle of calls") and "common/base/b.o" in fault
