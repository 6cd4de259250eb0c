"""The transformer encoder: a pretrained backbone, mean-pooled, and a projection of this project's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from safetensors.numpy import load_file, save

from encoders.base import Vectors, unit_rows
from encoders.devices import Device
from encoders.errors import ForeshockError

MAX_TOKENS = 128
TOPIC_DIMENSIONS = 128
# A CPU is fastest while a batch fits its cache; a GPU needs a large one to be kept busy.
_BATCH_TOKENS = {"cpu": 512, "cuda": 65_536}


def pretrained(kind: Any, name_or_folder: str, **options: object) -> Any:
    """Load with one of transformers' `Auto` classes."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        return kind.from_pretrained(name_or_folder, **options)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ForeshockError(f"cannot load {name_or_folder}; give a Hugging Face name or a folder ({cause})") from None


@dataclass
class Backbone:
    tokenizer: Any
    network: Any
    device: Device

    def __post_init__(self) -> None:
        if not self.tokenizer.is_fast:
            raise ForeshockError(f"{self.tokenizer.name_or_path} has no tokenizer.json: choose another backbone")
        self.tokenizer.backend_tokenizer.no_padding()
        self.tokenizer.backend_tokenizer.enable_truncation(MAX_TOKENS)

    @classmethod
    def load(cls, name_or_folder: str, device: Device, *, for_training: bool = False) -> Self:
        if Path(name_or_folder).is_dir():
            name_or_folder = str(Path(name_or_folder).resolve())
        dtype = torch.float16 if device == "cuda" and not for_training else torch.float32
        # For a model with a decoder, such as T5, this takes the encoder alone.
        is_listed = (
            type(pretrained(transformers.AutoConfig, name_or_folder)) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        )
        kind = transformers.AutoModelForTextEncoding if is_listed else transformers.AutoModel
        network = pretrained(kind, name_or_folder, dtype=dtype)
        return cls(pretrained(transformers.AutoTokenizer, name_or_folder), network.to(device), device)

    @property
    def hardware(self) -> str:
        return f"{torch.cuda.get_device_name()}, in half precision" if self.device == "cuda" else "the CPU"

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        # The tokenizer's own call also works out offsets and masks, which on a GPU takes longer than the network.
        return [encoding.ids for encoding in self.tokenizer.backend_tokenizer.encode_batch_fast(texts)]

    def pool(self, token_ids: Sequence[list[int]]) -> torch.Tensor:
        """The mean of each text's last hidden states. Texts of like length run together, so little is padding."""
        batches = list(_by_length([len(ids) for ids in token_ids], _BATCH_TOKENS[self.device]))
        means = torch.cat([self._pool_batch([token_ids[row] for row in rows]) for rows in batches])
        return means[np.argsort(np.concatenate(batches))]

    def embed(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.empty((0, self.network.config.hidden_size), np.float32)
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        self.network.eval()
        with torch.inference_mode():
            means: Vectors = self.pool(self.tokenize(list(rows))).cpu().numpy()
        return means[[rows[text] for text in texts]]

    def _pool_batch(self, token_ids: list[list[int]]) -> torch.Tensor:
        ids, mask = (part.to(self.device) for part in padded(token_ids, self.tokenizer.pad_token_id))
        states: torch.Tensor = self.network(input_ids=ids, attention_mask=mask).last_hidden_state
        return (states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def padded(token_ids: Sequence[list[int]], filler: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows filled up to one length, and the mask of their real tokens."""
    lengths = np.array([len(ids) for ids in token_ids])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, filler)
    ids[mask] = np.fromiter(chain.from_iterable(token_ids), ids.dtype)
    return torch.from_numpy(ids), torch.from_numpy(mask).long()


def _by_length(lengths: list[int], max_tokens: int) -> Iterator[list[int]]:
    """
    >>> list(_by_length([2, 9, 3, 2], max_tokens=8))
    [[1], [2, 0], [3]]
    """
    rows = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(rows):
        size = max(1, max_tokens // lengths[rows[start]])
        yield rows[start : start + size]
        start += size


@dataclass
class Projection:
    """Takes out what all complaints share, and keeps the directions in which they differ most."""

    centre: Vectors
    axes: Vectors

    @classmethod
    def fit(cls, embeddings: Vectors) -> Self:
        vectors = unit_rows(embeddings)
        _, axes = np.linalg.eigh(np.cov(vectors.T))
        return cls(vectors.mean(axis=0), np.ascontiguousarray(axes[:, ::-1][:, :TOPIC_DIMENSIONS], np.float32))

    def __call__(self, embeddings: Vectors) -> Vectors:
        return unit_rows((unit_rows(embeddings) - self.centre) @ self.axes)


@dataclass
class TransformerEncoder:
    backbone: Backbone
    projection: Projection

    def __post_init__(self) -> None:
        self.dimensions = int(self.projection.axes.shape[1])
        self.backbone_name: str | None = self.backbone.network.name_or_path
        self.description = f"{self.backbone_name} on {self.backbone.hardware}"

    @classmethod
    def load(cls, folder: Path, backbone: str, device: Device) -> Self:
        return cls(Backbone.load(backbone, device), Projection(**load_file(folder / "projection.safetensors")))

    def save(self, folder: Path) -> None:
        (folder / "projection.safetensors").write_bytes(save(vars(self.projection)))

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self.projection(self.backbone.embed(texts))
