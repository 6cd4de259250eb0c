"""Hold today's answers to those that the release gave."""

import json
from functools import cache

from tests.product import close_to
from tests.released.scenario import unpack

# These explain another field to people, and may be reworded.
_PROSE = "decision_reason", "sentence"
_FULL_QUEUE = 20
# The store moves to today's starter, which predicts, quotes and titles anew.
_OF_THE_MODEL = (
    *("expected_votes", "p_prominent", "prominent", "drivers", "similar", "quotes", "issue_title"),
    *("five_class_accuracy", "five_class_mcc", "binary_mcc", "expected_prominent"),
)


def apart_from_the_model(answer):
    """Without what a starter says of a review or an issue, and the order and choice that its predictions give."""
    if isinstance(answer, list):
        items = list(map(apart_from_the_model, answer))
        if answer and isinstance(answer[0], dict) and answer[0].keys() & {"complaint", "first_seen"}:
            items.sort(key=lambda item: item["complaint"]["review_id"] if "complaint" in item else item["issue_id"])
        return items
    if not isinstance(answer, dict) or "evidence" in answer:
        return answer
    if "validated" in answer and len(answer.get("complaints", ())) == _FULL_QUEUE:
        return answer | {"complaints": _FULL_QUEUE}
    left_out = (*_OF_THE_MODEL, "title") if "first_seen" in answer else _OF_THE_MODEL
    return {name: apart_from_the_model(value) for name, value in answer.items() if name not in left_out}


@cache
def recorded(name):
    return json.loads(unpack(name))


def assert_kept(now, released, where=""):
    """Every released field is there with its value, at any depth. Fields may be added."""
    if isinstance(released, dict):
        assert isinstance(now, dict), where
        assert released.keys() <= now.keys(), where
        for name in released:
            if name not in _PROSE:
                assert_kept(now[name], released[name], f"{where} {name}")
    elif isinstance(released, list):
        assert isinstance(now, list), where
        assert len(now) == len(released), where
        for index, item in enumerate(released):
            assert_kept(now[index], item, f"{where}[{index}]")
    else:
        assert now == close_to(released), where
