from collections import Counter, defaultdict
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.events.activity import COUNTS, SLOT_US
from models.events.releases import MAX_PLATFORMS
from models.events.sequences import count_patterns
from models.events.timelines import MAX_SETTLED_EVENTS
from models.time import DAY_US, HOUR_US
from tests.models.events.driver import SCHEMA, Worker

START_US = 20_000 * DAY_US
INSTALL, UPDATE, UNINSTALL = range(3)


def frame(rows):
    return pl.DataFrame(rows, SCHEMA, orient="row")


def one_device(*steps):
    return frame([("a", 1, action, START_US + at_us, "android", "1") for action, at_us in steps])


def admit(rows):
    """Each device's distinct events in order."""
    seen = defaultdict(dict)
    for app, device, action, at_us, platform, _ in rows:
        seen[app, device].setdefault((at_us, action), platform)
    return {key: [(*moment, events[moment]) for moment in sorted(events)] for key, events in seen.items()}


def recount(devices):
    counts = Counter()
    for (app, _), events in devices.items():
        counts[app, events[0][2], events[0][0] // SLOT_US, "new_devices"] += 1
        counts.update((app, platform, at_us // SLOT_US, COUNTS[action]) for at_us, action, platform in events)
        for place, ((since_us, first, platform), (at_us, second, _)) in enumerate(pairwise(events)):
            du = (first, second) == (INSTALL, UNINSTALL)
            counts[app, platform, at_us // SLOT_US, "du"] += du
            counts[app, platform, at_us // SLOT_US, "ud"] += (first, second) == (UNINSTALL, INSTALL)
            counts[app, platform, at_us // SLOT_US, "sd_u"] += du and place == 0 and at_us - since_us < DAY_US
    return counts


@st.composite
def streams(draw):
    """Few devices and a coarse clock that drifts forward, so that ties, repeats, disorder and lateness all occur."""
    step = st.tuples(
        st.integers(0, 3), st.integers(0, 2), st.integers(0, 3), st.integers(0, 12), st.sampled_from(["android", ""])
    )
    rows, now = [], 0
    for device, action, advance, lag, platform in draw(st.lists(step, min_size=draw(st.integers(1, 40)), max_size=60)):
        now += advance
        rows.append(("ab"[device // 3], device - 2, action, START_US + (now - lag) * 12 * HOUR_US, platform, str(lag)))
    return rows


@settings(max_examples=150, deadline=None, derandomize=True)
@given(streams(), st.sampled_from([1, 2, 5, 17, 100]))
def test_everything_equals_a_plain_recount(rows, batch_size):
    worker = Worker().feed(frame(rows), batch_size)
    devices = admit(rows)
    expected = recount(devices)

    summed = Counter()
    for app, platform, slot_us, *counts in pl.concat(worker.activity).iter_rows():
        summed.update({(app, platform, slot_us // SLOT_US, name): n for name, n in zip(COUNTS, counts, strict=True)})
    assert summed == expected
    assert worker.late == []
    assert worker.repeated == len(rows) - sum(map(len, devices.values()))

    for app in {row[0] for row in rows}:
        state = worker.state(app)
        totals = {name: sum(n for key, n in expected.items() if key[::3] == (app, name)) for name in COUNTS}
        totals["devices"] = totals.pop("new_devices")
        assert msgspec.structs.asdict(state.totals) == totals
        assert state.clock_us <= state.newest_us == max(row[3] for row in rows if row[0] == app)

        ordered = [(0, key[1], *event[:2]) for key, events in devices.items() if key[0] == app for event in events]
        batch = count_patterns(*np.array(ordered).T)
        assert state.patterns == dict(zip(batch.pattern.tolist(), batch.times.tolist(), strict=True))


@pytest.mark.parametrize(("gap_us", "sd_u"), [(0, 1), (DAY_US - 1, 1), (DAY_US, 0)])
def test_sd_u_needs_less_than_a_day(gap_us, sd_u):
    totals = Worker().feed(one_device((UNINSTALL, gap_us), (INSTALL, 0))).state("a").totals
    assert (totals.sd_u, totals.du, totals.ud) == (sd_u, 1, 0)


def test_a_repeat_changes_nothing_however_old_it_is():
    events = one_device(*((UPDATE, week * 7 * DAY_US) for week in range(300)))
    worker = Worker().feed(events, 50)
    before = worker.state("a"), dict(worker.histories)
    worker.feed(events)
    assert (worker.late, worker.repeated) == ([], 300)
    assert (worker.state("a"), worker.histories) == before


def test_a_record_from_the_future_moves_only_its_own_apps_clock():
    rows = [("a", 1, INSTALL, START_US + 900 * DAY_US, "", ""), ("b", 2, INSTALL, START_US, "", "")]
    worker = Worker().feed(frame(rows))
    assert (worker.late, worker.state("b").clock_us) == ([], START_US)


def test_the_history_of_an_id_that_many_share_is_bounded():
    worker = Worker().feed(one_device(*((UPDATE, day * DAY_US) for day in range(3_000))), 700)
    assert len(worker.histories[1]) == (1 + 4 + MAX_SETTLED_EVENTS) * 16


def test_one_device_with_very_many_shuffled_events():
    steps = np.random.default_rng(0).permutation(100_000).tolist()
    totals = Worker().feed(one_device(*((step % 2 * UNINSTALL, step) for step in steps)), 40_000).state("a").totals
    assert (totals.devices, totals.sd_u, totals.du, totals.ud) == (1, 1, 50_000, 49_999)


@pytest.mark.parametrize("platforms", [1, 20_000])
def test_state_is_bounded_against_endless_versions_and_platforms(platforms):
    rows = [("a", n, INSTALL, START_US + n, f"p{n % platforms}", f"v{n}") for n in range(20_000)]
    worker = Worker().feed(frame(rows), 3_000)
    assert len(worker.saved["a"]) < 60_000
    assert pl.concat(worker.activity)["platform"].n_unique() == min(platforms, MAX_PLATFORMS)
    assert worker.state("a").totals.installs == len(rows)
