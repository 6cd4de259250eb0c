"""Read history from files."""

from streams.files.history import History, read_history
from streams.files.tables import read_table

__all__ = ["History", "read_history", "read_table"]
