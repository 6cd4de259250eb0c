"""A store keeps to one model, so that the vectors of two encoders never mix."""

from typing import Literal

from encoders.errors import ForeshockError
from models.votes import VoteModel, load_model
from streams.store import Store


def pinned_model(store: Store, wanted: str | None, device: Literal["auto", "cpu", "cuda"]) -> VoteModel:
    """Load the store's model. A new store pins the wanted one, or the best for this machine."""
    model = load_model(wanted or store.fact("model_name"), device)
    name = store.settle("model_name", model.name)
    if store.settle("model_fingerprint", model.fingerprint) != model.fingerprint:
        raise ForeshockError(f"the store {store.name} was filled by another model ({name})")
    return model
