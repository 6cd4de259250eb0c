"""Files as the changes that a replay of them would make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from foreshock.errors import ForeshockError
from foreshock.training import thumbs_up
from models.reviews.review import Change, Ledger, Review
from streams.files import History, read_history
from streams.records import Batch, Reject, review_records


@dataclass(frozen=True)
class VoteHistory:
    changes: list[Change]
    rejects: Sequence[Reject]
    app_facts: dict[str, str]


def read_vote_history(paths: Sequence[Path], read: Callable[[Sequence[Path]], History] = read_history) -> VoteHistory:
    """Read files of records, or the paper's data set, by its name on Hugging Face or from its own files."""
    if [path.as_posix() for path in paths] == [thumbs_up.HUB_NAME]:
        paths = thumbs_up.download()
    from_paper = [thumbs_up.is_thumbs_up(path) for path in paths]
    if not any(from_paper):
        history = read(paths)
        return VoteHistory(changes_of(history.records), history.rejects, {})
    if not all(from_paper):
        raise ForeshockError(
            f"{paths[from_paper.index(False)]} is not part of PPrior's data set: train on one or the other"
        )
    batches, facts = zip(*map(thumbs_up.read_thumbs_up, paths), strict=True)
    whole = Batch.join(batches)
    changes = changes_of(whole.records.sort("at_us", maintain_order=True))
    return VoteHistory(changes, whole.rejects, {app: text for part in facts for app, text in part.items()})


def changes_of(records: pl.DataFrame) -> list[Change]:
    """Counts of reviews that are not among the records are left out."""
    ledger = Ledger()
    known = (record for record in review_records(records) if isinstance(record, Review) or ledger.knows(record))
    return [change for record in known if (change := ledger.enter(record))]
