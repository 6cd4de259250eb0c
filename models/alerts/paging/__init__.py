"""Decide, for each line of an alert, who hears of it and why."""

from models.alerts.paging.desk import Desk, People, nobody
from models.alerts.paging.rules import PagingRules
from models.alerts.paging.standing import HELD, REASONS, WHOLE_APP, Decision, Mutes, Standing, mute_scope, muted_until

__all__ = [
    "HELD",
    "REASONS",
    "WHOLE_APP",
    "Decision",
    "Desk",
    "Mutes",
    "PagingRules",
    "People",
    "Standing",
    "mute_scope",
    "muted_until",
    "nobody",
]
