"""One app's issues: each complaint joins the nearest, or begins a new one."""

from collections.abc import Collection
from math import log2, sqrt

import numpy as np
from msgspec import Struct

from models.issues.embeddings import ALIKE, Embedding, IssueEncoder, centroid_of, pack, quantise, unpack
from models.issues.issue import Issue
from models.issues.wording import TITLE_CHARS, excerpt
from models.reviews.review import Review
from models.time import DAY_US

MAX_ISSUES = 192
# The newest issues are safe from retirement, so that even in a busy app each has time to meet its second complaint.
_SHELTERED, _RETIRED_AT_ONCE = 48, 16
_DOUBLING_WORTH_US, _TRIAGE_WORTH_US = 14 * DAY_US, 365 * DAY_US
# After this many complaints the centre stands still, so that an id cannot drift to another meaning.
_SHAPING_REVIEWS = 27
_RETITLED_AT = (3, 9, _SHAPING_REVIEWS)
_FULL_QUOTE_CHARS = 80
_COMMONPLACE, _MEAN_PRIOR, _MEAN_MEMORY = 0.4, 100, 2_000
# Each doubling of its size makes an issue this much nearer. Otherwise one problem stays split between similar issues.
_PULL, _FULL_PULL = 0.04 * ALIKE, 256


class IssueIndex(Struct, omit_defaults=True):
    issues: list[Issue] = []
    #: A packed embedding for each issue.
    centres: bytearray = bytearray()
    #: How many were ever begun. An id is never given twice.
    begun: int = 0
    #: How many complaints were filed, and the running mean of their embeddings in float32.
    filed: int = 0
    mean: bytes = b""

    def find(self, issue_id: str | None) -> Issue | None:
        """The issue, or the one that it was merged into. None once it has been retired."""
        issue = next((issue for issue in self.issues if issue.id == issue_id), None) if issue_id else None
        return self.find(issue.merged_into) if issue and issue.merged_into else issue

    def current(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.reviews and not issue.merged_into]

    def file(self, review: Review, embedding: Embedding, issue_encoder: IssueEncoder) -> Issue:
        centres = unpack(self.centres, len(embedding))
        likenesses = centres.dot(embedding - self._commonplace(embedding))
        close = {row: float(likenesses[row]) for row in (likenesses >= issue_encoder.same_issue).nonzero()[0].tolist()}
        if not close:
            return self._begin(review, embedding, issue_encoder)

        row = max(close, key=lambda row: close[row] + _PULL * log2(min(self.issues[row].reviews, _FULL_PULL) + 1))
        nearest, likeness = self.issues[row], close[row]
        issue = self.find(nearest.merged_into) or nearest
        issue.add(review, _merit(review, likeness))
        if nearest.shaped_by < _SHAPING_REVIEWS:
            centre = self._shape(row, centres[row], embedding)
            if nearest.shaped_by in _RETITLED_AT and nearest is issue and issue.quotes and not issue.is_renamed:
                issue.title = issue_encoder.title([quote.text for quote in issue.quotes], centre)
        return issue

    def merge(self, source: Issue, target: Issue) -> None:
        """The source keeps its centre, and passes on the complaints that come to it."""
        target.absorb(source)
        target.has_absorbed = True
        source.merged_into, source.quotes = target.id, []
        for issue in self.issues:
            if issue.merged_into == source.id:
                issue.merged_into = target.id

    def read_anew(self, issue_encoder: IssueEncoder) -> None:
        """After a change of encoder, find each issue's centre again from its title and quotes."""
        centres = (
            centroid_of(issue_encoder.subjects([i.title, *(quote.text for quote in i.quotes)])) for i in self.issues
        )
        self.centres = bytearray(b"".join(map(pack, centres)))

    @property
    def is_full(self) -> bool:
        return len(self.issues) >= MAX_ISSUES

    def retire(self, in_use: Collection[str | None]) -> None:
        """Forget the issues that are smallest and longest unseen."""
        spare = [issue for issue in self.issues[:-_SHELTERED] if issue.id not in in_use]
        retired = {issue.id for issue in sorted(spare, key=self._worth)[:_RETIRED_AT_ONCE]}
        width = len(self.centres) // len(self.issues)
        for row in reversed(range(len(self.issues))):
            if self.issues[row].id in retired or self.issues[row].merged_into in retired:
                del self.issues[row], self.centres[row * width : (row + 1) * width]

    def _commonplace(self, embedding: Embedding) -> Embedding:
        """Partial mean-centring. Without it, one issue would gather every complaint that names the app's trade."""
        mean: Embedding = np.frombuffer(self.mean, np.float32) if self.mean else np.zeros_like(embedding)
        self.filed += 1
        weight = min(self.filed + _MEAN_PRIOR, _MEAN_MEMORY)
        self.mean = (mean + (embedding - mean) / weight).tobytes()
        part: Embedding = np.rint(mean * _COMMONPLACE)
        return part

    def _worth(self, issue: Issue) -> float:
        target = self.find(issue.merged_into) or issue
        size_us = log2(max(target.reviews, 1)) * _DOUBLING_WORTH_US
        return target.last_seen_us + size_us + issue.is_triaged * _TRIAGE_WORTH_US

    def _begin(self, review: Review, embedding: Embedding, issue_encoder: IssueEncoder) -> Issue:
        self.begun += 1
        at_us = review.updated_at_us
        issue = Issue(f"i{self.begun}", excerpt(review.body, TITLE_CHARS), at_us, at_us, shaped_by=1, weight=1.0)
        issue.add(review, _merit(review, issue_encoder.same_issue))
        self.issues.append(issue)
        self.centres += pack(embedding)
        return issue

    def _shape(self, row: int, centre: Embedding, embedding: Embedding) -> Embedding:
        issue, width = self.issues[row], len(embedding)
        total = centre * issue.weight + embedding
        issue.shaped_by += 1
        issue.weight = sqrt(issue.weight**2 + 2 * issue.weight * float(centre.dot(embedding)) / ALIKE + 1)
        centre = quantise(total / (issue.weight * sqrt(ALIKE)))
        self.centres[row * width : (row + 1) * width] = pack(centre)
        return centre


def _merit(review: Review, likeness: float) -> float:
    """A good quote is typical of its issue, and long enough to give some detail."""
    return likeness * sqrt(min(len(review.body) / _FULL_QUOTE_CHARS, 1))
