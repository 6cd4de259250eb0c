"""Receivers of alerts: a real Alertmanager, and local servers that hold to the other services' documented limits."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.servers import free_port, missing, wait_for


class Receiver(ThreadingHTTPServer):
    """Keeps what it accepted. `judge` returns (status, body, headers) to turn a post away; so does each of `script`."""

    def __init__(self, judge=lambda receiver, body: None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.judge, self.script, self.accepted, self.tried_at_s = judge, [], [], []
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.tried_at_s.append(time.monotonic())
        refusal = server.script.pop(0) if server.script else server.judge(server, body)
        if not refusal:
            server.accepted.append(body)
        status, text, headers = refusal or (200, "ok", {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.server.tried_at_s.append(time.monotonic())
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def slack(receiver, body):
    if len(receiver.tried_at_s) > 1 and receiver.tried_at_s[-1] - receiver.tried_at_s[-2] < 1:
        return 429, "rate_limited", {"retry-after": "1"}
    limits = {"header": 150, "section": 3_000}
    fits = all(
        0 < len(block["text"]["text"].encode("utf-16-le")) // 2 <= limits[block["type"]] for block in body["blocks"]
    )
    return None if fits and len(body["blocks"]) <= 50 and body["text"] else (400, "invalid_blocks", {})


def pagerduty(receiver, body):
    fits = len(body["routing_key"]) == 32 and len(body["dedup_key"]) <= 255
    if body["event_action"] == "trigger":
        payload = body["payload"]
        fits &= 0 < len(payload["summary"]) <= 1_024 and bool(payload["source"])
        fits &= payload["severity"] in ("critical", "error", "warning", "info")
    return None if fits else (400, '{"status":"invalid event"}', {})


class Alertmanager:
    def __init__(self, folder, config="route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"):
        self.program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
        if not self.program:
            missing("this test needs Alertmanager (Debian: apt-get install prometheus-alertmanager)")
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        (folder / "alertmanager.yml").write_text(config)

    @contextmanager
    def running(self):
        options = "--config.file=alertmanager.yml", "--storage.path=.", "--cluster.listen-address="
        command = [self.program, *options, f"--web.listen-address={self.address}"]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL) as process:
            try:
                wait_for(lambda: self.firing() is not None, "Alertmanager to answer")
                yield self
            finally:
                process.kill()

    def firing(self):
        with suppress(httpx.HTTPError):
            return httpx.get(f"http://{self.address}/api/v2/alerts").raise_for_status().json()
