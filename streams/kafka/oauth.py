"""Tokens for SASL/OAUTHBEARER."""

import asyncio
import threading
import time
from pathlib import Path

import httpx
import msgspec
from aiokafka.abc import AbstractTokenProvider

from streams.kafka.security import Security

_TIMEOUT_S = 5
# A broker ends a connection when its token expires, so a new connection should get one with a while to go.
_SHARE_OF_LIFE_USED = 0.5


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Every connection asks, from whichever thread it lives in."""

    def __init__(self, security: Security) -> None:
        #: Why the last try failed. The client reports only that it could not connect.
        self.failure: str | None = None
        self._security = security
        self._lock = threading.Lock()
        self._token, self._renew_at_s = "", 0.0

    async def token(self) -> str:
        try:
            token = await asyncio.to_thread(self._current)
        except ConnectionError as error:
            self.failure = str(error)
            raise
        self.failure = None
        return token

    def extensions(self) -> dict[str, str]:
        return self._security.extensions

    def _current(self) -> str:
        if file := self._security.token_file:
            try:
                return Path(file).read_text(errors="replace").strip()
            except OSError as error:
                raise ConnectionError(f"cannot read {file}: {error.strerror}") from None
        with self._lock:
            if (now_s := time.monotonic()) >= self._renew_at_s:
                grant = self._ask()
                self._token, self._renew_at_s = grant.access_token, now_s + grant.expires_in * _SHARE_OF_LIFE_USED
            return self._token

    def _ask(self) -> _Grant:
        """OAuth's client credentials grant."""
        security = self._security
        form = {"grant_type": "client_credentials"} | ({"scope": security.scope} if security.scope else {})
        account = security.username or "", security.password or ""
        try:
            answer = httpx.post(security.token_url or "", data=form, auth=account, timeout=_TIMEOUT_S)
            if answer.status_code != 200:
                raise ConnectionError(f"token_url answered {answer.status_code}")
            return msgspec.json.decode(answer.content, type=_Grant, strict=False)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ConnectionError(f"cannot reach token_url ({type(error).__name__})") from None
        except msgspec.DecodeError:
            raise ConnectionError("token_url answered with no access_token") from None
