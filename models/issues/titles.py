"""Titles in the users' own words, so that they work in every language that the encoder reads."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from models.issues.probes import ASIDES, PROBLEMS
from models.issues.wording import TITLE_CHARS, excerpt, phrases

Embed = Callable[[Sequence[str]], NDArray[np.float64]]

_PROBLEM_WORTH, _ASIDE_COST = 0.6, 0.4
# A phrase of two words is close to its subject, and tells little. One that is cut short reads badly.
_FULL_BYTES, _CUT_WORTH = 32, 0.93


class Titler:
    def __init__(self, embed: Embed) -> None:
        self._embed, self._problems, self._asides = embed, embed(PROBLEMS), embed(ASIDES)

    def __call__(self, texts: Sequence[str], subject: NDArray[np.float32]) -> str:
        """The phrase among these texts that is nearest to the subject, and sounds most like a fault."""
        candidates = list(dict.fromkeys(phrase for text in texts for phrase in phrases(text)))
        if not candidates:
            return excerpt(texts[0], TITLE_CHARS)
        vectors = self._embed(candidates)
        merits = vectors @ subject / max(float(np.linalg.norm(subject)), 1)
        merits += _PROBLEM_WORTH * (vectors @ self._problems.T).max(axis=1)
        merits -= _ASIDE_COST * (vectors @ self._asides.T).max(axis=1)
        merits *= [min(len(text.encode()) / _FULL_BYTES, 1) * _CUT_WORTH ** text.count("…") for text in candidates]
        best = candidates[int(merits.round(3).argmax())]
        return best[:1].upper() + best[1:]
