"""The SQL store: SQLite for one process, PostgreSQL for several, through the same code."""

from streams.store.database import NoStore, Store, StoreUnavailable

__all__ = ["NoStore", "Store", "StoreUnavailable"]
