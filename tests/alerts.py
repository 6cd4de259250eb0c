"""Invented evidence for tests that need an alert and no detector."""

from models.alerts.kinds import read_evidence

_BEGAN = {"began_at": "2026-03-02T00:00:00Z", "app_version": None}
_COMPLAINTS = _BEGAN | {"issue_id": "i1", "window_hours": 6, "observed": 14, "quotes": ["One", "Two"]}
_FIELDS = {
    "review_spike": _COMPLAINTS | {"scope": "app", "usual": 1.5},
    "prominent_issue": _COMPLAINTS
    | {"scope": "review", "review_id": "r1", "usual": None, "votes_above": 100, "chance": 0.2, "expected_votes": 30},
    "quality_drop": _BEGAN
    | {"pattern": "sd_u", "platform": "android", "previous_version": None, "devices": 900, "uninstalls": 200}
    | {"expected_uninstalls": 90, "share": 0.33, "share_interval": [0.3, 0.36], "usual_share": 0.15},
    "source_silent": {"source": "play", "error": None, "last_success": None, "last_news": None},
}


def evidence(kind="review_spike", **fields):
    return read_evidence(kind, _FIELDS[kind] | fields)
