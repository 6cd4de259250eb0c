"""A folder that scheduled exports are saved into."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from foreshock.errors import ForeshockError
from models.time import SECOND_US
from streams.files import read_history
from streams.files.checking import NoRecords
from streams.files.opening import data_files
from streams.pipeline.replay import batches
from streams.records import Batch
from streams.sources import config
from streams.sources.base import SourceError, Step, in_thread

log = logging.getLogger(__name__)

# A file that changed more recently may still be being written.
_SETTLED_US = 10 * SECOND_US


class _Version(Struct, frozen=True, array_like=True):
    modified_at_us: int
    size: int


class Folder:
    """Reads each file once, and again if it changes. It never moves or deletes one."""

    def __init__(self, settings: config.Folder) -> None:
        self.config = settings
        self.name = f"folder:{settings.path}"
        self.app_id = settings.app_id or self.name
        self.gives: tuple[str, ...] = ("reviews", "app events")
        # Not stored, so that a restart with mended settings tries these files again.
        self._faults: dict[tuple[bytes, _Version], str] = {}

    async def poll(self, position: bytes, now_us: int) -> AsyncIterator[Step]:
        files = await asyncio.to_thread(self._files)
        earlier = msgspec.msgpack.decode(position, type=dict[bytes, _Version]) if position else {}
        read = {name: version for name, version in earlier.items() if files.get(name) == version}
        self._faults = {(name, v): fault for (name, v), fault in self._faults.items() if files.get(name) == v}
        fresh = [
            name
            for name, version in files.items()
            if name not in read and (name, version) not in self._faults
            if abs(now_us - version.modified_at_us) >= _SETTLED_US
        ]
        async for batch in in_thread(self._batches({name: files[name] for name in fresh})):
            yield Step(batch)
        read |= {name: files[name] for name in fresh if (name, files[name]) not in self._faults}
        yield Step(Batch(), msgspec.msgpack.encode(read))
        if self._faults:
            raise SourceError(next(iter(self._faults.values())), lasting=True)

    async def probe(self, now_us: int) -> str:
        files = await asyncio.to_thread(self._files)
        if not files:
            return "it holds no export yet"
        newest = _path(max(files, key=lambda name: files[name].modified_at_us))
        with suppress(NoRecords):
            await asyncio.to_thread(read_history, [newest], self.config.app_id, self.config.reading)
        return f"{len(files):,} files, of which the newest can be read"

    def _batches(self, fresh: dict[bytes, _Version]) -> Iterator[Batch]:
        """Files that came together are sorted together, or one's events could make the other's too late."""

        def set_aside(path: Path, error: ForeshockError) -> None:
            if not isinstance(error, NoRecords):
                self._faults[bytes(path), fresh[bytes(path)]] = str(error)

        if fresh:
            paths = list(map(_path, fresh))
            history = read_history(paths, self.config.app_id, self.config.reading, set_aside)
            for remark in (*history.columns, *history.notes):
                log.info("%s", remark)
            yield from batches(history)

    def _files(self) -> dict[bytes, _Version]:
        """By name, as bytes, since a file's name need not be text."""
        folder, files = Path(self.config.path), {}
        if not folder.is_dir():
            raise SourceError(f"there is no folder {folder}", lasting=True)
        for path in data_files(folder):
            with suppress(FileNotFoundError):
                status = path.stat()
                files[bytes(path)] = _Version(status.st_mtime_ns // 1_000, status.st_size)
        return files


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))
