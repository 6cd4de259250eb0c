"""The tokenizer of the encoders that run without torch."""

from array import array
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

# Every text begins with this token, so that one made of unknown characters still has a direction.
START_TOKEN = 0
_MAX_CHARS = 2_000
_CACHED_WORDS = 1 << 17
_FEW_WORDS = 200


class Words:
    """Texts as token ids. Most words repeat, and looking one up costs a fiftieth of splitting it again."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._known: dict[str, bytes] = {}

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Tokenizer.from_str((folder / "vocabulary.json").read_text(encoding="utf-8")))

    def save(self, folder: Path) -> None:
        (folder / "vocabulary.json").write_text(self._tokenizer.to_str(), encoding="utf-8")

    def tokens(self, texts: Sequence[str]) -> list[NDArray[np.intc]]:
        words = [text[:_MAX_CHARS].lower().split() for text in texts]
        known = self._known = self._known if len(self._known) < _CACHED_WORDS else {}
        if new := list(set(chain.from_iterable(words)).difference(known)):
            # A batch waits for other threads, which a few words do not repay.
            is_few = len(new) < _FEW_WORDS
            splits = map(self._tokenizer.encode, new) if is_few else self._tokenizer.encode_batch_fast(new)
            known.update(zip(new, (array("i", split.ids).tobytes() for split in splits), strict=True))
        start = array("i", [START_TOKEN]).tobytes()
        return [np.frombuffer(start + b"".join(map(known.__getitem__, own)), np.intc) for own in words]
