"""Distil a transformer encoder into a static one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import log

import numpy as np
import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from encoders.base import Vectors
from encoders.static import START_TOKEN, StaticEncoder, Words

WORD_START = "▁"
_MIN_WORD_USES = 6
_BATCH_TEXTS = 512


def build_tokenizer(texts: Iterable[str], teacher_pieces: Mapping[str, float], size: int) -> Tokenizer:
    """Whole words that reviews often use, then the teacher's likeliest pieces, which reach every other language.

    `teacher_pieces` maps each piece of the teacher's SentencePiece vocabulary to its log probability.
    """
    pieces = _folded(teacher_pieces)
    general = _tokenizer(pieces)
    words = Counter(word for text in texts for word in set(_words(general, text)))
    whole = {word: uses for word, uses in words.items() if uses >= _MIN_WORD_USES and _is_spaced_word(word)}
    uses: Counter[str] = Counter(whole)
    for word in words.keys() - whole.keys():
        uses.update({token.value: words[word] for token in general.model.tokenize(word)})

    total = uses.total()
    shares = {piece: uses[piece] / total + np.exp(pieces.get(piece, -np.inf)) for piece in {*pieces, *whole}}
    # A missing character is lost, whereas a missing word is only spelled out.
    ranked = sorted(shares, key=lambda piece: (-shares[piece] * (8 if len(piece) == 1 else 1), piece))
    return _tokenizer({piece: round(log(shares[piece]), 1) for piece in ranked[: size - 2]})


def token_texts(tokenizer: Tokenizer) -> list[str]:
    return [tokenizer.id_to_token(token).removeprefix(WORD_START) for token in range(tokenizer.get_vocab_size())]


def distil(
    tokenizer: Tokenizer, token_vectors: Vectors, texts: Sequence[str], text_vectors: Vectors, epochs: int = 6
) -> StaticEncoder:
    """Start from the teacher's vector of each token alone, and move sums of tokens towards its vectors of texts."""
    torch.manual_seed(0)
    bags = list(map(Words(tokenizer).tokens, texts))
    start = torch.from_numpy(_starting_table(token_vectors, bags))
    shift = torch.zeros_like(start, requires_grad=True)
    optimizer = torch.optim.Adagrad([shift], lr=0.1, initial_accumulator_value=0.02)
    for rows in chain.from_iterable(torch.randperm(len(bags)).split(_BATCH_TEXTS) for _ in range(epochs)):
        batch = [bags[row] for row in rows.tolist()]
        tokens = torch.tensor(list(chain.from_iterable(batch)))
        offsets = torch.tensor([0, *map(len, batch[:-1])]).cumsum(0)
        sums = torch.embedding_bag(start, tokens, offsets)[0]
        sums = sums + torch.nn.functional.embedding_bag(tokens, shift, offsets, mode="sum", sparse=True)
        loss = -torch.cosine_similarity(sums, torch.from_numpy(text_vectors[rows])).sum()
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        with torch.sparse.check_sparse_tensor_invariants(False):  # type: ignore[no-untyped-call]
            optimizer.step()
    table = (start + shift).detach().numpy()
    scales = np.maximum(np.abs(table).max(axis=1), 1e-9) / 127
    return StaticEncoder(tokenizer, np.rint(table / scales[:, None]).astype(np.int8), scales)


def _starting_table(token_vectors: Vectors, bags: list[list[int]]) -> Vectors:
    """Lone tokens resemble each other in being short, which says nothing; and common ones say little."""
    uses = np.bincount(list(chain.from_iterable(bags)), minlength=len(token_vectors))
    weights = 1e-3 / (1e-3 + uses / uses.sum())
    table: Vectors = ((token_vectors - token_vectors.mean(axis=0)) * weights[:, None]).astype(np.float32)
    table[START_TOKEN] = 0.01 * token_vectors.mean(axis=0)
    return table


def _tokenizer(pieces: Mapping[str, float]) -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram([("<start>", -99.0), ("<unknown>", -99.0), *pieces.items()], unk_id=1))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    words = pre_tokenizers.Split(Regex(r"[\p{L}\p{M}]+|\p{N}+|[\p{So}?!$€%]"), "removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.Metaspace(WORD_START)])
    return tokenizer


def _folded(pieces: Mapping[str, float]) -> dict[str, float]:
    """Lower-case the pieces, and drop those with punctuation, which the tokenizer never passes on."""
    splitter = _tokenizer({})
    folded: dict[str, float] = {}
    for piece, score in pieces.items():
        lower = piece.lower()
        letters = lower.removeprefix(WORD_START)
        if not letters or _words(splitter, letters) == [WORD_START + letters]:
            folded[lower] = float(np.logaddexp(score, folded.get(lower, -np.inf)))
    return folded


def _words(tokenizer: Tokenizer, text: str) -> list[str]:
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text))]


def _is_spaced_word(word: str) -> bool:
    """In Thai, Chinese and Japanese, a run of letters is a phrase."""
    return not any("\u0e00" <= letter <= "\u0eff" or "\u3000" <= letter <= "\u9fff" for letter in word)
