import random
from collections import defaultdict

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.time import DAY_US
from models.votes import Prediction, VoteMemory
from models.votes.model import posted_complaints
from models.votes.neighbours import MAX_NEIGHBOURS
from tests.voting import START_US, changes_of, complaint, count, history, planted

THOROUGH = (
    "Since the last update I cannot sign in. The code arrives, but the app says that it has expired, and after three "
    "tries my account is locked for a day. I reinstalled it and cleared the cache, and support has not answered."
)


class Player:
    """Keeps state between batches as the store does: encoded."""

    def __init__(self, model):
        self.model, self.stored, self.newest = model, defaultdict(lambda: msgspec.msgpack.encode(VoteMemory())), {}

    def memory(self, app_id="app"):
        return msgspec.msgpack.decode(self.stored[app_id], type=VoteMemory)

    def play(self, changes):
        keys = {change.review.key for change in changes}
        memories = {app_id: self.memory(app_id) for app_id, _ in keys}
        earlier = {key: msgspec.msgpack.decode(self.newest[key], type=Prediction) for key in keys & self.newest.keys()}
        vectors = self.model.encoder.encode([review.body for review in posted_complaints(changes)])
        results = self.model.predict(memories, earlier, changes, vectors)
        self.stored |= {app_id: msgspec.msgpack.encode(memory) for app_id, memory in memories.items()}
        self.newest |= {(p.app_id, p.review_id): msgspec.msgpack.encode(p) for p in results if p}
        return results


def unruly(seed):
    """Late reviews, edits, praise, and early, settled and final counts."""
    rng, timed = random.Random(seed), []
    for number, (review, votes) in enumerate(planted(90, apps=3, seed=seed)):
        review = msgspec.structs.replace(review, rating=rng.choice((1, 1, 2, 5)), app_version=rng.choice("123"))
        arrival = number + rng.choice((0, 0, 40))
        edit = msgspec.structs.replace(review, updated_at_us=review.posted_at_us + 1, text=THOROUGH, rating=1)
        later = [count(review, votes // 2, 1), edit, count(review, votes, 6), count(review, votes)]
        timed += [(arrival + 5 * step, r) for step, r in enumerate([review, *later]) if not step or rng.random() < 0.6]
    return changes_of(record for _, record in sorted(timed, key=lambda pair: pair[0]))


def assert_same(some, others):
    assert [p and (p.review_id, p.revision, p.vote_class, p.prominent) for p in some] == [
        p and (p.review_id, p.revision, p.vote_class, p.prominent) for p in others
    ]
    for one, other in zip(filter(None, some), filter(None, others), strict=True):
        assert (*one.forecast, one.p_standout) == pytest.approx((*other.forecast, other.p_standout), abs=1e-5)
        assert one.expected_votes == pytest.approx(other.expected_votes, abs=1e-4)
        assert sum(one.forecast) == pytest.approx(1)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([1, 2, 7, 60]))
def test_results_depend_neither_on_batches_nor_on_other_apps(model, seed, size):
    changes = unruly(seed)
    whole = Player(model).play(changes)
    player = Player(model)
    assert_same(
        [p for start in range(0, len(changes), size) for p in player.play(changes[start : start + size])], whole
    )
    own = [row for row, change in enumerate(changes) if change.review.app_id == "app1"]
    assert_same(Player(model).play([changes[row] for row in own]), [whole[row] for row in own])


def test_a_thorough_complaint_outranks_an_empty_one_in_a_new_app(model):
    reviews = [complaint("a", "worst app"), complaint("b", THOROUGH), complaint("c", rating=5), complaint("d", "")]
    empty, thorough, *others = Player(model).play(changes_of(reviews))
    assert thorough.p_prominent > 4 * empty.p_prominent
    assert thorough.vote_class > empty.vote_class
    assert others == [None, None]


def test_an_edit_and_fast_early_votes_each_give_a_revision(model):
    review = complaint(text="worst app")
    edit = complaint(text=THOROUGH, updated_at_us=START_US + 1)
    counts = [count(review, 0, 0.5), count(review, 90, 1), count(review, 91, 2), count(review, 400)]
    first, edited, unvoted, raised, steady, final = Player(model).play(changes_of([review, edit, *counts]))
    assert [first.revision, edited.revision, raised.revision] == [0, 1, 2]
    assert (edited.prominent, raised.prominent) == (False, True)
    assert raised.expected_votes > 90
    assert unvoted is steady is final is None


@pytest.mark.parametrize("days", [6, 30])
def test_counts_teach_without_retraining_but_only_final_ones_validate(model, days):
    def after(votes):
        player = Player(model)
        player.play(history([(complaint(f"r{n}", THOROUGH, hours=n), votes) for n in range(150)], days))
        return player.play(changes_of([complaint("new", THOROUGH, hours=151)]))[0], player.memory().accuracy()

    (ignored, _), (backed, accuracy) = after(0), after(300)
    assert backed.p_prominent > 0.3 > 0.01 > ignored.p_prominent
    assert accuracy.get("validated") == (150 if days == 30 else None)


def test_accuracy_judges_the_forecast_and_not_the_raised_revision(model):
    review, player = complaint(text="bad"), Player(model)
    player.play(changes_of([review, count(review, 500, 1), count(review, 900)]))
    accuracy = player.memory().accuracy()
    assert (accuracy["five_class_accuracy"], accuracy["actual_prominent"]) == (0, 1)
    assert accuracy["expected_prominent"] < 0.01


def test_a_quiet_app_has_a_lower_bar_of_its_own(model):
    player = Player(model)
    player.play(history([(complaint(f"r{n}", "bad", hours=24 * n), 0) for n in range(100)]))
    (thorough,) = player.play(changes_of([complaint("new", THOROUGH, hours=2400)]))
    assert thorough.standout_votes == 5
    assert thorough.p_standout > 3 * thorough.p_prominent


def test_memory_is_bounded(model):
    player = Player(model)
    player.play(history([(complaint(f"r{n}", hours=n, app_version=str(n)), n % 9) for n in range(4 * MAX_NEIGHBOURS)]))
    assert len(player.memory().neighbours.reviews) == MAX_NEIGHBOURS
    assert len(player.stored["app"]) < 48_000


def test_an_explanation_gives_drivers_and_similar_earlier_reviews(model):
    ads, login = complaint("ads", "Too many ads"), complaint("login", "I cannot sign in, the code has expired")
    later = complaint("later", THOROUGH, posted_at_us=START_US + 50 * DAY_US)
    player = Player(model)
    prediction = player.play(changes_of([ads, login, complaint("new", THOROUGH, hours=1), later]))[2]
    unvalidated = model.explain(player.memory(), prediction)
    assert not unvalidated.validated
    assert [(review.review_id, review.votes) for review in unvalidated.similar] == [("login", None), ("ads", None)]
    assert {driver.name: driver.factor for driver in unvalidated.drivers}["its length"] > 1

    player.play(changes_of([login, count(login, 4, 6), count(login, 12)])[1:])
    validated = model.explain(player.memory(), prediction)
    assert validated.validated
    assert [(review.votes, review.final) for review in validated.similar] == [(12, True), (None, False)]
