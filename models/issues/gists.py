"""What a complaint is about, with its displeasure taken out.

A gist is a vector of small integers. Their dot products are exact in float32, so a similarity is the same whatever the
batch, the processor or the order of summing.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from encoders.base import Encoder, Vectors, unit_rows
from models.issues.probes import GRUMBLES
from models.issues.wording import TITLE_CHARS, excerpt, phrases

Gist = NDArray[np.float32]

_LENGTH = 256
#: The dot product of a gist with itself.
ALIKE = _LENGTH**2
_MAX_DIMENSIONS = 128
_GRUMBLE_DIRECTIONS = 4
_CONTENTLESS_ABOVE = 0.7
_TITLE_BYTES = 24


class Reader:
    """Reads complaints through one encoder."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._grumbles = self._leading(encoder.encode(GRUMBLES))
        self._displeasure = np.linalg.svd(self._grumbles, full_matrices=False).Vh[:_GRUMBLE_DIRECTIONS]
        self.same_issue = 0.5 * ALIKE

    def gists(self, texts: Sequence[str], vectors: Vectors) -> list[Gist | None]:
        """Each text's gist, from the encoder's vector for it. None for a text that names no problem."""
        leading = self._leading(vectors)
        is_grumble = (leading @ self._grumbles.T).max(axis=1) > _CONTENTLESS_ABOVE
        rows = quantise(unit_rows(leading - leading @ self._displeasure.T @ self._displeasure))
        return [None if empty else row for row, empty in zip(rows, is_grumble.tolist(), strict=True)]

    def title(self, texts: Sequence[str], centre: Gist) -> str:
        """The phrase among these texts that says best what the centre stands for."""
        candidates = list(dict.fromkeys(phrase for text in texts for phrase in phrases(text)))
        merits = {
            # A phrase of two words is close to the centre, and tells little.
            phrase: float(gist @ centre) * min(len(phrase.encode()) / _TITLE_BYTES, 1)
            for phrase, gist in zip(candidates, self.gists(candidates, self._encoder.encode(candidates)), strict=True)
            if gist is not None
        }
        best = max(merits, key=merits.__getitem__, default=excerpt(texts[0], TITLE_CHARS))
        return best[:1].upper() + best[1:]

    @staticmethod
    def _leading(vectors: Vectors) -> NDArray[np.float64]:
        """In double precision, so that the rounding to integers does not depend on the size of the batch."""
        return unit_rows(vectors[:, :_MAX_DIMENSIONS]).astype(np.float64)


def quantise(units: NDArray[np.floating]) -> Gist:
    return np.rint(units * _LENGTH).clip(-127, 127).astype(np.float32)


def centre_of(gists: NDArray[np.float32]) -> Gist:
    return quantise(unit_rows(gists.sum(axis=0, keepdims=True)).ravel())


def pack(gist: Gist) -> bytes:
    return gist.astype(np.int8).tobytes()


def unpack(packed: bytes | bytearray, width: int, first: int = 0) -> NDArray[np.float32]:
    """The rows from `first` on."""
    return np.frombuffer(packed, np.int8, offset=first * width).astype(np.float32).reshape(-1, width)
