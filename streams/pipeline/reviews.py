"""The review stream: load what a batch touches, run the models, and save the results."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl

from models.reviews.review import Change, Posted, VoteCount
from models.reviews.state import ReviewState
from streams.pipeline.context import BatchContext
from streams.pipeline.outcome import Outcome, refuse
from streams.pipeline.parallel import Shard
from streams.records import review_records
from streams.store import pinning, states


def process_reviews(batch: BatchContext, rows: pl.DataFrame, apps: dict[str, ReviewState]) -> Outcome:
    db, records, outcome = batch.db, review_records(rows), Outcome()
    pinning.insist_on(db, batch.pool.model)
    ledger = states.load_ledger(db, {record.key for record in records})
    earlier = states.load_predictions(db, ledger.reviews)

    changes: list[Change] = []
    unknown = []
    for row, (carried, position) in enumerate(rows["carried", "position"].iter_rows()):
        record = records[row]
        if isinstance(record, VoteCount) and not ledger.knows(record):
            unknown.append(row)
        elif change := ledger.enter(record):
            changes.append(change)
            outcome.used += not carried
        elif not carried:
            outcome.repeats.append(position)
    # The votes of a better review are only stored.
    modelled = [change for change in changes if isinstance(change, Posted) or change.review.is_complaint]
    shard = Shard(apps, {app_id: batch.review_rules(app_id) for app_id in apps}, earlier, modelled)
    # The database writes the reviews while the models read them.
    with ThreadPoolExecutor(1) as writer:
        saving = writer.submit(states.save_ledger, db, ledger, dict.fromkeys(c.review.key for c in changes))
        result = batch.pool.apply(shard)
    saving.result()

    states.save_predictions(db, result.predictions, ledger.reviews)
    outcome.predictions, outcome.alerts = result.predictions, result.alerts
    outcome.rejects = refuse(rows, unknown, "the votes are for a review that has not been seen")
    return outcome
