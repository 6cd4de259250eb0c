"""A store keeps to one model, so that the vectors of two encoders never mix."""

from typing import Literal, NamedTuple

from sqlalchemy import Connection

from foreshock.errors import ForeshockError
from models.votes import VoteModel
from streams.store import Store, bulk, schema
from streams.vote_model import STARTERS, load_model, reader_of

CHANGING = "changing"
_FACTS = "model_name", "model_fingerprint", "reader_fingerprint"


class Pin(NamedTuple):
    name: str
    fingerprint: str
    #: Of the encoder that gave the stored topics. With a model that was not taught them, that is a starter's.
    reader: str

    @classmethod
    def of(cls, model: VoteModel, reader_fingerprint: int) -> "Pin":
        return cls(model.name, model.fingerprint, str(reader_fingerprint))


def is_pinned(store: Store) -> bool:
    return store.fact(_FACTS[0]) is not None


def pinned_model(store: Store, wanted: str | None, device: Literal["auto", "cpu", "cuda"]) -> VoteModel:
    """Load the store's model. A new store pins the wanted one, or the best for this machine.

    It may be a newer version of the store's starter, or one that the store is on its way to: see `catch_up`.
    """
    model = load_model(wanted or store.fact(_FACTS[0]), device)
    with store.transaction() as db:
        if not read(db):
            new = {"name": _FACTS, "value": Pin.of(model, reader_of(model).fingerprint)}
            bulk.insert(db, schema.facts, new, "ON CONFLICT DO NOTHING")
        pin = read(db)
        if not (pin and pin.name == model.name and (pin.name in STARTERS or pin.fingerprint == CHANGING)):
            insist_on(db, model)
    return model


def insist_on(db: Connection, model: VoteModel) -> None:
    """Each batch checks, since the model may be changed under a running worker."""
    if not (pin := read(db)):
        return
    if pin.fingerprint == CHANGING:
        raise ForeshockError(f"the store's model is being changed: let `foreshock change-model {pin.name}` finish")
    if pin.fingerprint != model.fingerprint:
        which = "an earlier version of" if pin.name == model.name else "the model"
        raise ForeshockError(
            f"the store is pinned to {which} {pin.name}: `foreshock change-model {model.name}` moves it over"
        )


def read(db: Connection) -> Pin | None:
    stored = dict(bulk.fetch(db, schema.facts, {"name": _FACTS}, ["name", "value"]))
    return Pin(*(stored.get(name, "") for name in _FACTS)) if stored else None


def save(db: Connection, pin: Pin) -> None:
    bulk.upsert(db, schema.facts, {"name": _FACTS, "value": pin})
