# SPDX-License-Identifier: LGPL-2.1-or-later
"""Builds tests/programs/goroutines.go."""
import shutil
import subprocess

from harness import PROGRAMS


def build_goroutines(folder, output, cache, go, *flags, **environment):
    folder.mkdir()
    for name in "goroutines.go", "goroutines.c":
        shutil.copy(PROGRAMS / name, folder)
    (folder / "go.mod").write_text("module goroutines\ngo 1.18\n")
    subprocess.run([go, "build", "-buildvcs=false", "-o", output, *flags], cwd=folder, check=True,
                   env={"PATH": "/usr/bin:/bin", "GOCACHE": cache, "GOPATH": cache / "path",
                        "CGO_ENABLED": "1", "CC": "gcc", **environment})
    return output
