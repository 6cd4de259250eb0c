"""The stream of app events: load the devices that a batch touches, run the models, and save the results."""

import polars as pl

from models.events.actions import LATENESS_US
from models.events.apply import apply_events
from models.events.state import EventState
from models.time import HOUR_US
from streams.pipeline.context import BatchContext
from streams.pipeline.outcome import Outcome, refuse
from streams.records import app_events, privacy
from streams.store import states


def process_events(batch: BatchContext, rows: pl.DataFrame, apps: dict[str, EventState]) -> Outcome:
    db, outcome = batch.db, Outcome()
    for own in rows.partition_by("source") if batch.is_partitioned else [rows]:
        events = app_events(own)
        events = events.with_columns(privacy.hash_devices(events, batch.device_key)).drop("device_id")
        histories = states.load_histories(db, events["device"])
        lane = own["source"][0] if batch.is_partitioned else None
        result = apply_events(apps, histories, events, batch.quality_rules, lane=lane, backfill=batch.is_backfill)

        states.save_histories(db, result.histories)
        states.add_activity(db, result.activity)
        outcome.alerts += result.alerts
        outcome.used += events.height - len(result.repeats) - len(result.late)
        outcome.repeats += own["position"].gather(result.repeats).to_list()
        reason = f"the event is more than {LATENESS_US // HOUR_US} hours behind its app's newest event"
        outcome.rejects += refuse(own, result.late, reason)
    _note_id_scopes(rows, apps)
    return outcome


def _note_id_scopes(rows: pl.DataFrame, apps: dict[str, EventState]) -> None:
    if rows["id_scope"].null_count() == rows.height and all(state.sees_reinstalls for state in apps.values()):
        return
    for app_id, scope in rows.filter(action="uninstall").group_by("app_id").agg(pl.last("id_scope")).iter_rows():
        apps[app_id].sees_reinstalls = scope != "install"
