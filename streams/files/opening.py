"""From what a person names (files, folders, standard input, gzip) to plain bytes and text."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO

import polars as pl
import webencodings

from foreshock.errors import ForeshockError

STANDARD_INPUT = Path("-")
SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
MAX_LINE_CHARS = 1 << 26
# Exports shrink about twentyfold. A small file may unpack to more, as that does no harm.
_MAX_EXPANSION = 200
_FREE_UNPACKED_BYTES = 1 << 28
_BLOCK_BYTES = 1 << 23


@dataclass(frozen=True)
class File:
    """Can be read more than once, and each pass keeps its own place."""

    name: str
    suffix: str
    content: IO[bytes]
    encoding: str

    def blocks(self) -> Iterator[bytes]:
        offset = 0
        while self.content.seek(offset) == offset and (block := self.content.read(_BLOCK_BYTES)):
            offset += len(block)
            yield block

    def texts(self) -> Iterator[str]:
        """Some megabytes at a time, with plain line ends. Bytes that are not text stay as lone surrogates."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        texts, _ = webencodings.iter_decode(self.blocks(), self.encoding, "surrogateescape")
        return map(newlines.decode, texts)

    def whole_lines(self) -> Iterator[str]:
        """The same, each ending with a line's end. A last line that has none comes with those before it."""
        lines, rest = "", ""
        for text in self.texts():
            end = text.rfind("\n") + 1
            if end:
                yield from filter(None, [lines])
                lines = rest + text[:end]
            rest = text[end:] if end else rest + text
            if len(rest) > MAX_LINE_CHARS:
                raise ForeshockError(f"{self.name} has a line of more than {MAX_LINE_CHARS:,} characters")
        if lines or rest:
            yield lines + (rest and rest + "\n")


def data_files(folder: Path) -> list[Path]:
    """The files of a known kind in a folder and below it, without hidden ones and Excel's lock files."""
    found = (path for path in folder.rglob("*") if _suffix(path) in SUFFIXES and path.is_file())
    return sorted(p for p in found if not any(part.startswith((".", "~$")) for part in p.relative_to(folder).parts))


def expand(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif found := data_files(path):
            yield from found
        else:
            raise ForeshockError(f"the folder {path} holds no {', '.join(SUFFIXES)} file")


def protect_inputs(inputs: Sequence[Path], results: Iterable[Path]) -> None:
    if clashes := set(map(Path.resolve, results)) & set(map(Path.resolve, expand(inputs))):
        raise ForeshockError(f"the results would overwrite the input {min(clashes)}: choose another --out")


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[File]:
    """Also explains whatever goes wrong with the file while it is read."""
    name = "standard input" if path == STANDARD_INPUT else str(path).encode(errors="replace").decode()
    try:
        with ExitStack() as stack:
            content = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            if not content.seekable():
                pipe, content = content, stack.enter_context(TemporaryFile())
                copyfileobj(pipe, content)
            size = content.seek(0, io.SEEK_END)
            if starts_with(content, b"\x1f\x8b"):
                packed, content = gzip.GzipFile(fileobj=content, mode="rb"), stack.enter_context(TemporaryFile())
                for block in iter(partial(packed.read, _BLOCK_BYTES), b""):
                    content.write(block)
                    limit_unpacked(name, size, content.tell())
            yield File(name, _suffix(path), content, encoding)
    except OSError as error:
        raise ForeshockError(f"cannot read {name}: {error.strerror or error}") from None
    except (pl.exceptions.PolarsError, UnicodeError, EOFError, zlib.error) as error:
        raise ForeshockError(f"cannot read {name}: {str(error).splitlines()[0]}") from None


def starts_with(content: IO[bytes], mark: bytes) -> bool:
    content.seek(0)
    found = content.read(len(mark))
    content.seek(0)
    return found == mark


def limit_unpacked(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(_FREE_UNPACKED_BYTES, _MAX_EXPANSION * packed_bytes):
        raise ForeshockError(f"{name} unpacks to more than {_MAX_EXPANSION} times its size, which no export does")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
