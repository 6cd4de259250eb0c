"""An OAuth server for one client, whose tokens a broker checks by its published key."""

import json
import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

LIFE_S = 4


class Issuer:
    def __init__(self):
        self.url, self.grants = None, []
        self._key = rsa.generate_private_key(65537, 2048)
        self.keys = {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True) | {"kid": "k"}]}

    def token(self, client, life_s=LIFE_S):
        now_s = int(time.time())
        claims = {"sub": client, "iss": "tests", "aud": "kafka", "iat": now_s, "exp": now_s + life_s}
        return jwt.encode(claims, self._key, "RS256", {"kid": "k"})


@contextmanager
def running_issuer(client, secret):
    issuer = Issuer()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, issuer.keys)

        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
            if self.headers["authorization"] != f"Basic {b64encode(f'{client}:{secret}'.encode()).decode()}":
                return self.answer(401, {"error": "invalid_client"})
            issuer.grants.append(form)
            return self.answer(200, {"access_token": issuer.token(client), "expires_in": LIFE_S})

        def answer(self, status, content):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        issuer.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield issuer
        finally:
            server.shutdown()
