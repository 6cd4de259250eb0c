"""From a batch of changes to predictions, learning from each vote count on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import mul
from typing import NamedTuple

import numpy as np
from msgspec import structs

from encoders.base import Encoder, Vectors
from models.reviews.review import Change, Posted, Review, ReviewKey, Voted, posts_complaint
from models.votes.classes import CLASS_MEANS, PROMINENT_CLASS, given_early_votes
from models.votes.context import FEATURE_COUNT, context_features
from models.votes.explanation import Explanation, explain
from models.votes.head import Head
from models.votes.memory import VoteMemory
from models.votes.neighbours import topic_sketches
from models.votes.paper import PaperHead
from models.votes.prediction import Decisions, Prediction

_USUAL_COMPLAINT = "Since the last update the app closes whenever I open a note, and what I had written is gone."


class _HeadRow(NamedTuple):
    """What the head made of one complaint."""

    chances: list[float]
    point: Vectors
    packed_point: bytes
    packed_inputs: bytes
    topic: bytes


@dataclass
class VoteModel:
    encoder: Encoder
    head: Head
    decisions: Decisions
    # These three are known once it has been saved and loaded. `name` loads it again.
    name: str = ""
    fingerprint: str = ""
    description: str = ""

    @property
    def needs_torch(self) -> bool:
        return self.encoder.backbone_name is not None or isinstance(self.head, PaperHead)

    def predict(
        self,
        memories: dict[str, VoteMemory],
        earlier: dict[ReviewKey, Prediction],
        changes: Sequence[Change],
        vectors: Vectors,
    ) -> list[Prediction | None]:
        """One result for each change, which depends only on the earlier changes of its own app.

        `vectors` has a row for each posted complaint, and `earlier` the newest prediction of each review that has
        one. `memories` are updated in place.
        """
        reads = self._read(memories, changes, vectors)
        newest = dict(earlier)
        results: list[Prediction | None] = []
        for change in changes:
            review, prediction = change.review, None
            if review.is_complaint:
                memory, previous = memories[review.app_id], newest.get(review.key)
                if isinstance(change, Posted):
                    prediction = self._forecast(memory, review, next(reads), previous)
                elif previous:
                    memory.learn(previous, change, self.decisions)
                    prediction = self._raise(memory, previous, change)
                if prediction:
                    newest[review.key] = prediction
            results.append(prediction)
        return results

    def explain(self, memory: VoteMemory, prediction: Prediction) -> Explanation:
        return explain(self.head, memory, prediction)

    def rehearse(self, count: int) -> None:
        """Run the encoder and the head on made-up complaints, for a caller that measures throughput."""
        reviews = [Review("app", "", 0, 0, 1, f"{number}. {_USUAL_COMPLAINT}") for number in range(count)]
        vectors = self.encoder.encode([review.body for review in reviews])
        self.head.read(reviews, vectors, np.zeros((count, FEATURE_COUNT)))

    def _read(self, memories: dict[str, VoteMemory], changes: Sequence[Change], vectors: Vectors) -> Iterator[_HeadRow]:
        """The part that needs no earlier prediction, and so can run on the whole batch at once."""
        features = context_features({app_id: memory.context for app_id, memory in memories.items()}, changes)
        if not len(features):
            return iter(())
        chances, points, inputs = self.head.read(posted_complaints(changes), vectors, features)
        packed_points, packed_inputs = ([row.tobytes() for row in rows.astype(np.float16)] for rows in (points, inputs))
        return map(_HeadRow, chances.tolist(), points, packed_points, packed_inputs, topic_sketches(vectors))

    def _forecast(self, memory: VoteMemory, review: Review, read: _HeadRow, previous: Prediction | None) -> Prediction:
        uncalibrated = forecast = tuple(read.chances)
        if memory.has_votes and (radius := self.head.live_radius):
            uncalibrated = tuple(memory.neighbours.blend(read.chances, read.point, radius))
            forecast = memory.calibration.apply(uncalibrated)
        memory.mean_forecast.add(forecast)
        p_standout, standout_votes = memory.mean_forecast.standout(forecast)
        prediction = Prediction(
            app_id=review.app_id,
            review_id=review.review_id,
            revision=previous.revision + 1 if previous else 0,
            vote_class=self.decisions.vote_class(forecast),
            prominent=self.decisions.prominent(forecast),
            p_prominent=forecast[PROMINENT_CLASS],
            expected_votes=sum(map(mul, forecast, CLASS_MEANS)),
            p_standout=p_standout,
            standout_votes=standout_votes,
            early_votes=0,
            uncalibrated=uncalibrated,
            forecast=forecast,
            posted_at_us=review.posted_at_us,
            point=read.packed_point,
            inputs=read.packed_inputs,
            topic=read.topic,
        )
        memory.note(prediction)
        return prediction

    def _raise(self, memory: VoteMemory, previous: Prediction, voted: Voted) -> Prediction | None:
        """A new revision, if a young count lifts the review into a higher class or makes it prominent."""
        if voted.is_final or voted.count.votes <= previous.early_votes:
            return None
        chances, expected_votes = given_early_votes(previous.forecast, voted.count.votes, voted.age_us)
        vote_class, prominent = self.decisions.vote_class(chances), self.decisions.prominent(chances)
        higher = vote_class > previous.vote_class or prominent > previous.prominent
        if not higher or expected_votes <= previous.expected_votes:
            return None
        p_standout, standout_votes = memory.mean_forecast.standout(chances)
        return structs.replace(
            previous,
            revision=previous.revision + 1,
            vote_class=vote_class,
            prominent=prominent,
            p_prominent=chances[PROMINENT_CLASS],
            expected_votes=expected_votes,
            p_standout=p_standout,
            standout_votes=standout_votes,
            early_votes=voted.count.votes,
        )


def posted_complaints(changes: Sequence[Change]) -> list[Review]:
    return [change.review for change in changes if posts_complaint(change)]
