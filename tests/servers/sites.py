"""Web servers beside the monitor: a proxy that ends TLS, and somebody else's site."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import trustme

_OWN_HEADERS = {"host", "connection", "content-length", "content-encoding", "transfer-encoding"}


@contextmanager
def _serving(answer, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            response = answer(self)
            self.send_response_only(response.status_code)
            for name, value in _passed_on(response.headers):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.content)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _passed_on(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _OWN_HEADERS]


@contextmanager
def tls_proxy(upstream, prefix):
    """The least helpful kind: it serves under a path, replaces `Host` and adds no `X-Forwarded-*`."""

    def forward(request):
        if not request.path.startswith(f"{prefix}/"):
            return httpx.Response(404)
        body = request.rfile.read(int(request.headers.get("content-length", 0)))
        url = upstream + request.path.removeprefix(prefix)
        return httpx.request(request.command, url, headers=_passed_on(request.headers), content=body, timeout=60)

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("localhost").configure_cert(tls)
    with _serving(forward, tls) as port:
        yield f"https://localhost:{port}{prefix}"


@contextmanager
def other_site(html):
    with _serving(lambda request: httpx.Response(200, html=html)) as port:
        yield f"http://127.0.0.1:{port}"
