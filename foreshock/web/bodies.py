"""A post's body as the texts of its records, within a bound on memory."""

import gzip
import io
import zlib
from functools import cache
from itertools import takewhile
from typing import Any

import msgspec
from fastapi import HTTPException

MAX_BODY_BYTES = 32 << 20
MAX_POST_RECORDS = 100_000


def insist_on_size(body: bytes | bytearray) -> None:
    if len(body) > MAX_BODY_BYTES:
        raise HTTPException(413, f"a post may hold at most {MAX_BODY_BYTES >> 20} MiB, once unpacked")


def gunzipped(body: bytes) -> bytes:
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise HTTPException(400, "the body is not whole gzip data") from None
    insist_on_size(body)
    return body


def records_of(body: bytes) -> tuple[list[bytes], list[int]]:
    """The records' texts, and their numbers from 1. A body that is not one JSON value is taken as lines."""
    body = body.removeprefix(b"\xef\xbb\xbf")
    is_array = body.lstrip().startswith(b"[")
    try:
        items = (
            [bytes(item) for item in _array(body)] if is_array else [bytes(msgspec.json.decode(body, type=msgspec.Raw))]
        )
    except (msgspec.DecodeError, RecursionError) as error:
        if is_array:
            raise HTTPException(400, f"the body is not a JSON array: {error}") from None
        _insist_on_count(max(body.count(b"\n"), body.count(b"\r")))
        items = body.splitlines()
    _insist_on_count(len(items))
    positions = [number for number, item in enumerate(items, 1) if item.strip()]
    return [items[number - 1] for number in positions], positions


def _insist_on_count(records: int) -> None:
    if records > MAX_POST_RECORDS:
        raise HTTPException(413, f"a post may hold at most {MAX_POST_RECORDS:,} records")


def _array(body: bytes) -> list[msgspec.Raw]:
    """Its items, or enough of them to refuse it. `[1,1,...]` would take thirty times its size as a list."""
    if body.count(b",") < 10 * MAX_POST_RECORDS:
        return msgspec.json.decode(body, type=list[msgspec.Raw])
    items = msgspec.structs.astuple(_first_items().decode(body))
    return list(takewhile(lambda item: item is not None, items))


@cache
def _first_items() -> msgspec.json.Decoder[Any]:
    """A struct that is read from an array passes over the items for which it has no field."""
    fields = [(f"item_{number}", msgspec.Raw, None) for number in range(MAX_POST_RECORDS + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("Items", fields, array_like=True, gc=False))
