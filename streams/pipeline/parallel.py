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

from foreshock.errors import ForeshockError
from models.detectors.review_spike import ReviewRules
from models.issues import IssueEncoder
from models.reviews.apply import apply_reviews
from models.reviews.outcome import Filing, ReviewOutcome, Scored
from models.reviews.review import Change, Posted, ReviewKey, Voted
from models.reviews.state import ReviewState
from models.votes import VoteModel
from streams.vote_model import load_model, reader_of

_MAX_PROCESSES = 8
# The work of a complaint and of its count, where a better review is 1. A shard under the least is not worth sending.
_WORK, _MIN_SHARD_WORK = {Posted: 16, Voted: 3}, 15_000


class Shard(Struct):
    """What some apps need of a batch."""

    states: dict[str, ReviewState] = {}
    rules: dict[str, ReviewRules] = {}
    earlier: dict[ReviewKey, Scored] = {}
    changes: list[Change] = []
    filed: dict[ReviewKey, Filing] = {}


@dataclass
class WorkerPool:
    """This process, and the `workers` of an executor."""

    model: VoteModel
    executor: Executor | None = None
    workers: int = 0

    def apply(self, batch: Shard) -> ReviewOutcome:
        """`batch.states` is brought up to date."""
        if not self.executor or not any((owners := _assign_apps(batch.changes, 1 + self.workers)).values()):
            return self._apply_here(batch)
        (own, *others), places = _split(batch, owners)
        futures = [
            self.executor.submit(_apply_shard, self.model.name, msgspec.msgpack.encode(shard)) for shard in others
        ]
        outcomes = [self._apply_here(own)]
        for future in futures:
            states, outcome = msgspec.msgpack.decode(future.result(), type=tuple[dict[str, ReviewState], ReviewOutcome])
            batch.states.update(states)
            outcomes.append(outcome)
        return ReviewOutcome.interleave(outcomes, places)

    def _apply_here(self, shard: Shard) -> ReviewOutcome:
        rules = shard.rules.__getitem__
        return apply_reviews(
            shard.states, shard.earlier, shard.changes, self.model, self.issue_encoder, rules, shard.filed
        )

    @cached_property
    def issue_encoder(self) -> IssueEncoder:
        return IssueEncoder(reader_of(self.model))


@contextmanager
def worker_pool(model: VoteModel, cores: int) -> Iterator[WorkerPool]:
    """A worker starts when a batch first has work for it. A transformer keeps every core busy without any."""
    if cores == 1 or model.needs_torch:
        yield WorkerPool(model)
        return
    workers, context = min(cores, _MAX_PROCESSES) - 1, multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, gc.get_threshold()[:1]) as executor:
        try:
            yield WorkerPool(model, executor, workers)
        except BrokenExecutor:
            raise ForeshockError("one of the command's processes was killed: is memory short?") from None


def _assign_apps(changes: Sequence[Change], most: int) -> dict[str, int]:
    """Each app's process. The busiest go first, each to the process that has least."""
    work: Counter[str] = Counter()
    for change in changes:
        work[change.review.app_id] += _WORK[type(change)] if change.review.is_complaint else 1
    loads, owners = [0] * max(min(most, len(work), work.total() // _MIN_SHARD_WORK), 1), {}
    for app_id, amount in work.most_common():
        owners[app_id] = loads.index(min(loads))
        loads[owners[app_id]] += amount
    return owners


def _split(batch: Shard, owners: Mapping[str, int]) -> tuple[list[Shard], list[list[int]]]:
    """The shards, and where each one's changes lie in the batch."""
    shards = [Shard() for _ in range(max(owners.values()) + 1)]
    places: list[list[int]] = [[] for _ in shards]
    for app_id, owner in owners.items():
        shards[owner].states[app_id], shards[owner].rules[app_id] = batch.states[app_id], batch.rules[app_id]
    for key, scored in batch.earlier.items():
        shards[owners.get(key[0], 0)].earlier[key] = scored
    for key, filing in batch.filed.items():
        shards[owners.get(key[0], 0)].filed[key] = filing
    for place, change in enumerate(batch.changes):
        owner = owners[change.review.app_id]
        shards[owner].changes.append(change)
        places[owner].append(place)
    return shards, places


def _start_worker(gc_threshold: int) -> None:
    """Start a worker. It leaves Ctrl-C to its parent, and ends with it however that ends."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(gc_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _apply_shard(model_name: str, packed: bytes) -> bytes:
    shard = msgspec.msgpack.decode(packed, type=Shard)
    outcome = _single_process(model_name).apply(shard)
    return msgspec.msgpack.encode((shard.states, outcome))


@cache
def _single_process(model_name: str) -> WorkerPool:
    return WorkerPool(load_model(model_name, "cpu"))
