#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""profile-pid.py PID SECONDS FILE: profiles a process over profd's socket, without profctl."""
import json
import os
import shutil
import socket
import sys
from typing import Any, BinaryIO


def call(stream: BinaryIO, method: str, parameters: dict[str, Any], **flags: bool) -> Any:
    message = {"method": f"io.profd.Profiler.{method}", "parameters": parameters}
    stream.write(json.dumps(message | flags).encode() + b"\0")
    stream.flush()

    data = bytearray()
    while (byte := stream.read(1)) != b"\0":
        if not byte:
            sys.exit("profd closed the connection")
        data += byte
    reply = json.loads(data)
    if "error" in reply:
        sys.exit(f"{reply['error']}: {reply['parameters']}")
    return reply["parameters"]


def main(pid: str, seconds: str, path: str) -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.environ.get("PROFD_SOCKET", "/run/profd/profd.sock"))
    stream: Any = connection.makefile("rwb")

    started = call(stream, "Start", {"pid": int(pid), "durationUsec": int(float(seconds) * 1e6)})
    recording = {"id": started["recording"]["id"]}
    print(call(stream, "Wait", recording)["recording"]["samples"], "samples")

    # The file's bytes follow this reply, up to the end of the connection.
    call(stream, "Fetch", recording, upgrade=True)
    with open(path, "wb") as file:
        shutil.copyfileobj(stream, file)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
