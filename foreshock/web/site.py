"""What the routes share."""

from dataclasses import dataclass

from sqlalchemy import Connection

from foreshock.watchdog import Watchdog
from foreshock.web.views import apps, health
from models.ranking.model import LikeRateModel
from models.votes import VoteModel
from streams.clock import now_us
from streams.store import Store
from streams.store.statistics import App


@dataclass(frozen=True)
class Site:
    store: Store
    votes: VoteModel
    like_rates: LikeRateModel | None
    watchdog: Watchdog

    def app_status(self, db: Connection, app: App) -> apps.AppStatus:
        return apps.status(db, now_us(), app, self.like_rates)

    def health(self, db: Connection) -> health.Health:
        return health.health(db, self.watchdog)
