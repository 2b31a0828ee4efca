#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Builds Debian's packages in sbuild with `dh --with profd` and a shipped profile, and times them.

It runs as a user who has sub-uids and can reach a profd, on a Debian 12 with sbuild, dh-profd, the
packages' build dependencies, fonts-dejavu-core, fonts-freefont-otf and fonts-liberation."""
import argparse
import collections
import glob
import json
import os
import pathlib
import re
import shutil

from portable import format_result, join
from subjects import HERE, fetch, run, write_orders

BUILT = "obj-x86_64-linux-gnu"
NO_INTERPOSITION = "export DEB_CFLAGS_MAINT_APPEND = -fno-semantic-interposition\n"

# TRAIN runs in the built tree, and TEST in the root of the unpacked binary packages.
Package = collections.namedtuple("Package", "train test")


def jq(top):
    return Package(
        join("./jq", "-f", HERE / "inputs/train.jq", write_orders(top / "train.json", 1, 40000)),
        join("usr/bin/jq", "-f", HERE / "inputs/test.jq",
             write_orders(top / "test.json", 2, 14000)))


def cmark(top):
    """It trains on its specification, and is timed on our manual."""
    manual = "".join(path.read_text() for path in sorted(HERE.glob("../../docs/*.md")))
    (top / "test.md").write_text(manual * 80)
    return Package(join(f"{BUILT}/src/cmark", *["test/spec.txt"] * 20),
                   join("usr/bin/cmark", top / "test.md"))


def opentype_sanitizer(top):
    """It trains on one half of the fonts, and is timed on the other."""
    fonts = sorted(path for name in ("dejavu", "freefont", "liberation")
                   for path in glob.glob(f"/usr/share/fonts/*/{name}/*.?tf"))

    def loop(program, files):
        return f'for font in {join(*files)}; do {program} "$font" || exit; done'

    return Package(loop(f"{BUILT}/ots-sanitize", fonts[0::2]),
                   loop("usr/bin/ots-sanitize", fonts[1::2]))


PACKAGES = {"jq": jq, "cmark": cmark, "opentype-sanitizer": opentype_sanitizer}


def edit_rules(tree, header=""):
    rules = tree / "debian/rules"
    text = re.sub(r"\tdh \$@(?! --with profd)", "\tdh $@ --with profd", rules.read_text())
    rules.write_text(text.replace("\n", "\n" + header, 1))


def add_comments(tree):
    """Puts two comment lines behind each opening brace that ends a line."""
    for path in tree.glob("**/*"):
        if path.suffix in (".c", ".cc", ".h") and ".pc" not in path.parts:
            path.write_bytes(re.sub(rb"\{\n", b"{\n// A comment\n// of two lines\n",
                                    path.read_bytes()))


def sbuild(options, original, name, prepare=None, build_options="nocheck"):
    """Builds a copy of the tree, in a build directory of this NAME. Returns the packages' files."""
    directory = original.parent / f"{original.name}.{name}"
    if not (directory / "root").exists():
        shutil.rmtree(directory, ignore_errors=True)
        tree = shutil.copytree(original, directory / original.name, symlinks=True)
        for archive in original.parent.glob("*.orig*"):
            os.link(archive, directory / archive.name)
        if prepare:
            prepare(tree)
        run("dpkg-source", "--auto-commit", "-b", tree, cwd=directory)
        run("sbuild", "--chroot-mode=unshare", f"--chroot={options.chroot}", "-d", "bookworm",
            "--no-run-lintian", "--no-apt-upgrade", "--no-apt-distupgrade",
            f"--build-path=/build/{name}", f"--extra-package={options.packages}",
            "--add-depends=dh-profd", *directory.glob("*.dsc"), cwd=directory,
            env={**os.environ, "DEB_BUILD_OPTIONS": f"{build_options} parallel={os.cpu_count()}"})
        for package in directory.glob("*.deb"):
            run("dpkg-deb", "--extract", package, directory / "root")
    return directory


def read_packages(directory):
    return {path.name: path.read_bytes() for path in directory.glob("*.deb")}


def measure(options, name):
    top = options.directory.resolve() / name
    top.mkdir(parents=True, exist_ok=True)
    package = PACKAGES[name](top)
    tree = min(fetch(top, name).parent.glob(name + "-*/"), key=lambda path: len(path.name))

    def train(tree):
        run("dh_profd", "--train", "--", "sh", "-c", package.train, cwd=tree)

    def allow_inlining(tree):
        edit_rules(tree, NO_INTERPOSITION)
        train(tree)

    if not (tree / "debian/profd.pgo").exists():
        edit_rules(tree)
        train(tree)

    builds = {"plain": sbuild(options, tree, "plain", build_options="nocheck nopgo"),
              "profile": sbuild(options, tree, "profile", build_options=options.build_options),
              "comments": sbuild(options, tree, "comments", add_comments)}
    if "interposable" in (tree / "debian/profd.pgo").read_text():
        builds["no interposition, plain"] = sbuild(
            options, tree, "flag", lambda tree: edit_rules(tree, NO_INTERPOSITION), "nocheck nopgo")
        builds["no interposition, profile"] = sbuild(options, tree, "both", allow_inlining)

    again = sbuild(options, tree, "in-another-directory")
    print(f"{name}, the same bytes:", read_packages(builds["profile"]) == read_packages(again))
    print(f"{name}, comments:", run("profctl", "pgo", "check", "debian/profd.pgo",
                                    cwd=builds["comments"] / tree.name))

    command = f"export LD_LIBRARY_PATH=usr/lib/x86_64-linux-gnu; {package.test}"
    report = json.loads(run("profctl", "bench", "--json", "--rounds", 20, *(
        f"cd {join(build / 'root')}; {command}" for build in builds.values())))
    for title, result in list(zip(builds, report["results"]))[1:]:
        print(f"{name}, {title}: {format_result(result)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=pathlib.Path, help="for the sources and the builds")
    parser.add_argument("chroot", type=os.path.abspath, help="a tarball from mmdebstrap")
    parser.add_argument("packages", type=os.path.abspath, help="the output of contrib/build-deb.sh")
    parser.add_argument("--only", nargs="+", choices=PACKAGES, default=PACKAGES)
    parser.add_argument("--build-options", default="",
                        help="DEB_BUILD_OPTIONS of the one build that otherwise runs the tests")
    options = parser.parse_args()
    for name in options.only:
        measure(options, name)


if __name__ == "__main__":
    main()
