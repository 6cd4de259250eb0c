"""A text's vector as the sum of its tokens' vectors. Models that version 0.1 trained on the CPU predict votes by it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from encoders.base import Vectors, chunks, unit_rows
from encoders.words import Words

_TEXTS_AT_ONCE = 2_048


@dataclass
class StaticEncoder:
    """A token's vector is its row of `directions` times its entry in `scales`."""

    words: Words
    directions: NDArray[np.int8]
    scales: Vectors

    def __post_init__(self) -> None:
        self.dimensions = int(self.directions.shape[1])
        self.description = "static token vectors on the CPU"
        self.backbone_name: str | None = None

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Words.load(folder), **load_file(folder / "tokens.safetensors"))

    def save(self, folder: Path) -> None:
        self.words.save(folder)
        (folder / "tokens.safetensors").write_bytes(save({"directions": self.directions, "scales": self.scales}))

    def encode(self, texts: Sequence[str]) -> Vectors:
        sums = np.empty((len(texts), self.dimensions), np.float32)
        for rows in chunks(len(texts), _TEXTS_AT_ONCE):
            for total, tokens in zip(sums[rows], self.words.tokens(texts[rows]), strict=True):
                self.scales.take(tokens).dot(self.directions.take(tokens, axis=0).astype(np.float32), out=total)
        return unit_rows(sums)
