"""What became of a batch."""

from dataclasses import dataclass, field, fields

import polars as pl

from models.alerts.lifecycle import AlertEvent
from models.reviews.outcome import Filing, Scored
from streams.records import Reject, Tally, encode_json


@dataclass(kw_only=True)
class Outcome:
    filings: list[Filing] = field(default_factory=list)
    predictions: list[Scored] = field(default_factory=list)
    alerts: list[AlertEvent] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    used: int = 0
    #: The positions of the records that were known already.
    repeats: list[int] = field(default_factory=list)

    @property
    def repeated(self) -> int:
        return len(self.repeats)

    @property
    def tally(self) -> Tally:
        return Tally(self.used, self.repeated, len(self.rejects))

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(**{each.name: getattr(self, each.name) + getattr(other, each.name) for each in fields(self)})


def refuse(records: pl.DataFrame, rows: list[int], reason: str) -> list[Reject]:
    if not rows:
        return []
    refused = records[rows]
    return [
        Reject(source, position, reason, text)
        for source, position, text in zip(refused["source"], refused["position"], encode_json(refused), strict=True)
    ]
