"""The default model's frozen index. Its points are so few that weighing them all is quicker than any search."""

from dataclasses import dataclass

import numpy as np

from encoders.base import Vectors, chunks
from models.votes.classes import Floats

# So many weights stay in the processor's cache.
_WEIGHTS_AT_ONCE = 1 << 15


@dataclass
class Prototypes:
    points: Vectors
    #: The reviews that each point stands for, by vote class.
    counts: Vectors

    def tally(self, queries: Vectors, radius: float) -> Floats:
        """Each query's votes for every class. In double precision, where the size of a batch cannot show."""
        points, counts, asked = (array.astype(np.float64) for array in (self.points, self.counts, queries))
        # One product then gives 1 - |query - point|² / radius.
        left = np.c_[asked, np.square(asked).sum(axis=1), np.ones(len(asked))]
        right = np.r_[2 * points.T, -np.ones((1, len(points))), [radius - np.square(points).sum(axis=1)]] / radius
        tallies = np.empty((len(asked), counts.shape[1]))
        for rows in chunks(len(asked), _WEIGHTS_AT_ONCE // len(points)):
            tallies[rows] = biweight(left[rows] @ right) @ counts
        return tallies


def biweight(nearness: Floats) -> Floats:
    """The biweight kernel of 1 - distance² / radius, in place. It is continuous, so rounding moves no vote."""
    np.maximum(nearness, 0, out=nearness)
    nearness *= nearness
    return nearness
