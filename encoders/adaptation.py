"""PPrior's first phase: adapt T5 to reviews with its own objective, filling in spans that were cut out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers.optimization import Adafactor

from encoders.backbone import MAX_TOKENS, padded
from encoders.training import Run

PHASE = "Span corruption"
CORRUPTED_SHARE = 0.15
_LEARNING_RATE = 1e-3
_IGNORED_LABEL = -100


def corrupt(tokens: Sequence[int], dropped: Sequence[bool], sentinels: Sequence[int]) -> tuple[list[int], list[int]]:
    """The input, with a sentinel for each run of dropped tokens; and the target, each sentinel with its run.

    >>> corrupt([1, 2, 3, 4, 5], [False, True, True, False, True], sentinels=[99, 98])
    ([1, 99, 4, 98], [99, 2, 3, 98, 5])
    """
    source: list[int] = []
    target: list[int] = []
    unused = iter(sentinels)
    for position, token in enumerate(tokens):
        if dropped[position] and not (position and dropped[position - 1]):
            source.append(next(unused))
            target.append(source[-1])
        (target if dropped[position] else source).append(token)
    return source, target


def adapt(t5: Any, tokenizer: Any, texts: Sequence[str], run: Run, steps: int, batch_size: int) -> None:
    sentinels = tokenizer.convert_tokens_to_ids([f"<extra_id_{number}>" for number in range(MAX_TOKENS // 2)])
    by_length = sorted(texts, key=len)

    def example(tokens: list[int], random: np.random.Generator) -> list[list[int]]:
        dropped = random.permutation(len(tokens)) < max(1, round(CORRUPTED_SHARE * len(tokens)))
        return [[*part, tokenizer.eos_token_id] for part in corrupt(tokens, dropped.tolist(), sentinels)]

    def loss_of(step: int) -> torch.Tensor:
        random = np.random.default_rng(step)
        start = int(random.integers(1 - batch_size, len(by_length)))
        batch = by_length[max(start, 0) : start + batch_size]
        token_ids = tokenizer(batch, add_special_tokens=False, truncation=True, max_length=MAX_TOKENS)["input_ids"]
        sources, targets = zip(*(example(tokens, random) for tokens in token_ids), strict=True)
        ids, mask = padded(sources, tokenizer.pad_token_id)
        labels, _ = padded(targets, _IGNORED_LABEL)
        inputs = {"input_ids": ids, "attention_mask": mask, "labels": labels}
        loss: torch.Tensor = t5(**{name: value.to(run.device) for name, value in inputs.items()}).loss
        return loss

    optimizer = Adafactor(t5.parameters(), _LEARNING_RATE, scale_parameter=False, relative_step=False)  # type: ignore[no-untyped-call]
    run.train(PHASE, t5, optimizer, loss_of, steps)
