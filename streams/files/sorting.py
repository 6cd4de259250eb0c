"""Sort more rows than fit in memory: sorted runs wait on disk, and are merged a piece at a time."""

import io
import os
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from foreshock.errors import ForeshockError

ORDER = "order"
MEMORY_BYTES = 1 << 29
# A merge holds up to two pieces of each run.
_PIECES_PER_RUN = 128
# Polars leaves out of its estimate the 16 bytes that each cell of text takes, even an empty one.
_ROW_OVERHEAD_BYTES = 160

Piece = Callable[[], pl.DataFrame]


class Shelf:
    """Frames on disk, in a file that has no name and so is gone however the process ends."""

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, frame: pl.DataFrame) -> Piece:
        data = frame.write_ipc(None, compression="lz4").getvalue()
        try:
            offset, size = self._file.seek(0, os.SEEK_END), self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise ForeshockError(f"cannot sort on disk: {error.strerror}; set TMPDIR to a folder with room") from None

        def get() -> pl.DataFrame:
            self._file.seek(offset)
            return pl.read_ipc(io.BytesIO(self._file.read(size)))

        return get


class Sorter:
    """Sorts by the column `ORDER`, in which no two rows are equal."""

    def __init__(self) -> None:
        self.height = 0
        self._shelf = Shelf()
        self._runs: list[list[Piece]] = []
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0.0

    def add(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        self.height += rows.height
        self._held.append(rows)
        self._held_bytes += rows.estimated_size() + _ROW_OVERHEAD_BYTES * rows.height
        if self._held_bytes > MEMORY_BYTES:
            self._spill()

    def frames(self) -> Iterator[pl.DataFrame]:
        """All rows in order, without `ORDER`. It can be called again."""
        if self._runs and self._held:
            self._spill()
        if self._held:
            self._held = [_sorted(self._held)]
        return (frame.drop(ORDER) for frame in self._held or _merged(self._runs))

    def _spill(self) -> None:
        run, self._held, self._held_bytes = _sorted(self._held), [], 0
        self._runs.append([self._shelf.put(piece) for piece in run.iter_slices(run.height // _PIECES_PER_RUN + 1)])


def _sorted(frames: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(frames)
    return rows if rows[ORDER].is_sorted() else rows.sort(ORDER)


def _merged(runs: list[list[Piece]]) -> Iterator[pl.DataFrame]:
    waiting = [deque(run) for run in runs]
    heads = [run.popleft()() for run in waiting]
    piece_rows = [head.height for head in heads]
    while any(head.height for head in heads):
        # No row that is still on disk comes before this one.
        bound = min(head[ORDER][-1] for head in heads if head.height)
        ready = []
        for index, head in enumerate(heads):
            if not head.height or head[ORDER][0] > bound:
                continue
            cut = head.select((pl.col(ORDER) <= pl.lit(bound, pl.Int128)).sum()).item()
            ready.append(head[:cut])
            heads[index] = head[cut:]
            if waiting[index] and heads[index].height < piece_rows[index]:
                heads[index] = pl.concat([heads[index], waiting[index].popleft()()])
        yield _sorted(ready)
