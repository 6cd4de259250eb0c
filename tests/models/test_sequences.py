import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.events.sequences import FEATURE_SETS, PATTERNS, count_patterns
from models.time import DAY_US

waits_us = st.sampled_from([0, 1, *(days * DAY_US + nudge for days in (1, 2, 3, 4, 900) for nudge in (-1, 0))])
histories = st.lists(st.tuples(waits_us, st.integers(0, 2)), min_size=1, max_size=9)


def counted(histories_by_app_and_device):
    """Each history is a list of (wait before the action, action)."""
    rows = [
        (app, device, at_us, action)
        for (app, device), history in histories_by_app_and_device.items()
        for at_us, (_, action) in zip(np.cumsum([wait_us for wait_us, _ in history]), history, strict=True)
    ]
    counts = count_patterns(*np.array(rows, np.int64).reshape(-1, 4).T)
    return Counter({(app, PATTERNS[pattern]): times for app, pattern, times in zip(*counts, strict=True)})


def spelled(history):
    gaps = ["*" if wait_us >= 4 * DAY_US else "T" * (wait_us // DAY_US) or "-" for wait_us, _ in history[1:]]
    return "S" + "".join(gap + "DPU"[action] for gap, (_, action) in zip(["", *gaps], history, strict=True)) + "E"


def searched(sequence):
    """The counts by plain text search, as a person would find them."""
    spellings = (sequence, re.sub("[-T*]", "", sequence))
    return {
        pattern: times
        for pattern in PATTERNS
        if (times := max(sum(text.startswith(pattern, at) for at in range(len(text))) for text in spellings))
    }


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("unit", 5),
        ("sequence-2", 20),
        ("sequence-3", 68),
        ("sequence-4", 212),
        ("sequence-5", 644),
        ("timed", 824),
        ("combined", 890),
    ],
)
def test_feature_sets_have_the_papers_sizes(name, size):
    assert len(FEATURE_SETS[name]) == size
    assert set(FEATURE_SETS[name][2:]) <= set(PATTERNS)


def test_the_papers_example():
    history = [(0, 0), (2 * DAY_US + 5, 1), (9 * DAY_US, 1), (60, 2), (DAY_US, 0)]
    assert spelled(history) == "SDTTP*P-UTDE"
    plain = "S D D P P U SD DP PP PU UD DE SDP DPP PPU PUD UDE SDPP DPPU PPUD PUDE SDPPU DPPUD PPUDE"
    timed = "DTTP P*P P-U UTD SDTTP DTTP*P P*P-U P-UTD UTDE"
    assert counted({(3, 1): history}) == Counter((3, pattern) for pattern in f"{plain} {timed}".split())


def test_no_events_give_no_counts():
    assert counted({}) == {}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.tuples(st.sampled_from([0, 1, 3_000_000]), st.integers(-1, 1)), histories, max_size=4))
def test_counts_are_the_sum_of_each_devices_text_search(market):
    expected = Counter()
    for (app, _), history in market.items():
        expected.update({(app, pattern): times for pattern, times in searched(spelled(history)).items()})
    assert counted(market) == expected


@settings(derandomize=True, deadline=None)
@given(histories, histories, histories)
def test_new_events_change_a_compacted_history_as_they_change_the_whole(early, late, new):
    def change(history):
        after = counted({(0, 0): history + new})
        after.subtract(counted({(0, 0): history}))
        return {key: times for key, times in after.items() if times}

    recent = (late * 4)[-4:]
    assert change(early[:2] + recent) == change(early + recent)
