"""The two ways to train a vote model from a history. Both need torch."""

import numpy as np

from encoders.backbone import Backbone
from encoders.base import Report, encode_all
from encoders.devices import Device
from encoders.training import Run
from encoders.transformer import Projection, TransformerEncoder
from foreshock.training.history import VoteHistory
from foreshock.training.pprior import PaperRecipe, fit_paper
from foreshock.training.workspace import Workspace
from models.votes import VoteModel
from models.votes.classes import PROMINENT_CLASS
from models.votes.learning.examples import Examples
from models.votes.learning.study import Study
from models.votes.paper import Classifier, PaperSettings
from models.votes.prediction import Decisions
from streams.vote_model import load_model

_PROJECTION_SAMPLE = 5_000


def train_default(history: VoteHistory, start: VoteModel, workspace: Workspace, report: Report) -> str:
    """Carry on from a model, with its encoder. Returns what the new model was trained on."""
    study = Study.by_time(history.changes, start.encoder, report, tested=False)
    workspace.publish(study.fit(start), trained_on := f"{describe(study.examples)}, starting from {start.name}")
    return trained_on


def train_on_backbone(history: VoteHistory, name: str, device: Device, workspace: Workspace, report: Report) -> str:
    """The default recipe from nothing, on a transformer of the user's choice."""
    backbone, bodies = Backbone.load(name, device), Examples.of(history.changes).bodies
    sample = bodies[:: 1 + len(bodies) // _PROJECTION_SAMPLE]
    projection = Projection.fit(encode_all(backbone.embed, sample, report))
    study = Study.by_time(history.changes, TransformerEncoder(backbone, projection), report, tested=False)
    workspace.publish(study.fit(), trained_on := describe(study.examples))
    return trained_on


def train_paper(
    history: VoteHistory,
    recipe: PaperRecipe,
    classifier: Classifier,
    device: Device,
    workspace: Workspace,
    report: Report,
) -> str:
    examples = Examples.of(history.changes)
    checkpoints = workspace.checkpoints(recipe, history.app_facts, examples.reviews, examples.votes.tobytes())
    settings = PaperSettings(classifier, app_facts=history.app_facts)
    head = fit_paper(examples, recipe, settings, Run(device, checkpoints, report))
    # A space trained on votes is no space of topics, so issues are still grouped on the static vectors.
    model = VoteModel(load_model("static", "cpu").encoder, head, Decisions())
    workspace.publish(model, trained_on := f"{describe(examples)}, by PPrior's recipe on {recipe.backbone}")
    return trained_on


def describe(examples: Examples) -> str:
    prominent, provisional = np.count_nonzero(examples.classes == PROMINENT_CLASS), np.count_nonzero(~examples.final)
    return (
        f"{len(examples):,} complaints (apps: {examples.apps.max() + 1:,}, over 100 votes: {prominent:,}, "
        f"provisional counts: {provisional:,})"
    )
