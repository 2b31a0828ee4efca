# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs profctl as whoever runs the tests, cut off from any daemon, server and setting."""
import json
import os
import pathlib
import subprocess

from recordings import Recording

SOURCE = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("PROFD_BUILD_DIR", SOURCE)).resolve()
FIXTURES = SOURCE / "tests/fixtures"


class Profctl:
    """An argument that is a Recording is written to a file, whose name takes its place."""

    def __init__(self, directory):
        self.directory = directory
        self.environment = {
            **{name: value for name, value in os.environ.items()
               if name in ("PATH", "LD_LIBRARY_PATH") or name.endswith("SAN_OPTIONS")},
            "HOME": str(directory), "TMPDIR": str(directory), "TZ": "UTC", "LC_ALL": "C.UTF-8",
            "PROFD_SOCKET": "no-daemon"}
        self.recordings = []

    def word(self, argument):
        if not isinstance(argument, Recording):
            return str(argument)
        if argument not in self.recordings:
            self.recordings.append(argument)
        return argument.write(self.directory / f"{self.recordings.index(argument) + 1}.profd").name

    def run(self, *arguments, status=0, text=True, **options):
        """Returns the finished process. `status` is the one expected, or None for any."""
        if text:
            options.update(encoding="utf-8")
        if "input" not in options:
            options.update(stdin=subprocess.DEVNULL)
        result = subprocess.run([BUILD / "client/profctl", *map(self.word, arguments)],
                                cwd=self.directory, env=self.environment, capture_output=True,
                                check=False, **options)
        assert status in (None, result.returncode), result.stderr
        return result

    def __call__(self, *arguments, **options):
        """Returns standard output."""
        return self.run(*arguments, **options).stdout

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def error(self, *arguments, status=1):
        """Returns what a command that must fail has to say."""
        return self.run(*arguments, status=status).stderr

    def rows(self, *arguments, member="selfSamples"):
        """One member of each row of a report, by the row's name, unless it is zero."""
        rows = [row for row in self.json("report", *arguments)["rows"] if row[member]]
        assert len({row["name"] for row in rows}) == len(rows)
        return {row["name"]: row[member] for row in rows}

    def folded(self, *arguments):
        lines = self("export", "--format", "folded", *arguments).splitlines()
        stacks = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}
        assert len(stacks) == len(lines)
        return stacks

    def sql(self, query, *arguments):
        return [tuple(row.values()) for row in self.json("sql", *arguments, query)]
