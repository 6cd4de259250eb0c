"""Read history from files, in the shapes and formats that people have."""

from streams.files.history import History, read_history
from streams.files.reading import ReadOptions
from streams.files.tables import read_table

__all__ = ["History", "ReadOptions", "read_history", "read_table"]
