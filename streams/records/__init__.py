"""Input records as columns. Every driver decodes and checks them here, so all accept the same input."""

from streams.records.batch import Batch, Reject, Tally
from streams.records.checks import MAX_RECORD_BYTES, check
from streams.records.views import app_events, review_records, split_votes
from streams.records.wire import decode_json, encode_json

__all__ = [
    "MAX_RECORD_BYTES",
    "Batch",
    "Reject",
    "Tally",
    "app_events",
    "check",
    "decode_json",
    "encode_json",
    "review_records",
    "split_votes",
]
