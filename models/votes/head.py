"""What turns complaints into chances: the default vote space, or the paper's model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from encoders.base import Vectors
from models.reviews.review import Review
from models.votes.classes import Floats


class HeadOutput(NamedTuple):
    """A row for each complaint. A head that learns nothing live gives points and inputs of no width."""

    chances: Floats
    points: Vectors
    inputs: Floats


class Head(Protocol):
    @property
    def live_radius(self) -> float | None:
        """The radius in which an app's own reviews vote, or None if they change nothing."""

    def read(self, reviews: Sequence[Review], vectors: Vectors, features: Floats) -> HeadOutput: ...

    def drivers(self, inputs: Floats) -> dict[str, float]:
        """Feature ablation: by what factor each group of inputs, against its mean, raises the chance of prominence."""
