"""Installs, updates and uninstalls: exact statistics for each app, and the live `quality_drop` alert."""

from models.events.actions import ACTIONS, LATENESS_US
from models.events.apply import EventOutcome, apply_events
from models.events.quality.rules import QualityRules
from models.events.quality.watch import PlatformStatus
from models.events.state import EventState, Totals

__all__ = [
    "ACTIONS",
    "LATENESS_US",
    "EventOutcome",
    "EventState",
    "PlatformStatus",
    "QualityRules",
    "Totals",
    "apply_events",
]
