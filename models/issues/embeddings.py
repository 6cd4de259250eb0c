"""What a complaint is about, with the directions of negative sentiment projected out.

An embedding is a vector of small integers. Their dot products are exact in float32, so a similarity is the same
whatever the batch, the processor or the order of summing.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from encoders.base import Encoder, Vectors, unit_rows
from models.issues.probes import GRUMBLES, PARAPHRASES, PROBLEMS
from models.issues.titles import Titler

Embedding = NDArray[np.float32]

_LENGTH = 256
#: The dot product of an embedding with itself.
ALIKE = _LENGTH**2
_MAX_DIMENSIONS = 128
_GRUMBLE_DIRECTIONS = 4
# A text names no problem if it is nearer to a grumble than to any problem, and at least this near.
_SHORT_BYTES, _SHORT_GRUMBLE, _LONG_GRUMBLE = 40, 0.6, 0.8


class IssueEncoder:
    """Reads complaints through one encoder."""

    def __init__(self, encoder: Encoder) -> None:
        def embed(texts: Sequence[str]) -> NDArray[np.float64]:
            return _leading(encoder.encode(texts))

        self._embed, self.title = embed, Titler(embed)
        self._grumbles, self._problems = embed(GRUMBLES), embed(PROBLEMS)
        self._displeasure = np.linalg.svd(self._grumbles, full_matrices=False).Vh[:_GRUMBLE_DIRECTIONS]
        one, other = map(self.subjects, zip(*PARAPHRASES, strict=True))
        #: Two embeddings are taken for one problem from this likeness on. Encoders differ in scale, so it is measured.
        self.same_issue = round(round(float((one * other).sum(axis=1).mean()), 2) * ALIKE)

    def embeddings(self, texts: Sequence[str], vectors: Vectors) -> list[Embedding | None]:
        """Each text's embedding, from the encoder's vector for it. None for a text that names no problem."""
        leading = _leading(vectors)
        grumble, problem = ((leading @ probes.T).max(axis=1) for probes in (self._grumbles, self._problems))
        floor = np.array([_SHORT_GRUMBLE if len(text.encode()) <= _SHORT_BYTES else _LONG_GRUMBLE for text in texts])
        is_empty = (grumble > np.maximum(problem, floor)).tolist()
        return [None if empty else row for row, empty in zip(quantise(self._subjects(leading)), is_empty, strict=True)]

    def subjects(self, texts: Sequence[str]) -> Vectors:
        return self._subjects(self._embed(texts))

    def _subjects(self, leading: NDArray[np.float64]) -> Vectors:
        return unit_rows(leading - leading @ self._displeasure.T @ self._displeasure)


def _leading(vectors: Vectors) -> NDArray[np.float64]:
    """In double precision, so that the rounding to integers does not depend on the size of the batch."""
    return unit_rows(vectors[:, :_MAX_DIMENSIONS]).astype(np.float64)


def quantise(units: NDArray[np.floating]) -> Embedding:
    return np.minimum(np.maximum(np.rint(units * _LENGTH), -127), 127).astype(np.float32)


def centroid_of(embeddings: NDArray[np.float32]) -> Embedding:
    return quantise(unit_rows(embeddings.sum(axis=0, keepdims=True)).ravel())


def pack(embedding: Embedding) -> bytes:
    return embedding.astype(np.int8).tobytes()


def unpack(packed: bytes | bytearray, width: int, first: int = 0) -> NDArray[np.float32]:
    """The rows from `first` on."""
    return np.frombuffer(packed, np.int8, offset=first * width).astype(np.float32).reshape(-1, width)
