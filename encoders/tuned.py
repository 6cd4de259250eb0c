"""The transformer encoder: a pretrained backbone with this project's low-rank adapter."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from encoders.backbone import Backbone
from encoders.base import Vectors
from encoders.devices import Device
from encoders.problems import Problems
from encoders.reader import Outputs, Reader, Reading


class TunedTransformer(Reader):
    def __init__(
        self, name: str, device: Device, adapter: dict[str, Vectors], outputs: Outputs, problems: Problems
    ) -> None:
        """`adapter` has the matrices `LAYER.up` and `LAYER.down` for each layer that was tuned."""
        super().__init__(outputs, problems)
        self._adapter = {name: matrix.astype(np.float16) for name, matrix in adapter.items()}
        layers = {name.rpartition(".")[0] for name in adapter}
        updates = {layer: (self._adapter[f"{layer}.up"], self._adapter[f"{layer}.down"]) for layer in layers}
        self.backbone = Backbone.load(name, device, updates=updates)
        self.backbone.pools_first_token = True
        self.backbone_name, self.description = name, f"{name}, tuned, on {self.backbone.hardware}"

    @classmethod
    def load(cls, folder: Path, backbone: str, device: Device) -> Self:
        return cls(
            backbone, device, load_file(folder / "adapter.safetensors"), Outputs.load(folder), Problems.load(folder)
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "adapter.safetensors").write_bytes(save(self._adapter))

    def _run(self, texts: Sequence[str]) -> Reading:
        return Reading(*self.outputs(self.backbone.embed(texts)), np.empty((len(texts), 0), np.float32))
