"""One app in a store, whose issues people sort out."""

import json
from collections import Counter

import pytest
from sqlalchemy import select

from foreshock.web.views import issues as views
from models.detectors.review_spike import ReviewRules
from models.issues import IssueEncoder
from models.time import MINUTE_US, rfc3339
from streams.admin.regrouping import Regrouper
from streams.pipeline.transaction import Pipeline
from streams.records import Batch, decode_json, split_votes
from streams.store import schema, statistics
from streams.vote_model import reader_of
from tests.complaints import START_US
from tests.records import APP

#: Each is a problem of its own.
PROBLEMS = (
    "The app crashes when I open it",
    "Far too many ads",
    "It drains my battery",
    "I can't log in to my account",
    "The subscription is too expensive",
    "Notifications never arrive",
    "All my notes were deleted",
    "Support never answers my emails",
    "My payment failed at checkout",
    "Please add a dark mode",
)
CRASH, ADS, BATTERY, LOGIN, PRICE, *_ = PROBLEMS


class Backlog:
    def __init__(self, store, model):
        self.store, self.now_us, self.count = store, START_US, 0
        self.pipeline = Pipeline(store, model, review_rules=lambda _: ReviewRules(prominent_per_week=0))
        issue_encoder = IssueEncoder(reader_of(model))
        self.people = Regrouper(store, lambda: issue_encoder)

    def review(self, text, **fields):
        self.now_us, self.count = self.now_us + MINUTE_US + 1, self.count + 1
        usual = {"review_id": f"b{self.count}", "posted_at": rfc3339(self.now_us), "rating": 1, "text": text}
        return {"type": "review", "app_id": APP} | usual | fields

    def send(self, records):
        decoded = decode_json([json.dumps(record).encode() for record in records], range(len(records)), "test")
        return self.pipeline.process(Batch(split_votes(decoded.records, 0)), self.now_us)

    def post(self, *texts, **fields):
        """Return the filings."""
        return self.send([self.review(text, **fields) for text in texts]).filings

    def issue_of(self, text, **fields):
        return self.post(text, **fields)[0].issue_id

    def view(self, query, *arguments):
        with self.store.reading() as db:
            return query(db, statistics.find(db, APP), *arguments)

    def issue(self, issue_id):
        return self.view(views.detail, issue_id, 10_000, 0)

    def texts(self, issue_id):
        return Counter(review.text for review in self.issue(issue_id).complaints)

    def listed(self):
        return self.view(views.current) + self.view(views.retired, 10_000, 0)

    def check(self):
        """Every figure agrees with its issue's list, and each filed review is in one list."""
        listed = self.listed()
        for issue in listed:
            own = self.issue(issue.issue_id).complaints
            assert issue.reviews == len(own)
            assert issue.versions == Counter(review.app_version for review in own if review.app_version)
            assert issue.expected_votes == pytest.approx(sum(review.expected_votes for review in own), abs=0.051)
        with self.store.reading() as db:
            filed = set(db.scalars(select(schema.filings.c.issue_id).where(schema.filings.c.app_id == APP))) - {None}
        assert sorted(issue.issue_id for issue in listed) == sorted(filed)
        return {issue.issue_id: issue for issue in listed}
