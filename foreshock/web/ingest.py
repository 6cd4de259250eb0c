"""Taking records by HTTP."""

import msgspec
from fastapi import HTTPException, Request, Response

from foreshock.web.answers import json_answer
from foreshock.web.openapi import JsonRoutes
from streams.live import Monitor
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


def add_ingestion(routes: JsonRoutes, monitor: Monitor) -> None:
    body = {"content": {"application/json": {"schema": {"type": ["array", "object"]}}, "application/x-ndjson": {}}}

    @routes.router.post("/records", openapi_extra={"requestBody": body}, **routes.answering(Receipt))
    async def post_records(request: Request) -> Response:
        """Take one JSON record, an array of them, or JSON Lines. The answer comes once they are durable."""
        values, positions = _items(await _body(request))
        if monitor.waiting_records >= _MAX_WAITING_RECORDS:
            raise HTTPException(429, "the monitor is behind: send these again", {"Retry-After": "1"})
        outcome = await monitor.ingest(values, positions, "http")
        tally = outcome.tally
        return json_answer(Receipt(tally.read, tally.used, tally.repeated, tally.rejected, outcome.rejects))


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
