"""Ask a store for JSON, and say what its refusals mean."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import httpx
import msgspec

from streams.sources.base import SourceError

MAX_ANSWER_BYTES = 32 << 20
TIMEOUT_S = 30
# Google answers a spent quota with 403, as it does a missing permission.
_QUOTA_REASONS = (b"ratelimitexceeded", b"quotaexceeded", b"dailylimitexceeded")
# Fractions stay as they were written, so that version 4.10 is not 4.1.
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode

# Gives a bearer token; a new one if its argument is true.
Signer = Callable[[bool], Awaitable[str]]


@dataclass
class Caller:
    client: httpx.AsyncClient
    service: str
    #: What to tell a person for each status that will not pass by itself.
    advice: dict[int, str]
    signer: Signer | None
    requests: int = 0

    async def get(self, url: str, **query: str | int) -> dict[str, Any]:
        answer, body = await self._ask(url, query, renew=False)
        if answer.status_code == 401 and self.signer:
            answer, body = await self._ask(url, query, renew=True)
        status, wait = answer.status_code, answer.headers.get("retry-after", "")
        if status == 429 or (status == 403 and any(reason in body.lower() for reason in _QUOTA_REASONS)):
            raise SourceError(f"{self.service}'s quota is spent", retry_after_s=int(wait) if wait.isdecimal() else 600)
        if status in self.advice:
            raise SourceError(f"{self.service} answered {status}: {self.advice[status]}", lasting=True)
        if status != 200:
            raise SourceError(f"{self.service} answered {status}", retry_after_s=int(wait) if wait.isdecimal() else 0)
        try:
            return _decode(body)
        except (ValueError, RecursionError):
            raise SourceError(f"{self.service} answered with something other than JSON") from None

    async def _ask(self, url: str, query: dict[str, str | int], renew: bool) -> tuple[httpx.Response, bytes]:
        headers = {"authorization": f"Bearer {await self.signer(renew)}"} if self.signer else {}
        self.requests += 1
        body = bytearray()
        try:
            async with self.client.stream("GET", url, params=query or None, headers=headers) as answer:
                async for part in answer.aiter_bytes():
                    body += part
                    if len(body) > MAX_ANSWER_BYTES:
                        raise SourceError(f"{self.service} answered with more than {MAX_ANSWER_BYTES >> 20} MiB")
        except httpx.HTTPError as error:
            raise SourceError(f"cannot reach {self.service} ({type(error).__name__})") from None
        return answer, bytes(body)
