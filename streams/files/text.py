"""A file's lines."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import webencodings

from encoders.errors import ForeshockError

_CHUNK_BYTES = 1 << 23
MAX_LINE_CHARS = 1 << 26


def line_chunks(path: Path) -> Iterator[list[str]]:
    """Lines without their ends, some megabytes at a time. Bytes that are not text stay as lone surrogates."""
    newlines, rest = io.IncrementalNewlineDecoder(None, translate=True), ""
    with path.open("rb") as file:
        chunks, _ = webencodings.iter_decode(iter(partial(file.read, _CHUNK_BYTES), b""), "utf-8", "surrogateescape")
        for chunk in chunks:
            *lines, rest = (rest + newlines.decode(chunk)).split("\n")
            if len(rest) > MAX_LINE_CHARS:
                raise ForeshockError(f"{path} has a line of more than {MAX_LINE_CHARS:,} characters")
            yield lines
    yield [rest]
