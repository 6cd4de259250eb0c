"""Prometheus metrics. `catalogue` defines every one; `live` serves them, and `history` writes a replay's."""

from foreshock.metrics.history import write_history
from foreshock.metrics.live import Metrics

__all__ = ["Metrics", "write_history"]
