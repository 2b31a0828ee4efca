# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests of `profctl import` share: a program, a kernel, and the call itself."""
import subprocess

from perf_files import BASE, KERNEL, PerfData

KALLSYMS = "".join(f"{KERNEL + 0x100 * i:x} T {name}\n"
                   for i, name in enumerate(["_text", "vfs_read", "do_syscall", "_etext"]))
VFS_READ, DO_SYSCALL = KERNEL + 0x108, KERNEL + 0x208
BUILD_ID = bytes(range(1, 21))


class Library:
    """Functions of 64 bytes each. `library[name]` is inside one, when it is mapped at BASE."""

    def __init__(self, path, names, build_id=None):
        source = "".join(f".globl {name}\n.type {name}, %function\n{name}: .skip 64\n"
                         f".size {name}, 64\n" for name in names)
        subprocess.run(["gcc", "-shared", "-nostdlib", "-x", "assembler", "-o", path, "-",
                        "-Wl,--build-id=" + ("0x" + build_id.hex() if build_id else "none")],
                       input=".text\n" + source, text=True, check=True)
        listing = subprocess.check_output(["nm", path], text=True).splitlines()
        self.path = path
        self.addresses = {name: int(address, 16) for address, _, name in map(str.split, listing)}

    def __getitem__(self, name):
        return BASE + self.addresses[name] + 8


def take_in(profctl, data, *options, status=0):
    """Returns the messages. The recording is `out`."""
    content = data.as_file() if isinstance(data, PerfData) else data
    (profctl.directory / "perf.data").write_bytes(content)
    return profctl.run("import", "-o", "out", *options, status=status).stderr
