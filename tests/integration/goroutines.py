# SPDX-License-Identifier: LGPL-2.1-or-later
"""Builds the Go programs of tests/programs."""
import shutil
import subprocess

from harness import PROGRAMS


def go_build(folder, output, cache, go, *arguments, **environment):
    subprocess.run([go, "build", "-buildvcs=false", "-o", output, *arguments], cwd=folder,
                   env={"PATH": "/usr/bin:/bin", "GOCACHE": cache, "GOPATH": cache / "path",
                        **environment}, check=True)
    return output


def build_goroutines(folder, output, cache, go, *flags, **environment):
    folder.mkdir()
    for name in "goroutines.go", "goroutines.c":
        shutil.copy(PROGRAMS / name, folder)
    (folder / "go.mod").write_text("module goroutines\ngo 1.18\n")
    return go_build(folder, output, cache, go, *flags,
                    **{"CGO_ENABLED": "1", "CC": "gcc", **environment})


def build_signals(folder, cache, go, *flags, **environment):
    return go_build(folder, folder / "signals", cache, go, *flags, PROGRAMS / "signals.go",
                    CGO_ENABLED="0", **environment)
