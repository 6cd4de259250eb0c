"""Apply a batch's reviews on several cores. Apps share nothing, so each process takes some of them whole."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property

import msgspec
from msgspec import Struct

from encoders.errors import ForeshockError
from models.issues import Reader
from models.review_stream import ReviewOutcome, ReviewState, Scored, apply_reviews
from models.reviews import Change, Posted, ReviewKey, Voted
from models.spikes import ReviewRules
from models.votes import VoteModel, load_model

_MAX_PROCESSES = 8
# The work of a complaint and of its count, where a better review is 1. A share under the least is not worth sending.
_WORK, _LEAST_SHARE = {Posted: 16, Voted: 3}, 15_000


class Share(Struct):
    """What some apps need of a batch."""

    states: dict[str, ReviewState] = {}
    rules: dict[str, ReviewRules] = {}
    earlier: dict[ReviewKey, Scored] = {}
    changes: list[Change] = []


@dataclass
class Crew:
    """This process, and the `helpers` of a pool."""

    model: VoteModel
    pool: Executor | None = None
    helpers: int = 0

    def apply(self, whole: Share) -> ReviewOutcome:
        """`whole.states` is brought up to date."""
        if not self.pool or not any((owners := _divide(whole.changes, 1 + self.helpers)).values()):
            return self._apply_here(whole)
        (own, *others), places = _split(whole, owners)
        futures = [self.pool.submit(_help, self.model.name, msgspec.msgpack.encode(share)) for share in others]
        outcomes = [self._apply_here(own)]
        for future in futures:
            states, outcome = msgspec.msgpack.decode(future.result(), type=tuple[dict[str, ReviewState], ReviewOutcome])
            whole.states.update(states)
            outcomes.append(outcome)
        return ReviewOutcome.interleave(outcomes, places)

    def _apply_here(self, share: Share) -> ReviewOutcome:
        rules = share.rules.__getitem__
        return apply_reviews(share.states, share.earlier, share.changes, self.model, self._reader, rules)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.model.encoder)


@contextmanager
def hiring(model: VoteModel, cores: int) -> Iterator[Crew]:
    """A helper starts when a batch first has work for it. A transformer keeps every core busy without any."""
    if cores == 1 or model.needs_torch:
        yield Crew(model)
        return
    helpers, context = min(cores, _MAX_PROCESSES) - 1, multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(helpers, context, _join, gc.get_threshold()[:1]) as pool:
        try:
            yield Crew(model, pool, helpers)
        except BrokenExecutor:
            raise ForeshockError("one of the command's processes was killed: is memory short?") from None


def _divide(changes: Sequence[Change], most: int) -> dict[str, int]:
    """Each app's process. The busiest go first, each to the process that has least."""
    work: Counter[str] = Counter()
    for change in changes:
        work[change.review.app_id] += _WORK[type(change)] if change.review.is_complaint else 1
    loads, owners = [0] * max(min(most, len(work), work.total() // _LEAST_SHARE), 1), {}
    for app_id, amount in work.most_common():
        owners[app_id] = loads.index(min(loads))
        loads[owners[app_id]] += amount
    return owners


def _split(whole: Share, owners: Mapping[str, int]) -> tuple[list[Share], list[list[int]]]:
    """The shares, and where each one's changes lie in the whole."""
    shares = [Share() for _ in range(max(owners.values()) + 1)]
    places: list[list[int]] = [[] for _ in shares]
    for app_id, owner in owners.items():
        shares[owner].states[app_id], shares[owner].rules[app_id] = whole.states[app_id], whole.rules[app_id]
    for key, scored in whole.earlier.items():
        shares[owners.get(key[0], 0)].earlier[key] = scored
    for place, change in enumerate(whole.changes):
        owner = owners[change.review.app_id]
        shares[owner].changes.append(change)
        places[owner].append(place)
    return shares, places


def _join(gc_threshold: int) -> None:
    """Start a helper. It leaves Ctrl-C to its parent, and ends with it however that ends."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(gc_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _help(model_name: str, packed: bytes) -> bytes:
    share = msgspec.msgpack.decode(packed, type=Share)
    outcome = _alone(model_name).apply(share)
    return msgspec.msgpack.encode((share.states, outcome))


@cache
def _alone(model_name: str) -> Crew:
    return Crew(load_model(model_name, "cpu"))
