"""The CPU encoder: a text's vector is the sum of its tokens' vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer

from encoders.base import Vectors, unit_rows

# Every text begins with this token, so that one made of unknown characters still has a direction.
START_TOKEN = 0
_MAX_CHARS = 2_000
_CACHED_WORDS = 1 << 17


class Words:
    """Texts as token ids. Most words repeat, and looking one up costs a fiftieth of splitting it again."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._split = lru_cache(_CACHED_WORDS)(lambda word: tuple(tokenizer.encode(word).ids))

    def tokens(self, text: str) -> list[int]:
        return [START_TOKEN, *chain.from_iterable(map(self._split, text[:_MAX_CHARS].lower().split()))]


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
        for row, text in enumerate(texts):
            tokens = np.array(self._words.tokens(text))
            np.dot(self.scales.take(tokens), self.directions.take(tokens, axis=0), out=sums[row])
        return unit_rows(sums)

    @cached_property
    def _words(self) -> Words:
        return Words(self.tokenizer)
