"""All that is kept about one app's reviews, apart from the reviews themselves and their predictions."""

from msgspec import field

from models.alerts.kinds import ReviewDetectors
from models.alerts.lifecycle import AlertEvent, OpenAlerts
from models.detectors.review_spike.recent import Recent
from models.issues import IssueEncoder, IssueIndex
from models.votes import VoteMemory


class ReviewState(ReviewDetectors):
    clock_us: int = 0
    reviews: int = 0
    votes: VoteMemory = field(default_factory=VoteMemory)
    alerts: OpenAlerts = field(default_factory=OpenAlerts)
    issues: IssueIndex = field(default_factory=IssueIndex)

    @property
    def records(self) -> int:
        return self.reviews

    def close_issue(self, app_id: str, issue_id: str, reason: str) -> list[AlertEvent]:
        """Resolve the alerts that an issue drives."""
        self.spikes.close(issue_id, self.clock_us)
        driven = self.alerts.about_issue(*self._aliases(issue_id))
        return [self.alerts.resolve(app_id, self.clock_us, alert, reason) for alert in driven]

    def change_model(self, app_id: str, issue_encoder: IssueEncoder, votes: VoteMemory) -> list[AlertEvent]:
        """Drop every vector of the old encoder. Issues keep their ids and marks, and the counts their baselines."""
        self.votes, self.spikes.recent, self.spikes.spikes = votes, Recent(), []
        self.issues.read_anew(issue_encoder)
        return self.alerts.resolve_all(app_id, self.clock_us, "the model was changed")

    def _aliases(self, issue_id: str) -> set[str]:
        return {issue.id for issue in self.issues.issues if issue_id in (issue.id, issue.merged_into)}
