"""Teach the CPU encoder to read as the tuned transformer does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from encoders.base import Report, Vectors, chunks, unit_rows
from encoders.learning.labels import topic_loss
from encoders.reader import Outputs
from encoders.student import MAX_TOKENS, WINDOW, Layers
from encoders.topics import OUTPUTS
from encoders.words import START_TOKEN, Words

PHASE = "Distilling"
_WIDTH, _FILTERS, _HIDDEN_UNITS = 96, 192, 384
_TOKEN_FEATURES = 256
_BATCH_TEXTS = 128
_LEARNING_RATE, _TOKEN_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.003, 0.05
_WORD_DROPOUT, _OWN_ROW_DROPOUT, _DROPOUT = 0.1, 0.35, 0.1
_VECTOR_WEIGHT = 6.0
# A token that makes up this share of all text counts half in a text's wording.
_COMMON_SHARE, _WORDING_DIMENSIONS = 1e-3, 48


class Lessons(NamedTuple):
    """A row for each text, with what is to be made of it. `present` and `shares` are as `topic_targets` gives them."""

    texts: Sequence[str]
    ratings: NDArray[np.intp]
    vectors: Vectors
    present: Vectors
    shares: Vectors


class _Network(torch.nn.Module):
    """A token's vector is a function of how the teacher reads it alone, plus a row of its own.

    The function carries over to tokens and languages that the texts lack. Dropping rows keeps it in use.
    """

    def __init__(self, features: Vectors, dimensions: int) -> None:
        super().__init__()
        self.features = torch.from_numpy(features)
        self.mapping = torch.nn.Linear(features.shape[1], _WIDTH)
        self.rows = torch.nn.Embedding.from_pretrained(torch.zeros(len(features), _WIDTH), freeze=False, sparse=True)  # type: ignore[no-untyped-call]
        self.filters = torch.nn.Linear(WINDOW * _WIDTH, _FILTERS)
        self.hidden = torch.nn.Linear(_FILTERS + _WIDTH, _HIDDEN_UNITS)
        self.vectors, self.topics = torch.nn.Linear(_HIDDEN_UNITS, dimensions), torch.nn.Linear(_HIDDEN_UNITS, OUTPUTS)
        self.star_bias = torch.nn.Parameter(torch.zeros(5, OUTPUTS))

    def tokens(self, ids: torch.Tensor) -> torch.Tensor:
        kept = torch.rand(len(ids), 1) >= _OWN_ROW_DROPOUT * self.training
        vectors: torch.Tensor = self.mapping(self.features[ids]) + self.rows(ids) * kept
        return vectors

    def pool(self, ids: torch.Tensor) -> torch.Tensor:
        """`ids` are of texts of one length."""
        distinct, places = functional.pad(ids, (1, 1), value=START_TOKEN).unique(return_inverse=True)  # type: ignore[no-untyped-call]
        tokens, length = functional.embedding(places, self.tokens(distinct)), ids.shape[1]
        windows = torch.cat([tokens[:, start : start + length] for start in range(WINDOW)], 2)
        with torch.autocast("cpu", enabled=self.training):
            peaks = self.filters(windows).max(1).values
        return torch.cat([peaks.float().relu(), tokens[:, 1:-1].sum(1) * length**-0.5], 1)


def distil(
    words: Words, token_states: Vectors, lessons: Lessons, epochs: int, report: Report
) -> tuple[Layers, Outputs]:
    """`token_states` has the teacher's state for each token of the vocabulary."""
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), _Network(_components(token_states), lessons.vectors.shape[1])
    tokens = [own[:MAX_TOKENS] for own in words.tokens(lessons.texts)]
    stars, vectors, present, shares = map(torch.from_numpy, (lessons.ratings - 1, *lessons[2:]))
    dense = [weights for name, weights in network.named_parameters() if name != "rows.weight"]
    optimizers = (
        torch.optim.AdamW(dense, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True),
        torch.optim.SparseAdam(network.rows.parameters(), _TOKEN_LEARNING_RATE),
    )
    batches = [batch for _ in range(epochs) for batch in _batches(tokens, random)]
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0.01, len(batches)) for each in optimizers]
    for step, runs in enumerate(batches, 1):
        rows = np.concatenate(runs)
        pooled = torch.cat([network.pool(_with_words_dropped([tokens[row] for row in run], random)) for run in runs])
        states = network.hidden(functional.dropout(pooled, _DROPOUT)).relu()
        naming = topic_loss(network.topics(states) + network.star_bias[stars[rows]], present[rows], shares[rows])
        placing = 1 - torch.cosine_similarity(network.vectors(states), vectors[rows])
        loss = (naming + _VECTOR_WEIGHT * placing).mean()
        loss.backward()  # type: ignore[no-untyped-call]
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        report(PHASE, step, len(batches), loss.item())
    with torch.no_grad():
        samples = [_with_words_dropped([tokens[row] for row in run], random) for runs in batches[-50:] for run in runs]
        return _in_integers(network.eval(), torch.cat([network.pool(ids) for ids in samples]).numpy(), tokens)


def _components(states: Vectors) -> Vectors:
    centred = states - states.mean(axis=0)
    variances, axes = (part[..., ::-1][..., :_TOKEN_FEATURES] for part in np.linalg.eigh(np.cov(centred.T)))
    # Half whitened: the few directions of the topics would otherwise drown those that tell problems apart.
    features = centred @ axes * variances.clip(1e-9) ** -0.25
    return np.asarray(features / features.std() * 0.5, np.float32)


def _batches(tokens: list[NDArray[np.intc]], random: np.random.Generator) -> list[list[NDArray[np.intp]]]:
    """One epoch. A batch is two runs of texts of about one length."""
    order = np.argsort([len(own) for own in tokens] + random.random(len(tokens)))
    runs = [order[rows] for rows in chunks(len(order), _BATCH_TEXTS // 2)]
    shuffled = [runs[number] for number in random.permutation(len(runs))]
    return [shuffled[pair] for pair in chunks(len(runs), 2)]


def _with_words_dropped(tokens: list[NDArray[np.intc]], random: np.random.Generator) -> torch.Tensor:
    """Cut to the shortest, and with a few tokens blanked."""
    length = min(map(len, tokens))
    ids = np.stack([own[:length] for own in tokens])
    # In a short text, a word that is lost takes the meaning with it.
    ids[random.random(ids.shape) < _WORD_DROPOUT * (length > 10)] = START_TOKEN
    return torch.from_numpy(ids).long()


def _in_integers(network: _Network, pooled: Vectors, texts: list[NDArray[np.intc]]) -> tuple[Layers, Outputs]:
    """Round each layer to bytes, and hand its scales on to the next. `pooled` shows the range of the activations."""

    def rounded(weights: Vectors) -> tuple[NDArray[np.int8], Vectors]:
        scales = np.abs(weights).max(axis=0).clip(1e-12) / 127
        return np.ascontiguousarray(np.rint(weights / scales), np.int8), scales

    def parts(layer: torch.nn.Linear, input_scales: Vectors) -> tuple[Vectors, Vectors]:
        return np.ascontiguousarray(layer.weight.numpy().T * input_scales[:, None]), layer.bias.numpy()

    tokens, token_scales = rounded(network.tokens(torch.arange(len(network.features))).numpy())
    weights, filter_bias = parts(network.filters, np.tile(token_scales, WINDOW))
    filters, filter_scales = rounded(weights)
    steps = np.abs(pooled).max(axis=0).clip(1e-3) / 200
    weights, hidden_bias = parts(network.hidden, steps)
    hidden_weights, hidden_scales = rounded(weights)
    scales, bias = np.concatenate([filter_scales, token_scales]) / steps, np.pad(filter_bias, (0, _WIDTH)) / steps
    layers = Layers(
        tokens, filters, scales, bias, hidden_weights, hidden_bias / hidden_scales, *_wording(tokens, texts)
    )
    last = *parts(network.vectors, hidden_scales), *parts(network.topics, hidden_scales)
    return layers, Outputs(*last, network.star_bias.numpy())


def _wording(tokens: NDArray[np.int8], texts: list[NDArray[np.intc]]) -> tuple[NDArray[np.int8], Vectors]:
    """Each token's weight, and the axes in which the texts' weighted sums differ, without what all of them share."""
    uses = np.bincount(np.concatenate(texts), minlength=len(tokens))
    rarities = np.rint(127 * _COMMON_SHARE / (_COMMON_SHARE + uses / uses.sum())).astype(np.int8)
    sums = unit_rows(
        np.array([rarities[own].astype(np.float32) @ tokens[own] for own in texts[:: 1 + len(texts) // 30_000]])
    )
    _, spreads, axes = np.linalg.svd(sums, full_matrices=False)
    kept = slice(1, 1 + _WORDING_DIMENSIONS)
    return rarities, np.ascontiguousarray(axes[kept].T / spreads[kept].clip(1e-6), np.float32)
