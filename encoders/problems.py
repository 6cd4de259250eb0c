"""English ticket titles that the labels gave to several reviews, and where the tuned transformer places each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from safetensors.numpy import load_file, save


class Problem(Struct, frozen=True, array_like=True):
    title: str
    topic: str
    #: How many apps had it. The more, the likelier it is to fit another.
    apps: int


@dataclass
class Problems:
    named: list[Problem]
    #: A row for each, of any length.
    directions: NDArray[np.int8]

    @classmethod
    def load(cls, folder: Path) -> Self:
        named = msgspec.json.Decoder(Problem).decode_lines((folder / "problems.jsonl").read_bytes())
        return cls(named, **load_file(folder / "problems.safetensors"))

    def save(self, folder: Path) -> None:
        (folder / "problems.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(self.named))
        (folder / "problems.safetensors").write_bytes(save({"directions": self.directions}))
