"""The JSON API for reading what the monitor knows."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from foreshock.web.answers import json_answer
from models.alerts import Status
from models.time import rfc3339
from streams.store import Store, alerts, rejects, statistics

Limit = Annotated[int, Query(ge=1, le=10_000)]
_MAX_PLATFORMS = 16


def api_routes(store: Store) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/apps")
    def list_apps(after: str = "", limit: Limit = 100) -> Response:
        """Each app's totals, in order of id. For the next page, give the last id as `after`."""
        with store.reading() as db:
            return json_answer([app.totals() for app in statistics.apps(db, statistics.app_ids(db, after, limit))])

    @routes.get("/app")
    def show_app(app_id: str) -> Response:
        """One app's totals, and its rolling statistics for each platform."""
        with store.reading() as db:
            app = next(statistics.apps(db, [app_id]), None)
            if app is None:
                raise HTTPException(404, "no such app")
            windows = [
                {"platform": r.platform, "window": r.window, "counts": r.counts, "ratios": r.ratios()}
                for r in statistics.rolling(db, app, _MAX_PLATFORMS)
            ]
        clock = rfc3339(app.events.clock_us) if app.events.clock_us else None
        return json_answer(app.totals() | {"events_until": clock, "rolling": windows})

    @routes.get("/alerts")
    def list_alerts(app_id: str | None = None, status: Status | None = None, limit: Limit = 100) -> Response:
        """Each alert as it stands now, newest first."""
        with store.reading() as db:
            return json_answer([alert.to_record() for alert in alerts.latest(db, app_id, status, limit)])

    @routes.get("/alerts/{alert_id}")
    def show_alert(alert_id: str) -> Response:
        """Every line of one alert's life."""
        with store.reading() as db:
            lines = alerts.life(db, alert_id)
        if not lines:
            raise HTTPException(404, "no such alert")
        return json_answer([line.to_record() for line in lines])

    @routes.get("/rejects")
    def list_rejects(limit: Limit = 100) -> Response:
        """The newest records that could not be used."""
        with store.reading() as db:
            return json_answer(rejects.newest(db, limit))

    return routes
