"""Move a store to another model, by reading its stored reviews again."""

from collections.abc import Callable, Iterable

from msgspec import structs
from sqlalchemy import select

from encoders.base import chunks
from models.issues import IssueEncoder, IssueIndex
from models.reviews.outcome import Scored
from models.reviews.review import FINAL_VOTES_AGE_US, Change, Posted, ReviewKey, Voted
from models.votes import VoteMemory, VoteModel
from models.votes.model import posted_complaints
from streams.alerting.notification import save_events
from streams.clock import now_us
from streams.store import Store, pinning, schema, states, statistics
from streams.store.states import REVIEW_STATES
from streams.vote_model import reader_of

_CHANGES_PER_STEP = 2_000


def change_model(store: Store, model: VoteModel, advance: Callable[[int], None]) -> None:
    """`advance` is told of each review that is done. A run that is cut off can be started again."""
    pinning.pin(store, model, is_ready=False)
    issue_encoder = IssueEncoder(reader_of(model))
    with store.reading() as db:
        app_ids = statistics.app_ids(db)
    for app_id in app_ids:
        with store.transaction() as db:
            # Taking the lock waits for a batch that began before the pin was moved.
            if not REVIEW_STATES.read(db, [app_id]):
                continue
            REVIEW_STATES.lock(db, [app_id])
        memory = VoteMemory()
        renewed = _predict_anew(store, app_id, model, memory, advance)
        with store.transaction() as db:
            state = REVIEW_STATES.lock(db, [app_id])[app_id]
            _sum_anew(state.issues, renewed)
            save_events(db, state.change_model(app_id, issue_encoder, memory, now := now_us()), now)
            REVIEW_STATES.save(db, {app_id: state})
    pinning.pin(store, model, is_ready=True)


def _predict_anew(
    store: Store, app_id: str, model: VoteModel, memory: VoteMemory, advance: Callable[[int], None]
) -> Iterable[Scored]:
    """Each prediction keeps its issue and its revision, as receivers have seen those."""
    changes = _changes(store, app_id)
    newest: dict[ReviewKey, Scored] = {}
    for rows in chunks(len(changes), _CHANGES_PER_STEP):
        step = changes[rows]
        vectors = model.encoder.encode([review.body for review in posted_complaints(step)])
        earlier = {key: newest[key].prediction for change in step if (key := change.review.key) in newest}
        made = {(app_id, p.review_id): p for p in model.predict({app_id: memory}, earlier, step, vectors) if p}
        with store.transaction() as db:
            renewed = {
                key: structs.replace(stored, prediction=structs.replace(made[key], revision=stored.prediction.revision))
                for key, stored in states.load_predictions(db, made).items()
            }
            states.save_predictions(db, renewed.values(), {change.review.key: change.review for change in step})
        newest |= renewed
        advance(sum(isinstance(change, Posted) for change in step))
    return newest.values()


def _sum_anew(index: IssueIndex, lines: Iterable[Scored]) -> None:
    by_id = {issue.id: issue for issue in index.issues}
    for issue in index.issues:
        issue.expected_votes = issue.standouts = 0.0
    for line in lines:
        if line.issue_id in by_id:
            by_id[line.issue_id].expect(line.prediction, 1)


def _changes(store: Store, app_id: str) -> list[Change]:
    """The app's reviews and counts, in the order in which a replay would reveal them."""
    with store.reading() as db:
        ids = db.scalars(select(schema.reviews.c.review_id).where(schema.reviews.c.app_id == app_id))
        ledger = states.load_ledger(db, [(app_id, review_id) for review_id in ids])

    def time_us(change: Change) -> int:
        review = change.review
        if isinstance(change, Posted):
            return review.updated_at_us
        return max(review.updated_at_us, min(change.count.observed_at_us, review.posted_at_us + FINAL_VOTES_AGE_US))

    counts = [Voted(ledger.reviews[key], count) for key, count in ledger.counts.items()]
    return sorted([*map(Posted, ledger.reviews.values()), *counts], key=time_us)
