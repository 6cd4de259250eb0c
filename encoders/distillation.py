"""Distil a transformer encoder into a static one."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import log

import numpy as np
import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from encoders.base import Vectors, unit_rows
from encoders.static import StaticEncoder, Words

WORD_START = "▁"
_MIN_WORD_USES = 6
_BATCH_TEXTS = 512
_HIDDEN_UNITS = 384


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
    return [piece.removeprefix(WORD_START) for piece in _pieces(tokenizer)]


def distil(
    tokenizer: Tokenizer, token_embeddings: Vectors, texts: Sequence[str], targets: Vectors, epochs: int = 3
) -> StaticEncoder:
    """Fit a table in which the sum of a text's tokens points at the text's target.

    First one network maps the teacher's embedding of each lone token to its row. That carries over to tokens and
    languages that the texts lack. Then the rows of the tokens that they do have move freely.
    """
    torch.manual_seed(0)
    bags, wanted = [tokens.tolist() for tokens in Words(tokenizer).tokens(texts)], torch.from_numpy(targets)
    inputs = _token_inputs(tokenizer, token_embeddings)
    network = torch.nn.Sequential(
        torch.nn.Linear(inputs.shape[1], _HIDDEN_UNITS),
        torch.nn.GELU(),
        torch.nn.Linear(_HIDDEN_UNITS, wanted.shape[1] + 1),
    )

    def mapped(tokens: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = network(inputs[tokens])
        return torch.nn.functional.normalize(outputs[:, 1:]) * outputs[:, :1].sigmoid()

    _fit(mapped, torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.1), bags, wanted, epochs)
    rows = torch.nn.Embedding.from_pretrained(mapped(torch.arange(len(inputs))).detach(), freeze=False, sparse=True)  # type: ignore[no-untyped-call]
    with torch.sparse.check_sparse_tensor_invariants(False):  # type: ignore[no-untyped-call]
        _fit(rows, torch.optim.Adagrad(rows.parameters(), 0.03, initial_accumulator_value=0.1), bags, wanted, epochs)
    table = rows.weight.detach().numpy()
    scales = np.maximum(np.abs(table).max(axis=1), 1e-9) / 127
    return StaticEncoder(tokenizer, np.rint(table / scales[:, None]).astype(np.int8), scales)


def _pieces(tokenizer: Tokenizer) -> list[str]:
    ids = tokenizer.get_vocab()
    return sorted(ids, key=ids.__getitem__)


def _token_inputs(tokenizer: Tokenizer, embeddings: Vectors) -> torch.Tensor:
    """The embedding, and whether the token starts a word: the teacher saw every piece as a word of its own."""
    starts = [piece.startswith(WORD_START) for piece in _pieces(tokenizer)]
    directions = unit_rows(embeddings)
    return torch.tensor(np.c_[(directions - directions.mean(axis=0)) * 5, starts]).float()


def _fit(
    rows_of: Callable[[torch.Tensor], torch.Tensor],
    optimizer: torch.optim.Optimizer,
    bags: list[list[int]],
    targets: torch.Tensor,
    epochs: int,
) -> None:
    batches = [batch for _ in range(epochs) for batch in torch.split(torch.randperm(len(bags)), _BATCH_TEXTS)]
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, len(batches))
    for batch in batches:
        chosen = [bags[row] for row in batch.tolist()]
        tokens, places = torch.unique(torch.tensor([token for bag in chosen for token in bag]), return_inverse=True)
        offsets = torch.tensor([0, *map(len, chosen[:-1])]).cumsum(0)
        sums = torch.nn.functional.embedding_bag(places, rows_of(tokens), offsets, mode="sum")
        optimizer.zero_grad()
        (-torch.cosine_similarity(sums, targets[batch]).sum()).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()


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
