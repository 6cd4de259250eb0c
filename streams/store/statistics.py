"""Per-app totals and rolling statistics, read from what the pipeline stored."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, structs
from sqlalchemy import Connection, bindparam, func, select

from models.alerts.lifecycle import Severity
from models.events.activity import COUNTS
from models.events.state import EventState
from models.reviews.state import ReviewState
from models.time import DAY_US, HOUR_US
from streams.store.schema import activity, app_states
from streams.store.series import RATIO_BASES
from streams.store.states import EVENT_STATES, REVIEW_STATES

WINDOWS_US = {"1h": HOUR_US, "24h": DAY_US, "7d": 7 * DAY_US}
_APPS_PER_READ = 500
# A scrape runs this for every app and window, and building it takes longer than running it.
_SUMS = (
    select(activity.c.platform, *(func.sum(activity.c[name]) for name in COUNTS))
    .where(activity.c.app_id == bindparam("app_id"), activity.c.slot_us > bindparam("start_us"))
    .group_by(activity.c.platform)
    .order_by(func.sum(activity.c.installs).desc(), activity.c.platform)
)


class Complaints(Struct, frozen=True):
    """Reviews of one or two stars, without those of issues that are known or fixed."""

    #: In the 24 hours before the app's clock.
    last_day: int
    #: None while the app is learning, and for one without reviews.
    usual_per_day: float | None
    learning_until_us: int | None


class App(Struct, frozen=True):
    app_id: str
    reviews: ReviewState
    events: EventState

    @property
    def clock_us(self) -> int:
        return max(self.reviews.clock_us, self.events.clock_us)

    def firing(self) -> Counter[Severity]:
        return Counter(alert.finding.severity for alert in (*self.reviews.alerts.open, *self.events.alerts.open))

    def totals(self) -> dict[str, Any]:
        totals = {"app_id": self.app_id, "reviews": self.reviews.reviews, **structs.asdict(self.events.totals)}
        return totals if self.events.sees_reinstalls else totals | {"ud": None}

    @property
    def measures(self) -> tuple[str, ...]:
        """Those of `COUNTS` that its events can show."""
        return tuple(name for name in COUNTS if name != "ud" or self.events.sees_reinstalls)

    def complaints(self) -> Complaints:
        volume, clock_us = self.reviews.spikes.volume, self.reviews.clock_us
        usual = volume.baseline(clock_us)
        return Complaints(
            volume.complaints.count(clock_us, DAY_US),
            usual.complaints_per_day if usual else None,
            None if usual or not volume.days else volume.learning_until_us,
        )


class Rolling(Struct, frozen=True):
    """What happened on one platform in a window that ends at the app's clock."""

    platform: str
    window: str
    counts: dict[str, int]
    reports_uninstalls: bool

    def ratios(self) -> dict[str, float | None]:
        """None means no data: a platform that reports no uninstalls has no perfect score."""
        shown = self.counts if self.reports_uninstalls else {}
        return {
            name: self.counts[name] / self.counts[base] if name in shown and self.counts[base] > 0 else None
            for name, base in RATIO_BASES.items()
        }


def app_ids(db: Connection) -> list[str]:
    query = select(app_states.c.app_id).where(app_states.c.records > 0).distinct()
    return list(db.scalars(query.order_by(app_states.c.app_id)))


def find(db: Connection, app_id: str) -> App | None:
    return next(apps(db, [app_id]), None)


def apps(db: Connection, wanted: list[str]) -> Iterator[App]:
    for start in range(0, len(wanted), _APPS_PER_READ):
        some = wanted[start : start + _APPS_PER_READ]
        reviews, events = REVIEW_STATES.read(db, some), EVENT_STATES.read(db, some)
        for app_id in some:
            if app_id in reviews or app_id in events:
                yield App(app_id, reviews.get(app_id) or ReviewState(), events.get(app_id) or EventState())


def rolling(db: Connection, app: App, max_platforms: int) -> list[Rolling]:
    """Each window of the app's busiest platforms."""

    def by_platform(span_us: int) -> dict[str, dict[str, int]]:
        rows = db.execute(_SUMS, {"app_id": app.app_id, "start_us": app.events.clock_us - span_us})
        return {platform: {name: int(sums[COUNTS.index(name)]) for name in app.measures} for platform, *sums in rows}

    counts = {window: by_platform(span_us) for window, span_us in WINDOWS_US.items()}
    nothing = dict.fromkeys(app.measures, 0)
    return [
        Rolling(platform, window, counts[window].get(platform, nothing), week["uninstalls"] + week["du"] > 0)
        for platform, week in list(counts["7d"].items())[:max_platforms]
        for window in WINDOWS_US
    ]
