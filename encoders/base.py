"""What every encoder offers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Encoder(Protocol):
    dimensions: int
    description: str

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One unit-length row per text, close for texts on one topic. The leading dimensions matter most."""

    def save(self, folder: Path) -> None:
        """Write what is needed to load it again."""


def unit_rows(vectors: NDArray[np.floating]) -> Vectors:
    """
    >>> unit_rows(np.array([[0.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)
