"""Taking records by HTTP."""

import asyncio

import msgspec
from fastapi import HTTPException, Request, Response
from msgspec.structs import replace

from foreshock.web.answers import json_answer
from foreshock.web.openapi import JsonRoutes
from streams.pipeline.ingest import RawRecords
from streams.pipeline.live import Monitor
from streams.pipeline.outcome import Outcome
from streams.records import Reject

RECORDS_PATH = "/api/records"
MAX_BODY_BYTES = 32 << 20
MAX_POST_RECORDS = 100_000
_MAX_WAITING_RECORDS = 200_000


class Receipt(msgspec.Struct):
    """What became of the records of one post."""

    read: int
    used: int
    repeated: int
    rejected: int
    rejects: list[Reject]


class _Posts:
    """Posts that arrive during a transaction share the next one, so that small ones do not each pay for their own."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._turn = asyncio.Lock()
        self._values: list[bytes] = []
        self._positions: list[int] = []
        self._outcome: asyncio.Task[Outcome] | None = None

    @property
    def waiting_records(self) -> int:
        return len(self._values) + self._monitor.waiting_records

    async def take(self, values: list[bytes], positions: list[int]) -> Receipt:
        before = self._positions[-1] if self._positions else 0
        self._values += values
        self._positions += [before + position for position in positions]
        self._outcome = self._outcome or asyncio.create_task(self._ingest())
        # One client's leaving must not cancel the others' records.
        outcome = await asyncio.shield(self._outcome)

        own = range(before + 1, before + 1 + max(positions, default=0))
        rejects = [replace(r, position=r.position - before) for r in outcome.rejects if r.position in own]
        repeated = sum(position in own for position in outcome.repeats)
        return Receipt(len(values), len(values) - repeated - len(rejects), repeated, len(rejects), rejects)

    async def _ingest(self) -> Outcome:
        async with self._turn:
            values, positions = self._values, self._positions
            self._values, self._positions, self._outcome = [], [], None
            return await self._monitor.ingest(RawRecords(values, positions, "http"))


def add_ingestion(routes: JsonRoutes, monitor: Monitor) -> None:
    posts = _Posts(monitor)
    body = {"content": {"application/json": {"schema": {"type": ["array", "object"]}}, "application/x-ndjson": {}}}

    @routes.router.post("/records", openapi_extra={"requestBody": body}, **routes.answering(Receipt))
    async def post_records(request: Request) -> Response:
        """Take one JSON record, an array of them, or JSON Lines. The answer comes once they are durable."""
        values, positions = _items(await _body(request))
        if posts.waiting_records >= _MAX_WAITING_RECORDS:
            raise HTTPException(429, "the monitor is behind: send these again", {"Retry-After": "1"})
        return json_answer(await posts.take(values, positions))


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"a post may hold at most {MAX_BODY_BYTES >> 20} MiB")
    return bytes(body).removeprefix(b"\xef\xbb\xbf")


def _items(body: bytes) -> tuple[list[bytes], list[int]]:
    """The records' texts, and their numbers from 1. A body that is not one JSON value is taken as lines."""
    is_array = body.lstrip().startswith(b"[")
    try:
        if is_array:
            items = [bytes(item) for item in msgspec.json.decode(body, type=list[msgspec.Raw])]
        else:
            items = [bytes(msgspec.json.decode(body, type=msgspec.Raw))]
    except (msgspec.DecodeError, RecursionError) as error:
        if is_array:
            raise HTTPException(400, f"the body is not a JSON array: {error}") from None
        items = body.splitlines()
    if len(items) > MAX_POST_RECORDS:
        raise HTTPException(413, f"a post may hold at most {MAX_POST_RECORDS:,} records")
    positions = [number for number, item in enumerate(items, 1) if item.strip()]
    return [items[number - 1] for number in positions], positions
