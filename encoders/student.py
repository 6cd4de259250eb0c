"""The CPU encoder: token vectors, one convolution over three tokens, pooling and a hidden layer.

Up to the last layer its numbers are small integers. Their sums are exact in float32, so no text's result depends on
its batch or on the processor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from encoders.base import Vectors, chunks, unit_rows
from encoders.problems import Problems
from encoders.reader import Outputs, Reader, Reading
from encoders.words import START_TOKEN, Words

_WEIGHTS = "student.safetensors"
WINDOW = 3
MAX_TOKENS = 160
# So many windows and their activations fit a core's cache.
_TOKENS_AT_ONCE = 512


@dataclass
class Layers:
    tokens: NDArray[np.int8]
    filters: NDArray[np.int8]
    #: These two bring what was pooled into the range of a byte.
    pooled_scales: Vectors
    pooled_bias: Vectors
    hidden_weights: NDArray[np.int8]
    hidden_bias: Vectors
    #: Smooth inverse frequency: each token's weight in a text's wording, and the axes that whiten their sum.
    rarities: NDArray[np.int8]
    wording_axes: Vectors


class Student(Reader):
    description = "a small convolutional network on the CPU"

    def __init__(self, words: Words, layers: Layers, outputs: Outputs, problems: Problems) -> None:
        super().__init__(outputs, problems, layers.wording_axes.shape[1])
        self.words, self.layers, self._rarities = words, layers, layers.rarities.astype(np.float32)
        self._filters, self._hidden_weights = (
            layers.filters.astype(np.float32),
            layers.hidden_weights.astype(np.float32),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            Words.load(folder), Layers(**load_file(folder / _WEIGHTS)), Outputs.load(folder), Problems.load(folder)
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.words.save(folder)
        (folder / _WEIGHTS).write_bytes(save({each.name: getattr(self.layers, each.name) for each in fields(Layers)}))

    def _run(self, texts: Sequence[str]) -> Reading:
        layers = self.layers
        pooled, weighted = self._pool(self.words.tokens(texts))
        pooled *= layers.pooled_scales
        pooled += layers.pooled_bias
        peaks = pooled[:, : self._filters.shape[1]]
        np.maximum(peaks, 0, out=peaks)
        hidden = np.rint(pooled, out=pooled).clip(-255, 255, out=pooled) @ self._hidden_weights
        hidden += layers.hidden_bias
        wording = unit_rows(weighted @ layers.wording_axes.astype(np.float64))
        return Reading(*self.outputs(np.maximum(hidden, 0, out=hidden)), wording)

    def _pool(self, tokens: list[NDArray[np.intc]]) -> tuple[Vectors, Vectors]:
        """Each filter's peak beside the sum of the tokens over the root of their number; and their sum by rarity.

        Texts of equal length run together.
        """
        (_, width), (_, filters) = self.layers.tokens.shape, self._filters.shape
        pooled, weighted = (np.empty((len(tokens), columns), np.float32) for columns in (filters + width, width))
        lengths = [min(len(own), MAX_TOKENS) for own in tokens]
        for length, group in groupby(sorted(range(len(tokens)), key=lengths.__getitem__), lengths.__getitem__):
            rows = list(group)
            ids = np.full((length + WINDOW - 1, len(rows)), START_TOKEN)
            ids[1:-1].T[:] = [tokens[row][:length] for row in rows]
            windows, rarities = (
                ids[np.arange(length)[:, None] + np.arange(WINDOW)].swapaxes(1, 2),
                self._rarities[ids[1:-1]],
            )
            for part in chunks(len(rows), _TOKENS_AT_ONCE // length):
                own, inputs = rows[part], self.layers.tokens.take(windows[:, part], axis=0).astype(np.float32)
                activations = inputs.reshape(-1, WINDOW * width) @ self._filters
                pooled[own, :filters] = activations.reshape(length, -1, filters).max(axis=0)
                pooled[own, filters:] = inputs[:, :, 1].sum(axis=0) * length**-0.5
                weighted[own] = np.einsum("tn,tnw->nw", rarities[:, part], inputs[:, :, 1])
        return pooled, weighted
