# SPDX-License-Identifier: LGPL-2.1-or-later
"""Private ClickHouse servers on loopback, and a relay that can interfere with requests."""
import contextlib
import http.client
import http.server
import shutil
import socket
import subprocess
import threading
import time

PROGRAM = shutil.which("clickhouse-server", path="/usr/sbin:/usr/bin")
PASSWORD = "s3cret word"

# These make an answer end after its first row, and still count as a success.
CUTTING = ("<max_block_size>1</max_block_size><max_result_rows>1</max_result_rows>"
           "<result_overflow_mode>break</result_overflow_mode>")
PROFILES = {
    "writer": "",
    "reader": "<readonly>1</readonly>",
    "cutting": CUTTING,
    "cutting_reader": CUTTING + "<readonly>1</readonly>",
    "skipping": "<skip_unavailable_shards>1</skip_unavailable_shards>",
}
USERS = "".join(
    f"<{name}><password>{PASSWORD if name in PROFILES else ''}</password>"
    f"<networks><ip>127.0.0.1</ip></networks><profile>{name}</profile><quota>default</quota>"
    f"</{name}>" for name in ["default", *PROFILES])


def free_ports(n):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(n)]


class Server:
    """It speaks TLS too, with a certificate of its own for localhost."""

    def __init__(self, folder, ports=None, shards=(), settings=""):
        self.port, self.native_port, tls_port = ports or free_ports(3)
        self.url, self.tls_url = f"http://127.0.0.1:{self.port}", f"https://localhost:{tls_port}"
        self.folder, self.certificate = folder, folder / "certificate"
        folder.mkdir()
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=localhost",
                        "-keyout", folder / "key", "-out", self.certificate],
                       check=True, capture_output=True)
        cluster = "".join(f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica>"
                          "</shard>" for port in shards or [self.native_port])
        (folder / "config.xml").write_text(f"""<yandex>
            <logger><level>warning</level><log>{folder}/log</log></logger>
            <listen_host>127.0.0.1</listen_host><http_port>{self.port}</http_port>
            <tcp_port>{self.native_port}</tcp_port><https_port>{tls_port}</https_port>
            <openSSL><server><certificateFile>{self.certificate}</certificateFile>
                <privateKeyFile>{folder}/key</privateKeyFile>
                <verificationMode>none</verificationMode></server></openSSL>
            <path>{folder}/data/</path><tmp_path>{folder}/data/tmp/</tmp_path>
            <users_config>{folder}/users.xml</users_config>
            <mark_cache_size>5368709120</mark_cache_size>
            <remote_servers><farm>{cluster}</farm></remote_servers>{settings}</yandex>""")
        profiles = "".join(f"<{name}>{text}</{name}>" for name, text in PROFILES.items())
        (folder / "users.xml").write_text(
            f"<yandex><profiles><default/>{profiles}</profiles>"
            f"<quotas><default/></quotas><users>{USERS}</users></yandex>")
        self.start()

    def start(self):
        self.process = subprocess.Popen([PROGRAM, f"--config-file={self.folder}/config.xml"],
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for _ in range(9000):
            with contextlib.suppress(OSError):
                return self.query("SELECT 1")
            assert self.process.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.02)
        raise TimeoutError("ClickHouse did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def post(self, path, body, headers):
        """The body can be shorter than the headers say."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", path, body, headers)
            if len(body) < int(headers.get("Content-Length", 0)):
                connection.sock.shutdown(socket.SHUT_WR)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def query(self, sql):
        status, text = self.post("/", sql.encode(), {})
        assert status == 200, text
        return text.decode().strip()


@contextlib.contextmanager
def relay(server, meddle):
    """Yields a URL. MEDDLE gets each request's path and a function that passes it on, or a share
    of its body. It returns the status and body to reply with, or None to hang up."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))

            def forward(share=1):
                return server.post(self.path, body[:int(share * len(body))], self.headers)

            with contextlib.suppress(OSError, http.client.HTTPException):
                if reply := meddle(self.path, forward):
                    self.send_response(reply[0])
                    self.send_header("Content-Length", len(reply[1]))
                    self.end_headers()
                    self.wfile.write(reply[1])

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
