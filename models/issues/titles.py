"""Name what some reviews share: by a known English label if one fits, and in their own words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from encoders.reader import Reader
from encoders.topics import NO_TOPIC, TOPICS
from models.issues.embeddings import ALIKE, Embedding, centroid_of, embed, main_topic, quantise, subjects_of
from models.issues.wording import TITLE_CHARS, capitalised, excerpt, phrases, shared_wording

# The similarity at which a label fits. One that many apps had is more general, and needs less.
_LABEL_FITS, _APPS_WORTH = 0.88, 0.02
# A phrase of two words is close to its subject, and tells little. One that is cut short reads badly.
_FULL_BYTES, _CUT_WORTH = 28, 0.75
_FEW_TEXTS = 2


class Title(NamedTuple):
    topic: str
    #: In English. Empty if no known one fits.
    label: str
    #: In the users' words and language.
    phrase: str

    @property
    def heading(self) -> str:
        """
        >>> Title("login", "Cannot log in", "Gak bisa masuk").heading
        'Cannot log in (“Gak bisa masuk”)'
        """
        return f"{self.label} (“{self.phrase}”)" if self.label else f"“{self.phrase}”"


class Titler:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._problems = reader, reader.problems.named
        topics = np.eye(len(TOPICS))[[TOPICS.index(problem.topic) for problem in self._problems]]
        self._embeddings = quantise(
            subjects_of(topics, reader.problems.directions.astype(np.float32), reader.wording_dimensions)
        )
        self._priors = np.log([problem.apps for problem in self._problems]) * _APPS_WORTH * ALIKE

    def __call__(self, texts: Sequence[str], centroid: Embedding) -> Title:
        fits = self._embeddings @ centroid_of(centroid[None, : self._embeddings.shape[1]]) + self._priors
        best = int(fits.argmax())
        label = self._problems[best].title if fits[best] >= _LABEL_FITS * ALIKE else ""
        return Title(main_topic(centroid), capitalised(label), capitalised(self._phrase(texts, centroid)))

    def _phrase(self, texts: Sequence[str], centroid: Embedding) -> str:
        """It is near the centroid, worded like the others, and sure to name a problem, as praise and abuse are not."""
        candidates = list(dict.fromkeys(phrase for text in texts for phrase in phrases(text)))
        if len(candidates) <= 1:
            return candidates[0] if candidates else excerpt(texts[0], TITLE_CHARS)
        reading = self._reader.read(candidates, [1] * len(candidates))
        merits = (embed(reading) @ centroid).clip(1) / ALIKE / (1 + np.exp(reading.logits[:, NO_TOPIC]))
        merits *= [min(len(text.encode()) / _FULL_BYTES, 1) * _CUT_WORTH ** text.count("…") for text in candidates]
        if len(texts) > _FEW_TEXTS:
            merits *= np.sqrt(shared_wording(candidates, texts))
        return candidates[int(merits.round(3).argmax())]
