"""Hold today's answers to those that the release gave."""

import json
from functools import cache

from tests.product import close_to
from tests.released.scenario import unpack

# These explain another field to people, and may be reworded.
_PROSE = "decision_reason", "sentence"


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
