import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import stats

from models.detectors.review_spike import tails
from models.detectors.review_spike.recent import Recent, Row
from models.time import DAY_US
from tests.complaints import CAMERA, EVERYDAY, LOGIN, START_US, Core, day_of, in_time, written


def usual(days, per_day=10, first_day=0, **options):
    return in_time(
        written(EVERYDAY, first_day, days, per_day, **options),
        written(["Great"], first_day, days, 3 * per_day, rating=5, **options),
    )


def dated(reviews):
    for review in reviews:
        midnight_us = review.posted_at_us // DAY_US * DAY_US
        yield replace(review, posted_at_us=midnight_us, updated_at_us=midnight_us)


@given(st.integers(1, 400), st.floats(0.001, 0.95))
def test_tails_agree_with_scipy(count, part):
    def agrees(found, log_tail):
        return found == pytest.approx(-log_tail / 2.302585, abs=0.01) or log_tail < -600

    mean = count * part
    assert agrees(tails.nbinom_tail(count, mean), stats.nbinom.logsf(count - 1, 8, 8 / (8 + mean)))
    assert agrees(tails.binom_tail(count, 400, mean / 400), stats.binom.logsf(count - 1, 400, mean / 400))
    hits = count % 8 + 9
    assert agrees(tails.hypergeom_tail(hits, 16, 100, 1000), stats.hypergeom.logsf(hits - 1, 1000, 100, 16))


@pytest.mark.parametrize("per_day", [1 / 7, 10, 1000])
def test_a_burst_is_one_early_page_that_names_its_cause_at_any_size(model, per_day):
    first_day = 70 if per_day < 1 else 8
    burst = list(written(LOGIN, first_day, 0.25, max(160, 2 * per_day), version="4.2"))
    core = Core(model).feed(in_time(written(EVERYDAY, 0, first_day + 0.5, per_day, version="4.1"), burst))
    [page] = core.pages
    assert burst[0].posted_at_us < page.at_us <= burst[11].posted_at_us
    assert any(text in page.title for text in LOGIN)
    assert (page.evidence.app_version, page.evidence.issue_id) == ("4.2", core.issue_ids(burst)[-1])
    assert page.evidence.observed > 2 * page.evidence.usual
    assert 1 <= len(page.evidence.quotes) <= 3


def test_a_new_subject_shows_while_the_total_stands_still(model):
    new = list(written(CAMERA, 10, 3, 10))
    core = Core(model).feed(in_time(written(EVERYDAY, 0, 10, 100), written(EVERYDAY, 10, 3, 90), new))
    assert len({line.id for line in core.spikes()}) == 1
    assert core.spikes()[0].at_us <= new[14].posted_at_us
    assert "black" in core.spikes()[0].title


def test_a_staged_release_shows_while_the_total_stands_still(model):
    staged = written(EVERYDAY, 10, 1, 24, version="2.0")
    [page] = Core(model).feed(in_time(usual(11, 100, version="1.0"), staged)).pages
    assert (page.evidence.scope, page.evidence.app_version) == ("version", "2.0")


def test_reviews_without_text_still_page(model):
    [page] = Core(model).feed(in_time(usual(10), written([""], 9, 0.1, 300))).pages
    assert page.evidence.observed >= 4


def test_dates_without_times_are_no_burst_and_hide_none(model):
    core = Core(model).feed(dated(in_time(usual(20, 20), written(LOGIN, 15, 1, 80))))
    assert [day_of(line) for line in core.pages] == [15]
    assert [day_of(line) for line in core.spikes("resolved")] == [18]


def test_more_traffic_of_the_same_quality_pages_nobody(model):
    assert Core(model).feed(in_time(usual(14), usual(2, 50, first_day=12, seed=1))).pages == []


@pytest.mark.parametrize(("is_busier", "pages"), [(True, 0), (False, 1)])
def test_a_handful_of_complaints_is_judged_by_the_traffic_of_the_hours_before(model, is_busier, pages):
    wave = usual(0.5, 40, first_day=12, seed=1) if is_busier else []
    handful = written(["Worst app ever"], 12.5, 1 / 72, 6 * 72)
    assert len(Core(model).feed(in_time(usual(12.5), wave, handful)).pages) == pages


def test_a_gap_in_the_data_is_not_taken_for_calm(model):
    assert Core(model).feed(written(EVERYDAY, 0, 10, 30)).feed(written(EVERYDAY, 60, 5, 30)).spikes() == []


def test_a_burst_that_is_published_a_day_late_and_newest_first_pages(model):
    core = Core(model).feed(usual(12)).feed(reversed(list(written(LOGIN, 10.5, 0.05, 200))))
    assert [round(day_of(line)) for line in core.pages] == [12]


def test_a_backfill_ends_the_learning_and_raises_nothing_about_the_past(model):
    core = Core(model).feed(usual(1, first_day=100))
    volume = core.state.spikes.volume
    assert (volume.baseline(core.state.clock_us), volume.learning_until_us) == (None, START_US + 107 * DAY_US)

    history = in_time(usual(100), written(LOGIN, 50, 1, 200))
    random.Random(0).shuffle(history)
    state = core.feed(history).state
    assert state.spikes.volume.baseline(state.clock_us).complaints_per_day == pytest.approx(10, abs=0.1)
    assert core.spikes() == []
    assert len(core.feed(written(CAMERA, 101, 0.1, 200)).pages) == 1


def test_a_quiet_night_resolves_nothing_and_a_calm_day_does(model):
    days = [written(LOGIN, day + 0.3, 0.5, 120) for day in (10, 11, 12)]
    core = Core(model).feed(in_time(usual(17), *days))
    [page], [end] = core.pages, core.spikes("resolved")
    assert end.id == page.id
    assert 13.8 < day_of(end) < 15


def test_a_lasting_level_becomes_the_usual_one(model):
    core = Core(model).feed(in_time(written(EVERYDAY, 0, 55, 2), written(LOGIN, 30, 25, 60)))
    assert len(core.pages) == 1
    assert [(round(day_of(line)), "usual level" in line.reason) for line in core.spikes("resolved")] == [(37, True)]


def test_a_marked_further_rise_pages_again(model):
    core = Core(model).feed(in_time(usual(13), written(LOGIN, 10, 3, 60), written(LOGIN, 12, 0.5, 600)))
    first, second = core.pages
    assert 12 < day_of(second) < 12.1
    assert [(line.id, line.at_us) for line in core.spikes("resolved")] == [(first.id, second.at_us)]


@pytest.mark.parametrize("first_per_day", [15, 100])
def test_a_new_cause_pages_during_an_open_alert(model, first_per_day):
    first = written(LOGIN, 10, 0.05, 200), written(LOGIN, 10, 2, first_per_day)
    core = Core(model).feed(in_time(usual(12), *first, written(CAMERA, 11, 0.5, 50)))
    assert ["black" in page.title for page in core.pages] == [False, True]


def test_sensitivity_is_a_setting(model):
    stream = in_time(usual(11), written(EVERYDAY, 10, 0.04, 200))
    choices = {}, {"false_pages_per_year": 1e-6}, {"min_complaints": 50}
    assert [len(Core(model, **rules).feed(stream).pages) for rules in choices] == [1, 0, 0]


@pytest.fixture(scope="module")
def eventful(model):
    stream = in_time(usual(14, 6), written(LOGIN, 9, 0.3, 100, version="2"), written(CAMERA, 10.5, 0.3, 100))
    stream[200:260] = reversed(stream[200:260])
    whole = Core(model).feed(stream)
    assert whole.pages
    assert whole.spikes("resolved")
    return stream, whole


@settings(max_examples=10)
@given(st.sets(st.integers(0, 395), min_size=5, max_size=80))
def test_results_do_not_depend_on_where_batches_end(model, eventful, cuts):
    (stream, whole), core = eventful, Core(model)
    for start, end in pairwise(sorted(cuts | {0, len(stream)})):
        core.feed(stream[start:end])
    assert (core.spikes(), core.spikes("resolved")) == (whole.spikes(), whole.spikes("resolved"))
    assert [line.id for line in core.lines] == [line.id for line in whole.lines]
    assert (core.state.spikes, core.state.issues.centres) == (whole.state.spikes, whole.state.issues.centres)


@pytest.mark.parametrize("least", [2.0, 4.0, 6.0])
def test_skipping_weak_crowds_loses_no_strong_one(least):
    random, recent, strong = np.random.default_rng(0), Recent(), 0
    subjects = random.integers(-20, 20, (40, 32))
    for number in range(900):
        # A new subject comes every hundred rows, and takes more of them each time.
        subject = 30 + number // 100 if random.random() < number / 4000 else random.integers(30)
        embedding = (subjects[subject] + random.integers(-9, 9, 32)).astype(np.float32)
        place = recent.add(Row(number * 1000, "", "", "", True, True), embedding)
        every, found = (recent.bursts(place, (0, (number - 30) * 1000), 0, floor, DAY_US) for floor in (0, least))
        assert found == [burst for burst in every if burst.significance > least]
        strong += len(found)
    assert strong
