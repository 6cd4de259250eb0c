"""Fit and test models on one history, split by time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from encoders.base import Encoder, Report, Vectors, chunks, encode_all
from encoders.devices import has_torch
from foreshock.errors import ForeshockError
from models.reviews.review import Change, Posted, ReviewKey
from models.votes.classes import PROMINENT_CLASS, Mask
from models.votes.learning.baselines import BASELINES, TORCH_BASELINES, Baseline, Dataset
from models.votes.learning.examples import Examples
from models.votes.learning.figures import Forecasts
from models.votes.memory import VoteMemory
from models.votes.model import VoteModel, posted_complaints
from models.votes.paper import PaperHead
from models.votes.prediction import Prediction
from models.votes.scores import tune_decisions
from models.votes.space import Network, VoteSpace

TEST_SHARE = 0.2
# Of what is left: a tenth of the whole.
TUNING_SHARE = 0.125
_MIN_TEST_EXAMPLES = 20
_BATCH_CHANGES = 20_000


@dataclass(frozen=True)
class Study:
    """`tuning` and `test` mark examples, and the rest are for training. `encoder` serves all that is fitted here."""

    changes: Sequence[Change]
    examples: Examples
    tuning: Mask
    test: Mask
    encoder: Encoder
    report: Report

    @classmethod
    def by_time(cls, changes: Sequence[Change], encoder: Encoder, report: Report, *, tested: bool) -> Self:
        """Within each app: the oldest examples train, newer ones tune, and the newest with final counts test."""
        examples = Examples.of(changes)
        test = np.zeros(len(examples), bool)
        if tested:
            test[examples.final] = examples[examples.final].newest(TEST_SHARE)
            if test.sum() < _MIN_TEST_EXAMPLES:
                raise ForeshockError(
                    f"only {examples.final.sum():,} complaints have a count read 30 days or more after posting, and a "
                    f"younger count is no final label; at least {_MIN_TEST_EXAMPLES / TEST_SHARE:.0f} are needed"
                )
            # Training on what is newer than the test would leak the future.
            kept = test | ~examples.after(test)
            examples, test = examples[kept], test[kept]
        tuning = np.zeros(len(examples), bool)
        tuning[~test] = examples[~test].newest(TUNING_SHARE)
        if len(np.unique(examples.classes[~test & ~tuning])) < 2:
            raise ForeshockError("all training reviews are in one vote class: give history whose vote counts differ")
        return cls(changes, examples, tuning, test, encoder, report)

    @cached_property
    def vectors(self) -> Vectors:
        return encode_all(self.encoder.encode, self.examples.bodies, self.report)

    def fit(self, start: VoteModel | None = None) -> VoteModel:
        from models.votes.learning.space import fit_space

        known = ~self.test
        network: Network | None = start.head.network if start and isinstance(start.head, VoteSpace) else None
        fitted = fit_space(self.examples[known], self.vectors[known], self.tuning[known], self.report, network)
        return VoteModel(self.encoder, *fitted)

    def ablations(self, name: str, model: VoteModel) -> dict[str, Forecasts]:
        """A model with the history's counts and, if it can use them, without."""
        if isinstance(model.head, PaperHead):
            return {name: self.replay(model)}
        return {name: self.replay(model), f"{name}, given no votes": self.replay(model, votes=False)}

    def comparisons(self, start: VoteModel) -> dict[str, Forecasts]:
        """What `train` would make of the older reviews, and the baselines."""
        trained = {"Trained on the older reviews": self.replay(self.fit(start))} if has_torch() else {}
        return trained | self.baselines()

    def baselines(self) -> dict[str, Forecasts]:
        chosen, results = BASELINES | (TORCH_BASELINES if has_torch() else {}), {}
        for done, (name, baseline) in enumerate(chosen.items(), 1):
            results[name] = self._baseline(baseline)
            self.report("Fitting baselines", done, len(chosen), None)
        return results

    def _baseline(self, baseline: Baseline) -> Forecasts:
        """A baseline has its decisions tuned for MCC too."""
        others = self.tuning | self.test
        chances, classes = baseline(Dataset(self.examples, self.vectors, ~others)), self.examples.classes[self.tuning]
        decisions = tune_decisions(chances[self.tuning[others]], classes, (classes == PROMINENT_CLASS).astype(float))
        return Forecasts.decide(chances[self.test[others]], decisions)

    def replay(self, model: VoteModel, *, votes: bool = True) -> Forecasts:
        """The first prediction for each test review, as the pipeline gives it when it replays the whole history."""
        reviews = self.examples[self.test].reviews
        if isinstance(model.head, PaperHead):
            # It has no memory, so the other reviews need no costly encoding.
            texts = [model.head.settings.text(review) for review in reviews]
            chances = model.head.vote(encode_all(model.head.backbone.embed, texts, self.report))
        else:
            changes = [change for change in self.changes if votes or isinstance(change, Posted)]
            first = self._first_chances(model, changes)
            chances = np.array([first[review.key] for review in reviews])
        return Forecasts.decide(chances, model.decisions)

    def _first_chances(self, model: VoteModel, changes: list[Change]) -> dict[ReviewKey, tuple[float, ...]]:
        memories: dict[str, VoteMemory] = defaultdict(VoteMemory)
        newest: dict[ReviewKey, Prediction] = {}
        first = {}
        for rows in chunks(len(changes), _BATCH_CHANGES):
            batch = changes[rows]
            keys = [change.review.key for change in batch]
            vectors = model.encoder.encode([review.body for review in posted_complaints(batch)])
            own = {app_id: memories[app_id] for app_id, _ in keys}
            earlier = {key: newest[key] for key in keys if key in newest}
            for key, prediction in zip(keys, model.predict(own, earlier, batch, vectors), strict=True):
                if prediction:
                    newest[key] = prediction
                    if prediction.revision == 0:
                        first[key] = prediction.forecast
            self.report("Replaying", rows.start + len(batch), len(changes), None)
        return first
