"""The decision for each line. It takes the time as data, and names its reason."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec import structs

from models.alerts.lifecycle import AlertEvent, Severity
from models.alerts.paging.rules import PagingRules
from models.alerts.paging.standing import Decision, Mutes, Standing, muted_until
from models.time import DAY_US

#: The names of the destinations for an app's alerts of one severity.
People = Callable[[str, Severity], Sequence[str]]

# Without a release or an issue in common, only alerts that begin this close together are taken for one incident.
_TOGETHER_US = DAY_US


def nobody(app_id: str, severity: Severity) -> Sequence[str]:
    return ()


class Desk:
    """Knows the firing alerts of the products concerned, their mutes, and when messages were sent."""

    def __init__(
        self,
        rules: PagingRules,
        people: People,
        firing: Iterable[Standing] = (),
        mutes: Mutes | None = None,
        sent: Iterable[tuple[Severity, int]] = (),
    ) -> None:
        #: Every line that was decided or has gained a relative, by id and sequence.
        self.changed: dict[tuple[str, int], Standing] = {}
        self._rules, self._people, self._mutes = rules, people, mutes or {}
        self._by_app: dict[str, dict[str, Standing]] = defaultdict(dict)
        self._sent_us: dict[Severity, list[int]] = {"critical": [], "warning": []}
        for standing in firing:
            self._by_app[standing.line.app_id][standing.line.id] = standing
        for severity, at_us in sent:
            insort(self._sent_us[severity], at_us)

    def decide(self, line: AlertEvent, now_us: int, is_history: bool = False) -> Standing:
        own = self._by_app[line.app_id]
        # An alert that has just ended stays in view, as the line that replaces it has the same time.
        for ended in [s.line for s in own.values() if s.line.status == "resolved" and s.line.at_us < line.at_us]:
            del own[ended.id]
        earlier = own.get(line.id) or Standing(line, line.at_us)
        standing = structs.replace(earlier, line=line, decided_at_us=now_us, sent_as=None, destinations=())
        own[line.id] = self.changed[line.id, line.sequence] = standing

        if line.status == "resolved":
            standing.decision = "sent" if standing.told_as else "never_told"
            standing.sent_as, standing.destinations = standing.told_as, standing.told
            return standing
        relatives = self._relate(standing)
        if held := self._hold(line, now_us, is_history):
            standing.decision = held
        else:
            self._send(standing, relatives)
        return standing

    def _relate(self, standing: Standing) -> list[Standing]:
        others = (other for app in sorted(self._rules.product(standing.line.app_id)) for other in self._of(app))
        relatives = [other for other in others if other.line.status == "firing" and _are_related(standing, other)]
        for other in relatives:
            standing.related = _joined(standing.related, [other.line.id])
            other.related = _joined(other.related, [standing.line.id])
            self.changed[other.line.id, other.line.sequence] = other
        return relatives

    def _hold(self, line: AlertEvent, now_us: int, is_history: bool) -> Decision | None:
        # A silent source is about the monitor, whichever apps are watched.
        if not self._rules.watches(line.app_id) and line.kind != "source_silent":
            return "unwatched"
        if is_history:
            return "history"
        if muted_until(line, self._mutes) > now_us:
            return "muted"
        return None

    def _send(self, standing: Standing, relatives: list[Standing]) -> None:
        line, now_us = standing.line, standing.decided_at_us
        decision: Decision = "sent"
        severity, destinations = line.severity, self._people(line.app_id, line.severity)
        if severity == "critical":
            paged = [] if self._follows_own_page(line) else [r for r in relatives if r.sent_as == "critical"]
            destinations = [name for name in destinations if not any(name in r.destinations for r in paged)]
            if standing.acknowledged_at_us:
                decision = "acknowledged"
            elif paged and not destinations:
                decision = "related"
            elif not self._has_budget("critical", now_us):
                decision = "over_budget"
            if decision != "sent":
                severity, destinations = "warning", self._people(line.app_id, "warning")
        if not self._has_budget(severity, now_us):
            standing.decision = "over_budget" if decision == "sent" else decision
            return
        insort(self._sent_us[severity], now_us)
        standing.decision, standing.sent_as, standing.told_as = decision, severity, severity
        standing.destinations, standing.told = tuple(destinations), _joined(standing.told, destinations)

    def _follows_own_page(self, line: AlertEvent) -> bool:
        """A detector's second critical alert is a further rise or a new cause, which no related page has covered."""
        others = (standing.line for standing in self._of(line.app_id) if standing.told_as)
        return any(o.id != line.id and (o.kind, o.severity) == (line.kind, "critical") for o in others)

    def _has_budget(self, severity: Severity, now_us: int) -> bool:
        limit = self._rules.pages_per_day if severity == "critical" else self._rules.warnings_per_day
        sent_us = self._sent_us[severity]
        return len(sent_us) - bisect(sent_us, now_us - DAY_US) < limit

    def _of(self, app_id: str) -> Iterable[Standing]:
        return self._by_app[app_id].values()


def _are_related(one: Standing, other: Standing) -> bool:
    """Whether two alerts of one product are views of one incident."""
    a, b = one.line, other.line
    kinds = {a.kind, b.kind}
    if (a.app_id, a.kind) == (b.app_id, b.kind) or "source_silent" in kinds:
        return False
    if "prominent_issue" in kinds:
        return a.app_id == b.app_id and a.evidence.about.issue_id == b.evidence.about.issue_id
    versions = a.evidence.about.app_version, b.evidence.about.app_version
    # Each store numbers its releases in its own way, so differing versions set only one app's alerts apart.
    if all(versions) and (a.app_id == b.app_id or versions[0] == versions[1]):
        return bool(versions[0] == versions[1])
    return abs(a.at_us - b.at_us) <= _TOGETHER_US


def _joined(names: tuple[str, ...], more: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*names, *more)))
