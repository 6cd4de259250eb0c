"""Who may talk to the monitor."""

import hmac
import ipaddress
from dataclasses import dataclass

from fastapi import HTTPException, Request


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Guard:
    token: str | None

    async def __call__(self, request: Request) -> None:
        if self.token:
            given = request.headers.get("authorization", "")
            if not hmac.compare_digest(given.encode(), f"Bearer {self.token}".encode()):
                raise HTTPException(401, "send the token as `Authorization: Bearer TOKEN`")
        # Another site can point its own name at this machine, and so pass the browser's origin checks.
        elif not is_loopback(request.url.hostname):
            raise HTTPException(403, "without a token, the monitor answers only to localhost")
        origin = request.headers.get("origin")
        if origin and origin.partition("://")[2] != request.headers.get("host"):
            raise HTTPException(403, "requests from other sites are refused")
