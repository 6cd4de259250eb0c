"""Forget what has aged out, so that the store levels off."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import ColumnElement, Table, and_, delete, func, select, tuple_

from models.time import DAY_US
from streams.store import Store
from streams.store.schema import activity, alert_log, alerts, app_states, devices, intake, predictions, rejects, reviews
from streams.store.states import EVENT_STATES, REVIEW_STATES

_ROWS_PER_TRANSACTION = 5_000


class Retention(Struct, frozen=True, forbid_unknown_fields=True):
    """Ages count from each app's own clock, so history that is being loaded is not swept away under it."""

    # The floors keep what the pipeline still needs: late events, the weekly window, a final vote count.
    device_days: Annotated[int, Meta(ge=7, le=36_500)] = 180
    activity_days: Annotated[int, Meta(ge=8, le=36_500)] = 400
    review_days: Annotated[int, Meta(ge=60, le=36_500)] = 730
    alert_days: Annotated[int, Meta(ge=2, le=36_500)] = 730
    reject_days: Annotated[int, Meta(ge=1, le=36_500)] = 30


def sweep(store: Store, retention: Retention, now_us: int, is_called_off: Callable[[], bool] = lambda: False) -> int:
    """Return how many devices and reviews are left."""

    def aged(table: Table, column: str, stream: str, days: int) -> ColumnElement[bool]:
        of_stream = app_states.c.stream == stream
        newest = select(func.max(app_states.c.clock_us)).where(of_stream)
        own = select(app_states.c.clock_us).where(of_stream, app_states.c.app_id == table.c.app_id)
        # The first test is worked out once, and spares most rows the look-up of their own app's clock.
        return and_(*(table.c[column] < clock.scalar_subquery() - days * DAY_US for clock in (newest, own)))

    _delete(store, is_called_off, aged(devices, "last_at_us", EVENT_STATES.stream, retention.device_days), devices)
    _delete(store, is_called_off, aged(activity, "slot_us", EVENT_STATES.stream, retention.activity_days), activity)
    _delete(
        store,
        is_called_off,
        aged(reviews, "updated_at_us", REVIEW_STATES.stream, retention.review_days),
        reviews,
        predictions,
    )
    _delete(store, is_called_off, rejects.c.received_at_us < now_us - retention.reject_days * DAY_US, rejects)
    is_over = alert_log.c.type == "resolved"
    long_over = select(alert_log.c.alert_id).where(is_over, alert_log.c.at_us < now_us - retention.alert_days * DAY_US)
    _delete(store, is_called_off, alerts.c.id.in_(long_over), alerts)
    _delete(store, is_called_off, ~select(1).where(alerts.c.id == alert_log.c.alert_id).exists(), alert_log)
    _delete(store, is_called_off, intake.c.slot_us < now_us - DAY_US, intake)
    with store.reading() as db:
        return sum(db.scalar(select(func.count()).select_from(table)) or 0 for table in (devices, reviews))


def _delete(
    store: Store, is_called_off: Callable[[], bool], is_old: ColumnElement[bool], table: Table, *dependents: Table
) -> None:
    """Search outside any transaction and delete in short ones, so that batches go on meanwhile."""
    names = table.primary_key.columns.keys()
    key = tuple_(*table.primary_key)
    unseen: ColumnElement[bool] = is_old
    while not is_called_off():
        with store.reading() as db:
            query = select(*table.primary_key).where(unseen).order_by(*table.primary_key)
            found = db.execute(query.limit(_ROWS_PER_TRANSACTION)).all()
        if not found:
            return
        among_found = key.between(tuple_(*found[0]), tuple_(*found[-1])) & is_old
        with store.transaction() as db:
            for dependent in dependents:
                doomed = select(*table.primary_key).where(among_found)
                db.execute(delete(dependent).where(tuple_(*(dependent.c[name] for name in names)).in_(doomed)))
            db.execute(delete(table).where(among_found))
        unseen = is_old & (key > tuple_(*found[-1]))
