"""What a person should know about how files were read. Files that it is true of alike share a line."""

from collections import defaultdict


class Remarks:
    def __init__(self) -> None:
        self._columns: defaultdict[str, list[str]] = defaultdict(list)
        self._notes: defaultdict[str, list[str]] = defaultdict(list)

    def add_columns(self, file: str, account: str) -> None:
        self._columns[account].append(file)

    def add(self, note: str, file: str | None = None) -> None:
        self._notes[note] += [file] if file else []

    def columns(self) -> list[str]:
        return [f"Columns of {_named(files)}: {account}." for account, files in self._columns.items()]

    def notes(self) -> list[str]:
        return [f"{_named(files)}: {note}." if files else f"{note}." for note, files in self._notes.items()]


def _named(files: list[str]) -> str:
    return files[0] if len(files) == 1 else f"{files[0]} and {len(files) - 1:,} more"
