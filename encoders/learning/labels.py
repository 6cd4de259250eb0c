"""Reviews with their topics and an English ticket title, and the loss on the topics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from encoders.base import Vectors
from encoders.topics import ANY_FAULT, NO_TOPIC, OUTPUTS, TOPICS, Topics, has_fault


class Labelled(NamedTuple):
    """A review that only praises or grumbles has no topics, and an empty `problem`."""

    text: str
    rating: int
    topics: Topics
    problem: str


def with_titles(reviews: Sequence[Labelled]) -> list[Labelled]:
    """Each title also stands as a review of its own, so that the encoders can read titles."""
    titles = {r.problem: Labelled(r.problem, 1, r.topics[:1], r.problem) for r in reviews if r.problem}
    return [*reviews, *titles.values()]


def topic_targets(reviews: Sequence[Labelled]) -> tuple[Vectors, Vectors]:
    """Which outputs are true, and how the topics share each review: the main one counts as three others.

    >>> present, shares = topic_targets([Labelled("", 1, ("login", "crash"), "")])
    >>> present[0].nonzero()[0].tolist(), shares[0, :3].tolist()
    ([0, 2, 21], [0.25, 0.0, 0.75])
    """
    present = np.zeros((len(reviews), OUTPUTS), np.float32)
    shares = np.zeros((len(reviews), ANY_FAULT), np.float32)
    for row, review in enumerate(reviews):
        columns = [TOPICS.index(topic) for topic in review.topics] or [NO_TOPIC]
        present[row, columns] = shares[row, columns] = 1
        present[row, ANY_FAULT], shares[row, columns[0]] = has_fault(review.topics), 3
    return present, shares / shares.sum(axis=1, keepdims=True)


def topic_loss(logits: torch.Tensor, present: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    """For each review: binary cross-entropy says which topics it has, and a softmax puts the main one first."""
    each = functional.binary_cross_entropy_with_logits(logits, present, reduction="none").sum(1)
    return (each + functional.cross_entropy(logits[:, :ANY_FAULT], shares, reduction="none")) / 2
