"""The transformer encoder: a pretrained backbone, and a projection of this project's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from encoders.backbone import Backbone
from encoders.base import Vectors, unit_rows
from encoders.devices import Device

TOPIC_DIMENSIONS = 128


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
