"""Tune a pretrained transformer by LoRA to name a review's topics, and to place it at the title of its problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from encoders.backbone import Backbone
from encoders.base import Vectors, chunks, unit_rows
from encoders.learning.labels import Labelled, topic_loss, topic_targets
from encoders.topics import OUTPUTS
from encoders.training import Run

PHASE = "Tuning the transformer"
DIMENSIONS = 128
_TUNED_LAYERS, _RANK = 8, 24
_LEARNING_RATE, _HEAD_LEARNING_RATE, _WARM_UP_SHARE = 6e-4, 2e-3, 0.04
_BATCH_REVIEWS = 32
# The labels were made from the beginning of each review.
_LABELLED_CHARS = 280
_TITLE_WEIGHT, _TEMPERATURE = 3.0, 0.1


class LowRank(torch.nn.Module):
    """A frozen linear layer, and a learned update of low rank."""

    def __init__(self, frozen: torch.nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = torch.nn.Parameter(torch.randn(_RANK, frozen.in_features) * frozen.in_features**-0.5)
        self.up = torch.nn.Parameter(torch.zeros(frozen.out_features, _RANK))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2)
        outputs = torch.addmm(self.frozen(rows), rows @ self.down.T.to(rows.dtype), self.up.T.to(rows.dtype))
        return outputs.unflatten(0, inputs.shape[:-1])  # type: ignore[no-any-return,no-untyped-call]


def tune(backbone: Backbone, reviews: Sequence[Labelled], run: Run, epochs: float) -> dict[str, Vectors]:
    """Return the weights of an adapter. The backbone is of no use afterwards."""
    torch.manual_seed(0)
    backbone.network.requires_grad_(False).to(torch.bfloat16)
    titles = {title: row for row, title in enumerate(sorted({review.problem for review in reviews} - {""}))}
    head, title_vectors = _first_head(backbone.embed(list(titles)))
    head, title_vectors = head.to(run.device), title_vectors.to(run.device)
    updates = _attach(backbone.network)
    backbone.network.to(run.device)

    tokens = backbone.tokenize([review.text[:_LABELLED_CHARS] for review in reviews])
    batches = _batches([len(ids) for ids in tokens], epochs)
    present, shares = (torch.tensor(part, device=run.device) for part in topic_targets(reviews))
    stars = torch.tensor([review.rating - 1 for review in reviews], device=run.device)
    problems = torch.tensor([titles.get(review.problem, -1) for review in reviews], device=run.device)

    def loss_of(step: int) -> torch.Tensor:
        rows = batches[step - 1]
        states = backbone.pool([tokens[row] for row in rows])
        logits = states @ head["topic_weights"] + head["topic_bias"] + head["star_bias"][stars[rows]]
        vectors = functional.normalize(states @ head["vector_weights"] + head["vector_bias"])
        placing = _title_loss(vectors, problems[rows], title_vectors) * (problems[rows] >= 0)
        return (topic_loss(logits, present[rows], shares[rows]) + placing).mean()

    topic_head = [head[name] for name in ("topic_weights", "topic_bias", "star_bias")]
    others = [*updates.values(), head["vector_weights"], head["vector_bias"]]
    groups: list[dict[str, Any]] = [{"params": topic_head, "lr": _HEAD_LEARNING_RATE}, {"params": others}]
    optimizer = torch.optim.AdamW(groups, _LEARNING_RATE, fused=True)
    warm_up = _WARM_UP_SHARE * len(batches)
    learned = torch.nn.ParameterList([*topic_head, *others])

    def pace(step: int) -> float:
        return min(step / warm_up, 1 - (step - 1) / len(batches))

    run.train(PHASE, learned, optimizer, loss_of, len(batches), pace)
    return {name: weights.detach().cpu().numpy() for name, weights in (*head.items(), *updates.items())}


def _first_head(title_states: Vectors) -> tuple[torch.nn.ParameterDict, torch.Tensor]:
    """Begin with the directions in which titles differ most, to keep what the backbone knows of new problems."""
    centre = title_states.mean(axis=0)
    axes = np.linalg.svd(title_states - centre, full_matrices=False).Vh[:DIMENSIONS].T
    weights = {
        "vector_weights": axes,
        "vector_bias": -centre @ axes,
        "topic_weights": np.zeros((len(centre), OUTPUTS)),
        "topic_bias": np.full(OUTPUTS, -2.5),
        "star_bias": np.zeros((5, OUTPUTS)),
    }
    head = torch.nn.ParameterDict({name: torch.tensor(value).float().contiguous() for name, value in weights.items()})
    return head, torch.from_numpy(unit_rows((title_states - centre) @ axes))


def _attach(network: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    """Give each linear layer of the last blocks an update. They are named after the layer."""
    blocks = [f"encoder.layer.{number}." for number, _ in network.get_submodule("encoder.layer").named_children()]
    updates: dict[str, torch.nn.Parameter] = {}
    for name, part in list(network.named_modules()):
        if isinstance(part, torch.nn.Linear) and name.startswith(tuple(blocks[-_TUNED_LAYERS:])):
            network.set_submodule(name, update := LowRank(part))
            updates |= {f"{name}.down": update.down, f"{name}.up": update.up}
    return updates


def _batches(lengths: list[int], epochs: float) -> list[list[int]]:
    """A batch is made of two runs of like length: little of it is padding, and not all of it is short praise."""
    random, batches = np.random.default_rng(0), []
    for _ in range(int(np.ceil(epochs))):
        order = np.argsort(np.array(lengths) + random.uniform(0, 2, len(lengths))).tolist()
        runs = [order[rows] for rows in chunks(len(order), _BATCH_REVIEWS // 2)]
        shuffled = random.permutation(len(runs)).tolist()
        batches += [runs[one] + runs[other] for one, other in zip(shuffled[::2], shuffled[1::2], strict=False)]
    return batches[: round(len(batches) * epochs / np.ceil(epochs))]


def _title_loss(vectors: torch.Tensor, own: torch.Tensor, titles: torch.Tensor) -> torch.Tensor:
    """Be near the own title, and rank all titles as that one does. Many are synonyms, so none is a plain negative."""
    wanted = (titles[own] @ titles.T / _TEMPERATURE).softmax(1)
    ranking = functional.kl_div((vectors @ titles.T / _TEMPERATURE).log_softmax(1), wanted, reduction="none").sum(1)
    return _TITLE_WEIGHT * (1 - (vectors * titles[own]).sum(1) + _TEMPERATURE * ranking)
