import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score

from models.ranking.apps import Ratings
from models.ranking.metrics import correlations, p_values, score
from models.ranking.residuals import by_category, margins, misjudged
from models.ranking.shrinkage import shrunk_rates


@given(st.integers(0, 300), st.integers(0, 300))
def test_the_proportion_test_is_the_exact_binomial_test(likes, dislikes):
    passes = likes + dislikes > 0 and stats.binomtest(likes, likes + dislikes).pvalue <= 0.05
    assert Ratings(np.array([float(likes)]), np.array([float(dislikes)]), []).decided[0] == passes


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0.1, 0.5, 0.9])), max_size=12))
def test_map_is_average_precision_also_with_ties(apps):
    order, like_rate = np.array([*apps, (2, 0.9)]).T
    assert score(order, like_rate).map == pytest.approx(average_precision_score(like_rate > 0.5, order))


def test_tying_apps_does_not_raise_tau():
    like_rate = np.linspace(0, 1, 10)
    assert score(like_rate, like_rate).tau == pytest.approx(1)
    assert score(1.0 * (like_rate > 0), like_rate).tau == pytest.approx(9 / np.sqrt(9 * 45))
    assert score(np.ones(10), like_rate).tau == 0


def test_only_a_real_difference_between_orders_is_significant():
    like_rate, noise = np.random.default_rng(0).random((2, 80))
    assert max(p_values(like_rate + noise / 3, noise, like_rate, seed=0)) < 0.01
    assert p_values(noise, 1000 * noise, like_rate, seed=0) == (1, 1)


def test_a_constant_feature_is_uncorrelated():
    r, p_value = correlations(np.array([[1.0, 5], [2, 5], [3, 5]]), np.array([0.9, 0.6, 0.3]))
    assert r == pytest.approx([-1, 0])
    assert p_value == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize("others", [[150], [150, 150, 150], [100, 600], [50, 100, 200, 400], [100] * 20 + [700] * 3])
def test_five_lucky_installs_do_not_come_first(others):
    rates = shrunk_rates(np.array([0, *others]), np.array([5, *[1000] * len(others)]))
    assert rates.cautious.argmin() != 0


def test_shrunk_rates_beat_raw_ones_and_their_intervals_hold():
    rng = np.random.default_rng(0)
    truth, trials = rng.beta(6, 34, 3000), rng.integers(1, 200, 3000)
    hits = rng.binomial(trials, truth)
    rates = shrunk_rates(hits, trials)
    assert np.mean((rates.low <= truth) & (truth <= rates.high)) == pytest.approx(0.95, abs=0.015)
    assert np.std(rates.mean - truth) < 0.7 * np.std(hits / trials - truth)


def test_margins_hold_the_models_error_without_the_ratings_noise():
    rng = np.random.default_rng(0)
    devices = np.repeat([10, 1000], 10_000)
    truth = rng.uniform(0.3, 0.7, len(devices))
    likes = rng.binomial(8, truth).astype(float)
    residuals = truth + rng.normal(0, np.where(devices == 10, 0.2, 0.1)) - likes / 8
    margin = margins(residuals, Ratings(likes, 8 - likes, []), devices)
    assert margin(np.array([5, 5000])) == pytest.approx([1.96 * 0.2, 1.96 * 0.1], rel=0.1)


def test_an_overpredicted_category_stands_out():
    residuals, judged = np.zeros(200), np.arange(200) != 199
    residuals[:10], residuals[100], residuals[199] = 0.5, -0.5, 0.9
    verdicts = misjudged(residuals, judged)
    assert [np.flatnonzero(flags).tolist() for flags in verdicts.values()] == [list(range(10)), [100]]
    first = by_category(verdicts, judged, ["games"] * 40 + ["news", "tools"] * 80)[0]
    assert first[:6] == ("games", "overpredicted", 40, 10, 0.25, 0)
    assert first.p_value < 1e-6
