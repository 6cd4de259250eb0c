"""A rise put into words: what drives it, in which version, and the reviews that say so."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.alerts.evidence import SpikeEvidence, SpikeScope
from models.detectors.review_spike.recent import RECENT_ROWS, Recent, Row
from models.detectors.review_spike.versions import VersionRatings
from models.issues import Embedding, IssueEncoder, IssueIndex
from models.issues.embeddings import SAME_ISSUE, centroid_of
from models.issues.issue import MAX_QUOTES
from models.time import HOUR_US, rfc3339
from models.wording import duration

_TITLE_SOURCES = 16
_KIN = 0.75
_BLAME_SHARE = 0.6


class Rise(NamedTuple):
    scope: SpikeScope
    significance: float
    complaints: int
    usual: float
    #: Just before its first complaint can have come.
    start_us: int
    end_us: int
    #: The recent rows that make it up, where the test has picked them out.
    rows: Sequence[int] = ()
    version: str = ""

    @property
    def reason(self) -> str:
        if self.scope == "regression":
            return "a version after the one with the fix has the same complaints"
        what = {"app": "so many complaints", "issue": "so many on one subject", "version": "so many in one version"}
        return f"{what[self.scope]} come by chance about once in 10^{self.significance:.0f} tries"


class Cause(NamedTuple):
    issue_id: str
    #: The rows that tell of it, the most typical first.
    rows: list[Row]
    centroid: Embedding
    #: What sets them apart from the app's earlier complaints.
    contrast: Embedding

    @property
    def began_us(self) -> int:
        return min(row.at_us for row in self.rows)


def find_cause(rise: Rise, recent: Recent) -> Cause | None:
    """The subject that accounts for most of the rise. None if its complaints say nothing."""
    first = max(recent.place_of(rise.start_us + 1), len(recent.rows) - RECENT_ROWS)
    during = range(first, recent.place_of(rise.end_us + 1))
    places = list(rise.rows) or [
        place for place in during if recent.rows[place].is_counted and rise.version in ("", recent.rows[place].version)
    ]
    if not places:
        return None
    embeddings = recent.embeddings()
    own = embeddings[places]
    if not rise.rows:
        # Kin in the rise beyond what the earlier complaints would give, each counted by how close it is.
        kinship = np.maximum(own @ embeddings.T - SAME_ISSUE * _KIN, 0).astype(np.float64)
        excess = kinship[:, places].sum(axis=1) - kinship[range(len(places)), places]
        if first:
            excess -= kinship[:, :first].mean(axis=1) * len(places) * min(rise.usual / rise.complaints, 1)
        kin = np.flatnonzero(kinship[excess.argmax(), places])
        # A pair is too little to go by: what all of them have in common then says more.
        if len(kin) >= MAX_QUOTES:
            places, own = [places[k] for k in kin], own[kin]
    centre = centroid_of(own)
    rows = [recent.rows[places[k]] for k in np.argsort(-(own @ centre), kind="stable")]
    contrast = centroid_of(own - embeddings[:first].mean(axis=0)) if first else centre
    return Cause(Counter(row.issue_id for row in rows).most_common(1)[0][0], rows, centre, contrast)


def blame(rise: Rise, cause: Cause | None, versions: dict[str, VersionRatings]) -> str:
    """The version that most of the complaints name, if it is new."""
    named = Counter(row.version for row in (cause.rows if cause else ()) if row.version)
    if rise.version or not named:
        return rise.version
    name, count = named.most_common(1)[0]
    is_new = name in versions and versions[name].is_new(rise.end_us)
    return name if is_new and count >= max(2, _BLAME_SHARE * named.total()) else ""


def describe(
    rise: Rise, cause: Cause | None, version: str, issues: IssueIndex, issue_encoder: IssueEncoder
) -> tuple[str, SpikeEvidence]:
    """The title and the evidence."""
    texts = list(dict.fromkeys(row.text for row in cause.rows)) if cause else []
    issue = issues.find(cause.issue_id) if cause else None
    what = "Low ratings that name no problem"
    if cause:
        what = (
            issue.title
            if issue and issue.is_renamed
            else issue_encoder.title(texts[:_TITLE_SOURCES], cause.centroid).heading
        )
    span_us = rise.end_us - rise.start_us
    figures = f"{rise.complaints:,} complaints in {duration(span_us)}, usually {_rounded(rise.usual)}"
    if rise.scope == "regression":
        figures = f"back after its fix, in {rise.complaints} complaints"
    evidence = SpikeEvidence(
        scope=rise.scope,
        issue_id=cause.issue_id if cause else None,
        app_version=version or None,
        began_at=rfc3339(cause.began_us if cause else rise.start_us),
        window_hours=round(span_us / HOUR_US, 2),
        observed=rise.complaints,
        usual=round(rise.usual, 2),
        quotes=tuple(texts[:MAX_QUOTES]),
    )
    return f"{what}{f' in {version}' if version else ''}: {figures}", evidence


def _rounded(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.1f}" if count >= 0.1 else "under 0.1"
