"""PPrior's three phases, one after the other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import transformers

from encoders.adaptation import adapt
from encoders.backbone import Backbone, pretrained
from encoders.base import encode_all
from encoders.contrastive import PairSampler, contrast
from encoders.training import Run
from foreshock.errors import ForeshockError
from models.votes.classes import CLASS_COUNT, PROMINENT_CLASS
from models.votes.learning.examples import Examples
from models.votes.paper import PaperHead, PaperSettings, build_index

Task = Literal["binary", "five-class"]

_VOTE_GAPS = {"binary": 100, "five-class": 4}


@dataclass(frozen=True)
class PaperRecipe:
    """A phase with no number of steps sees as many reviews as there are. With no `index_size`, all are indexed."""

    backbone: str
    task: Task
    batch_size: int
    adapt_steps: int | None = None
    contrast_steps: int | None = None
    index_size: int | None = None


def fit_paper(examples: Examples, recipe: PaperRecipe, settings: PaperSettings, run: Run) -> PaperHead:
    classes = examples.classes
    task_classes = (classes == PROMINENT_CLASS).astype(np.intp) if recipe.task == "binary" else classes
    pairs = PairSampler(examples.votes, task_classes, _VOTE_GAPS[recipe.task])
    epoch = max(1, len(examples) // recipe.batch_size)
    adapt_steps, contrast_steps = (epoch if n is None else n for n in (recipe.adapt_steps, recipe.contrast_steps))

    backbone = _adapted(examples.bodies, recipe, run, adapt_steps)
    texts = [settings.text(review) for review in examples.reviews]
    contrast(backbone, texts, pairs, run, contrast_steps, recipe.batch_size)

    rows = np.random.default_rng(0).permutation(len(examples))[: recipe.index_size]
    points = encode_all(backbone.embed, [texts[row] for row in rows], run.report)
    counts = np.eye(CLASS_COUNT, dtype=np.float32)[classes[rows]]
    return PaperHead(settings, backbone, build_index(points, counts, run.device))


def _adapted(texts: list[str], recipe: PaperRecipe, run: Run, steps: int) -> Backbone:
    """The encoder half of the adapted T5."""
    if (kind := pretrained(transformers.AutoConfig, recipe.backbone).model_type) not in ("t5", "mt5"):
        raise ForeshockError(f"the PPrior recipe needs a T5 backbone, and {recipe.backbone} is a {kind}")
    backbone = Backbone.load(recipe.backbone, run.device, full_precision=True)
    t5 = pretrained(transformers.AutoModelForSeq2SeqLM, recipe.backbone, dtype="float32").to(run.device)
    adapt(t5, backbone.tokenizer, texts, run, steps, recipe.batch_size)
    backbone.network.encoder.load_state_dict(t5.encoder.state_dict())
    return backbone
