"""The CPU encoder: a text's vector is the sum of its tokens' vectors."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer

from encoders.base import Vectors, chunks, unit_rows

# Every text begins with this token, so that one made of unknown characters still has a direction.
START_TOKEN = 0
_MAX_CHARS = 2_000
_CACHED_WORDS = 1 << 17
_TEXTS_AT_ONCE, _FEW_WORDS = 2_048, 200


class Words:
    """Texts as token ids. Most words repeat, and looking one up costs a fiftieth of splitting it again."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._known: dict[str, bytes] = {}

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


@dataclass
class StaticEncoder:
    """A token's vector is its row of `directions` times its entry in `scales`."""

    tokenizer: Tokenizer
    directions: NDArray[np.int8]
    scales: Vectors

    def __post_init__(self) -> None:
        self.dimensions = int(self.directions.shape[1])
        self.description = "static token vectors on the CPU"
        self.backbone_name: str | None = None

    @classmethod
    def load(cls, folder: Path) -> Self:
        tokenizer = Tokenizer.from_str((folder / "vocabulary.json").read_text(encoding="utf-8"))
        return cls(tokenizer, **load_file(folder / "tokens.safetensors"))

    def save(self, folder: Path) -> None:
        (folder / "vocabulary.json").write_text(self.tokenizer.to_str(), encoding="utf-8")
        (folder / "tokens.safetensors").write_bytes(save({"directions": self.directions, "scales": self.scales}))

    def encode(self, texts: Sequence[str]) -> Vectors:
        sums = np.empty((len(texts), self.dimensions), np.float32)
        for rows in chunks(len(texts), _TEXTS_AT_ONCE):
            for total, tokens in zip(sums[rows], self._words.tokens(texts[rows]), strict=True):
                self.scales.take(tokens).dot(self.directions.take(tokens, axis=0).astype(np.float32), out=total)
        return unit_rows(sums)

    @cached_property
    def _words(self) -> Words:
        return Words(self.tokenizer)
