"""From a batch of changes to predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from encoders.base import Encoder, Vectors
from encoders.devices import DeviceChoice, choose_device
from encoders.static import StaticEncoder
from models.reviews import Change, Posted, ReviewKey
from models.votes.classes import CLASS_MEANS
from models.votes.context import follow
from models.votes.memory import VoteMemory
from models.votes.prediction import Decisions, Prediction


@dataclass
class VoteModel:
    name: str
    fingerprint: str
    description: str
    encoder: Encoder
    head: dict[str, Vectors]

    def predict(
        self,
        memories: dict[str, VoteMemory],
        earlier: dict[ReviewKey, Prediction],
        changes: Sequence[Change],
        vectors: Vectors,
    ) -> list[Prediction | None]:
        features = follow({app_id: memory.context for app_id, memory in memories.items()}, changes)
        odds = np.exp(np.hstack([vectors, features]) @ self.head["weights"] + self.head["bias"])
        rows = iter((odds / odds.sum(axis=1, keepdims=True)).tolist())
        decisions, newest = Decisions(prominent_above=0.08), dict(earlier)
        results: list[Prediction | None] = []
        for change in changes:
            prediction, key = None, change.review.key
            if isinstance(change, Posted) and change.review.is_complaint:
                chances = tuple(next(rows))
                prediction = newest[key] = Prediction(
                    *key,
                    newest[key].revision + 1 if key in newest else 0,
                    decisions.vote_class(chances),
                    decisions.prominent(chances),
                    chances[4],
                    float(np.dot(chances, CLASS_MEANS)),
                    sum(chances[3:]),
                    25,
                    0,
                    chances,
                    chances,
                    b"",
                )
            results.append(prediction)
        return results


def load_model(name_or_folder: str | Path | None = None, device: DeviceChoice = "auto") -> VoteModel:
    choose_device(device)
    folder = Path(__file__).parent / "starters" / "static"
    encoder = StaticEncoder.load(folder)
    return VoteModel("static", "draft", encoder.description, encoder, load_file(folder / "head.safetensors"))
