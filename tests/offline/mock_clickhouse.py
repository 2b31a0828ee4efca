# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stands in for ClickHouse's HTTP port, by docs/fleet.md and with none of profd's code.

It decodes inserts into `tables`, and answers from there. It evaluates the columns of a SELECT and
its join with the chosen batches, but no condition and no order of recordings."""
import base64
import collections
import ctypes
import gzip
import http.server
import io
import re
import struct
import threading
import urllib.parse

from recordings import leb128

OF_A_BATCH = "batch UInt64, recording UInt64, day Date, "
SCHEMA_1 = {table: dict(column.split() for column in columns.split(", ")) for table, columns in {
    "binaries": OF_A_BATCH + "binary UInt64, seen UInt64, kind String, identity String, "
    "path String, machine UInt32, segments Array(UInt64)",
    "symbols": OF_A_BATCH + "symbol UInt64, binary UInt64, start UInt64, size UInt64, name String",
    "stacks": OF_A_BATCH + "event UInt16, flags UInt16, lineage Array(String), thread String, "
    "uid UInt32, cgroup String, symbols Array(UInt64), offsets Array(UInt32), samples UInt64, "
    "weight UInt64",
    "spans": OF_A_BATCH + "kind UInt16, from_binary UInt64, from_offset UInt64, to_binary UInt64, "
    "to_offset UInt64, hits UInt64, weight UInt64",
    "recordings": "recording UInt64, day Date, uuid String, host String, id UInt64, owner UInt64, "
    "always_on UInt8, started UInt64, ended UInt64, labels Array(String), samples UInt64, "
    "traces UInt64, spans UInt64, info String, events Array(String), units Array(String), "
    "counter_events Array(String), counter_cpus Array(Int32), counter_values Array(UInt64), "
    "counter_running Array(Float64), batches Array(UInt64)",
}.items()}
NUMBERS = {"UInt8": "<B", "UInt16": "<H", "Date": "<H", "UInt32": "<I", "Int32": "<i",
           "UInt64": "<Q", "Float64": "<d"}
NO_UID = 4294967295

# The defaults of 18.16, and of 26.7, for some of their settings.
OLD_SETTINGS = {"readonly": "0", "insert_distributed_sync": "0", "skip_unavailable_shards": "0",
                "result_overflow_mode": "throw"}
NEW_SETTINGS = {**OLD_SETTINGS, "wait_for_async_insert": "1", "limit": "0", "use_query_cache": "0",
                "cancel_http_readonly_queries_on_client_close": "0",
                "send_progress_in_http_headers": "0", "offset": "0"}
NOT_SETTINGS = {"query", "query_id", "wait_end_of_query", "chosen_structure", "chosen_format"}

# `login` is "USER:PASSWORD" or None, and `settings` are those in effect for the request.
Request = collections.namedtuple("Request", "sql id login settings body client_port")


class Refusal(Exception):
    """Its arguments are the HTTP status and the body."""


class HangUp(Exception):
    pass


def xxh3(text):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(text.encode(), ctypes.c_size_t(len(text.encode())))


def encode(kind, value):
    if kind in NUMBERS:
        return struct.pack(NUMBERS[kind], value)
    if kind == "String":
        return leb128(len(value.encode())) + value.encode()
    return leb128(len(value)) + b"".join(encode(kind[6:-1], item) for item in value)


def decode(kind, stream):
    if kind in NUMBERS:
        return struct.unpack(NUMBERS[kind], stream.read(struct.calcsize(NUMBERS[kind])))[0]
    length = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        length, shift = length | (byte & 0x7f) << shift, shift + 7
    length |= byte << shift
    if kind == "String":
        return stream.read(length).decode()
    return tuple(decode(kind[6:-1], stream) for _ in range(length))


def decode_rows(columns, data):
    stream, rows = io.BytesIO(data), []
    while stream.tell() < len(data):
        rows.append({name: decode(kind, stream) for name, kind in columns.items()})
    return rows


def split_columns(text):
    return re.findall(r"\w+(?:\((?:[^()]|\([^()]*\))*\))?", text)


def evaluate(expression, kinds, rows):
    """Returns the type and value of a column, or of a function of one, for a group of rows."""
    if expression == "count()":
        return "UInt64", len(rows)
    if expression == "toUInt16(notEmpty(lineage))":
        return "UInt16", bool(rows[0]["lineage"])
    if expression == "roundToExp2(intDivOrZero(weight, samples))":
        return "UInt64", 2 ** (rows[0]["weight"] // rows[0]["samples"]).bit_length() // 2
    function, name = re.match(r"(?:(\w+)\()?(\w+)", expression).groups()
    values = [row[name] for row in rows]
    results = {"sum": sum, "max": max, "arraySlice": lambda values: values[0][-1:]}
    return kinds[name], results.get(function, lambda values: values[0])(values)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server.mock
        body = self.rfile.read(int(self.headers["Content-Length"]))
        parameters = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        changes = {name: parameters[name] for name in parameters.keys() - NOT_SETTINGS}
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        elif boundary := self.headers.get_boundary():
            body = body.split(b"\r\n\r\n", 1)[1].removesuffix(f"\r\n--{boundary}--\r\n".encode())
        login = self.headers["Authorization"]
        request = Request(parameters.get("query") or body.decode(), parameters.get("query_id"),
                          login and base64.b64decode(login.removeprefix("Basic ")).decode(),
                          mock.settings | changes, body, self.client_address[1])
        try:
            status, reply = 200, mock.answer(request, changes)
        except Refusal as refusal:
            status, reply = refusal.args[0], refusal.args[1].encode()
        except HangUp:
            return
        self.send_response(status)
        self.send_header("Content-Length", len(reply))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


class MockClickHouse:
    """`settings` is the account's profile. `before`, if it is set, is called with each request, and
    can raise a Refusal or a HangUp."""

    def __init__(self):
        self.tables = {table: [] for table in SCHEMA_1}
        self.version, self.settings = 1, dict(OLD_SETTINGS)
        self.requests, self.before = [], None
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.mock = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.option = "--fleet=" + self.url
        self.thread = threading.Thread(target=self.server.serve_forever, args=[0.005])

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *exception):
        self.server.shutdown()
        self.thread.join()
        self.server.server_close()

    def asked(self, start):
        return [request for request in self.requests if request.sql.startswith(start)]

    def answer(self, request, changes):
        self.requests.append(request)
        if self.before:
            self.before(request)
        for name, value in changes.items():
            if name not in self.settings:
                raise Refusal(404, f"Code: 115. Unknown setting {name}")
            if self.settings["readonly"] == "1" and self.settings[name] != value:
                raise Refusal(500, f"Code: 164. Cannot modify '{name}' setting in readonly mode")

        if request.sql.startswith("SELECT") and request.settings.get("offset", "0") != "0":
            return b""
        if "system.settings" in request.sql:
            if request.settings.get("use_query_cache") == "1":
                raise Refusal(500, "Code: 719. The query contains a system table")
            return encode("Array(String)", [
                f"{name}={0 if name == 'limit' else value}"  # as 26.7 does
                for name, value in request.settings.items() if f"'{name}'" in request.sql])
        if request.sql.startswith("SELECT version"):
            if not self.version:
                raise Refusal(404, "Code: 81. Database profd doesn't exist")
            return encode("UInt32", self.version)
        if request.sql.startswith("SELECT"):
            return self.select(request)
        if request.sql.startswith("INSERT"):
            table, names = re.match(r"INSERT INTO `profd`\.(\w+) \((.*)\)", request.sql).groups()
            self.tables[table] += decode_rows(
                {name: SCHEMA_1[table][name] for name in split_columns(names)}, request.body)
        if request.sql.startswith("CREATE VIEW"):
            self.version = 1
        return b""

    def select(self, request):
        columns, table = re.match(r"SELECT (.*?) FROM `profd`\.(\w+)", request.sql).groups()
        kinds, rows = {**SCHEMA_1[table], "part": "UInt32"}, self.tables[table]
        if table == "recordings":
            groups = [[row] for row in rows]
        else:
            chosen = decode_rows({name: kinds[name] for name in ("batch", "recording", "part")},
                                 request.body)
            keys = re.search(r"(?:GROUP BY (.*?))?(?: ORDER BY .*)? FORMAT", request.sql)[1] or ""
            by_key = collections.defaultdict(list)
            for row in (row | choice for row in rows for choice in chosen
                        if (row["batch"], row["recording"]) == (choice["batch"],
                                                                choice["recording"])):
                by_key[tuple(evaluate(key, kinds, [row])
                             for key in split_columns(keys))].append(row)
            groups = [by_key[key] for key in sorted(by_key)]
        return b"".join(encode(*evaluate(column, kinds, group))
                        for group in groups for column in split_columns(columns))
