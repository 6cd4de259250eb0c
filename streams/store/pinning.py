"""A store keeps to one model, so that the vectors of two encoders never mix."""

from typing import Literal

from sqlalchemy import Connection

from foreshock.errors import ForeshockError
from models.votes import VoteModel
from streams.store import Store, bulk, schema
from streams.vote_model import load_model

_NAME, _FINGERPRINT = "model_name", "model_fingerprint"
_CHANGING = "changing"


def is_pinned(store: Store) -> bool:
    return store.fact(_NAME) is not None


def pinned_model(store: Store, wanted: str | None, device: Literal["auto", "cpu", "cuda"]) -> VoteModel:
    """Load the store's model. A new store pins the wanted one, or the best for this machine."""
    model = load_model(wanted or store.fact(_NAME), device)
    with store.transaction() as db:
        bulk.insert(db, schema.facts, _facts(model.name, model.fingerprint), "ON CONFLICT DO NOTHING")
        insist_on(db, model)
    return model


def insist_on(db: Connection, model: VoteModel) -> None:
    """Each batch checks, since the model may be changed under a running worker."""
    pinned = dict(bulk.fetch(db, schema.facts, {"name": [_NAME, _FINGERPRINT]}, ["name", "value"]))
    if pinned.get(_FINGERPRINT) == _CHANGING:
        raise ForeshockError(f"the store's model is being changed: let `foreshock change-model {pinned[_NAME]}` finish")
    if pinned.get(_FINGERPRINT, model.fingerprint) != model.fingerprint:
        which = "an earlier version of" if pinned[_NAME] == model.name else "the model"
        raise ForeshockError(
            f"the store is pinned to {which} {pinned[_NAME]}: `foreshock change-model {model.name}` moves it over"
        )


def pin(store: Store, model: VoteModel, *, is_ready: bool) -> None:
    with store.transaction() as db:
        bulk.upsert(db, schema.facts, _facts(model.name, model.fingerprint if is_ready else _CHANGING))


def _facts(name: str, fingerprint: str) -> bulk.Columns:
    return {"name": [_NAME, _FINGERPRINT], "value": [name, fingerprint]}
